// What top-k and histograms share: operands, and keys.

#include "select/interface.glsl"
#include "common/types.glsl"
#include "expression/parameters.glsl"
#include "expression/elements.glsl"
#include "expression/along.glsl"

// A key is an unsigned integer that orders elements, with the low word first. Zeros of both signs have one key, and every NaN
// has the greatest. Types of up to four bytes have only the high word. `Key` in src/select/keys.rs is its twin.
#define HAS_WIDE_KEYS (bytesOf(TYPE_OF(INPUT)) == 8)
#define KEY_WORDS (HAS_WIDE_KEYS ? 2u : 1u)

const uint TOP_BIT = 1u << 31;

bool isLess(uvec2 a, uvec2 b) {
    bool isLower = a.y < b.y, isEqual = a.y == b.y, restIsLower = a.x < b.x;
    return HAS_WIDE_KEYS ? any(bvec2(isLower, all(bvec2(isEqual, restIsLower)))) : isLower;
}

uvec2 keyOf(uvec2 element) {
    const uint DOUBLE_INFINITY = 0x7ff00000u;
    uint type = TYPE_OF(INPUT), flip = isSigned(type) ? TOP_BIT : 0;
    if (!isFloat(type)) return HAS_WIDE_KEYS ? uvec2(element.x, element.y ^ flip) : uvec2(0, element.x ^ flip);
    if (!HAS_WIDE_KEYS) {
        uint size = element.x & FLOAT_MAGNITUDE;
        return uvec2(0, mix(mix(TOP_BIT + size, TOP_BIT - size, int(element.x) < 0), ~0u, size > FLOAT_INFINITY));
    }
    uvec2 size = uvec2(element.x, element.y & FLOAT_MAGNITUDE);
    uvec2 below = uvec2(-size.x, TOP_BIT - size.y - uint(size.x != 0)), above = uvec2(size.x, TOP_BIT + size.y);
    return mix(mix(above, below, bvec2(int(element.y) < 0)), uvec2(~0u), bvec2(isLess(uvec2(0, DOUBLE_INFINITY), size)));
}
