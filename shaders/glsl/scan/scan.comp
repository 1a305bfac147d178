#version 450
// Running sums and products, and compaction. The words are those of reductions: the lanes of a team share a chunk of a segment.
// Where a segment has several chunks, each gets the state of those before it from the board, or from an earlier dispatch.

#include "scan/interface.glsl"
#include "common/types.glsl"
#include "common/math/wide.glsl"
#include "common/math/real.glsl"
#include "expression/parameters.glsl"
#include "expression/elements.glsl"
#include "expression/along.glsl"
#include "scan/states.glsl"
#include "scan/lanes.glsl"
#include "scan/tiles.glsl"
#include "scan/look_back.glsl"

// All the chunks before one, whose states start at an index of the totals.
State chunksBefore(uint chunk, uint first) {
    State state = identity(), total;
    uint each = (chunk + LANES - 1) / LANES;
    [[dont_unroll]] for (uint own = lane * each; own < min(chunk, (lane + 1) * each); ++own) {
        EACH(word, STATE_WORDS) total[word] = totalsWords.at[(first + own) * STATE_WORDS + word];
        state = merged(state, total);
    }
    return mergeTeam(state);
}

shared uint longestOfAll;

// The teams of a workgroup share its barriers, so all go as far as the longest.
uint longestLength() {
    if (LENGTHS == 0 || TEAMS == 1) return length;
    if (invocation == 0) longestOfAll = 0;
    barrier();
    if (lane == 0) atomicMax(longestOfAll, length);
    barrier();
    return longestOfAll;
}

// Scans from `start` to `end`, and gives the state there.
State scanRounds(State carried, uint start, uint end, bool isWritten) {
    if (PREFETCHES) loadTiles(start, 0, TILES);
    [[dont_unroll]] for (uint round = start; round < end; round += ROUND_STEPS) {
        if (!PREFETCHES) loadTiles(round, 0, TILES);
        State total = identity();
        EACH(tile, TILES) {
            scanTile(firstStepOf(round, tile), tile);
            placeTile(tile, total);
        }
        if (PREFETCHES) if (round + ROUND_STEPS < end) loadTiles(round + ROUND_STEPS, 0, TILES);
        State before = merged(carried, mergeSquads(total));
        if (isWritten) storeRound(round, before);
        carried = merged(carried, total);
    }
    return carried;
}

// The same for a chunk of one round, with the board.
State scanWithOthers(uint segment, uint chunk, uint chunks) {
    uint round = chunk * ROUND_STEPS, notes = notesOfSegment(chunks);
    counter = segment * (1 + notes * NOTE_CELLS);
    State carried = identity();
    if (round < length) {
        loadTiles(round, 0, TILES);
        State before, total = scanTiles(round, before);
        announce(chunk, total);
        // Meanwhile the notes of the chunks before are on their way.
        if (TILES > 1) before = placeTiles(round);
        carried = lookBack(chunk, chunks);
        storeRound(round, merged(carried, before));
        carried = merged(carried, total);
    } else {
        depart(counter);
    }
    clearIfLast(counter, chunks, notes);
    return carried;
}

void main() {
    uint chunkSteps = takeParameter();
    Radix chunks = takeRadix();
    takeParametersAlong();
    uint number = workgroupNumber();
    if (number >= workgroups) return;
    findLane();
    uint chunk = takeDigit(number, chunks), start = chunk * chunkSteps, segment = number * TEAMS + team;
    // A team without a segment repeats the last, since it must reach the barriers.
    bool exists = segment < segments, leads = all(bvec2(exists, lane == 0));
    segment = min(segment, segments - 1);
    locateSegment(segment);

    State state = identity();
    if (PASS == PASS_LOOKS_BACK) {
        state = scanWithOthers(segment, chunk, chunks.count);
    } else {
        uint end = min(longestLength(), start + chunkSteps);
        if (PASS == PASS_AFTER_TOTALS) if (start < end) state = chunksBefore(chunk, segment * chunks.count);
        state = scanRounds(state, start, end, PASS != PASS_TOTALS && exists);
    }
    if (PASS == PASS_TOTALS) {
        if (leads) EACH(word, STATE_WORDS) totalsWords.at[(segment * chunks.count + chunk) * STATE_WORDS + word] = state[word];
    } else if (KIND == KIND_COMPACTION) {
        bool hasLastStep = max(length, 1) - 1 - start < chunkSteps;
        if (all(bvec2(leads, hasLastStep))) writeSecond(0, state.xy);
    }
}
