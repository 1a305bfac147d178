// The trigonometric functions of a Real. Vulkan promises its own only to 2^-11, and only near 0.

const Real HALF_PI = Real(1.57079632679489662lf);

// The bits of 2 / pi after the point, behind two words of zeros.
const uint TWO_OVER_PI[] = {
    0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
    0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu,
    0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu,
    0x1ff897ffu, 0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du,
    0x7527bac7u, 0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u};

#if FLOAT64
const uint WINDOW_WORDS = 5, WINDOW_PLACES = 33, SINE_TERMS = 9, ARC_TERMS = 21;
#else
const uint WINDOW_WORDS = 3, WINDOW_PLACES = 6, SINE_TERMS = 5, ARC_TERMS = 9;
#endif

// An angle as quarter turns and a rest of at most pi / 4.
struct Angle { uint quarters; Real rest; };

// Multiplies the mantissa by those bits of 2 / pi that matter at its exponent: higher ones give whole turns. This is
// Payne and Hanek's reduction. It is exact for any size, and needs no fused multiply-add. `size` is not negative.
Angle reducedAngle(Real size) {
    const uint MANTISSA_BITS = EXPONENT_SHIFT + 32 * FLOAT64, IMPLIED = 1u << EXPONENT_SHIFT;
    uint top = topWord(size) & IMPLIED - 1 | IMPLIED;
    uvec2 mantissa = FLOAT64 != 0 ? uvec2(toBits(size).x, top) : uvec2(top, 0);
    // The window starts at the bit that is worth two quarter turns.
    uint firstBit = (topWord(size) >> EXPONENT_SHIFT) - EXPONENT_BIAS - MANTISSA_BITS + 62;
    uint words[WINDOW_WORDS + 1], product[WINDOW_WORDS];
    EACH(i, WINDOW_WORDS + 1) {
        words[i] = 0;
        EACH(place, WINDOW_PLACES) words[i] = mix(words[i], TWO_OVER_PI[place + i], firstBit / 32 == place);
    }
    // The lowest word comes first here.
    EACH(i, WINDOW_WORDS) product[i] = 0;
    EACH(part, 1 + FLOAT64) {
        uint carry = 0;
        EACH(i, WINDOW_WORDS - part) {
            uint window = words[WINDOW_WORDS - 1 - i] << firstBit % 32 | words[WINDOW_WORDS - i] >> 1 >> 31 - firstBit % 32;
            uvec2 sum = wideAdd(wideMultiply(uvec2(window, 0), uvec2(mantissa[part], 0)), uvec2(carry, 0));
            sum = wideAdd(sum, uvec2(product[i + part], 0));
            product[i + part] = sum.x;
            carry = sum.y;
        }
    }
    // The top two bits count quarters. Past half a quarter, the rest is counted back from the next.
    uint highest = product[WINDOW_WORDS - 1], flip = uint(int(highest << 2) >> 31);
    Real fraction = 0.0;
    EACH(i, WINDOW_WORDS - 1) fraction = (fraction + Real(product[i] ^ flip)) * (1.0 / 4294967296.0);
    Real rest = (fraction + Real((highest ^ flip) & 0x3fffffffu)) * (HALF_PI / 1073741824.0);
    bool isSmall = size < 0.785;
    return Angle(mix((highest >> 30) - flip, 0u, isSmall), mix(mix(rest, -rest, flip != 0), size, isSmall));
}

// The sine of an angle that is `more` quarter turns further, by Taylor's series.
Real sineOf(Angle angle, uint more) {
    Real square = angle.rest * angle.rest, odd = 1.0, even = 1.0;
    EACH(i, SINE_TERMS) {
        uint n = 2 * (SINE_TERMS - i);
        odd = fma(odd * (Real(-1) / Real(n * (n + 1))), square, Real(1));
        even = fma(even * (Real(-1) / Real(n * (n - 1))), square, Real(1));
    }
    uint quarters = angle.quarters + more;
    Real size = mix(odd * angle.rest, even, (quarters & 1) != 0);
    return mix(size, -size, (quarters & 2) != 0);
}

Real sine(Real x) { return mix(NAN, timesSignOf(sineOf(reducedAngle(abs(x)), 0), x), isFinite(x)); }

Real cosine(Real x) { return mix(NAN, sineOf(reducedAngle(abs(x)), 1), isFinite(x)); }

// Past 1 it is pi / 2 less that of the inverse, and past tan(pi / 8) it is counted from pi / 4.
Real arcTangent(Real x) {
    bool isSteep = abs(x) > 1.0;
    Real slope = mix(abs(x), 1.0 / abs(x), isSteep);
    bool isNearOne = slope > 0.41421356;
    Real z = mix(slope, (slope - 1.0) / (slope + 1.0), isNearOne), series = 0.0;
    EACH(i, ARC_TERMS) series = fma(series, -(z * z), Real(1) / Real(2 * (ARC_TERMS - i) - 1));
    Real angle = mix(z * series, z * series + 0.5 * HALF_PI, isNearOne);
    return timesSignOf(mix(angle, HALF_PI - angle, isSteep), x);
}

Real arcSine(Real x) { return arcTangent(x / squareRoot((1.0 - x) * (1.0 + x))); }

Real arcCosine(Real x) { return mix(2.0 * arcTangent(root((1.0 - x) / (1.0 + x))), NAN, abs(x) > 1.0); }
