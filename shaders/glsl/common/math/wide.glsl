// Unsigned 64-bit arithmetic on pairs of words, low word first. It wraps.

uvec2 wideAdd(uvec2 a, uvec2 b) {
    uint low = a.x + b.x;
    return uvec2(low, a.y + b.y + uint(low < a.x));
}

uvec2 wideNegate(uvec2 a) { return wideAdd(~a, uvec2(1, 0)); }

bool wideLess(uvec2 a, uvec2 b) { return mix(a.y < b.y, a.x < b.x, a.y == b.y); }

bool wideIsNegative(uvec2 a) { return int(a.y) < 0; }

uvec2 wideMultiply(uvec2 a, uvec2 b) {
    uint high, low;
    umulExtended(a.x, b.x, high, low);
    return uvec2(low, high + a.x * b.y + a.y * b.x);
}

// The upper 64 bits of the product.
uvec2 wideMultiplyHigh(uvec2 a, uvec2 b) {
    uvec2 lowByLow = wideMultiply(uvec2(a.x, 0), uvec2(b.x, 0));
    // Neither of these sums can wrap.
    uvec2 highByLow = wideAdd(wideMultiply(uvec2(a.y, 0), uvec2(b.x, 0)), uvec2(lowByLow.y, 0));
    uvec2 lowByHigh = wideAdd(wideMultiply(uvec2(a.x, 0), uvec2(b.y, 0)), uvec2(highByLow.x, 0));
    return wideAdd(wideMultiply(uvec2(a.y, 0), uvec2(b.y, 0)), wideAdd(uvec2(highByLow.y, 0), uvec2(lowByHigh.y, 0)));
}

// Doubles `a` and adds `bit`.
uvec2 wideShiftIn(uvec2 a, uint bit) { return uvec2(a.x << 1 | bit, a.y << 1 | a.x >> 31); }

// The low 64 bits of (high * 2^64 + low) / divisor, by long division.
uvec2 wideDivide(uvec2 high, uvec2 low, uvec2 divisor) {
    uvec2 rest = uvec2(0);
    [[dont_unroll]] for (uint bit = 0; bit < 128; ++bit) {
        bool carried = wideIsNegative(rest);
        rest = wideShiftIn(rest, high.y >> 31);
        high = wideShiftIn(high, low.y >> 31);
        bool fits = carried || !wideLess(rest, divisor);
        if (fits) rest = wideAdd(rest, wideNegate(divisor));
        low = wideShiftIn(low, uint(fits));
    }
    return low;
}

// The square root, truncated.
uvec2 wideRoot(uvec2 a) {
    uvec2 root = uvec2(0);
    [[dont_unroll]] for (uint bit = 1u << 31; bit != 0; bit >>= 1) {
        uvec2 trial = uvec2(root.x | bit, 0);
        if (!wideLess(a, wideMultiply(trial, trial))) root = trial;
    }
    return root;
}
