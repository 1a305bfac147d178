// Keys: unsigned integers that order elements so that the one wanted is the greatest, with NaN above all.
// Comparing bits is exact for subnormals, and does not depend on what a driver's max() makes of NaN.

const bool LEAST_WINS = IS(Min) || IS(ArgMin);

// An Arg operator must see -0 and 0 as equal, and all NaNs too; Max and Min must get the element back.
const bool CANONICAL = IS(ArgMax) || IS(ArgMin) || IS(Hardmax);

#if INTEGER
#define Key uvec2
// Flipping the sign bit puts signed integers in unsigned order.
#define SIGN_FLIP (isSigned(TYPE_OF(INPUT)) ? 1u << 31 : 0u)

Key keyOf(Value value) { return uvec2(value.x, value.y ^ SIGN_FLIP) ^ (LEAST_WINS ? ~0u : 0u); }

Value valueOf(Key key) { return keyOf(key); }

// The key of the far end of the input's type.
Key lowestKey() {
    uint type = TYPE_OF(INPUT), bits = type == TYPE_Bool ? 1 : 8 * bytesOf(type) - uint(isSigned(type));
    uvec2 highest = bits > 32 ? uvec2(~0u, ~0u >> 64 - bits) : uvec2(~0u >> 32 - bits, 0);
    return keyOf(LEAST_WINS ? highest : isSigned(type) ? ~highest : uvec2(0));
}

bool beats(Key a, Key b) { return wideLess(b, a); }
#else
// The bits in signed order, moved up so that -infinity is 0 and the negative NaNs wrap round to the top.
const uint FLIP = LEAST_WINS ? ~0u : 0u;
#if FLOAT64
#define Key uvec2
const uvec2 RAISE = uvec2(CANONICAL ? 0 : 1, EXPONENT_BITS);

Key keyOf(Value value) {
    uvec2 bits = toBits(value);
    uint sign = uint(int(bits.y) >> 31);
    uvec2 ordered = uvec2(bits.x ^ sign, bits.y ^ sign >> 1);
    if (!CANONICAL) return wideAdd(ordered ^ FLIP, RAISE);
    ordered = wideAdd(ordered, uvec2(sign & 1, 0));
    return isNan(value) ? uvec2(1, 2 * EXPONENT_BITS) : wideAdd(LEAST_WINS ? wideNegate(ordered) : ordered, RAISE);
}

Value valueOf(Key key) {
    uvec2 ordered = wideAdd(key, wideNegate(RAISE)) ^ FLIP;
    uint sign = uint(int(ordered.y) >> 31);
    return fromBits(uvec2(ordered.x ^ sign, ordered.y ^ sign >> 1));
}

bool beats(Key a, Key b) { return wideLess(b, a); }
#else
#define Key uint

Key keyOf(Value value) {
    uint bits = floatBitsToUint(value), sign = uint(int(bits) >> 31), ordered = bits ^ sign & 0x7fffffffu;
    if (!CANONICAL) return (ordered ^ FLIP) + EXPONENT_BITS + 1;
    return min(LEAST_WINS ? EXPONENT_BITS - ordered + sign : EXPONENT_BITS + ordered - sign, 2 * EXPONENT_BITS + 1);
}

Value valueOf(Key key) {
    uint ordered = key - EXPONENT_BITS - 1 ^ FLIP;
    return uintBitsToFloat(ordered ^ uint(int(ordered) >> 31) & 0x7fffffffu);
}

bool beats(Key a, Key b) { return a > b; }
#endif

Key lowestKey() { return Key(0); }
#endif
