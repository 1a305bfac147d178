// What the three kernels of a product share: their tile's place, and the way from sums to results.
//
// A *line* is a row of the left factor or a column of the right one. Results are finished a *patch* at a time, by all the
// invocations alike and four at a time. The kernel defines a patch: PATCH_ROWS, and PATCH_QUADS in each of those.

const uint LEFT = 1, RIGHT = 2, LEFT_OPERAND = RIGHT + 1 + PACKING_OPERANDS;
const uint FIRST_OF_THE_EXPRESSION = LEFT_OPERAND + (HAS_LEFT_OPERAND ? 1 : 0);

// These are what expression/blocks.glsl asks for.
const uint BLOCK_COLUMNS = 4, BLOCK_ROWS = 1, BLOCKS = (PATCH_ROWS * PATCH_QUADS + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE;

#include "expression/blocks.glsl"
#include "expression/formula.glsl"
#include "matrix/terms.glsl"

// The terms of each result.
uint depth;

struct Factor { uint start, lineStride, depthStride, firstLine, lines; };

// The operand of the left factor's formula is read as that factor is.
Factor factors[LEFT_OPERAND + 1];

uint tileLines(uint factor) { return factor == LEFT ? TILE_ROWS : TILE_COLUMNS; }
bool isAlongDepth(uint factor) { return factor == RIGHT ? RIGHT_ALONG_DEPTH : LEFT_ALONG_DEPTH; }
uint formulaOf(uint factor) { return ID_ON_LOADS + (factor - LEFT) * FORMULA_WORDS; }
bool isPacked(uint factor) { return factor == RIGHT && WEIGHT_BITS > 0; }

// Where an element is. One that is not inside is a convolution's padding, and is 0.
struct Spot { uint offset; bool isInside; };

#include "matrix/convolution.glsl"
#include "matrix/packed.glsl"

Term termOfElements(uint factor, uvec2 element, uvec2 operand) {
    if (!HAS_FORMULA(formulaOf(factor))) return termIn(TYPE_OF(factor), element);
    return termIn(TYPE_Float32, applyFormula(formulaOf(factor), element, operand));
}

Term termOfElement(uint factor, uvec2 element) { return termOfElements(factor, element, uvec2(0)); }

// The element at a line (x) and a term (y), which starts `count` along the axis that the factor is read along. What is past
// the factor's end is read from its last vector instead, so that no load needs a branch.
Spot spotIn(uint factor, uvec2 place, uint count) {
    Factor from = factors[factor];
    uvec2 last = uvec2(from.lines, depth) - 1 & -(isAlongDepth(factor) ? uvec2(1, count) : uvec2(count, 1));
    uint line = min(from.firstLine + place.x, last.x), term = RAGGED_DEPTH ? min(place.y, last.y) : place.y;
    if (factor == LEFT && IS_CONVOLUTION) return spotInWindow(line, term);
    uint alongDepth = factor == RIGHT && RIGHT_HAS_TAPS ? tapOf(RIGHT, term).offset : term * from.depthStride;
    return Spot(from.start + line * from.lineStride + alongDepth, true);
}

// Fills `vector` with `count` elements from a place on, along the axis that the factor is read along. Padding takes a branch
// and no selection, which would wait for the load.
void readAlong(uint factor, uvec2 place, uint count) {
    uvec2 step = isAlongDepth(factor) ? uvec2(0, 1) : uvec2(1, 0);
    EACH(i, count) vector[i] = uvec2(0);
    if (isPacked(factor)) {
        readWeights(place, count);
    } else if (REACH_OF(factor) == REACH_ALONG) {
        Spot spot = spotIn(factor, place, count);
        if (spot.isInside) readVector(factor, spot.offset, count);
    } else EACH(i, count) {
        Spot spot = spotIn(factor, place + i * step, 1);
        if (spot.isInside) vector[i] = readElement(factor, spot.offset);
    }
}

// Whether the workgroup has a tile.
bool findTile() {
    uint tiles = takeParameter();
    depth = takeParameter();
    EACH(i, 2) {
        factors[LEFT + i].lines = takeParameter();
        factors[LEFT + i].depthStride = takeParameter();
    }
    takeConvolutionParameters();
    takeCommonParameters();
    locate(workgroupNumber());
    factors[RIGHT].firstLine = position[0] * TILE_COLUMNS;
    factors[LEFT].firstLine = position[1] * TILE_ROWS;
    factors[RIGHT].lineStride = strides[RIGHT][0];
    factors[LEFT].lineStride = strides[LEFT][1];
    position[0] = position[1] = 0;
    EACH(i, 2) factors[LEFT + i].start = offsetOf(LEFT + i);
    if (HAS_LEFT_OPERAND) {
        factors[LEFT_OPERAND] = Factor(offsetOf(LEFT_OPERAND), strides[LEFT_OPERAND][1], 1, factors[LEFT].firstLine, factors[LEFT].lines);
    }
    return workgroupNumber() < tiles;
}

// The kernel has one slice's sums of a patch in shared memory.
Quad sumsAt(uint slice, uint row, uint quad);

// Finishes the patch that starts at a column (x) and a row (y) of the tile. Its slices are added in order. The expression's
// operands are loaded before the barrier that waits for those.
void finishPatch(uvec2 start, uint slices) {
    uvec2 first = uvec2(factors[RIGHT].firstLine, factors[LEFT].firstLine) + start;
    uvec2 counts = uvec2(factors[RIGHT].lines, factors[LEFT].lines);
    bool exists[BLOCKS];
    uint quads[BLOCKS], outputAt[BLOCKS], lastColumn[BLOCKS];
    EACH(block, BLOCKS) {
        uint quad = block * WORKGROUP_SIZE + gl_LocalInvocationID.x;
        uvec2 own = first + uvec2(quad % PATCH_QUADS * 4, quad / PATCH_QUADS);
        exists[block] = all(bvec3(lessThan(own, counts), quad < PATCH_ROWS * PATCH_QUADS));
        quads[block] = quad;
        position[0] = min(own.x, counts.x - 1 & ~3u);
        locateRow(min(own.y, counts.y - 1));
        lastColumn[block] = RAGGED_COLUMNS ? counts.x - 1 - position[0] : 3;
        outputAt[block] = offsetOf(OUTPUT);
        loadBlock(FIRST_OF_THE_EXPRESSION, block, lastColumn[block]);
    }
    barrier();
    EACH(block, BLOCKS) if (exists[block]) {
        Term totals[4];
        EACH(slice, slices) {
            Quad quad = sumsAt(slice, quads[block] / PATCH_QUADS, quads[block] % PATCH_QUADS);
            EACH(i, 4) totals[i] = slice == 0 ? termOf(quad, i) : plus(totals[i], termOf(quad, i));
        }
        EACH(i, 4) vector[i] = evaluateElement(block, i, registerOfTerm(totals[i]));
        storeRow(outputAt[block], lastColumn[block]);
    }
}

// Puts the kernel's sums of one patch in shared memory, and finishes that.
void finishTurn(uint turn);

// The loop stays rolled, so that the driver compiles a long expression only once.
void finishTurns(uint turns) {
    if (turns == 1) finishTurn(0);
    else [[dont_unroll]] for (uint turn = 0; turn < turns; ++turn) {
        finishTurn(turn);
        barrier();
    }
}
