// How a workgroup gets from memory to the states of its segments.
//
// The order of operations is fixed here. A lane folds its tiles in turn, the lanes of a team merge as a tree, and that
// gives a chunk's state. Lane L then folds chunks L, L + lanes, ... and the lanes merge again. FROM_ALL_CHUNKS does so
// in one workgroup, LAST_MERGES in whichever finishes last, USES_BOARD in each, and FROM_PARTIALS in a second dispatch.
// All give the same bits, so the batch may choose between them.

// With FROM_TILE: the states of the lane's own elements, before any merge.
State ownStates[RESULTS];

void foldOnlyTile() {
    loadTile(0, FULL_STEPS, NOT_RESIDENT);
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

void foldTile(uint start, uint full, uint resident) {
    loadTile(start, full, resident);
    EACH(result, RESULTS) {
        viewResult(result, full);
        states[result] = merge(states[result], accumulate());
    }
}

// Where the resident tiles of a chunk end.
uint endOfResident(uint start, uint end) {
    uint teamSteps = TILE_STEPS * me.lanes, residentEnd = start;
    EACH(resident, RESIDENT_TILES) residentEnd += start + (resident + 1) * teamSteps <= endOfWhole(end) ? teamSteps : 0;
    return residentEnd;
}

// The chunk that starts at this step. Only its last tile needs masks.
void foldChunk(uint start) {
    uint end = endOfChunk(start), teamSteps = TILE_STEPS * me.lanes;
    EACH(result, RESULTS) states[result] = identity();
    uint residentEnd = endOfResident(start, end);
    EACH(resident, RESIDENT_TILES) if (start + resident * teamSteps < residentEnd) {
        makeResident(start + resident * teamSteps, resident);
    }
    EACH(resident, RESIDENT_TILES) if (start + resident * teamSteps < residentEnd) {
        foldTile(start + resident * teamSteps, TILE_STEPS, resident);
    }
    start = residentEnd;
    [[dont_unroll]] for (; start + teamSteps <= endOfWhole(end); start += teamSteps) foldTile(start, TILE_STEPS, NOT_RESIDENT);
    if (start < end) foldTile(start, 0, NOT_RESIDENT);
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
}

void foldNotes() {
    missingPartial = NONE_MISSING;
    foldPartials();
}

// Has the lanes fold all the partials, and gives the first that has not come after so many looks.
uint awaitNotes(uint polls) {
    missingPartial = 0;
    [[dont_unroll]] for (uint left = polls; all(bvec2(left > 0, missingPartial != NONE_MISSING)); --left) foldNotes();
    return leastOfAll(missingPartial);
}

// Posts the workgroup's chunk. True in one workgroup of a strip, whose lanes have then folded all the partials.
//
// The last chunk's workgroup looks for them all. If they come, it never departs, so no other finds itself the last to do so.
// If they do not, it departs too, and the last to depart takes over. All have posted by then, so that one waits only for stores
// that are on their way.
bool gatherChunks() {
    postPartials(me.chunk);
    startLooking();
    bool hasAll = false;
    if (me.chunk + 1 == push.partials) hasAll = awaitNotes(POLLS) == NONE_MISSING;
    if (!hasAll) {
        depart(counterOfStrip());
        if (!departedLast(push.partials)) return false;
        [[dont_unroll]] do foldNotes();
        while (missingPartial != NONE_MISSING);
        barrier();
    }
    clearNotes(counterOfStrip(), notesOfStrip());
    // Some may have yet to depart, so their count is taken off rather than cleared.
    if (me.invocation == 0) atomicAdd(boardWords.at[counterOfStrip()], uint(hasAll) - push.partials);
    return true;
}

// The spare one keeps the array from being empty.
Value ahead[AHEAD_LOADS + 1];

// A workgroup that waits has no loads in flight, and memory would idle. So it asks for the chunk of one that is yet to start,
// which then finds that in the cache. The elements themselves are of no use.
void readAhead() {
    EACH(load, AHEAD_LOADS) ahead[load] = Value(0);
    if (AHEAD_LOADS == 0) return;
    uint number = me.chunk + CHUNKS_AHEAD, segment = me.workgroup + number / push.partials;
    uint first = number % push.partials * push.chunkSteps, apart = push.chunkSteps / (AHEAD_LOADS * WORKGROUP_SIZE);
    if (segment < push.segments) EACH(load, AHEAD_LOADS) {
        uint step = min(first + (load * WORKGROUP_SIZE + me.invocation) * apart, push.steps - 1);
        ahead[load] = readElement(INPUT, offsetOf(INPUT, positionOf(segment, step)));
    }
}

// Posts the workgroup's own chunk, and folds those of all the others. One that does not come is folded here, and then the
// own chunk once more, to have it at hand for the results. Every note is read back before a result is written, so a
// post needs no fence.
void foldWithOthers() {
    uint chunk = me.chunk, polls = POLLS;
    bool isDone;
    [[dont_unroll]] do {
        foldChunk(chunk * push.chunkSteps);
        mergeLanes();
        startLooking();
        postPartials(chunk);
        if (chunk != me.chunk) barrier();
        readAhead();
        uint missing = awaitNotes(polls);
        EACH(load, AHEAD_LOADS) anchor(ahead[load]);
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
    bool rewritesElements = NORMALIZES != 0 && SINK != TO_PARTIALS, onlyMerges = READS_PARTIALS && !rewritesElements;
    if (!findStretch(onlyMerges)) return false;
    foldOwnPart();
    if (SINK == TO_PARTIALS) {
        // Merged partials go in the place of the first.
        writePartials(READS_PARTIALS ? 0 : push.firstPartial + me.chunk);
        return false;
    }
    if (!LAST_MERGES) return true;
    if (USES_BOARD) {
        if (!gatherChunks()) return false;
    } else {
        if (!handInChunk()) return false;
        foldPartials();
    }
    mergeLanes();
    return true;
}
