#version 450
// Attention with plain arithmetic.
//
// ACROSS invocations share OWN_ROWS rows. Each has the scores of four of a tile's keys, and the sums of a quad in each *chunk*
// of the values. Keys and values pass through shared memory a chunk at a time, so that any width fits.

#include "attention/interface.glsl"
#include "attention/kernel.glsl"

const uint DOWN = TILE_ROWS / OWN_ROWS, CHUNK = 4 * ACROSS, QUERY_UNITS = (WIDTH + UNIT - 1) / UNIT;
const uint KEY_CHUNKS = (WIDTH + CHUNK - 1) / CHUNK, VALUE_CHUNKS = (VALUE_WIDTH + CHUNK - 1) / CHUNK;

// The spare quads move each line to other banks.
shared vec4 queries[TILE_ROWS][2 * QUERY_UNITS + 1], staged[TILE_KEYS][ACROSS + 1], weights[TILE_ROWS][ACROSS + 1];

// A number from each invocation of a row.
shared vec4 gathered[TILE_ROWS][ACROSS / 4];

uint across, down;
float references[OWN_ROWS], totals[OWN_ROWS];
vec4 scores[OWN_ROWS], sums[OWN_ROWS][VALUE_CHUNKS];

// An invocation's rows and keys lie apart, so that neighbours read neighbouring lines.
uint rowAt(uint row) { return row * DOWN + down; }
uint keyAt(uint key, uint owner) { return key * ACROSS + owner; }

void stageQueries() {
    [[dont_unroll]] for (uint unit = gl_LocalInvocationID.x; unit < TILE_ROWS * QUERY_UNITS; unit += WORKGROUP_SIZE) {
        readUnit(QUERIES, unit / QUERY_UNITS, unit % QUERY_UNITS * UNIT, QUERY_UNITS * UNIT);
        EACH(quad, 2) queries[unit / QUERY_UNITS][unit % QUERY_UNITS * 2 + quad] = quadOfVector(quad);
    }
}

const uint CHUNK_UNITS = CHUNK / UNIT, SHARES = TILE_KEYS * CHUNK_UNITS / WORKGROUP_SIZE;

vec4 fetched[SHARES][2];

uint keyOfShare(uint share) { return (share * WORKGROUP_SIZE + gl_LocalInvocationID.x) / CHUNK_UNITS; }

void fetch(uint operand, uint tileKey, uint chunk) {
    uint first = chunk * CHUNK + gl_LocalInvocationID.x % CHUNK_UNITS * UNIT;
    EACH(share, SHARES) {
        readUnit(operand, tileKey + keyOfShare(share), first, (chunk + 1) * CHUNK);
        EACH(quad, 2) fetched[share][quad] = quadOfVector(quad);
    }
}

void stageFetched() {
    EACH(share, SHARES) EACH(quad, 2) {
        staged[keyOfShare(share)][gl_LocalInvocationID.x % CHUNK_UNITS * 2 + quad] = fetched[share][quad];
    }
}

void multiplyByKeys(uint chunk) {
    uint quads = min(ACROSS, 2 * QUERY_UNITS - chunk * ACROSS);
    [[dont_unroll]] for (uint pair = 0; pair < quads; pair += 2) EACH(quad, 2) EACH(key, 4) {
        vec4 elements = staged[keyAt(key, across)][pair + quad];
        EACH(row, OWN_ROWS) {
            vec4 query = queries[rowAt(row)][chunk * ACROSS + pair + quad];
            EACH(i, 4) scores[row][key] = fma(query[i], elements[i], scores[row][key]);
        }
    }
}

void finishScores(uint tileKey) {
    EACH(row, OWN_ROWS) {
        uvec2 visible = keysOfRow(rowAt(row));
        float greatest = LEAST_REFERENCE;
        EACH(key, 4) {
            uint own = tileKey + keyAt(key, across);
            scores[row][key] = hiddenUnlessAmong(visible, own, scoreOf(scores[row][key], own));
            greatest = max(greatest, scores[row][key]);
        }
        gathered[rowAt(row)][across / 4][across % 4] = greatest;
    }
}

void weighScores() {
    EACH(row, OWN_ROWS) {
        vec4 four = vec4(references[row]), own;
        EACH(quad, ACROSS / 4) four = max(four, gathered[rowAt(row)][quad]);
        float reference = max(max(four.x, four.y), max(four.z, four.w)), factor = weightOf(references[row], reference);
        EACH(key, 4) own[key] = weightOf(scores[row][key], reference);
        weights[rowAt(row)][across] = own;
        references[row] = reference;
        totals[row] = fma(totals[row], factor, (own.x + own.y) + (own.z + own.w));
        EACH(chunk, VALUE_CHUNKS) sums[row][chunk] *= factor;
    }
}

void addValues(uint chunk) {
    [[dont_unroll]] for (uint pair = 0; pair < ACROSS; pair += 2) EACH(owner, 2) {
        vec4 values[4];
        EACH(key, 4) values[key] = staged[keyAt(key, pair + owner)][across];
        EACH(row, OWN_ROWS) {
            vec4 four = weights[rowAt(row)][pair + owner];
            EACH(key, 4) sums[row][chunk] = fma(vec4(four[key]), values[key], sums[row][chunk]);
        }
    }
}

// Each chunk is fetched into registers while the one before it is used.
void attendTo(uint tileKey) {
    EACH(row, OWN_ROWS) scores[row] = vec4(0.0);
    EACH(chunk, KEY_CHUNKS) {
        stageFetched();
        barrier();
        if (chunk + 1 < KEY_CHUNKS) fetch(KEYS, tileKey, chunk + 1);
        else fetch(VALUES, tileKey, 0);
        multiplyByKeys(chunk);
        if (chunk + 1 == KEY_CHUNKS) finishScores(tileKey);
        barrier();
    }
    weighScores();
    EACH(chunk, VALUE_CHUNKS) {
        stageFetched();
        barrier();
        if (chunk + 1 < VALUE_CHUNKS) fetch(VALUES, tileKey, chunk + 1);
        else fetch(KEYS, tileKey + TILE_KEYS, 0);
        addValues(chunk);
        barrier();
    }
}

void main() {
    if (!findTile()) return;
    across = gl_LocalInvocationID.x % ACROSS;
    down = gl_LocalInvocationID.x / ACROSS;
    EACH(row, OWN_ROWS) {
        references[row] = LEAST_REFERENCE;
        totals[row] = 0.0;
        EACH(chunk, VALUE_CHUNKS) sums[row][chunk] = vec4(0.0);
    }
    stageQueries();
    if (firstKey < endKey) fetch(KEYS, firstKey, 0);
    [[dont_unroll]] for (uint tileKey = firstKey; tileKey < endKey; tileKey += TILE_KEYS) attendTo(tileKey);
    EACH(row, OWN_ROWS) gathered[rowAt(row)][across / 4][across % 4] = totals[row];
    barrier();
    EACH(row, OWN_ROWS) {
        vec4 four = vec4(0.0);
        EACH(quad, ACROSS / 4) four += gathered[rowAt(row)][quad];
        float total = (four.x + four.y) + (four.z + four.w);
        EACH(chunk, VALUE_CHUNKS) storeQuad(rowAt(row), chunk * ACROSS + across, sums[row][chunk], references[row], total);
    }
}
