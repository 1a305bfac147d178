#version 450
// Writes elements at offsets that are computed. Where they combine with what is there, all that can meet in one place
// are taken in order by one invocation, so there is no race and every run gives the same bits.

#include "index/interface.glsl"
#include "expression/evaluate.glsl"

// The output's binding holds the part of it that begins at `firstBound`.
void scatter(uvec2 firstBound) {
    EACH(operand, OPERANDS) if (!IS_A_TABLE(operand)) operands[operand] = readOrCount(operand, offsetOf(operand));
    uvec2 result = evaluate(uvec2(0));
    uvec2 offset = wideAdd(registers[ARGUMENT(CODE, INSTRUCTIONS - 1, 0)], wideNegate(firstBound));
    if (COMBINES) result = evaluate(lookUp(OUTPUT, offset));
    if (isInTable(OUTPUT, offset)) writeElement(starts[OUTPUT] + offset.x, result);
}

void main() {
    uint total = takeParameter(), turns = takeParameter();
    uvec2 firstBound = takePair();
    takeCommonParameters();
    uint number = workgroupNumber() * WORKGROUP_SIZE + gl_LocalInvocationID.x;
    if (number >= total) return;
    locate(number);
    if (!COMBINES) scatter(firstBound);
    else [[dont_unroll]] for (position[0] = 0; position[0] < turns; ++position[0]) scatter(firstBound);
    reportRefusals();
}
