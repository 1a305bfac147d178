// The strategies: how a workgroup gets from memory to the states of its slots.
//
// The order of operations is fixed here. A thread folds its tiles in turn, the lanes of a slot merge as a tree, and
// that gives a chunk's state. Lane L then folds chunks L, L + lanes, ... and the lanes merge again. FROM_ALL_CHUNKS
// does so in one workgroup, LAST_MERGES in whichever finishes last, and FROM_PARTIALS in a second dispatch, so the
// batch may choose between them.

void foldTile(uint start, uint full) {
    loadTile(start, full);
    EACH(result, RESULTS) {
        viewResult(result, full);
        states[result] = merge(states[result], accumulate());
    }
}

void foldTiles(uint start, uint end) {
    EACH(result, RESULTS) states[result] = identity();
    [[dont_unroll]] for (; start + STEPS * me.lanes <= endOfWhole(end); start += STEPS * me.lanes) foldTile(start, STEPS);
    if (start < end) foldTile(start, 0);
}

void foldChunks() {
    State totals[RESULTS];
    EACH(result, RESULTS) totals[result] = identity();
    uint start = me.chunk * push.chunkSteps, owner = 0;
    if (SOURCE == FROM_CHUNK) {
        foldTiles(start, min(start + push.chunkSteps, push.steps));
        return;
    }
    [[dont_unroll]] do {
        foldTiles(start, min(start + push.chunkSteps, push.steps));
        mergeLanes();
        if (me.lane == owner) EACH(result, RESULTS) totals[result] = merge(totals[result], states[result]);
        owner = owner + 1 == me.lanes ? 0 : owner + 1;
        start += push.chunkSteps;
    } while (start < push.steps);
    EACH(result, RESULTS) states[result] = totals[result];
}

// With FROM_TILE: the state of the thread's own elements.
State ownStates[RESULTS];

// Leaves in every lane the states of its slots, over the workgroup's part of the reduction.
void foldOwnPart() {
    if (SOURCE == FROM_TILE) {
        loadTile(0, FULL_STEPS);
#if BOUND(BIAS)
        // This has the scale and the bias in the cache by the time they are needed.
        if (OPTION(FEW_SLOTS)) EACH(step, STEPS) {
            if (PRESENT(SCALE)) touch(SCALE, positionInTile(0, step, FULL_STEPS));
            if (PRESENT(BIAS)) touch(BIAS, positionInTile(0, step, FULL_STEPS));
        }
#endif
        EACH(result, RESULTS) {
            viewResult(result, FULL_STEPS);
            ownStates[result] = states[result] = accumulate();
#ifdef KEEPS_TERMS
            EACH(i, TILE) IN_RESULT(result, i) = x[i];
#endif
        }
    } else if (SOURCE != FROM_PARTIALS) {
        foldChunks();
    } else if (OPTION(MERGED)) {
        EACH(result, RESULTS) states[result] = readPartial(result, 0);
        return;
    } else {
        foldPartials(push.partial);
    }
    mergeLanes();
}

// False if another workgroup is to merge the slots' chunks.
bool reduceSlots() {
    findPlace();
    foldOwnPart();
    if (OPTION(LAST_MERGES)) {
        if (!handInChunk()) return false;
        foldPartials(push.partials);
        mergeLanes();
    }
    // Merged partials go in the place of the first.
    if (OPTION(TO_PARTIALS)) writePartials(SOURCE == FROM_PARTIALS ? 0 : push.partial + me.chunk);
    return true;
}
