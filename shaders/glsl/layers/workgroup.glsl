// The workgroup layer: merges the states of all the lanes of a slot, and leaves the outcome in each.
// The order is always the same tree, neighbours first, whether a level goes by shuffles or by shared memory.

shared uint exchange[SHARED_WORDS * SHARED_STATES * SHARED_CELLS + 1];

// Threads beyond the last kept lane have no cell of their own.
uint cellOf(uint lane) { return lane * push.keptLanes + min(me.keptLane, push.keptLanes - 1); }

void publish(uint index, uint lane, State state) {
    toWords(state);
    EACH_WORD(word) exchange[(word * SHARED_STATES + index) * SHARED_CELLS + cellOf(lane)] = words[word];
}

State fetch(uint index, uint lane) {
    toWords(identity());
    EACH_WORD(word) words[word] = exchange[(word * SHARED_STATES + index) * SHARED_CELLS + cellOf(lane)];
    return fromWords();
}

void mergeLanes() {
    // How many lanes each state stands for already.
    uint merged = 1;
#if SUBGROUPS
    if (SUBGROUP != 0) {
        merged = min(me.lanes, SUBGROUP >> findLSB(radix(0)));
        mergeByShuffles(merged);
    }
#endif
    if (SHARED_STATES == 0 || merged == me.lanes) return;

    uint shift = findLSB(merged), rank = me.lane >> shift, ranks = me.lanes >> shift;
    bool leads = rank << shift == me.lane && me.keptLane < push.keptLanes;
    // Few enough states for one subgroup need a single barrier: each subgroup fetches them all and shuffles again.
    bool shuffleAgain = SUBGROUP != 0 && ranks <= merged;
    EACH(round, RESULTS / (SHARED_STATES == 0 ? RESULTS : SHARED_STATES)) {
#define STATE(index) states[round * SHARED_STATES + index]
        if (leads) EACH(index, SHARED_STATES) publish(index, rank, STATE(index));
        barrier();
        for (uint apart = 1; apart < ranks && !shuffleAgain; apart *= 2) {
            // The first lanes take all of a level's pairs, which leaves whole subgroups with nothing to do.
            uint first = 2 * apart * me.lane;
            if (first + apart < ranks && me.keptLane < push.keptLanes) EACH(index, SHARED_STATES) {
                publish(index, first, merge(fetch(index, first), fetch(index, first + apart)));
            }
            barrier();
        }
        EACH(index, SHARED_STATES) STATE(index) = fetch(index, shuffleAgain ? me.lane & ranks - 1 : 0);
        if (SHARED_STATES < RESULTS || SOURCE == FROM_ALL_CHUNKS) barrier();
    }
#if SUBGROUPS
    if (shuffleAgain) mergeByShuffles(ranks);
#endif
}
