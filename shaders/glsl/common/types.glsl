// The bits of each element type. Narrow types are unpacked from words and 64-bit integers are pairs of words, so none
// needs an optional feature. The shader that includes this has the constant NATIVE_HALF.

uint bytesOf(uint type) {
    switch (type) {
    case TYPE_Uint8: case TYPE_Int8: case TYPE_Bool: return 1;
    case TYPE_Float16: case TYPE_Bfloat16: case TYPE_Uint16: case TYPE_Int16: return 2;
    case TYPE_Float64: case TYPE_Int64: case TYPE_Uint64: return 8;
    }
    return 4;
}

bool isSigned(uint type) { return type == TYPE_Int8 || type == TYPE_Int16 || type == TYPE_Int32 || type == TYPE_Int64; }

// Whether float32 holds every value of the type, and the type is a float.
bool fitsFloat(uint type) { return type == TYPE_Float32 || type == TYPE_Float16 || type == TYPE_Bfloat16; }

bool isFloat(uint type) { return fitsFloat(type) || type == TYPE_Float64; }

const uint FLOAT_MAGNITUDE = 0x7fffffffu, FLOAT_INFINITY = 0x7f800000u;
const uint HALF_SIGN = 0x8000u, HALF_INFINITY = 0x7c00u, HALF_MANTISSA = 0x3ffu, HALF_NAN = 0x7e00u;

// 2^-24, the least subnormal float16.
const float HALF_STEP = 5.9604644775390625e-8;

// The decoders take the element that starts `shift` bits into `bits`.
float decodeFloat(uint type, uint bits, uint shift) {
    if (type == TYPE_Float32) return uintBitsToFloat(bits);
    if (type == TYPE_Bfloat16) return uintBitsToFloat(bits << (16 - shift) & 0xffff0000u);
    bits >>= shift;
    float unpacked = unpackHalf2x16(bits).x;
    // A driver may flush a subnormal float16, though it is a normal float32. Both are computed, so that an element
    // takes a selection and no branch.
    float subnormal = uintBitsToFloat(floatBitsToUint(float(bits & HALF_MANTISSA) * HALF_STEP) | (bits & HALF_SIGN) << 16);
    return NATIVE_HALF || (bits & HALF_INFINITY) != 0 ? unpacked : subnormal;
}

uvec2 decodeInteger(uint type, uvec2 bits, uint shift) {
    uint width = 8 * bytesOf(type);
    if (width == 64) return bits;
    uint spare = 32 - width, top = bits.x << (spare - shift);
    if (type == TYPE_Bool) return uvec2(top >> spare != 0, 0);
    return isSigned(type) ? uvec2(int(top) >> spare, int(top) >> 31) : uvec2(top >> spare, 0);
}

// A decoded integer, held from 0 to `most`.
uint heldLength(uint type, uvec2 integer, uint most) {
    uint held = mix(most, min(integer.x, most), integer.y == 0);
    return isSigned(type) ? mix(held, 0u, int(integer.y) < 0) : held;
}

// Rounds to nearest even, which Vulkan's own conversion need not do.
uint roundToHalf(float value) {
    // As float32: the difference of the two types' biases, the least normal float16, and 0.5.
    const uint REBIAS = 0x38000000u, LEAST_NORMAL = 0x38800000u, ONE_HALF = 0x3f000000u;
    uint bits = floatBitsToUint(value), size = bits & FLOAT_MAGNITUDE;
    // Just under half of the 13 bits that are lost, and one more if the result would be odd.
    uint normal = min((size - REBIAS + 0xfff + (size >> 13 & 1)) >> 13, HALF_INFINITY);
    // The last bit of 0.5 is worth HALF_STEP, so this addition does the rounding.
    uint subnormal = floatBitsToUint(uintBitsToFloat(size) + 0.5) - ONE_HALF;
    return bits >> 16 & HALF_SIGN | (size > FLOAT_INFINITY ? HALF_NAN : size < LEAST_NORMAL ? subnormal : normal);
}

uint encodeHalf(float value) { return NATIVE_HALF ? packHalf2x16(vec2(value, 0.0)) : roundToHalf(value); }

// The rounded value is in the upper half. `isComputed` promises that the device's arithmetic gave it.
uint roundToBfloat(float value, bool isComputed) {
    uint bits = floatBitsToUint(value);
    // Such a device's only NaN is 0x7fffffff. A signed minimum keeps it from carrying, in one instruction for three.
    if (isComputed && NATIVE_HALF) return min(int(bits), 0x7ffe0000) + 0x7fff + (bits >> 16 & 1);
    return (bits & FLOAT_MAGNITUDE) > FLOAT_INFINITY ? 0x7fff0000u : bits + 0x7fff + (bits >> 16 & 1);
}

// A float64 on its way to a two-byte type. What float32 has no room for sets its last bit, so that no false tie comes
// of rounding twice.
float narrowedToOdd(double value) {
    const uint LOST = 0x1fffffff;
    uvec2 bits = unpackDouble2x32(value);
    return float(packDouble2x32(uvec2((bits.x | (bits.x & LOST) + LOST) & ~LOST, bits.y)));
}
