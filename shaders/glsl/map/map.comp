#version 450
// Any chain of elementwise work, over strided and broadcast views.

#include "map/interface.glsl"
#include "expression/blocks.glsl"

// How many blocks there are in all or, with SIDE_BY_SIDE, how many workgroups; and then the blocks along axes 0 and 1.
uint total;
uvec2 blockCounts;

// Sets `position` to one of the invocation's blocks, and says whether that exists. One that does not gets the position of
// one that does, so that its loads need no branch.
bool place(uint block) {
    uint invocation = gl_LocalInvocationID.x;
    if (SIDE_BY_SIDE == 0) {
        uint number = (workgroupNumber() * BLOCKS + block) * WORKGROUP_SIZE + invocation;
        locate(min(number, total - 1));
        position[0] *= BLOCK_COLUMNS;
        return number < total;
    }
    // An operand that lies along axis 1 is transposed by the shape of the block and of the workgroup alone: each covers
    // whole bursts in both directions.
    locate(min(workgroupNumber(), total - 1));
    uint across = max(SIDE_BY_SIDE, 1), down = WORKGROUP_SIZE / across;
    uvec2 own = uvec2(position[0] * across + invocation % across, (position[1] * down + invocation / across) * BLOCKS + block);
    position[0] = min(own.x, blockCounts.x - 1) * BLOCK_COLUMNS;
    position[1] = min(own.y, blockCounts.y - 1) * BLOCK_ROWS;
    return all(bvec3(lessThan(own, blockCounts), workgroupNumber() < total));
}

// Where the output is an image, a block is one texel, and the expression may be given what that holds.
vec4 heldTexel(uint offset) {
    bool isGiven = false;
    EACH(instruction, INSTRUCTIONS) if (FUNCTION_OF(CODE, instruction) == FUNCTION_GIVEN) isGiven = true;
    return isGiven ? loadOutputTexel(offset) : vec4(0);
}

void main() {
    total = takeParameter();
    if (SIDE_BY_SIDE != 0) blockCounts = takePair();
    takeCommonParameters();
    bool exists[BLOCKS];
    uint outputAt[BLOCKS];
    EACH(block, BLOCKS) {
        exists[block] = place(block);
        outputAt[block] = offsetOf(OUTPUT);
        loadBlock(1, block, BLOCK_COLUMNS - 1);
    }
    uvec2 results[BLOCKS][BLOCK_ELEMENTS];
    EACH(block, BLOCKS) {
        uvec4 held = floatBitsToUint(heldTexel(outputAt[block]));
        EACH(element, BLOCK_ELEMENTS) results[block][element] = evaluateElement(block, element, uvec2(held[element % 4], 0));
    }
    EACH(block, BLOCKS) if (exists[block]) EACH(row, BLOCK_ROWS) {
        EACH(column, BLOCK_COLUMNS) vector[column] = results[block][row * BLOCK_COLUMNS + column];
        storeRow(outputAt[block] + row * strides[OUTPUT][1], BLOCK_COLUMNS - 1);
    }
    reportRefusals();
}
