#version 450
// Attention on cooperative matrices. Each subgroup has OWN_ROWS rows, in *blocks* of one fragment's.
//
// Vulkan does not say which of a fragment's sums an invocation holds. It learns that by loading a fragment of places.

#extension GL_KHR_shader_subgroup_vote : require

#include "attention/interface.glsl"
#include "attention/kernel.glsl"
#include "common/fragments.glsl"
#include "attention/halves.glsl"

const uint HELD = FRAGMENT_ROWS * FRAGMENT_COLUMNS / SUBGROUP_SIZE, BLOCKS = OWN_ROWS / FRAGMENT_ROWS;
const uint WIDTH_STEPS = QUERY_UNITS * UNIT / FRAGMENT_DEPTH;
const uint SCORE_FRAGMENTS = TILE_KEYS / FRAGMENT_COLUMNS, SUM_FRAGMENTS = VALUE_UNITS * UNIT / FRAGMENT_COLUMNS;

// A score may be this far above its reference, so that references rarely change. Its weight still fits float16.
const float HEADROOM = 8.0;

// As `orderOf` has them.
shared uint sharedReferences[TILE_ROWS];

uint ownRoom, places[HELD];
LeftFragment queries[BLOCKS][WIDTH_STEPS];
SumFragment sums[BLOCKS][SUM_FRAGMENTS];

// For each sum that the invocation holds: the reference of its row, and the weights that it has had there.
float references[BLOCKS][HELD], totals[BLOCKS][HELD], scores[BLOCKS][SCORE_FRAGMENTS][HELD];

// The keys that every row of the subgroup sees.
uvec2 commonKeys;

uint firstRowOf(uint block) { return gl_SubgroupID * OWN_ROWS + block * FRAGMENT_ROWS; }
uint rowOf(uint block, uint held) { return firstRowOf(block) + places[held] / FRAGMENT_COLUMNS; }
uint keyOf(uint fragment, uint held) { return fragment * FRAGMENT_COLUMNS + places[held] % FRAGMENT_COLUMNS; }

// An integer that is in the order of the floats.
uint orderOf(float number) { return floatBitsToUint(number) ^ (uint(floatBitsToInt(number) >> 31) | 1u << 31); }
float numberOf(uint order) { return uintBitsToFloat(order ^ (~uint(int(order) >> 31) | 1u << 31)); }

void loadQueriesAndPlaces() {
    fetch(QUERIES, 0);
    stage(QUERIES);
    const uint QUADS = FRAGMENT_COLUMNS / 4;
    [[dont_unroll]] for (uint quad = gl_LocalInvocationID.x; quad < FRAGMENT_ROWS * QUADS; quad += WORKGROUP_SIZE) {
        staged[PLACES_AT + quad / QUADS * SUM_PITCH + quad % QUADS] = floatBitsToUint(vec4(4 * quad + uvec4(0, 1, 2, 3)));
    }
    if (gl_LocalInvocationID.x < TILE_ROWS) sharedReferences[gl_LocalInvocationID.x] = orderOf(LEAST_REFERENCE);
    barrier();
    SumFragment numbers;
    coopMatLoad(numbers, staged, PLACES_AT, SUM_PITCH, BY_ROWS);
    EACH(held, HELD) places[held] = uint(numbers[held]);
    EACH(block, BLOCKS) EACH(step, WIDTH_STEPS) {
        coopMatLoad(queries[block][step], staged, firstRowOf(block) * KEY_PITCH + step * FRAGMENT_DEPTH / UNIT, KEY_PITCH, BY_ROWS);
    }
}

void findScores(uint tileKey) {
    EACH(fragment, SCORE_FRAGMENTS) {
        SumFragment products[BLOCKS];
        EACH(block, BLOCKS) products[block] = SumFragment(0.0);
        EACH(step, WIDTH_STEPS) {
            RightFragment keys;
            coopMatLoad(keys, staged, fragment * FRAGMENT_COLUMNS * KEY_PITCH + step * FRAGMENT_DEPTH / UNIT, KEY_PITCH, BY_COLUMNS);
            EACH(block, BLOCKS) products[block] = coopMatMulAdd(queries[block][step], keys, products[block]);
        }
        EACH(block, BLOCKS) EACH(held, HELD) {
            goToRow(rowOf(block, held));
            scores[block][fragment][held] = scoreOf(products[block][held], tileKey + keyOf(fragment, held));
        }
    }
    if (any(bvec2(tileKey < commonKeys.x, tileKey + TILE_KEYS > commonKeys.y))) EACH(block, BLOCKS) EACH(held, HELD) {
        uvec2 visible = keysOfRow(rowOf(block, held));
        EACH(fragment, SCORE_FRAGMENTS) {
            scores[block][fragment][held] = hiddenUnlessAmong(visible, tileKey + keyOf(fragment, held), scores[block][fragment][held]);
        }
    }
}

