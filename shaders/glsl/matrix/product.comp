#version 450
// A matrix product with plain arithmetic, and an expression on its results.
//
// A workgroup computes a tile of results. Each invocation sums some blocks of 4 x 4 of them over its slice of the terms.
// Large products have one slice. Small ones and single rows have many, so that a small tile still fills a workgroup.

#include "matrix/interface.glsl"

// The invocations of one slice.
const uint ACROSS = TILE_COLUMNS / (4 * BLOCKS_ACROSS), DOWN = TILE_ROWS / (4 * BLOCKS_DOWN);

// A patch is one block of each of those.
const uint PATCH_ROWS = 4 * DOWN, PATCH_QUADS = ACROSS;

#include "matrix/kernel.glsl"
#include "matrix/factors.glsl"

// An invocation's blocks lie ACROSS and DOWN blocks apart, so that neighbours read neighbouring quads.
uint across, down, slice;
Term sums[BLOCKS_DOWN * 4][BLOCKS_ACROSS * 4];

// With subtotals, `sums` has only the terms since the last one, and this has all the earlier ones.
Term setAside[BLOCKS_DOWN * 4][BLOCKS_ACROSS * 4];

#define EACH_SUM(row, column) EACH(row, BLOCKS_DOWN * 4) EACH(column, BLOCKS_ACROSS * 4)

void addStagedTerms() {
    EACH(step, TILE_DEPTH / SLICES) {
        uint term = step * SLICES + slice;
        Quad lefts[BLOCKS_DOWN], rights[BLOCKS_ACROSS];
        EACH(block, BLOCKS_DOWN) lefts[block] = staged[stagedAt(LEFT, term, block * DOWN + down)];
        EACH(block, BLOCKS_ACROSS) rights[block] = staged[stagedAt(RIGHT, term, block * ACROSS + across)];
        EACH_SUM(row, column) {
            Term left = termOf(lefts[row / 4], row % 4), right = termOf(rights[column / 4], column % 4);
            sums[row][column] = multiplyAdd(left, right, sums[row][column]);
        }
    }
}

void takeSubtotal() {
    EACH_SUM(row, column) {
        setAside[row][column] = plus(setAside[row][column], sums[row][column]);
        sums[row][column] = Term(0);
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
        // Not `&&`, which may compute both sides, and so a remainder by 0.
        if (SUBTOTAL_TERMS > 0) {
            if ((firstTerm + TILE_DEPTH) % SUBTOTAL_TERMS == 0) takeSubtotal();
        }
        barrier();
    }
    if (SUBTOTAL_TERMS > 0) EACH_SUM(row, column) sums[row][column] = plus(setAside[row][column], sums[row][column]);
}

uint patchAt(uint slice, uint row, uint quad) { return (slice * PATCH_ROWS + row) * PATCH_QUADS + quad; }

Quad sumsAt(uint slice, uint row, uint quad) { return staged[patchAt(slice, row, quad)]; }

void finishTurn(uint turn) {
    EACH(block, BLOCKS_DOWN * BLOCKS_ACROSS) if (turn == block) EACH(row, 4) {
        uint own = block / BLOCKS_ACROSS * 4 + row, column = block % BLOCKS_ACROSS * 4;
        Quad quad = quadOf(sums[own][column], sums[own][column + 1], sums[own][column + 2], sums[own][column + 3]);
        staged[patchAt(slice, 4 * down + row, across)] = quad;
    }
    finishPatch(4 * uvec2(turn % BLOCKS_ACROSS * ACROSS, turn / BLOCKS_ACROSS * DOWN), SLICES);
}

void main() {
    if (!findTile()) return;
    across = gl_LocalInvocationID.x % ACROSS;
    down = gl_LocalInvocationID.x / ACROSS % DOWN;
    slice = SLICES == 1 ? 0 : gl_LocalInvocationID.x / (ACROSS * DOWN);
    EACH_SUM(row, column) sums[row][column] = setAside[row][column] = Term(0);
    sumAllTerms();
    finishTurns(BLOCKS_DOWN * BLOCKS_ACROSS);
}
