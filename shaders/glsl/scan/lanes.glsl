// How the lanes of a team merge their states in order. A squad is the neighbouring lanes that do so by shuffles: a subgroup, a
// part of one, or a single lane. Squads then merge through shared memory.

const uint TEAMS = WORKGROUP_SIZE / LANES, SQUADS = LANES / SQUAD;

// From one squad of a team to the next, among those of the workgroup.
const uint SQUAD_DISTANCE = SEGMENTS_ADJOIN ? TEAMS : 1;

uint invocation, team, lane;

void findLane() {
    // Subgroups need not follow local ids.
    invocation = SQUAD > 1 ? gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID : gl_LocalInvocationIndex;
    team = SEGMENTS_ADJOIN ? invocation % TEAMS : invocation / LANES;
    lane = SEGMENTS_ADJOIN ? invocation / TEAMS : invocation % LANES;
}

State shuffled(State state, uint member) {
    EACH(word, STATE_WORDS) state[word] = subgroupShuffle(state[word], gl_SubgroupInvocationID & ~(SQUAD - 1) | member);
    return state;
}

// Gives what comes before this lane among the first `members` of its squad, and leaves all of those in `state`.
State mergeMembers(inout State state, uint members) {
    uint member = lane % SQUAD;
    // Each round doubles the lanes that a state covers.
    [[unroll]] for (uint distance = 1; distance < members; distance *= 2) {
        state = merged(orIdentity(shuffled(state, member - min(distance, member)), member >= distance), state);
    }
    State before = shuffled(state, member - min(1, member));
    state = shuffled(state, members - 1);
    return orIdentity(before, member > 0);
}

State mergeSquad(inout State state) {
    if (SQUAD == 1) return identity();
    return mergeMembers(state, SQUAD);
}

// Two sides save a barrier a round.
shared State exchanged[2][WORKGROUP_SIZE / SQUAD];

// The same for the squads of a team, each with its own state.
State mergeSquads(inout State state) {
    if (SQUADS == 1) return identity();
    uint own = invocation / SQUAD, squad = lane / SQUAD, side = 0;
    bool leads = lane % SQUAD == 0;
    if (SQUADS <= SQUAD) {
        // Each squad fetches the states of them all, and merges those by shuffles. The order is that of the loop below.
        if (leads) exchanged[0][own] = state;
        barrier();
        state = exchanged[0][own - squad + lane % SQUADS];
        barrier();
        State before = mergeMembers(state, SQUADS);
        return shuffled(before, squad);
    }
    [[unroll]] for (uint distance = 1; distance < SQUADS; distance *= 2) {
        if (leads) exchanged[side][own] = state;
        barrier();
        State earlier = exchanged[side][own - min(distance, squad) * SQUAD_DISTANCE];
        state = merged(orIdentity(earlier, squad >= distance), state);
        side = 1 - side;
    }
    if (leads) exchanged[side][own] = state;
    barrier();
    State before = exchanged[side][own - min(1, squad) * SQUAD_DISTANCE];
    state = exchanged[side][own + (SQUADS - 1 - squad) * SQUAD_DISTANCE];
    barrier();
    return orIdentity(before, squad > 0);
}

State mergeTeam(State state) {
    mergeSquad(state);
    mergeSquads(state);
    return state;
}
