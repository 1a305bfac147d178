// Between an element's bits and the accumulator's type, Value.

uint bytesOf(uint type) {
    if (type == TYPE_Uint8 || type == TYPE_Int8 || type == TYPE_Bool) return 1;
    if (type == TYPE_Float16 || type == TYPE_Bfloat16 || type == TYPE_Uint16 || type == TYPE_Int16) return 2;
    return type == TYPE_Float64 || type == TYPE_Int64 || type == TYPE_Uint64 ? 8 : 4;
}

#define IS_SIGNED(type) ((1 << type & (1 << TYPE_Int8 | 1 << TYPE_Int16 | 1 << TYPE_Int32 | 1 << TYPE_Int64)) != 0)
#define IS_SINGLE_OR_HALF(type) (type == TYPE_Float32 || type == TYPE_Float16 || type == TYPE_Bfloat16)

// The decoders take the element that starts `shift` bits into `bits`.
float decodeFloat(uint type, uint bits, uint shift) {
    if (type == TYPE_Float32) return uintBitsToFloat(bits);
    if (type == TYPE_Bfloat16) return uintBitsToFloat(bits << (16 - shift) & 0xffff0000u);
    bits >>= shift;
    if (OPTION(NATIVE_HALF) || (bits & 0x7c00) != 0) return unpackHalf2x16(bits).x;
    return uintBitsToFloat(floatBitsToUint(float(bits & 0x3ff) * 5.9604644775390625e-8) | (bits & 0x8000) << 16);
}

uvec2 decodeInteger(uint type, uvec2 bits, uint shift) {
    int width = int(8 * bytesOf(type));
    if (width == 64) return bits;
    uint spare = 32 - width, top = bits.x << (spare - shift);
    if (type == TYPE_Bool) return uvec2(top >> spare != 0, 0);
    return IS_SIGNED(type) ? uvec2(int(top) >> spare, int(top) >> 31) : uvec2(top >> spare, 0);
}

// Rounds to nearest even, which Vulkan's own conversion need not do.
uint roundToHalf(float value) {
    uint bits = floatBitsToUint(value), size = bits & 0x7fffffffu;
    uint normal = min((size - 0x38000000u + 0xfff + (size >> 13 & 1)) >> 13, 0x7c00u);
    uint subnormal = floatBitsToUint(uintBitsToFloat(size) + 0.5) - 0x3f000000u;
    return bits >> 16 & 0x8000 | (size > 0x7f800000u ? 0x7e00u : size < 0x38800000u ? subnormal : normal);
}

// The rounded value is in the upper half.
uint roundToBfloat(float value) {
    uint bits = floatBitsToUint(value);
    // All that a normalisation stores has come from arithmetic.
    if (NORMALIZES != 0 && FLOAT64 == 0 && OPTION(NATIVE_HALF)) return min(int(bits), 0x7ffe0000) + 0x7fff + (bits >> 16 & 1);
    return (bits & 0x7fffffffu) > 0x7f800000u ? 0x7fff0000u : bits + 0x7fff + (bits >> 16 & 1);
}

#if INTEGER
#define Value uvec2

// Truncates, and saturates at the ends of int64. Only a scale or weights can be floats here.
uvec2 integerOf(float value) {
    if ((floatBitsToUint(value) & 0x7fffffffu) > 0x7f800000u) return uvec2(0);
    if (abs(value) >= 9223372036854775808.0) return value < 0.0 ? uvec2(0, 1u << 31) : uvec2(~0u, ~0u >> 1);
    float high = floor(abs(value) * 2.3283064365386963e-10);
    uvec2 size = uvec2(abs(value) - high * 4294967296.0, high);
    return value < 0.0 ? wideNegate(size) : size;
}

Value decode(uint type, uvec2 bits, uint shift) {
    return IS_SINGLE_OR_HALF(type) ? integerOf(decodeFloat(type, bits.x, shift)) : decodeInteger(type, bits, shift);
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
    if (IS_SINGLE_OR_HALF(type)) return decodeFloat(type, bits.x, shift);
    if (type == TYPE_Float64) return fromBits(bits);
    uvec2 wide = decodeInteger(type, bits, shift);
    return IS_SIGNED(type) && wideIsNegative(wide) ? -realOf(wideNegate(wide)) : realOf(wide);
}

// On the way to a two-byte type. What float32 has no room for sets its last bit, so that no false tie comes of it.
float narrowed(Value value) {
#if FLOAT64
    const uint LOST = 0x1fffffff;
    uvec2 bits = toBits(value);
    value = fromBits(uvec2((bits.x | (bits.x & LOST) + LOST) & ~LOST, bits.y));
#endif
    return float(value);
}

uvec2 encode(uint type, Value value) {
    if (type == TYPE_Float16) return uvec2(OPTION(NATIVE_HALF) ? packHalf2x16(vec2(narrowed(value), 0.0)) : roundToHalf(narrowed(value)), 0);
    if (type == TYPE_Bfloat16) return uvec2(roundToBfloat(narrowed(value)) >> 16, 0);
    return type == TYPE_Float32 ? uvec2(floatBitsToUint(float(value)), 0) : toBits(value);
}

// Two elements of a two-byte type as one word.
uint encodePair(uint type, Value low, Value high) {
    if (type == TYPE_Float16 && OPTION(NATIVE_HALF)) return packHalf2x16(vec2(narrowed(low), narrowed(high)));
    return encode(type, low).x | encode(type, high).x << 16;
}

Value plus(Value a, Value b) { return a + b; }
Value times(Value a, Value b) { return a * b; }
#endif
