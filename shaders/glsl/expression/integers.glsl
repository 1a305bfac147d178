// The functions of integers and bools, on registers. Where a type is narrow, `inItsType` makes a result's upper word
// from its lower one, so whatever computed the upper word here is dropped.

bool isBelowZero(uint type, uvec2 a) { return isSigned(type) && wideIsNegative(a); }

uvec2 magnitudeOf(uint type, uvec2 a) { return mix(a, wideNegate(a), bvec2(isBelowZero(type, a))); }

bool integerLess(uint type, uvec2 a, uvec2 b) {
    uint signBit = isSigned(type) ? 1u << 31 : 0u;
    if (bytesOf(type) < 8) return (a.x ^ signBit) < (b.x ^ signBit);
    return wideLess(uvec2(a.x, a.y ^ signBit), uvec2(b.x, b.y ^ signBit));
}

// Truncated, and 0 for a divisor of 0.
uvec2 integerQuotient(uint type, uvec2 a, uvec2 b) {
    uvec2 dividend = magnitudeOf(type, a), divisor = magnitudeOf(type, b);
    uvec2 size = uvec2(dividend.x / max(divisor.x, 1), 0);
    if (bytesOf(type) == 8) if ((dividend.y | divisor.y) != 0) size = wideDivide(uvec2(0), dividend, divisor);
    uvec2 result = mix(size, wideNegate(size), bvec2(isBelowZero(type, a) != isBelowZero(type, b)));
    return mix(result, uvec2(0), bvec2(b == uvec2(0)));
}

uvec2 integerRemainder(uint type, uvec2 a, uvec2 b) {
    return mix(wideAdd(a, wideNegate(wideMultiply(integerQuotient(type, a, b), b))), uvec2(0), bvec2(b == uvec2(0)));
}

uvec2 integerModulo(uint type, uvec2 a, uvec2 b) {
    uvec2 rest = integerRemainder(type, a, b);
    bool isLeft = rest != uvec2(0), hasOtherSign = isBelowZero(type, rest) != isBelowZero(type, b);
    return mix(rest, wideAdd(rest, b), bvec2(isLeft && hasOtherSign));
}

// With a negative exponent, only the powers of 1 and -1 are not truncated to 0.
uvec2 integerPower(uint type, uvec2 base, uvec2 exponent) {
    bool isFraction = all(bvec2(isBelowZero(type, exponent), magnitudeOf(type, base) != uvec2(1, 0)));
    uvec2 result = uvec2(!isFraction, 0);
    [[dont_unroll]] for (uvec2 left = magnitudeOf(type, exponent); left != uvec2(0); left = uvec2(left.x >> 1 | left.y << 31, left.y >> 1)) {
        result = mix(result, wideMultiply(result, base), bvec2(left.x & 1));
        base = wideMultiply(base, base);
    }
    return result;
}

// The upper and the lower word of a pair that is shifted by less than 32. Two shifts make one of 32 - count, which
// would be undefined for a count of 0.
uint shiftedUp(uint high, uint low, uint count) { return high << count | low >> 1 >> 31 - count; }
uint shiftedDown(uint high, uint low, uint count) { return low >> count | high << 1 << 31 - count; }

// A count that is negative or past the type's width shifts everything out.
uvec2 shifted(uint type, uvec2 a, uvec2 count, bool goesLeft) {
    uint fill = goesLeft ? 0u : 0u - uint(isBelowZero(type, a)), rest = count.x & 31;
    uvec2 moved = mix(a, goesLeft ? uvec2(0, a.x) : uvec2(a.y, fill), bvec2(count.x >= 32));
    uvec2 result = goesLeft ? uvec2(moved.x << rest, shiftedUp(moved.y, moved.x, rest))
                            : uvec2(shiftedDown(moved.y, moved.x, rest), shiftedDown(fill, moved.y, rest));
    return mix(uvec2(fill), result, bvec2(wideLess(count, uvec2(8 * bytesOf(type), 0))));
}

uvec2 applyToIntegers(uint function, uint type, uvec2 a, uvec2 b) {
    switch (function) {
    case FUNCTION_NEGATE: return wideNegate(a);
    case FUNCTION_ABS: return magnitudeOf(type, a);
    case FUNCTION_SIGN: return mix(uvec2(a != uvec2(0), 0), uvec2(~0u), bvec2(isBelowZero(type, a)));
    case FUNCTION_EQUAL: return uvec2(a == b, 0);
    case FUNCTION_LESS: return uvec2(integerLess(type, a, b), 0);
    case FUNCTION_LESS_OR_EQUAL: return uvec2(!integerLess(type, b, a), 0);
    case FUNCTION_ADD: return wideAdd(a, b);
    case FUNCTION_SUBTRACT: return wideAdd(a, wideNegate(b));
    case FUNCTION_MULTIPLY: return wideMultiply(a, b);
    case FUNCTION_DIVIDE: return integerQuotient(type, a, b);
    case FUNCTION_POWER: return integerPower(type, a, b);
    case FUNCTION_MIN: return mix(b, a, bvec2(integerLess(type, a, b)));
    case FUNCTION_MAX: return mix(a, b, bvec2(integerLess(type, a, b)));
    case FUNCTION_REMAINDER: return integerRemainder(type, a, b);
    case FUNCTION_MODULO: return integerModulo(type, a, b);
    case FUNCTION_NOT: return type == TYPE_Bool ? uvec2(a.x ^ 1, 0) : ~a;
    case FUNCTION_AND: return a & b;
    case FUNCTION_OR: return a | b;
    case FUNCTION_XOR: return a ^ b;
    case FUNCTION_SHIFT_LEFT: return shifted(type, a, b, true);
    case FUNCTION_SHIFT_RIGHT: return shifted(type, a, b, false);
    }
    return a;
}
