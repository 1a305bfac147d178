// Elementary functions of a Real, right over the whole range, and with C's results for special arguments.
// They choose with `mix`, which computes both sides and takes no branch.

const Real LN2 = Real(0.693147180559945309lf);

// Past this, 1 is lost beside a square.
const float HUGE_BESIDE_ONE = 1e9;

bool hasSignBit(Real x) { return int(topWord(x)) < 0; }

Real timesSignOf(Real a, Real x) { return mix(a, -a, hasSignBit(x)); }

Real squareRoot(Real x) { return mix(root(x), NAN, x < 0.0); }

// Vulkan promises nothing of a divisor whose inverse is subnormal, and NVIDIA gives 0. Both are made smaller then.
// The correction in `divide` would take the sign from a zero.
Real wholeRangeQuotient(Real a, Real b) {
    Real scale = mix(Real(1), Real(0.25), (topWord(b) & EXPONENT_BITS) >= GREATEST_UNIT);
    a *= scale;
    b *= scale;
    return mix(divide(a, b), a / b, a / b == 0.0);
}

// Ties go to the even neighbour. lavapipe 22's own `roundEven` leaves large float64 values as they are.
Real nearestWhole(Real x) {
    Real below = floor(abs(x)), rest = abs(x) - below;
    bool isOdd = floor(0.5 * below) != 0.5 * below;
    return timesSignOf(below + Real(any(bvec2(rest > 0.5, all(bvec2(rest == 0.5, isOdd))))), x);
}

Real expMinusOne(Real x) {
    Real series, whole = exponentialWithSeries(x, series);
    return mix(whole - 1.0, x * series, abs(x) < 0.34);
}

Real logOfOnePlus(Real x) { return mix(logarithm(1.0 + x), logNearOne(x), abs(x) < 0.29); }

Real sigmoid(Real x) {
    Real small = exponential(-abs(x));
    return mix(Real(1), small, x < 0.0) / (1.0 + small);
}

// exp(|x|) / 2 is made of two halves, since it is finite for a little longer than exp(|x|).
Real hyperbolicCosine(Real x) {
    Real halfway = exponential(0.5 * abs(x));
    return 0.5 * halfway * halfway + 0.5 / (halfway * halfway);
}

Real hyperbolicSine(Real x) {
    Real halfway = exponential(0.5 * abs(x)), excess = expMinusOne(abs(x));
    Real large = 0.5 * halfway * halfway - 0.5 / (halfway * halfway);
    return timesSignOf(mix(large, 0.5 * (excess + excess / (excess + 1.0)), abs(x) < 1.0), x);
}

Real hyperbolicTangent(Real x) {
    Real lack = abs(expMinusOne(-2.0 * abs(x)));
    return timesSignOf(lack / (2.0 - lack), x);
}

Real inverseHyperbolicSine(Real x) {
    Real size = abs(x), moderate = size + size * size / (1.0 + root(1.0 + size * size));
    bool isHuge = size > HUGE_BESIDE_ONE;
    return timesSignOf(logOfOnePlus(mix(moderate, size - 1.0, isHuge)) + mix(Real(0), LN2, isHuge), x);
}

Real inverseHyperbolicCosine(Real x) {
    Real excess = x - 1.0, moderate = excess + root(excess * (x + 1.0));
    bool isHuge = x > HUGE_BESIDE_ONE;
    return mix(logOfOnePlus(mix(moderate, excess, isHuge)) + mix(Real(0), LN2, isHuge), NAN, x < 1.0);
}

Real inverseHyperbolicTangent(Real x) {
    Real size = 0.5 * logOfOnePlus(2.0 * abs(x) / (1.0 - abs(x)));
    return timesSignOf(mix(size, NAN, abs(x) > 1.0), x);
}

// A Chebyshev fit of erfc(x) exp(x^2) / t in 2t - 1, where t = 2 / (2 + x), from x = 0.5 until erfc vanishes. The
// highest power comes first.
#if FLOAT64
const uint ERF_TERMS = 12;
const double ERFC_FIT[] = {
    1.7865235016307103e-8lf, 1.5188312258122608e-8lf, -7.9819291464011663e-8lf, 5.0342812787298117e-9lf,
    1.8474523437792727e-7lf, -2.8460675525500731e-7lf, -1.3059588360213086e-8lf, 9.9819102229622591e-7lf,
    -1.8178109828013438e-6lf, -5.6129317190246018e-7lf, 8.0595397243451457e-6lf, -1.0848530610737409e-5lf,
    -1.7074308356163946e-5lf, 7.2235443045926606e-5lf, -1.7185732457410001e-5lf, -0.00033153675903880454lf,
    0.00041864803218796768lf, 0.001545306029901532lf, -0.0032395925339045092lf, -0.010755330944749127lf,
    0.018221115753440073lf, 0.1397360462780274lf, 0.34358034220690529lf, 0.51079135262101149lf};
#else
const uint ERF_TERMS = 6;
const float ERFC_FIT[] = {
    -0.000255894288, 0.000393485944, 0.00151609358, -0.00323049365, -0.0107507657,
    0.0182199458, 0.139735804, 0.343580382, 0.510791355};
#endif

