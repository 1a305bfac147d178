#version 450
// Top-k. Every pass is exact, so any of them gives the same results.

#include "select/kernel.glsl"
#include "select/entries.glsl"
#include "select/list.glsl"
#include "select/pyramid.glsl"
#include "select/choose.glsl"
#include "select/runs.glsl"

// For a small k: an invocation goes through a segment alone, and keeps its best in registers.
void chooseAlone() {
    const uint AT_ONCE = 8;
    uint segment = workgroupNumber() * WORKGROUP_SIZE + gl_LocalInvocationIndex;
    if (segment >= segments) return;
    locateSegment(segment);
    Entry best[MOST_CHOSEN];
    EACH(rank, MOST_CHOSEN) best[rank] = NOTHING;
    [[dont_unroll]] for (uint first = 0; first < length; first += AT_ONCE) {
        loadKeys(first, AT_ONCE, first + AT_ONCE <= length);
        EACH(i, AT_ONCE) {
            Entry entry = entryOf(keys[i], first + i, first + i < length);
            EACH(rank, MOST_CHOSEN) {
                bvec3 wins = bvec3(beats(entry, best[rank]));
                Entry loser = mix(entry, best[rank], wins);
                best[rank] = mix(best[rank], entry, wins);
                entry = loser;
            }
        }
    }
    EACH(rank, MOST_CHOSEN) if (rank < k) storeResult(rank, best[rank]);
}

void main() {
    k = takeParameter();
    // A pass has groups or runs, and may number its invocations by one more digit.
    groupSize = runSpan = takeParameter();
    groups = runs = takeRadix();
    Radix lowestDigit = takeRadix();
    takeParametersAlong();
    if (workgroupNumber() >= workgroups) return;
    switch (PASS) {
    case PASS_CHOOSE_ALONE: chooseAlone(); break;
    case PASS_BUILD_PYRAMID: buildPyramid(lowestDigit); break;
    case PASS_CHOOSE_IN_WORKGROUP: chooseInWorkgroup(); break;
    case PASS_SORT_RUNS: sortRun(); break;
    case PASS_MERGE_RUNS: mergeRuns(lowestDigit); break;
    case PASS_STORE_RUN: storeRun(lowestDigit); break;
    }
}
