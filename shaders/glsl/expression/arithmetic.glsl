// The functions of the expression language, on registers. A register is two words: an integer or a bool as 64 bits, the
// bits of a float64, or in its first word the bits of a float32, which holds float16 and bfloat16 too.
//
// The shader that includes this has common/types.glsl, common/math/wide.glsl and common/math/real.glsl.

#include "expression/integers.glsl"
#include "common/math/functions.glsl"
#include "common/math/angles.glsl"

// An instruction is ENTRY_WORDS constants. `code` is the id of its list's first, and `instruction` its number there.
#define CODE_WORD(code, instruction, word) constantWords[(code) + (instruction) * ENTRY_WORDS + (word)]
#define FUNCTION_OF(code, instruction) (CODE_WORD(code, instruction, 0) & 0xff)
#define RESULT_TYPE(code, instruction) (CODE_WORD(code, instruction, 0) >> 8)
#define ARGUMENT(code, instruction, number) (CODE_WORD(code, instruction, 1) >> 8 * (number) & 0xff)
#define IMMEDIATE(code, instruction) uvec2(CODE_WORD(code, instruction, 2), CODE_WORD(code, instruction, 3))

Real realIn(uint type, uvec2 register) {
    if (type == TYPE_Float64) return fromBits(register);
    return Real(uintBitsToFloat(register.x));
}

uvec2 registerOf(uint type, Real x) {
    if (type == TYPE_Float64) return toBits(x);
    return uvec2(floatBitsToUint(float(x)), 0);
}

Real applyToReals(uint function, Real a, Real b) {
    switch (function) {
    case FUNCTION_NEGATE: return -a;
    case FUNCTION_ABS: return abs(a);
    case FUNCTION_SIGN: return mix(a, timesSignOf(Real(1), a), abs(a) > 0.0);
    case FUNCTION_FLOOR: return floor(a);
    case FUNCTION_CEIL: return ceil(a);
    case FUNCTION_ROUND: return FLOAT64 != 0 ? nearestWhole(a) : roundEven(a);
    case FUNCTION_SQRT: return squareRoot(a);
    case FUNCTION_EXP: return exponential(a);
    case FUNCTION_EXP_MINUS_ONE: return expMinusOne(a);
    case FUNCTION_LOG: return logarithm(a);
    case FUNCTION_LOG_ONE_PLUS: return logOfOnePlus(a);
    case FUNCTION_SIN: return sine(a);
    case FUNCTION_COS: return cosine(a);
    case FUNCTION_TAN: return sine(a) / cosine(a);
    case FUNCTION_ASIN: return arcSine(a);
    case FUNCTION_ACOS: return arcCosine(a);
    case FUNCTION_ATAN: return arcTangent(a);
    case FUNCTION_SINH: return hyperbolicSine(a);
    case FUNCTION_COSH: return hyperbolicCosine(a);
    case FUNCTION_TANH: return hyperbolicTangent(a);
    case FUNCTION_ASINH: return inverseHyperbolicSine(a);
    case FUNCTION_ACOSH: return inverseHyperbolicCosine(a);
    case FUNCTION_ATANH: return inverseHyperbolicTangent(a);
    case FUNCTION_ERF: return errorFunction(a);
    case FUNCTION_SIGMOID: return sigmoid(a);
    case FUNCTION_NORMAL_CDF: return normalCdf(a);
    case FUNCTION_ADD: return a + b;
    case FUNCTION_SUBTRACT: return a - b;
    case FUNCTION_MULTIPLY: return a * b;
    case FUNCTION_DIVIDE: return wholeRangeQuotient(a, b);
    case FUNCTION_POWER: return power(a, b);
    case FUNCTION_MIN: return mix(min(a, b), NAN, any(bvec2(isNan(a), isNan(b))));
    case FUNCTION_MAX: return mix(max(a, b), NAN, any(bvec2(isNan(a), isNan(b))));
    case FUNCTION_REMAINDER: return truncatedRemainder(a, b);
    case FUNCTION_MODULO: return flooredRemainder(a, b);
    }
    return a;
}

