#version 450
// A matrix product on cooperative matrices: 16-bit factors, float32 sums, and an expression on its results.
//
// A workgroup computes a tile of results. Each subgroup sums some fragments of that over its slice of the terms.

#include "matrix/interface.glsl"

// The subgroups of one slice.
const uint ACROSS = TILE_COLUMNS / (FRAGMENT_COLUMNS * BLOCKS_ACROSS), DOWN = TILE_ROWS / (FRAGMENT_ROWS * BLOCKS_DOWN);

// A patch is one row of fragments from each of those.
const uint PATCH_ROWS = FRAGMENT_ROWS * DOWN, PATCH_QUADS = TILE_COLUMNS / 4;

#include "matrix/kernel.glsl"
#include "common/fragments.glsl"
#include "matrix/halves.glsl"

uint firstColumn, firstRow, slice;
SumFragment sums[BLOCKS_DOWN][BLOCKS_ACROSS];

// A subgroup's fragments adjoin across, and lie a patch apart downwards.
void addStagedTerms() {
    EACH(step, TILE_DEPTH / FRAGMENT_DEPTH / SLICES) {
        uint term = (step * SLICES + slice) * FRAGMENT_DEPTH;
        LeftFragment lefts[BLOCKS_DOWN];
        EACH(row, BLOCKS_DOWN) {
            uint at = stagedAt(LEFT, uvec2(firstRow, term)) + stagedAt(LEFT, uvec2(row * PATCH_ROWS, 0));
            coopMatLoad(lefts[row], staged, at, LEFT_PITCH, LEFT_ALONG_DEPTH ? BY_ROWS : BY_COLUMNS);
        }
        EACH(column, BLOCKS_ACROSS) {
            RightFragment right;
            uint at = stagedAt(RIGHT, uvec2(firstColumn + column * FRAGMENT_COLUMNS, term));
            coopMatLoad(right, staged, at, RIGHT_PITCH, RIGHT_ALONG_DEPTH ? BY_COLUMNS : BY_ROWS);
            EACH(row, BLOCKS_DOWN) sums[row][column] = coopMatMulAdd(lefts[row], right, sums[row][column]);
        }
    }
}

// The next tile is fetched into registers while this one is summed.
void sumAllTerms() {
    fetch(LEFT, 0);
    fetch(RIGHT, 0);
    [[dont_unroll]] for (uint firstTerm = 0; firstTerm < depth; firstTerm += TILE_DEPTH) {
        stage(LEFT, firstTerm);
        stage(RIGHT, firstTerm);
        barrier();
        if (firstTerm + TILE_DEPTH < depth) {
            fetch(LEFT, firstTerm + TILE_DEPTH);
            fetch(RIGHT, firstTerm + TILE_DEPTH);
        }
        addStagedTerms();
        barrier();
    }
}

uint patchAt(uint slice, uint row, uint quad) { return (slice * PATCH_ROWS + row) * PATCH_PITCH + quad; }

Quad sumsAt(uint slice, uint row, uint quad) { return uintBitsToFloat(staged[patchAt(slice, row, quad)]); }

void finishTurn(uint turn) {
    EACH(row, BLOCKS_DOWN) if (turn == row) EACH(column, BLOCKS_ACROSS) {
        uint at = patchAt(slice, firstRow, (firstColumn + column * FRAGMENT_COLUMNS) / 4);
        coopMatStore(sums[row][column], staged, at, PATCH_PITCH, BY_ROWS);
    }
    finishPatch(uvec2(0, turn * PATCH_ROWS), SLICES);
}

void main() {
    if (!findTile()) return;
    firstColumn = gl_SubgroupID % ACROSS * BLOCKS_ACROSS * FRAGMENT_COLUMNS;
    firstRow = gl_SubgroupID / ACROSS % DOWN * FRAGMENT_ROWS;
    slice = SLICES == 1 ? 0 : gl_SubgroupID / (ACROSS * DOWN);
    EACH(row, BLOCKS_DOWN) EACH(column, BLOCKS_ACROSS) sums[row][column] = SumFragment(0.0);
    sumAllTerms();
    finishTurns(BLOCKS_DOWN);
}
