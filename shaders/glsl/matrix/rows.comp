#version 450
// A product of a few rows, whose time is that of reading the right factor once. Nothing is staged: in each round an invocation
// loads some terms of its own columns straight into registers.

#include "matrix/interface.glsl"

const uint OWN_COLUMNS = 4 * BLOCKS_ACROSS, OWN_TERMS = TILE_DEPTH / SLICES, ACROSS = TILE_COLUMNS / OWN_COLUMNS;

// A patch is one row.
const uint PATCH_ROWS = 1, PATCH_QUADS = TILE_COLUMNS / 4;

#include "matrix/kernel.glsl"

float sums[TILE_ROWS][OWN_COLUMNS];

// Terms past the end become 0 in both factors, since 0 times a stray infinity would be NaN.
float termAt(uint factor, uvec2 element, uint term) {
    return RAGGED_DEPTH ? mix(0.0, termOfElement(factor, element), term < depth) : termOfElement(factor, element);
}

void addTerms(uint firstColumn, uint firstTerm) {
    uvec2 rights[OWN_TERMS][OWN_COLUMNS];
    if (RIGHT_ALONG_DEPTH) EACH(column, OWN_COLUMNS) {
        readAlong(RIGHT, uvec2(firstColumn + column, firstTerm), OWN_TERMS);
        EACH(term, OWN_TERMS) rights[term][column] = vector[term];
    } else EACH(term, OWN_TERMS) {
        readAlong(RIGHT, uvec2(firstColumn, firstTerm + term), OWN_COLUMNS);
        EACH(column, OWN_COLUMNS) rights[term][column] = vector[column];
    }
    EACH(row, TILE_ROWS) {
        readAlong(LEFT, uvec2(row, firstTerm), OWN_TERMS);
        EACH(term, OWN_TERMS) EACH(column, OWN_COLUMNS) {
            float left = termAt(LEFT, vector[term], firstTerm + term);
            sums[row][column] = fma(left, termAt(RIGHT, rights[term][column], firstTerm + term), sums[row][column]);
        }
    }
}

// Whether a round's packed weights of one column are a piece, and lie in one group.
const bool HAS_PIECES = OWN_TERMS * WEIGHT_BITS == 128;

// What `addPieces` takes next. They are loaded a round ahead, since unpacking leaves memory idle for long.
uvec4 nextPieces[OWN_COLUMNS];
float nextScales[OWN_COLUMNS], nextZeroPoints[OWN_COLUMNS];

void loadPieces(uint firstColumn, uint firstTerm) {
    uint term = min(firstTerm, depth - OWN_TERMS);
    EACH(i, OWN_COLUMNS) {
        uint column = packedColumn(firstColumn + i);
        nextPieces[i] = readPiece(RIGHT, 16, startOfColumn(column) / 16 + term / OWN_TERMS);
        nextScales[i] = scaleAt(column, term);
        nextZeroPoints[i] = zeroPointAt(column, term);
    }
}

// As `addTerms`, with the scale taken out of a piece's sum.
void addPieces(uint firstColumn, uint firstTerm) {
    uint term = RAGGED_DEPTH ? min(firstTerm, depth - OWN_TERMS) : firstTerm;
    uvec4 pieces[OWN_COLUMNS];
    float scales[OWN_COLUMNS], zeroPoints[OWN_COLUMNS], parts[TILE_ROWS][OWN_COLUMNS];
    EACH(i, OWN_COLUMNS) {
        pieces[i] = nextPieces[i];
        scales[i] = nextScales[i];
        zeroPoints[i] = nextZeroPoints[i];
    }
    loadPieces(firstColumn, firstTerm + TILE_DEPTH);
    EACH(word, 4) EACH(row, TILE_ROWS) {
        readAlong(LEFT, uvec2(row, term + word * WORD_TERMS), WORD_TERMS);
        EACH(i, OWN_COLUMNS) EACH(number, WORD_TERMS) {
            float weight = weightIn(pieces[i][word], number, zeroPoints[i]), left = termOfElement(LEFT, vector[number]);
            parts[row][i] = word + number == 0 ? left * weight : fma(left, weight, parts[row][i]);
        }
    }
    EACH(row, TILE_ROWS) EACH(i, OWN_COLUMNS) {
        float sum = fma(parts[row][i], scales[i], sums[row][i]);
        sums[row][i] = RAGGED_DEPTH ? mix(sums[row][i], sum, firstTerm < depth) : sum;
    }
}

// So many slices are left when each invocation has added some up, so that nobody adds hundreds in turn.
const uint LAST_SLICES = SLICES > 16 ? 8 : SLICES;

// The spare quad moves each slice to other banks.
shared vec4 staged[SLICES][PATCH_QUADS + 1];

Quad sumsAt(uint slice, uint row, uint quad) { return staged[slice][quad]; }

uint across, slice;

void finishTurn(uint turn) {
    EACH(row, TILE_ROWS) if (turn == row) EACH(quad, BLOCKS_ACROSS) {
        vec4 own = vec4(sums[row][4 * quad], sums[row][4 * quad + 1], sums[row][4 * quad + 2], sums[row][4 * quad + 3]);
        staged[slice][across * BLOCKS_ACROSS + quad] = own;
    }
    if (LAST_SLICES < SLICES) {
        barrier();
        uint first = gl_LocalInvocationID.x / PATCH_QUADS, quad = gl_LocalInvocationID.x % PATCH_QUADS;
        if (first < LAST_SLICES) {
            vec4 total = staged[first][quad];
            EACH(other, SLICES / LAST_SLICES - 1) total += staged[first + (other + 1) * LAST_SLICES][quad];
            staged[first][quad] = total;
        }
    }
    finishPatch(uvec2(0, turn), LAST_SLICES);
}

void main() {
    if (!findTile()) return;
    // Neighbouring invocations read neighbouring memory.
    across = RIGHT_ALONG_DEPTH ? gl_LocalInvocationID.x / SLICES : gl_LocalInvocationID.x % ACROSS;
    slice = RIGHT_ALONG_DEPTH ? gl_LocalInvocationID.x % SLICES : gl_LocalInvocationID.x / ACROSS;
    EACH(row, TILE_ROWS) EACH(column, OWN_COLUMNS) sums[row][column] = 0.0;
    if (HAS_PIECES) loadPieces(across * OWN_COLUMNS, slice * OWN_TERMS);
    [[dont_unroll]] for (uint firstTerm = 0; firstTerm < depth; firstTerm += TILE_DEPTH) {
        if (HAS_PIECES) addPieces(across * OWN_COLUMNS, firstTerm + slice * OWN_TERMS);
        else addTerms(across * OWN_COLUMNS, firstTerm + slice * OWN_TERMS);
    }
    finishTurns(TILE_ROWS);
}