bool testReals(uint function, Real a, Real b) {
    switch (function) {
    case FUNCTION_IS_NAN: return isNan(a);
    case FUNCTION_EQUAL: return a == b;
    case FUNCTION_LESS: return a < b;
    }
    return a <= b;
}

// SwiftShader's own conversion rounds twice from 2^31 up. Both halves are exact, so only their sum rounds.
Real realOfWord(uint word) { return Real(word >> 16) * 65536.0 + Real(word & 0xffff); }

// Rounded once. The bits that do not fit a word set its last one, so that they still break a tie.
Real realOfInteger(uint type, uvec2 integer) {
    if (bytesOf(type) < 8) return isSigned(type) ? Real(int(integer.x)) : realOfWord(integer.x);
    uvec2 size = magnitudeOf(type, integer);
    uint lost = findMSB(size.y) + 1;
    bool hasLostBits = shifted(TYPE_Uint64, size, uvec2(64 - lost, 0), true) != uvec2(0);
    uint kept = shifted(TYPE_Uint64, size, uvec2(lost, 0), false).x | uint(hasLostBits);
    Real result = FLOAT64 != 0 ? realOf(size) : realOfWord(kept) * fromTopWord(EXPONENT_BIAS + lost << EXPONENT_SHIFT);
    return mix(result, -result, isBelowZero(type, integer));
}

// Truncated, and held to the range of int64, or of uint64 where that is the type. NaN gives 0.
uvec2 integerOfReal(uint type, Real x) {
    bool isUnsigned = all(bvec2(type == TYPE_Uint64, x > 0.0));
    bool fits = abs(x) < mix(0.5, 1.0, isUnsigned) * TWO_TO_64;
    Real size = mix(Real(0), floor(abs(x)), fits), high = floor(size * (1.0 / 4294967296.0));
    uvec2 words = uvec2(uint(size - high * 4294967296.0), uint(high));
    uvec2 highest = uvec2(~0u, ~0u >> uint(!isUnsigned)), bound = mix(highest, ~highest, bvec2(x < 0.0));
    return mix(bound, mix(words, wideNegate(words), bvec2(x < 0.0)), bvec2(any(bvec2(fits, isNan(x)))));
}

uvec2 converted(uint from, uint to, uvec2 a) {
    if (!isFloat(from) && !isFloat(to)) return to == TYPE_Bool ? uvec2(a != uvec2(0), 0) : a;
    Real x = isFloat(from) ? realIn(from, a) : realOfInteger(from, a);
    if (to == TYPE_Bool) return uvec2(x != 0.0, 0);
    if (!isFloat(to)) return integerOfReal(to, x);
    if (bytesOf(to) > 2) return registerOf(to, x);
    float narrowed = FLOAT64 != 0 ? narrowedToOdd(double(x)) : float(x);
    // NVIDIA's compiler takes its own conversion to float16 and back for nothing, and leaves both out.
    uint bits = to == TYPE_Float16 ? roundToHalf(narrowed) : roundToBfloat(narrowed, false) >> 16;
    return uvec2(floatBitsToUint(decodeFloat(to, bits, 0)), 0);
}

// The result of an instruction that needs only its arguments.
uvec2 computed(uint code, uint instruction, uvec2 a, uvec2 b, uvec2 c) {
    uint function = FUNCTION_OF(code, instruction), type = RESULT_TYPE(code, instruction);
    uint argumentType = RESULT_TYPE(code, ARGUMENT(code, instruction, 0));
    switch (function) {
    case FUNCTION_LITERAL: return IMMEDIATE(code, instruction);
    case FUNCTION_CAST: return converted(argumentType, type, a);
    case FUNCTION_SELECT: return mix(c, b, bvec2(a.x));
    }
    if (!isFloat(argumentType)) return applyToIntegers(function, argumentType, a, b);
    if (type == TYPE_Bool) return uvec2(testReals(function, realIn(argumentType, a), realIn(argumentType, b)), 0);
    return registerOf(type, applyToReals(function, realIn(type, a), realIn(type, b)));
}

// This wraps a narrow integer.
uvec2 inItsType(uint type, uvec2 result) {
    return isFloat(type) || type == TYPE_Bool ? result : decodeInteger(type, result, 0);
}
