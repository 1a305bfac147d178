// How a workgroup gets from memory to the states of its segments.
//
// The order of operations is fixed here. A lane folds its tiles in turn, the lanes of a team merge as a tree, and that
// gives a chunk's state. Lane L then folds chunks L, L + lanes, ... and the lanes merge again. FROM_ALL_CHUNKS does so
// in one workgroup, LAST_MERGES in whichever finishes last, USES_BOARD in each, and FROM_PARTIALS in a second dispatch.
// All give the same bits, so the batch may choose between them.

// With FROM_TILE: the states of the lane's own elements, before any merge.
State ownStates[RESULTS];

void foldOnlyTile() {
    loadTile(0, FULL_STEPS);
    // This has the scale and the bias in the cache by the time they are needed.
    if (PREFETCH_AFFINE) EACH(step, TILE_STEPS) {
        if (IS_PRESENT(SCALE)) prefetch(SCALE, positionInTile(0, step, FULL_STEPS));
        if (IS_PRESENT(BIAS)) prefetch(BIAS, positionInTile(0, step, FULL_STEPS));
    }
    EACH(result, RESULTS) {
        viewResult(result, FULL_STEPS);
        ownStates[result] = states[result] = accumulate();
#ifdef KEEPS_TERMS
        EACH(i, TERMS) tile[TERM_INDEX(result, i)] = x[i];
#endif
    }
}

void foldTile(uint start, uint full) {
    loadTile(start, full);
    EACH(result, RESULTS) {
        viewResult(result, full);
        states[result] = merge(states[result], accumulate());
    }
}

// The chunk that starts at this step. Only its last tile needs masks.
void foldChunk(uint start) {
    uint end = endOfChunk(start), teamSteps = TILE_STEPS * me.lanes;
    EACH(result, RESULTS) states[result] = identity();
    if (KEEPS_TILE) {
        if (start + teamSteps <= endOfWhole(end)) foldTile(start, TILE_STEPS);
        else foldTile(start, 0);
        return;
    }
    [[dont_unroll]] for (; start + teamSteps <= endOfWhole(end); start += teamSteps) foldTile(start, TILE_STEPS);
    if (start < end) foldTile(start, 0);
}

void foldAllChunks(uint start) {
    State totals[RESULTS];
    EACH(result, RESULTS) totals[result] = identity();
    // The lane that would have read this chunk's partial.
    uint owner = 0;
    // The teams of a workgroup share its barriers, so only one that is alone can stop at its own end.
    uint end = STRETCH != STRETCH_WHOLE && me.lanes == WORKGROUP_SIZE ? me.steps : push.steps;
    [[dont_unroll]] do {
        foldChunk(start);
        mergeLanes();
        if (me.lane == owner) EACH(result, RESULTS) totals[result] = merge(totals[result], states[result]);
        owner = owner + 1 == me.lanes ? 0 : owner + 1;
        start += push.chunkSteps;
    } while (start < end);
    EACH(result, RESULTS) states[result] = totals[result];
}

// The last lane posts, since the first ones poll.
void postPartials(uint chunk) {
    if (me.lane + 1 != me.lanes || !isInTeam()) return;
    EACH(result, RESULTS) {
        toWords(states[result]);
        if (chunk == me.chunk) post(noteAt(result, chunk));
        else postForAnother(noteAt(result, chunk));
    }
    // A normalisation may go on to write over its input.
    if (!LAST_MERGES) memoryBarrierBuffer();
}

void foldNotes() {
    missingPartial = NONE_MISSING;
    foldPartials();
}

// Posts the workgroup's chunk. True if it is the last to do so, and its lanes have then folded all the partials. It waits
// for no workgroup, only for stores that are on their way. The first look runs beside the count, and is mostly enough.
bool gatherChunks() {
    postPartials(me.chunk);
    barrier();
    depart(counterOfStrip());
    missingPartial = 0;
    if (POLLS != 0) foldNotes();
    if (!departedLast(push.partials)) return false;
    [[dont_unroll]] while (missingPartial != NONE_MISSING) foldNotes();
    barrier();
    clear(counterOfStrip(), notesOfStrip());
    return true;
}

// Posts the workgroup's own chunk, and folds those of all the others. One that does not come is folded here, and then the
// own chunk once more, to have it at hand for the results.
void foldWithOthers() {
    uint chunk = me.chunk, polls = POLLS;
    bool isDone;
    [[dont_unroll]] do {
        foldChunk(chunk * push.chunkSteps);
        mergeLanes();
        startLooking();
        postPartials(chunk);
        if (chunk != me.chunk) barrier();
        missingPartial = 0;
        [[dont_unroll]] for (uint left = polls; all(bvec2(left > 0, missingPartial != NONE_MISSING)); --left) foldNotes();
        uint missing = leastOfAll(missingPartial);
        isDone = all(bvec2(missing == NONE_MISSING, chunk == me.chunk));
        chunk = missing == NONE_MISSING ? me.chunk : missing;
        polls = 1;
        if (!isDone) barrier();
    } while (!isDone);
    depart(counterOfStrip());
}

// Leaves in every lane the states of its segments, over the workgroup's part of the reduction.
void foldOwnPart() {
    switch (SOURCE) {
    case FROM_TILE: foldOnlyTile(); break;
    case FROM_CHUNK:
        if (USES_BOARD && !LAST_MERGES) foldWithOthers();
        else foldChunk(me.chunk * push.chunkSteps);
        break;
    case FROM_ALL_CHUNKS: foldAllChunks(me.chunk * push.chunkSteps); break;
    case FROM_PARTIALS: foldPartials(); break;
    case FROM_MERGED_PARTIALS: EACH(result, RESULTS) states[result] = readPartial(result, 0); return;
    }
    mergeLanes();
}

// Whether the workgroup now has the states of whole reductions, and is to go on with them.
bool reduceSegments() {
    findPlace();
    if (!findStretch(READS_PARTIALS && (NORMALIZES == 0 || SINK == TO_PARTIALS))) return false;
    foldOwnPart();
    if (SINK == TO_PARTIALS) {
        // Merged partials go in the place of the first.
        writePartials(READS_PARTIALS ? 0 : push.firstPartial + me.chunk);
        return false;
    }
    if (!LAST_MERGES) return true;
    if (!(USES_BOARD ? gatherChunks() : handInChunk())) return false;
    if (!USES_BOARD) foldPartials();
    mergeLanes();
    return true;
}
