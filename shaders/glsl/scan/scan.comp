#version 450
// Running sums and products. The words are those of reductions: the lanes of a team share a chunk of a segment, and go through
// it a tile at a time. Where a segment has several chunks, an earlier dispatch gives the state of each.

#include "scan/interface.glsl"
#include "expression/evaluate.glsl"
#include "scan/states.glsl"

const uint TOTALS = 2, TEAMS = WORKGROUP_SIZE / LANES;

// From one lane of a team to the next, among the invocations.
const uint LANE_DISTANCE = SEGMENTS_ADJOIN ? TEAMS : 1;

shared State exchanged[2][WORKGROUP_SIZE];

uint lane;

// Merges the lanes' states in their order. It gives what comes before this lane, and leaves all of it in `state`.
State mergeLanes(inout State state) {
    if (LANES == 1) return identity();
    uint own = gl_LocalInvocationID.x, side = 0;
    // Each round doubles the lanes that a state covers. The two sides save a barrier a round.
    [[unroll]] for (uint distance = 1; distance < LANES; distance *= 2) {
        exchanged[side][own] = state;
        barrier();
        State earlier = exchanged[side][own - min(distance, lane) * LANE_DISTANCE];
        state = merged(orIdentity(earlier, lane >= distance), state);
        side = 1 - side;
    }
    exchanged[side][own] = state;
    barrier();
    State before = exchanged[side][own - min(1, lane) * LANE_DISTANCE];
    state = exchanged[side][own + (LANES - 1 - lane) * LANE_DISTANCE];
    barrier();
    return orIdentity(before, lane > 0);
}

// All the chunks before one, whose states start at an index of the table.
State chunksBefore(uint chunk, uint first) {
    State state = identity();
    uint each = (chunk + LANES - 1) / LANES;
    [[dont_unroll]] for (uint own = lane * each; own < min(chunk, (lane + 1) * each); ++own) {
        state = merged(state, readPiece(TOTALS, 16, first + own));
    }
    mergeLanes(state);
    return state;
}

// Gives the state after a tile, from that before it. An element past the end is read as the last, and then left out.
State scanTile(State carried, uint firstStep, uint length, bool isWritten) {
    uint first = firstStep + lane * STEPS;
    if (REACH_OF(INPUT) == REACH_ALONG) readVector(INPUT, offsetOf(INPUT) + min(first, length - STEPS), STEPS);
    else EACH(i, STEPS) vector[i] = readElement(INPUT, offsetOf(INPUT) + min(first + i, length - 1) * strides[INPUT][0]);
    State states[STEPS], total;
    EACH(i, STEPS) {
        states[i] = orIdentity(stateOf(vector[i]), first + i < length);
        total = i == 0 ? states[i] : merged(total, states[i]);
    }
    State running = merged(carried, mergeLanes(total));
    EACH(i, STEPS) {
        State next = merged(running, states[i]);
        vector[i] = finished(IS_EXCLUSIVE ? running : next);
        running = next;
    }
    if (PASS != PASS_TOTALS) if (isWritten) {
        uint at = offsetOf(OUTPUT) + first * strides[OUTPUT][0];
        if (REACH_OF(OUTPUT) != REACH_ALONG) EACH(i, STEPS) { if (first + i < length) writeElement(at + i * strides[OUTPUT][0], vector[i]); }
        else if (first < length) writeVector(at, STEPS);
    }
    return merged(carried, total);
}

void main() {
    uint workgroups = takeParameter(), segments = takeParameter(), length = takeParameter(), chunkSteps = takeParameter();
    Radix chunks = takeRadix();
    takeCommonParameters();
    uint number = workgroupNumber(), invocation = gl_LocalInvocationID.x;
    if (number >= workgroups) return;
    uint chunk = takeDigit(number, chunks), segment = number * TEAMS + (SEGMENTS_ADJOIN ? invocation % TEAMS : invocation / LANES);
    lane = SEGMENTS_ADJOIN ? invocation / TEAMS : invocation % LANES;
    // A team without a segment repeats the last, since it must reach the barriers.
    bool exists = segment < segments;
    segment = min(segment, segments - 1);
    locate(segment);

    State carried = PASS == PASS_AFTER_TOTALS ? chunksBefore(chunk, segment * chunks.count) : identity();
    uint end = min(length, (chunk + 1) * chunkSteps);
    [[dont_unroll]] for (uint firstStep = chunk * chunkSteps; firstStep < end; firstStep += LANES * STEPS) {
        carried = scanTile(carried, firstStep, length, exists);
    }
    if (PASS == PASS_TOTALS) if (all(bvec2(exists, lane == 0))) operand0Write(16, segment * chunks.count + chunk, carried);
}
