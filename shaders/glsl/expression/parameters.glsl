// The sizes, offsets and strides of a dispatch. They are a list of words with no gaps, so that most fit the push
// constants. The planner's `Parameters` writes them in the order in which they are taken here, after the family's own.

#include "common/divide.glsl"

// The specializer knows it at every use.
uint parametersTaken = 0;

uint takeParameter() {
    uint at = parametersTaken++;
    if (at < PUSHED_WORDS) return push.words[at];
    return table.at[(at - PUSHED_WORDS) / 4][at % 4];
}

// How many places an axis has for `locate`, and what divides by that.
struct Radix { uint count, multiplier, shift; };

Radix radices[MOST_AXES];

// In elements. Strides wrap, so they may be negative.
uint starts[MOST_OPERANDS], strides[MOST_OPERANDS][MOST_AXES];

// For a counter, what is added to each offset. For a table, its length.
uvec2 extras[MOST_OPERANDS];

// For an operand that is an image.
Radix imageWidths[MOST_OPERANDS];

uvec2 parameters[MOST_INSTRUCTIONS];

uvec2 takePair() {
    uint low = takeParameter();
    return uvec2(low, takeParameter());
}

Radix takeRadix() {
    uint count = takeParameter();
    uvec2 divisor = takePair();
    return Radix(count, divisor.x, divisor.y);
}

void takeCommonParameters() {
    EACH(axis, RANK - 1) radices[axis] = takeRadix();
    EACH(operand, OPERANDS) {
        starts[operand] = takeParameter();
        EACH(axis, RANK) if (MOVES(operand, axis)) strides[operand][axis] = takeParameter();
        if (REACH_OF(operand) == REACH_COUNTER) extras[operand] = takePair();
        if (IS_A_TABLE(operand)) extras[operand].x = takeParameter();
        if (REACH_OF(operand) == REACH_TEXELS || REACH_OF(operand) == REACH_SAMPLED) imageWidths[operand] = takeRadix();
    }
    // Scans and the select family have no expression.
#ifdef FUNCTION_OF
    EACH(instruction, INSTRUCTIONS) if (FUNCTION_OF(CODE, instruction) == FUNCTION_PARAMETER) {
        parameters[instruction] = takePair();
    }
#endif
}

// A grid is as many rows of workgroups as it takes.
uint workgroupNumber() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }

// The index along each axis.
uint position[MOST_AXES];

// Takes the lowest digit off a number.
uint takeDigit(inout uint number, Radix radix) {
    uint whole = number;
    number = quotient(whole, radix.multiplier, radix.shift);
    return whole - number * radix.count;
}

// Sets `position` to the digits of a number. Axis 0 is the lowest.
void locate(uint number) {
    EACH(axis, RANK - 1) position[axis] = takeDigit(number, radices[axis]);
    position[RANK - 1] = number;
}

uint offsetOf(uint operand) {
    uint offset = starts[operand];
    EACH(axis, RANK) offset += position[axis] * strides[operand][axis];
    return offset;
}
