// What the two kernels of a window share. An invocation has one block of results, and goes through their taps in rounds.
// Nothing is staged: what neighbouring invocations both read comes from the cache.

const uint INPUT = 1, BLOCKS = 1;

#include "expression/blocks.glsl"
#include "expression/formula.glsl"

// A *coordinate* counts the input's elements along a slide. The strides are those of one coordinate and of one tap.
struct Slide { uint first, extent, inputStride, weightStride; };

Slide slides[MOST_FORMS];

// With a step of 2, the even taps read the same elements as those of neighbouring invocations, and so do the odd ones. They
// are gone through in that order, while those are still in the cache.
uint tapIn(uint round, uint slide) {
    EACH(earlier, slide) round /= ROUNDS_OF(earlier);
    bool alternates = all(bvec2(STEP_OF(slide) == 2, ROUNDS_OF(slide) % 2 == 1));
    return round * (alternates ? 2 : 1) % ROUNDS_OF(slide);
}

// The kernel has these.
void begin();
void addRound(uint round);
uvec2 resultFor(uint element);

void main() {
    uint blocks = takeParameter(), lastFirstRow = takeParameter();
    EACH(slide, SLIDES) {
        uvec2 bounds = takePair(), ownStrides = takePair();
        slides[slide] = Slide(bounds.x, bounds.y, ownStrides.x, ownStrides.y);
    }
    takeCommonParameters();
    uint number = workgroupNumber() * WORKGROUP_SIZE + gl_LocalInvocationID.x;
    if (number >= blocks) return;
    locate(number);
    uint firstOwnRow = position[ROWS_COME_LATE ? 2 : 1] * BLOCK_ROWS;
    if (ROWS_COME_LATE) position[2] = position[1];
    position[0] *= BLOCK_COLUMNS;
    // The last block moves back until it is whole, and stores only the rows that are its own.
    position[1] = min(firstOwnRow, lastFirstRow);

    loadBlock(FIRST_OF_THE_EXPRESSION, 0, BLOCK_COLUMNS - 1);
    begin();
    if (!IS_ROLLED) EACH(round, ROUNDS) addRound(round);
    else [[dont_unroll]] for (uint round = 0; round < ROUNDS; ++round) addRound(round);
    uvec2 results[BLOCK_ELEMENTS];
    EACH(element, BLOCK_ELEMENTS) results[element] = evaluateElement(0, element, resultFor(element));
    EACH(row, BLOCK_ROWS) {
        EACH(column, BLOCK_COLUMNS) vector[column] = results[row * BLOCK_COLUMNS + column];
        if (position[1] + row >= firstOwnRow) storeRow(offsetOf(OUTPUT) + row * strides[OUTPUT][1], BLOCK_COLUMNS - 1);
    }
}
