// The workgroup's layer: merges the states of all the lanes of a team, and leaves the outcome in each.
// The order is always the same tree, neighbours first, whether a level goes by shuffles or by shared memory.

// For each word of each state that goes through at once, a cell for each leader of each team. A leader is the first of
// the lanes that have merged by shuffles. The spare word keeps the array from being empty.
shared uint exchange[EXCHANGE_WORDS * EXCHANGE_STATES * EXCHANGE_CELLS + 1];

// An invocation that is in no team reads the last team's cells.
uint cellOf(uint leader) { return leader * push.teams + min(me.team, push.teams - 1); }

void publish(uint index, uint leader, State state) {
    toWords(state);
    EACH_WORD(word) exchange[(word * EXCHANGE_STATES + index) * EXCHANGE_CELLS + cellOf(leader)] = words[word];
}

State fetch(uint index, uint leader) {
    toWords(identity());
    EACH_WORD(word) words[word] = exchange[(word * EXCHANGE_STATES + index) * EXCHANGE_CELLS + cellOf(leader)];
    return fromWords();
}

// `shuffled` is how many lanes each state stands for already.
void mergeThroughSharedMemory(uint shuffled) {
    uint shift = findLSB(shuffled), leader = me.lane >> shift, leaders = me.lanes >> shift;
    bool leads = leader << shift == me.lane && isInTeam();
    // Few enough leaders for one subgroup need a single barrier: each subgroup fetches them all and shuffles again.
    bool shufflesAgain = SUBGROUP_SIZE != 0 && leaders <= shuffled;
    bool exchangeIsReused = EXCHANGE_STATES < RESULTS || SOURCE == FROM_ALL_CHUNKS || USES_BOARD;
    EACH(turn, RESULTS / EXCHANGE_STATES) {
        uint firstResult = turn * EXCHANGE_STATES;
        if (leads) EACH(index, EXCHANGE_STATES) publish(index, leader, states[firstResult + index]);
        barrier();
        for (uint apart = 1; apart < leaders && !shufflesAgain; apart *= 2) {
            // The first lanes take all of a level's pairs, which leaves whole subgroups with nothing to do.
            uint first = 2 * apart * me.lane;
            if (first + apart < leaders && isInTeam()) EACH(index, EXCHANGE_STATES) {
                publish(index, first, merge(fetch(index, first), fetch(index, first + apart)));
            }
            barrier();
        }
        EACH(index, EXCHANGE_STATES) states[firstResult + index] = fetch(index, shufflesAgain ? me.lane & leaders - 1 : 0);
        if (exchangeIsReused) barrier();
    }
    if (shufflesAgain) mergeByShuffles(leaders);
}

void mergeLanes() {
    uint shuffled = 1;
    if (SUBGROUP_SIZE != 0) {
        // As many of a team's lanes as one subgroup holds.
        shuffled = min(me.lanes, SUBGROUP_SIZE >> findLSB(valueOfSmall(push.innerTeams)));
        mergeByShuffles(shuffled);
    }
    if (EXCHANGE_STATES != 0 && shuffled != me.lanes) mergeThroughSharedMemory(shuffled);
}
