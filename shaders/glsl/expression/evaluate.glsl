// Runs the expression for one element. Its instructions are constants, so only their arithmetic reaches the driver.

#include "common/types.glsl"
#include "common/math/wide.glsl"
#include "common/math/real.glsl"
#include "expression/arithmetic.glsl"
#include "expression/parameters.glsl"
#include "expression/elements.glsl"
#include "expression/sampling.glsl"
#include "expression/texels.glsl"

bool hasRefusedAnIndex = false;

uvec2 offsetFor(uvec2 index, uvec2 extent, uvec2 stride) {
    uvec2 fromStart = mix(index, wideAdd(index, extent), bvec2(wideIsNegative(index)));
    bool isRefused = !wideLess(fromStart, extent);
    hasRefusedAnIndex = hasRefusedAnIndex || isRefused;
    return mix(wideMultiply(fromStart, stride), uvec2(0, ~0u << REFUSED_OFFSET_TWOS - 32), bvec2(isRefused));
}

bool isInTable(uint operand, uvec2 offset) { return wideLess(offset, extras[operand]); }

// An offset outside the table reads its first element and drops it, so that loads need no branch.
uvec2 lookUp(uint operand, uvec2 offset) {
    bool isInside = isInTable(operand, offset);
    uint at = starts[operand] + mix(0u, offset.x, isInside);
    return mix(uvec2(0), REACH_OF(operand) == REACH_SAMPLED ? sampleElement(operand, at) : readElement(operand, at), bvec2(isInside));
}

uvec2 readOrCount(uint operand, uint at) {
    if (REACH_OF(operand) == REACH_COUNTER) return wideAdd(extras[operand], uvec2(at, 0));
    return readElement(operand, at);
}

// Each operand's element.
uvec2 operands[MOST_OPERANDS];

uvec2 registers[MOST_INSTRUCTIONS];

uvec2 resultOf(uint instruction, uvec2 given) {
    uvec2 a = registers[ARGUMENT(CODE, instruction, 0)], b = registers[ARGUMENT(CODE, instruction, 1)];
    uvec2 c = registers[ARGUMENT(CODE, instruction, 2)];
    switch (FUNCTION_OF(CODE, instruction)) {
    case FUNCTION_OPERAND: return operands[IMMEDIATE(CODE, instruction).x];
    case FUNCTION_GIVEN: return given;
    case FUNCTION_PARAMETER: return parameters[instruction];
    case FUNCTION_LOOKUP: return lookUp(IMMEDIATE(CODE, instruction).x, a);
    case FUNCTION_AT: return b;
    case FUNCTION_OFFSET: return offsetFor(a, b, c);
    }
    return computed(CODE, instruction, a, b, c);
}

uvec2 evaluate(uvec2 given) {
    EACH(instruction, INSTRUCTIONS) {
        registers[instruction] = inItsType(RESULT_TYPE(CODE, instruction), resultOf(instruction, given));
    }
    return registers[INSTRUCTIONS - 1];
}

// The last thing that a shader does. Only an expression with an offset has a report bound, and after a rolled loop the
// specializer no longer knows that no other has refused anything.
void reportRefusals() {
    bool hasAnOffset = false;
    EACH(instruction, INSTRUCTIONS) hasAnOffset = hasAnOffset || FUNCTION_OF(CODE, instruction) == FUNCTION_OFFSET;
    if (hasAnOffset) if (hasRefusedAnIndex) report.at[0] = 1;
}
