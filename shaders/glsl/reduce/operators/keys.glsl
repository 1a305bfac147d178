// Keys: unsigned integers that order elements so that the one wanted is the greatest, with NaN above all.
// Comparing bits is exact for subnormals, and does not depend on what a driver's max() makes of NaN.

const bool LEAST_WINS = IS(Min) || IS(ArgMin);

// An Arg operator must see -0 and 0 as equal, and all NaNs too; Max and Min must get the element back.
const bool CANONICAL = IS(ArgMax) || IS(ArgMin) || IS(Hardmax);

#define FLIP (leastWins ? ~0u : 0u)

#if INTEGER
#define Key uvec2
// Flipping the sign bit puts signed integers in unsigned order.
#define SIGN_FLIP (isSigned(TYPE_OF(INPUT)) ? 1u << 31 : 0u)

Key keyOf(Value value, bool leastWins) { return uvec2(value.x, value.y ^ SIGN_FLIP) ^ FLIP; }

Value valueOf(Key key, bool leastWins) { return keyOf(key, leastWins); }

// The key of the far end of the input's type.
Key lowestKey(bool leastWins) {
    uint type = TYPE_OF(INPUT), bits = type == TYPE_Bool ? 1 : 8 * bytesOf(type) - uint(isSigned(type));
    uvec2 highest = bits > 32 ? uvec2(~0u, ~0u >> 64 - bits) : uvec2(~0u >> 32 - bits, 0);
    return keyOf(leastWins ? highest : isSigned(type) ? ~highest : uvec2(0), leastWins);
}

bool beats(Key a, Key b) { return wideLess(b, a); }
#else
// The bits in signed order, moved up so that -infinity is 0 and the negative NaNs wrap round to the top.
#if FLOAT64
#define Key uvec2
const uvec2 RAISE = uvec2(CANONICAL ? 0 : 1, EXPONENT_BITS);

Key keyOf(Value value, bool leastWins) {
    uvec2 bits = toBits(value);
    uint sign = uint(int(bits.y) >> 31);
    uvec2 ordered = uvec2(bits.x ^ sign, bits.y ^ sign >> 1);
    if (!CANONICAL) return wideAdd(ordered ^ FLIP, RAISE);
    ordered = wideAdd(ordered, uvec2(sign & 1, 0));
    return isNan(value) ? uvec2(1, 2 * EXPONENT_BITS) : wideAdd(leastWins ? wideNegate(ordered) : ordered, RAISE);
}

Value valueOf(Key key, bool leastWins) {
    uvec2 ordered = wideAdd(key, wideNegate(RAISE));
    if (CANONICAL) {
        bool isBelow = wideIsNegative(ordered);
        uvec2 size = isBelow ? wideNegate(ordered) : ordered;
        if (wideLess(uvec2(0, EXPONENT_BITS), size)) return NAN;
        return fromBits(size | uvec2(0, uint(isBelow != leastWins && size != uvec2(0)) << 31));
    }
    ordered ^= FLIP;
    uint sign = uint(int(ordered.y) >> 31);
    return fromBits(uvec2(ordered.x ^ sign, ordered.y ^ sign >> 1));
}

bool beats(Key a, Key b) { return wideLess(b, a); }
#else
#define Key uint

Key keyOf(Value value, bool leastWins) {
    uint bits = floatBitsToUint(value), sign = uint(int(bits) >> 31), ordered = bits ^ sign & 0x7fffffffu;
    if (!CANONICAL) return (ordered ^ FLIP) + EXPONENT_BITS + 1;
    return min(leastWins ? EXPONENT_BITS - ordered + sign : EXPONENT_BITS + ordered - sign, 2 * EXPONENT_BITS + 1);
}

Value valueOf(Key key, bool leastWins) {
    if (CANONICAL) {
        int signedSize = int(leastWins ? EXPONENT_BITS - key : key - EXPONENT_BITS);
        return key > 2 * EXPONENT_BITS ? NAN : uintBitsToFloat(uint(abs(signedSize)) | uint(signedSize) & 1u << 31);
    }
    uint ordered = key - EXPONENT_BITS - 1 ^ FLIP;
    return uintBitsToFloat(ordered ^ uint(int(ordered) >> 31) & 0x7fffffffu);
}

bool beats(Key a, Key b) { return a > b; }
#endif

Key lowestKey(bool leastWins) { return Key(0); }
#endif

// For the operators that want one end.
Key keyOf(Value value) { return keyOf(value, LEAST_WINS); }
Value valueOf(Key key) { return valueOf(key, LEAST_WINS); }
Key lowestKey() { return lowestKey(LEAST_WINS); }
