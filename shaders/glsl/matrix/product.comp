#version 450
// A matrix product with plain arithmetic, and an expression on its results.
//
// A workgroup computes a tile of results. Each invocation sums some blocks of 4 x 4 of them over its slice of the terms.
// Large products have one slice. Small ones and single rows have many, so that a small tile still fills a workgroup.

#include "matrix/interface.glsl"

// The invocations of one slice.
const uint ACROSS = TILE_COLUMNS / (4 * BLOCKS_ACROSS), DOWN = TILE_ROWS / (4 * BLOCKS_DOWN);

// Results are finished four at a time, by all the invocations alike. These are what expression/blocks.glsl asks for.
const uint BLOCK_COLUMNS = 4, BLOCK_ROWS = 1, BLOCKS = (4 + SLICES - 1) / SLICES;

#include "expression/blocks.glsl"
#include "expression/formula.glsl"
#include "matrix/terms.glsl"
#include "matrix/factors.glsl"

// An invocation's blocks lie ACROSS and DOWN blocks apart, so that neighbours read neighbouring quads.
uint across, down, slice;
Term sums[BLOCKS_DOWN * 4][BLOCKS_ACROSS * 4];

void addStagedTerms() {
    EACH(step, TILE_DEPTH / SLICES) {
        uint term = step * SLICES + slice;
        Quad lefts[BLOCKS_DOWN], rights[BLOCKS_ACROSS];
        EACH(block, BLOCKS_DOWN) lefts[block] = staged[stagedAt(LEFT, term, block * DOWN + down)];
        EACH(block, BLOCKS_ACROSS) rights[block] = staged[stagedAt(RIGHT, term, block * ACROSS + across)];
        EACH(row, BLOCKS_DOWN * 4) EACH(column, BLOCKS_ACROSS * 4) {
            Term left = termOf(lefts[row / 4], row % 4), right = termOf(rights[column / 4], column % 4);
            sums[row][column] = multiplyAdd(left, right, sums[row][column]);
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

// Finishes one block of each invocation. They go through shared memory, where the slices are added in order.
void finishBlocks(uint turn) {
    const uint SLICE_QUADS = 4 * DOWN * ACROSS;
    uvec2 first = uvec2(factors[RIGHT].firstLine, factors[LEFT].firstLine);
    uvec2 counts = uvec2(factors[RIGHT].lines, factors[LEFT].lines);
    first += 4 * uvec2(turn % BLOCKS_ACROSS * ACROSS, turn / BLOCKS_ACROSS * DOWN);
    EACH(block, BLOCKS_DOWN * BLOCKS_ACROSS) if (turn == block) EACH(row, 4) {
        uint own = block / BLOCKS_ACROSS * 4 + row, column = block % BLOCKS_ACROSS * 4;
        Quad quad = quadOf(sums[own][column], sums[own][column + 1], sums[own][column + 2], sums[own][column + 3]);
        staged[slice * SLICE_QUADS + (4 * down + row) * ACROSS + across] = quad;
    }
    bool exists[BLOCKS];
    uint quads[BLOCKS], outputAt[BLOCKS], lastColumn[BLOCKS];
    EACH(block, BLOCKS) {
        uint quad = block * WORKGROUP_SIZE + gl_LocalInvocationID.x;
        uvec2 own = first + uvec2(quad % ACROSS * 4, quad / ACROSS);
        exists[block] = all(bvec3(lessThan(own, counts), quad < SLICE_QUADS));
        quads[block] = quad;
        position[0] = min(own.x, counts.x - 1 & ~3u);
        position[1] = min(own.y, counts.y - 1);
        lastColumn[block] = RAGGED_COLUMNS ? counts.x - 1 - position[0] : 3;
        outputAt[block] = offsetOf(OUTPUT);
        loadBlock(RIGHT + 1, block, lastColumn[block]);
    }
    barrier();
    EACH(block, BLOCKS) if (exists[block]) {
        Term totals[4];
        EACH(other, SLICES) {
            Quad quad = staged[other * SLICE_QUADS + quads[block]];
            EACH(i, 4) totals[i] = other == 0 ? termOf(quad, i) : plus(totals[i], termOf(quad, i));
        }
        EACH(i, 4) vector[i] = evaluateElement(block, i, registerOfTerm(totals[i]));
        storeRow(outputAt[block], lastColumn[block]);
    }
}

void main() {
    uint tiles = takeParameter();
    depth = takeParameter();
    EACH(i, 2) {
        factors[LEFT + i].lines = takeParameter();
        factors[LEFT + i].depthStride = takeParameter();
    }
    takeCommonParameters();
    if (workgroupNumber() >= tiles) return;
    locate(workgroupNumber());
    factors[RIGHT].firstLine = position[0] * TILE_COLUMNS;
    factors[LEFT].firstLine = position[1] * TILE_ROWS;
    factors[RIGHT].lineStride = strides[RIGHT][0];
    factors[LEFT].lineStride = strides[LEFT][1];
    position[0] = position[1] = 0;
    EACH(i, 2) factors[LEFT + i].start = offsetOf(LEFT + i);

    across = gl_LocalInvocationID.x % ACROSS;
    down = gl_LocalInvocationID.x / ACROSS % DOWN;
    slice = SLICES == 1 ? 0 : gl_LocalInvocationID.x / (ACROSS * DOWN);
    EACH(row, BLOCKS_DOWN * 4) EACH(column, BLOCKS_ACROSS * 4) sums[row][column] = Term(0);
    sumAllTerms();
    // The loop stays rolled, so that the driver compiles a long expression only once.
    if (BLOCKS_DOWN * BLOCKS_ACROSS == 1) finishBlocks(0);
    else [[dont_unroll]] for (uint turn = 0; turn < BLOCKS_DOWN * BLOCKS_ACROSS; ++turn) {
        finishBlocks(turn);
        barrier();
    }
}