// If any score has no headroom left, every row takes its greatest so far.
void raiseReferences() {
    float greatest[BLOCKS][HELD], excess = 0.0;
    EACH(block, BLOCKS) EACH(held, HELD) {
        greatest[block][held] = scores[block][0][held];
        EACH(fragment, SCORE_FRAGMENTS - 1) greatest[block][held] = max(greatest[block][held], scores[block][fragment + 1][held]);
        excess = max(excess, differenceAsWritten(greatest[block][held], references[block][held]));
    }
    bool mustRaise = subgroupAny(!(excess <= HEADROOM));
    if (mustRaise) EACH(block, BLOCKS) EACH(held, HELD) atomicMax(sharedReferences[rowOf(block, held)], orderOf(greatest[block][held]));
    // Every subgroup comes here: on lavapipe, one that has passed fewer barriers of its own runs ahead of the workgroup's.
    subgroupBarrier();
    if (mustRaise) EACH(block, BLOCKS) EACH(held, HELD) {
        float reference = numberOf(sharedReferences[rowOf(block, held)]), factor = weightOf(references[block][held], reference);
        references[block][held] = reference;
        totals[block][held] *= factor;
        EACH(fragment, SUM_FRAGMENTS) sums[block][fragment][held] *= factor;
    }
}

// Sums become a left factor only by way of memory.
void storeWeights() {
    EACH(block, BLOCKS) EACH(fragment, SCORE_FRAGMENTS) {
        SumFragment weights = SumFragment(0.0);
        EACH(held, HELD) {
            float weight = weightOf(scores[block][fragment][held], references[block][held]);
            weights[held] = weight;
            totals[block][held] += weight;
        }
        uint at = ownRoom + block * FRAGMENT_ROWS * WEIGHT_PITCH + fragment * FRAGMENT_COLUMNS / UNIT;
        coopMatStore(NarrowSumFragment(weights), staged, at, WEIGHT_PITCH, BY_ROWS);
    }
    subgroupBarrier();
}

void addValues() {
    EACH(step, TILE_KEYS / FRAGMENT_DEPTH) {
        LeftFragment weights[BLOCKS];
        EACH(block, BLOCKS) {
            uint at = ownRoom + block * FRAGMENT_ROWS * WEIGHT_PITCH + step * FRAGMENT_DEPTH / UNIT;
            coopMatLoad(weights[block], staged, at, WEIGHT_PITCH, BY_ROWS);
        }
        EACH(fragment, SUM_FRAGMENTS) {
            RightFragment values;
            uint at = VALUES_AT + step * FRAGMENT_DEPTH * VALUE_PITCH + fragment * FRAGMENT_COLUMNS / UNIT;
            coopMatLoad(values, staged, at, VALUE_PITCH, BY_ROWS);
            EACH(block, BLOCKS) sums[block][fragment] = coopMatMulAdd(weights[block], values, sums[block][fragment]);
        }
    }
}

void fetchTile(uint tileKey) {
    fetch(KEYS, tileKey);
    fetch(VALUES, tileKey);
}

void attendTo(uint tileKey) {
    if (!PREFETCHES) fetchTile(tileKey);
    barrier();
    stage(KEYS);
    stage(VALUES);
    barrier();
    if (PREFETCHES) fetchTile(tileKey + TILE_KEYS);
    findScores(tileKey);
    raiseReferences();
    storeWeights();
    addValues();
}

// Puts a fragment in the subgroup's room, where each invocation can read whole quads of it.
void spread(SumFragment fragment) {
    subgroupBarrier();
    coopMatStore(fragment, staged, ownRoom, SUM_PITCH, BY_ROWS);
    subgroupBarrier();
}

vec4 spreadQuad(uint row, uint quad) { return uintBitsToFloat(staged[ownRoom + row * SUM_PITCH + quad]); }

void finishBlock(uint block) {
    const uint QUADS = FRAGMENT_COLUMNS / 4, SHARES = HELD / 4;
    SumFragment own = SumFragment(0.0);
    EACH(held, HELD) own[held] = totals[block][held];
    spread(own);
    uint quad = gl_SubgroupInvocationID % QUADS, shareRows[SHARES];
    float shareTotals[SHARES];
    EACH(share, SHARES) {
        shareRows[share] = (share * SUBGROUP_SIZE + gl_SubgroupInvocationID) / QUADS;
        vec4 four = vec4(0.0);
        EACH(i, QUADS) four += spreadQuad(shareRows[share], i);
        shareTotals[share] = (four.x + four.y) + (four.z + four.w);
    }
    EACH(fragment, SUM_FRAGMENTS) {
        spread(sums[block][fragment]);
        EACH(share, SHARES) {
            uint row = firstRowOf(block) + shareRows[share];
            vec4 four = spreadQuad(shareRows[share], quad);
            storeQuad(row, fragment * QUADS + quad, four, numberOf(sharedReferences[row]), shareTotals[share]);
        }
    }
}

void main() {
    if (!findTile()) return;
    ownRoom = ROOMS_AT + gl_SubgroupID * OWN_PIECES;
    if (PREFETCHES) if (firstKey < endKey) fetchTile(firstKey);
    loadQueriesAndPlaces();
    commonKeys = uvec2(keysOfRow(firstRowOf(BLOCKS) - 1).x, keysOfRow(firstRowOf(0)).y);
    EACH(block, BLOCKS) {
        EACH(held, HELD) references[block][held] = LEAST_REFERENCE;
        EACH(held, HELD) totals[block][held] = 0.0;
        EACH(fragment, SUM_FRAGMENTS) sums[block][fragment] = SumFragment(0.0);
    }
    [[dont_unroll]] for (uint tileKey = firstKey; tileKey < endKey; tileKey += TILE_KEYS) attendTo(tileKey);
    // With no key, nothing else has waited for the queries to be loaded.
    barrier();
    EACH(block, BLOCKS) finishBlock(block);
}
