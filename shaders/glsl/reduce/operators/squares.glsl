// L2, RMSNormalization and LpNormalization: a sum of squares (of magnitudes, with FIRST_POWER), counted in a unit
// near the largest element so that it neither overflows nor vanishes.

struct State { Compensated sum; Real unit; };

// A normalisation's tolerance has no need of the low word.
#define STATE_FIELDS(F) F(sum.high, true) F(sum.low, IS(L2)) F(unit, WIDE_RANGE)

State identity() { return State(Compensated(0.0, 0.0), WIDE_RANGE ? unitOf(0.0) : 1.0); }

State sumIn(Real unit) {
    EACH(i, TERMS) {
        Real element = inUnit(PADDED(i, 0), unit);
        if (FIRST_POWER) x[i] = abs(element);
        else addProduct(i, element, element);
    }
    return State(Compensated(FIRST_POWER ? treeSum() : sumOfProducts(), 0.0), unit);
}

State accumulate() {
    Real elements[TERMS];
    EACH(i, TERMS) elements[i] = x[i];
    State state = sumIn(1.0);
    // A moderate sum has lost nothing that counts, and 2^48 of them do not overflow.
    if (!WIDE_RANGE || isModerate(state.sum.high, 60)) return state;
    EACH(i, TERMS) x[i] = elements[i];
    return sumIn(unitOf(largestMagnitude()));
}

// The same state in a unit that is at least its own.
State rescale(State state, Real unit) {
    if (!WIDE_RANGE) return state;
    Real ratio = inUnit(state.unit, unit), factor = FIRST_POWER ? ratio : ratio * ratio;
    return State(Compensated(state.sum.high * factor, state.sum.low * factor), unit);
}

State merge(State a, State b) {
    Real unit = max(a.unit, b.unit);
    Compensated sum = add(rescale(a, unit).sum, rescale(b, unit).sum);
    return State(Compensated(sum.high, IS(L2) ? sum.low : 0.0), unit);
}

Value finish(State state) { return root(rounded(state.sum)) * state.unit; }

struct Factors { Real unit, factor; };

Factors factorsOf(State state) {
    Real epsilon = fromBits(push.epsilonOrP), least = IS(RMSNormalization) ? sqrt(epsilon) : epsilon;
    if (WIDE_RANGE) state = rescale(state, max(state.unit, unitOf(least)));
    epsilon = inUnit(epsilon, state.unit);
    if (IS(RMSNormalization)) {
        return Factors(state.unit, inversesqrt(state.sum.high / realOf(push.count) + inUnit(epsilon, state.unit)));
    }
    Real norm = FIRST_POWER ? state.sum.high : root(state.sum.high);
    if (isNan(norm)) return Factors(state.unit, NAN);
    norm = max(norm, epsilon);
    return Factors(state.unit, norm == 0.0 ? 0.0 : divide(1.0, norm));
}

Value rewrite(Factors factors, Value element, uint i) { return inUnit(element, factors.unit) * factors.factor; }
