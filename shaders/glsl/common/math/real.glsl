// The floating-point accumulator, Real, and the functions that Vulkan lacks or leaves too loose.
// NaN and infinity are told by their bits, which no driver's fast math can assume away.
//
// Most drivers are forbidden to contract or reorder anything. `precise` marks what must stay as written on the others.

#if FLOAT64
#define Real double
const uint EXPONENT_SHIFT = 20, EXPONENT_BIAS = 1023, EXP_TERMS = 14, LOG_TERMS = 11;
const double LN2_HIGH = 6.93147180369123816490e-01lf, LN2_LOW = 1.90821492927058770002e-10lf;
uvec2 toBits(double x) { return unpackDouble2x32(x); }
double fromBits(uvec2 bits) { return packDouble2x32(bits); }
uint topWord(double x) { return toBits(x).y; }
double fromTopWord(uint word) { return fromBits(uvec2(0, word)); }
#else
#define Real float
const uint EXPONENT_SHIFT = 23, EXPONENT_BIAS = 127, EXP_TERMS = 8, LOG_TERMS = 5;
const float LN2_HIGH = 0.693359375, LN2_LOW = -2.12194440e-4;
uvec2 toBits(float x) { return uvec2(floatBitsToUint(x), 0); }
float fromBits(uvec2 bits) { return uintBitsToFloat(bits.x); }
uint topWord(float x) { return floatBitsToUint(x); }
float fromTopWord(uint word) { return uintBitsToFloat(word); }
#endif

const float TWO_TO_64 = 18446744073709551616.0;

const uint EXPONENT_BITS = (2 * EXPONENT_BIAS + 1) << EXPONENT_SHIFT;
#define INFINITY fromTopWord(EXPONENT_BITS)
#define NEGATIVE_INFINITY fromTopWord(EXPONENT_BITS | 1u << 31)
#define NAN fromTopWord(0x7fffffffu)

// `precise` spreads to all that a value came from within its function, and on some structs glslang never ends doing so.
// These keep it to one operation.
Real differenceAsWritten(Real a, Real b) {
    precise Real difference = a - b;
    return difference;
}

Real productAsWritten(Real a, Real b) {
    precise Real product = a * b;
    return product;
}

bool isFinite(Real x) { return (topWord(x) & EXPONENT_BITS) != EXPONENT_BITS; }

bool isNan(Real x) {
    uint sticky = uint(FLOAT64 != 0 && toBits(x).x != 0);
    return (topWord(x) & 0x7fffffffu | sticky) > EXPONENT_BITS;
}

// Whether x is from 2^-twos up to 2^twos.
bool isModerate(Real x, uint twos) { return topWord(x) - (EXPONENT_BIAS - twos << EXPONENT_SHIFT) < 2 * twos << EXPONENT_SHIFT; }

Real realOf(uvec2 wide) { return Real(wide.y) * 4294967296.0 + Real(wide.x); }

// A unit is a power of two whose inverse is a normal number too, so that scaling by either is exact.
const uint LEAST_UNIT = 1u << EXPONENT_SHIFT, GREATEST_UNIT = (2 * EXPONENT_BIAS - 1) << EXPONENT_SHIFT;
Real unitOf(Real x) { return fromTopWord(clamp(topWord(x) & EXPONENT_BITS, LEAST_UNIT, GREATEST_UNIT)); }
Real inverseOfUnit(Real unit) { return fromTopWord(LEAST_UNIT + GREATEST_UNIT - topWord(unit)); }
int exponentOfUnit(Real unit) { return int(topWord(unit) >> EXPONENT_SHIFT) - int(EXPONENT_BIAS); }

// x * 2^exponent for any exponent, in steps that are each a normal number.
Real timesPowerOfTwo(Real x, int exponent) {
    const int MOST = int(EXPONENT_BIAS) - 1;
    EACH(i, 2) {
        int part = clamp(exponent, -MOST, MOST);
        x = productAsWritten(x, fromTopWord(uint(part + int(EXPONENT_BIAS)) << EXPONENT_SHIFT));
        exponent -= part;
    }
    return x;
}

// A sum and what its rounding lost.
struct Compensated { Real high, low; };

