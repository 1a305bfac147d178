// Value, the accumulator's type, and its way from and to the bits of an element.

#if INTEGER
#define Value uvec2

// Truncates, and saturates at the ends of int64. Only a scale can be a float here.
uvec2 integerOf(float value) {
    const float TWO_TO_32 = 4294967296.0, TWO_TO_63 = 9223372036854775808.0;
    if ((floatBitsToUint(value) & FLOAT_MAGNITUDE) > FLOAT_INFINITY) return uvec2(0);
    if (abs(value) >= TWO_TO_63) return value < 0.0 ? uvec2(0, 1u << 31) : uvec2(~0u, ~0u >> 1);
    float high = floor(abs(value) * (1.0 / TWO_TO_32));
    uvec2 size = uvec2(abs(value) - high * TWO_TO_32, high);
    return value < 0.0 ? wideNegate(size) : size;
}

Value decode(uint type, uvec2 bits, uint shift) {
    return fitsFloat(type) ? integerOf(decodeFloat(type, bits.x, shift)) : decodeInteger(type, bits, shift);
}

uvec2 encode(uint type, Value value) {
    if (type == TYPE_Bool) return uvec2(value != uvec2(0), 0);
    return bytesOf(type) < 4 ? uvec2(value.x & (1u << 8 * bytesOf(type)) - 1, 0) : value;
}

Value fromBits(uvec2 bits) { return bits; }
uvec2 toBits(Value value) { return value; }
Value plus(Value a, Value b) { return wideAdd(a, b); }
Value times(Value a, Value b) { return wideMultiply(a, b); }
#else
#define Value Real

Value decode(uint type, uvec2 bits, uint shift) {
    if (fitsFloat(type)) return decodeFloat(type, bits.x, shift);
    if (type == TYPE_Float64) return fromBits(bits);
    uvec2 wide = decodeInteger(type, bits, shift);
    return isSigned(type) && wideIsNegative(wide) ? -realOf(wideNegate(wide)) : realOf(wide);
}

// On the way to a two-byte type.
float narrowed(Value value) {
#if FLOAT64
    return narrowedToOdd(value);
#else
    return value;
#endif
}

uvec2 encode(uint type, Value value) {
    // All that a normalisation stores has come from arithmetic, where Max and Min give an element back as it was.
    const bool IS_COMPUTED = NORMALIZES != 0 && FLOAT64 == 0;
    if (type == TYPE_Float16) return uvec2(encodeHalf(narrowed(value)), 0);
    if (type == TYPE_Bfloat16) return uvec2(roundToBfloat(narrowed(value), IS_COMPUTED) >> 16, 0);
    return type == TYPE_Float32 ? uvec2(floatBitsToUint(float(value)), 0) : toBits(value);
}

// Two elements of a two-byte type as one word.
uint encodePair(uint type, Value low, Value high) {
    if (type == TYPE_Float16 && NATIVE_HALF) return packHalf2x16(vec2(narrowed(low), narrowed(high)));
    return encode(type, low).x | encode(type, high).x << 16;
}

Value plus(Value a, Value b) { return a + b; }
Value times(Value a, Value b) { return a * b; }
#endif
