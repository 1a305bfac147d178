#version 450
// A product of a few rows, whose time is that of reading the right factor once. Nothing is staged: in each round an invocation
// loads some terms of its own columns straight into registers.

#include "matrix/interface.glsl"

const uint OWN_COLUMNS = 4 * BLOCKS_ACROSS, OWN_TERMS = TILE_DEPTH / SLICES, ACROSS = TILE_COLUMNS / OWN_COLUMNS;

// A patch is one row.
const uint PATCH_ROWS = 1, PATCH_QUADS = TILE_COLUMNS / 4;

#include "matrix/kernel.glsl"

float sums[TILE_ROWS][OWN_COLUMNS];

// Of the invocation's own elements in each row of the left factor.
float squares[TILE_ROWS];

// Terms past the end become 0 in both factors, since 0 times a stray infinity would be NaN.
float zeroPastTheEnd(float value, uint term) { return RAGGED_DEPTH ? mix(0.0, value, term < depth) : value; }

float lefts[OWN_TERMS];

// Fills `lefts` with `count` terms of a row. Their squares count if `countedFrom` and what follows it are within the depth.
void readLefts(uint row, uint firstTerm, uint count, uint countedFrom) {
    uvec2 elements[OWN_TERMS];
    readAlong(LEFT, uvec2(row, firstTerm), count);
    EACH(i, count) elements[i] = vector[i];
    if (HAS_LEFT_OPERAND) readAlong(LEFT_OPERAND, uvec2(row, firstTerm), count);
    EACH(i, count) {
        lefts[i] = termOfElements(LEFT, elements[i], vector[i]);
        float element = zeroPastTheEnd(termIn(TYPE_OF(LEFT), elements[i]), countedFrom + i);
        if (DIVIDES_BY_RMS) squares[row] = fma(element, element, squares[row]);
    }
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
        readLefts(row, firstTerm, OWN_TERMS, firstTerm);
        EACH(term, OWN_TERMS) EACH(column, OWN_COLUMNS) {
            float right = zeroPastTheEnd(termOfElement(RIGHT, rights[term][column]), firstTerm + term);
            sums[row][column] = fma(zeroPastTheEnd(lefts[term], firstTerm + term), right, sums[row][column]);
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
        readLefts(row, term + word * WORD_TERMS, WORD_TERMS, firstTerm);
        EACH(i, OWN_COLUMNS) EACH(number, WORD_TERMS) {
            float weight = weightIn(pieces[i][word], number, zeroPoints[i]), left = lefts[number];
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

// The spare quad moves each slice to other banks, and has its squares.
const uint SQUARES = PATCH_QUADS, STAGED_QUADS = PATCH_QUADS + (DIVIDES_BY_RMS ? 1 : 0);
shared vec4 staged[SLICES][PATCH_QUADS + 1];

vec4 totalOf(uint quad) {
    vec4 total = staged[0][quad];
    EACH(other, LAST_SLICES - 1) total += staged[other + 1][quad];
    return total;
}

// To `finishPatch` there is one slice.
Quad sumsAt(uint slice, uint row, uint quad) {
    if (!DIVIDES_BY_RMS) return totalOf(quad);
    return totalOf(quad) * inversesqrt(totalOf(SQUARES).x / float(depth) + uintBitsToFloat(EPSILON_BITS));
}

uint across, slice;

void finishTurn(uint turn) {
    EACH(row, TILE_ROWS) if (turn == row) EACH(quad, BLOCKS_ACROSS) {
        vec4 own = vec4(sums[row][4 * quad], sums[row][4 * quad + 1], sums[row][4 * quad + 2], sums[row][4 * quad + 3]);
        staged[slice][across * BLOCKS_ACROSS + quad] = own;
    }
    if (DIVIDES_BY_RMS && across == 0) EACH(row, TILE_ROWS) if (turn == row) staged[slice][SQUARES] = vec4(squares[row]);
    if (LAST_SLICES < SLICES) {
        barrier();
        uint first = gl_LocalInvocationID.x / STAGED_QUADS, quad = gl_LocalInvocationID.x % STAGED_QUADS;
        if (first < LAST_SLICES) {
            vec4 total = staged[first][quad];
            EACH(other, SLICES / LAST_SLICES - 1) total += staged[first + (other + 1) * LAST_SLICES][quad];
            staged[first][quad] = total;
        }
    }
    finishPatch(uvec2(0, turn), 1);
}

void main() {
    if (!findTile()) return;
    // Neighbouring invocations read neighbouring memory.
    across = RIGHT_ALONG_DEPTH ? gl_LocalInvocationID.x / SLICES : gl_LocalInvocationID.x % ACROSS;
    slice = RIGHT_ALONG_DEPTH ? gl_LocalInvocationID.x % SLICES : gl_LocalInvocationID.x / ACROSS;
    EACH(row, TILE_ROWS) EACH(column, OWN_COLUMNS) sums[row][column] = 0.0;
    EACH(row, TILE_ROWS) squares[row] = 0.0;
    if (HAS_PIECES) loadPieces(across * OWN_COLUMNS, slice * OWN_TERMS);
    [[dont_unroll]] for (uint firstTerm = 0; firstTerm < depth; firstTerm += TILE_DEPTH) {
        if (HAS_PIECES) addPieces(across * OWN_COLUMNS, firstTerm + slice * OWN_TERMS);
        else addTerms(across * OWN_COLUMNS, firstTerm + slice * OWN_TERMS);
    }
    finishTurns(TILE_ROWS);
}