Compensated twoSum(Real a, Real b) {
    precise Real sum = a + b, fromB = sum - a, lost = (a - (sum - fromB)) + (b - fromB);
    return Compensated(sum, lost);
}

Compensated add(Compensated a, Compensated b) {
    Compensated sum = twoSum(a.high, b.high);
    return Compensated(sum.high, (a.low + b.low) + sum.low);
}

Real rounded(Compensated sum) { return isFinite(sum.low) ? sum.high + sum.low : sum.high; }

// Division and root with one Newton step, so that a result which is representable comes out exactly.
Real divide(Real a, Real b) {
    Real quotient = a / b, correction = fma(-quotient, b, a) / b;
    return FLOAT64 == 0 && isFinite(correction) ? quotient + correction : quotient;
}

Real root(Real x) {
    Real estimate = sqrt(x), correction = fma(-estimate, estimate, x) / (estimate + estimate);
    return isFinite(correction) ? estimate + correction : estimate;
}

const Real INVERSE_FACTORIALS[] = {
    Real(1), Real(1), Real(1.0lf / 2), Real(1.0lf / 6), Real(1.0lf / 24), Real(1.0lf / 120), Real(1.0lf / 720),
    Real(1.0lf / 5040), Real(1.0lf / 40320), Real(1.0lf / 362880), Real(1.0lf / 3628800), Real(1.0lf / 39916800),
    Real(1.0lf / 479001600), Real(1.0lf / 6227020800.0lf), Real(1.0lf / 87178291200.0lf)};

// exp to about 1 ULP, by a Taylor series around a multiple of ln 2. For x within ln 2 / 2 of 0, `series` is (exp(x) - 1) / x.
Real exponentialWithSeries(Real x, out Real series) {
    Real bounded = clamp(x, -Real(EXPONENT_BIAS), Real(EXPONENT_BIAS));
    Real twos = floor(bounded * 1.442695 + 0.5);
    precise Real rest = (bounded - twos * LN2_HIGH) - twos * LN2_LOW;
    series = INVERSE_FACTORIALS[EXP_TERMS];
    EACH(i, EXP_TERMS - 1) series = fma(series, rest, INVERSE_FACTORIALS[EXP_TERMS - 1 - i]);
    return isNan(x) ? x : timesPowerOfTwo(fma(series, rest, Real(1)), int(twos));
}

Real exponential(Real x) {
    Real series;
    return exponentialWithSeries(x, series);
}

// log(1 + x) for x from -0.3 to 0.42, as 2 atanh(s) with s = x / (2 + x).
Real logNearOne(Real x) {
    Real s = x / (2.0 + x), square = s * s, series = Real(2) / Real(2 * LOG_TERMS + 1);
    EACH(i, LOG_TERMS - 1) series = fma(series, square, Real(2) / Real(2 * (LOG_TERMS - i) - 1));
    return fma(s, fma(series, square, -x), x);
}

// log to about 1 ULP. The built-in has only an absolute bound near 1.
Real logarithm(Real x) {
    bool tiny = (topWord(x) & EXPONENT_BITS) == 0;
    Real normal = tiny ? x * TWO_TO_64 : x;
    int twos = int(topWord(normal) - topWord(Real(0.70710678))) >> EXPONENT_SHIFT;
    Real near = logNearOne(timesPowerOfTwo(normal, -twos) - 1.0), whole = Real(twos - (tiny ? 64 : 0));
    Real result = whole * LN2_HIGH + (whole * LN2_LOW + near);
    return x == 0.0 ? NEGATIVE_INFINITY : x < 0.0 ? NAN : isFinite(x) ? result : x;
}

// log(1 + x) for NaN or a count from about 0 up. The power of two is taken out of x itself, which keeps a tiny x exact.
Real logOnePlus(Real x) {
    uint twos = topWord(1.0 + x) - topWord(Real(0.70710678)) & EXPONENT_BITS;
    Real inverse = fromTopWord(topWord(Real(1)) - twos), whole = Real(twos >> EXPONENT_SHIFT);
    return fma(whole, LN2_HIGH, fma(whole, LN2_LOW, logNearOne(fma(x, inverse, inverse - 1.0))));
}