// erfc(x) exp(x^2), from 0.5 up.
Real scaledErfc(Real x) {
    Real t = 2.0 / (2.0 + x), fit = ERFC_FIT[0];
    EACH(i, ERFC_FIT.length() - 1) fit = fma(fit, fma(t, Real(2), Real(-1)), ERFC_FIT[i + 1]);
    return t * fit;
}

// Taylor's series, below 0.5.
Real erfNearZero(Real x) {
    Real series = INVERSE_FACTORIALS[ERF_TERMS] / Real(2 * ERF_TERMS + 1);
    EACH(i, ERF_TERMS) {
        uint n = ERF_TERMS - 1 - i;
        series = fma(series, -(x * x), INVERSE_FACTORIALS[n] / Real(2 * n + 1));
    }
    return Real(1.12837916709551257lf) * x * series;
}

Real errorFunction(Real x) {
#if FLOAT64
    Real gauss = exponential(-(x * x));
#else
    // The built-in will do, since its error is small beside a result that is near 1.
    Real gauss = exp2(x * x * -1.44269504);
#endif
    return mix(timesSignOf(1.0 - gauss * scaledErfc(abs(x)), x), erfNearZero(x), abs(x) < 0.5);
}

Real normalCdf(Real x) {
    Real z = x * Real(0.707106781186547524lf), tail = 0.5 * exponential(-0.5 * x * x) * scaledErfc(abs(z));
    return mix(mix(1.0 - tail, tail, x < 0.0), 0.5 + 0.5 * erfNearZero(z), abs(z) < 0.5);
}

// The upper half of the mantissa, so that the product of two such is exact.
Real upperHalf(Real x) { return fromBits(toBits(x) & uvec2(FLOAT64 != 0 ? 0xf8000000u : 0xfffff000u, ~0u)); }

// For a base that is positive and finite. An error in y log(x) is the result's relative error, so that product is kept
// in two parts.
Real powerOfPositive(Real x, Real y) {
    bool isTiny = (topWord(x) & EXPONENT_BITS) == 0;
    Real normal = mix(x, x * TWO_TO_64, isTiny);
    int twos = int(topWord(normal) - topWord(Real(0.70710678))) >> EXPONENT_SHIFT;
    Real excess = timesPowerOfTwo(normal, -twos) - 1.0, whole = Real(twos - 64 * int(isTiny));
    Real s = excess / (2.0 + excess), series = 0.0;
    EACH(i, LOG_TERMS) series = fma(series, s * s, Real(2) / Real(2 * (LOG_TERMS - i) + 1));
    Compensated leading = twoSum(whole * LN2_HIGH, excess);
    Compensated log = twoSum(leading.high, leading.low + (whole * LN2_LOW + s * (series * (s * s) - excess)));
    Real high = upperHalf(y) * upperHalf(log.high);
    Real low = (y - upperHalf(y)) * upperHalf(log.high) + y * ((log.high - upperHalf(log.high)) + log.low);
    Compensated product = twoSum(high, low);
    bool isInRange = abs(y * log.high) < Real(EXPONENT_BIAS);
    return exponential(mix(y * log.high, product.high, isInRange)) * mix(Real(1), 1.0 + product.low, isInRange);
}

Real power(Real x, Real y) {
    const uint SQUARINGS = 5;
    bool isWhole = floor(y) == y, isOdd = all(bvec2(isWhole, floor(0.5 * y) != 0.5 * y));
    Real size = powerOfPositive(abs(x), y);
    size = mix(size, mix(Real(0), INFINITY, (x == 0.0) == (y < 0.0)), any(bvec2(x == 0.0, !isFinite(x))));
    size = mix(size, Real(1), abs(x) == 1.0);
    Real result = mix(size, timesSignOf(size, x), isOdd);
    result = mix(result, NAN, any(bvec3(all(bvec3(x < 0.0, isFinite(x), !isWhole)), isNan(x), isNan(y))));
    // Small whole powers are products, which are exact where they can be.
    bool isSmall = all(bvec3(isWhole, y >= 0.0, y < Real(1 << SQUARINGS)));
    uint count = uint(mix(Real(0), y, isSmall));
    Real product = 1.0, square = x;
    EACH(bit, SQUARINGS) {
        product = mix(product, product * square, (count >> bit & 1) != 0);
        square *= square;
    }
    return mix(mix(result, product, isSmall), Real(1), x == 1.0);
}

// C's fmod, by long division. Every step is exact.
Real truncatedRemainder(Real x, Real y) {
    const uint MOST_DOUBLINGS = 2 * EXPONENT_BIAS + 64;
    bool isDefined = all(bvec3(isFinite(x), y != 0.0, !isNan(y)));
    Real rest = mix(Real(0), abs(x), isDefined), step = mix(Real(1), abs(y), isDefined);
    uint doublings = 0;
    [[dont_unroll]] for (; all(bvec2(step + step <= rest, doublings < MOST_DOUBLINGS)); ++doublings) step += step;
    [[dont_unroll]] for (uint i = 0; i <= doublings; ++i) {
        rest = mix(rest, rest - step, rest >= step);
        step *= 0.5;
    }
    return mix(NAN, timesSignOf(rest, x), isDefined);
}

Real flooredRemainder(Real x, Real y) {
    Real rest = truncatedRemainder(x, y);
    return mix(mix(rest, rest + y, hasSignBit(rest) != hasSignBit(y)), timesSignOf(Real(0), y), rest == 0.0);
}
