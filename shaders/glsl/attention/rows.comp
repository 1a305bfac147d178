#version 450
// Attention for a few rows, as in decoding, whose time is that of reading the keys and the values once. Nothing is staged.
//
// A *team* of ACROSS neighbours in a subgroup takes some of each tile's keys, and each of its invocations a unit of those.

#extension GL_KHR_shader_subgroup_basic : require

#include "attention/interface.glsl"
#include "attention/kernel.glsl"

const uint TEAMS = WORKGROUP_SIZE / ACROSS, OWN_KEYS = TILE_KEYS / TEAMS, SLICES = WORKGROUP_SIZE / SUBGROUP_SIZE;

#include "attention/slices.glsl"

uint across, team;
float references[TILE_ROWS], totals[TILE_ROWS];
vec4 queries[TILE_ROWS][2], sums[TILE_ROWS][2];

float productOf(vec4 query[2], vec4 key[2]) {
    float product = 0.0;
    EACH(i, UNIT) product = fma(query[i / 4][i % 4], key[i / 4][i % 4], product);
    [[unroll]] for (uint apart = 1; apart < ACROSS; apart *= 2) product += subgroupShuffleXor(product, apart);
    return product;
}

void raiseReference(uint row, float reference) {
    float factor = weightOf(references[row], reference);
    references[row] = reference;
    totals[row] *= factor;
    EACH(quad, 2) sums[row][quad] *= factor;
}

void attendTo(uint tileKey) {
    vec4 lines[VALUES + 1][OWN_KEYS][2];
    EACH(i, 2) EACH(key, OWN_KEYS) {
        readUnit(KEYS + i, tileKey + key * TEAMS + team, across * UNIT, ACROSS * UNIT);
        EACH(quad, 2) lines[KEYS + i][key][quad] = quadOfVector(quad);
    }
    EACH(row, TILE_ROWS) {
        uvec2 visible = keysOfRow(row);
        float scores[OWN_KEYS], reference = references[row];
        EACH(key, OWN_KEYS) {
            uint own = tileKey + key * TEAMS + team;
            scores[key] = hiddenUnlessAmong(visible, own, scoreOf(productOf(queries[row], lines[KEYS][key]), own));
            reference = max(reference, scores[key]);
        }
        raiseReference(row, reference);
        EACH(key, OWN_KEYS) {
            float weight = weightOf(scores[key], reference);
            totals[row] += weight;
            EACH(quad, 2) sums[row][quad] = fma(vec4(weight), lines[VALUES][key][quad], sums[row][quad]);
        }
    }
}

// The teams of a subgroup become one slice.
void mergeTeams(uint row) {
    float reference = references[row];
    [[unroll]] for (uint apart = ACROSS; apart < SUBGROUP_SIZE; apart *= 2) reference = max(reference, subgroupShuffleXor(reference, apart));
    raiseReference(row, reference);
    [[unroll]] for (uint apart = ACROSS; apart < SUBGROUP_SIZE; apart *= 2) {
        totals[row] += subgroupShuffleXor(totals[row], apart);
        EACH(i, UNIT) sums[row][i / 4][i % 4] += subgroupShuffleXor(sums[row][i / 4][i % 4], apart);
    }
    uint first = 2 * gl_SubgroupInvocationID;
    EACH(quad, 2) if (first + quad < VALUE_QUADS) slices[gl_SubgroupID][row][first + quad] = sums[row][quad];
    if (first == 0) slices[gl_SubgroupID][row][VALUE_QUADS] = vec4(reference, totals[row], 0.0, 0.0);
}

void main() {
    if (!findTile()) return;
    across = gl_SubgroupInvocationID % ACROSS;
    team = (gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID) / ACROSS;
    EACH(row, TILE_ROWS) {
        readUnit(QUERIES, row, across * UNIT, ACROSS * UNIT);
        EACH(quad, 2) queries[row][quad] = quadOfVector(quad);
        EACH(quad, 2) sums[row][quad] = vec4(0.0);
        references[row] = LEAST_REFERENCE;
        totals[row] = 0.0;
    }
    [[dont_unroll]] for (uint tileKey = firstKey; tileKey < endKey; tileKey += TILE_KEYS) attendTo(tileKey);
    EACH(row, TILE_ROWS) mergeTeams(row);
    finishSlices();
}
