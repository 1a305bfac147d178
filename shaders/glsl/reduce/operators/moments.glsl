// AverageInvStdDev, LayerNormalization and MeanVarianceNormalization: a count, a mean and a sum of squared
// deviations, merged by Chan's formula. The mean is a pivot and a small offset, which keeps the digits that a large
// mean would round away; all is counted in a unit near the largest element, so that no square overflows.

struct State { Real count, pivot, offset, squares, unit; };

#define STATE_FIELDS(F) F(count, true) F(pivot, true) F(offset, true) F(squares, true) F(unit, WIDE_RANGE)
#define MERGE_IS_ORDERED
#define SECOND_RESULT inverseDeviation

State identity() { return State(0.0, 0.0, 0.0, 0.0, WIDE_RANGE ? unitOf(0.0) : 1.0); }

State accumulate() {
    State state = identity();
    // Moderate elements all have the unit 1, which spares their merges the rescaling.
    if (WIDE_RANGE) state.unit = isModerate(largestMagnitude(), 30) ? 1.0 : unitOf(largestMagnitude());
    Real first;
    if (findFirstLive(first) && isFinite(first)) state.pivot = inUnit(first, state.unit);
    uint count = 0;
    EACH(i, TERMS) {
        Real difference = WIDE_RANGE ? fma(x[i], inverseOfUnit(state.unit), -state.pivot) : x[i] - state.pivot;
        x[i] = live[i] ? difference : 0.0;
        count += uint(live[i]);
    }
    state.count = Real(count);
    Real sum = treeSum();
    state.offset = sum / max(state.count, 1.0);
    // The pivot is one of the elements, so the difference of squares cancels at most six bits. Two-byte results
    // can spare them.
    if (NARROW_RESULTS) {
        EACH(i, TERMS) addProduct(i, x[i], x[i]);
        state.squares = abs(fma(-sum, state.offset, sumOfProducts()));
        return state;
    }
    EACH(i, TERMS) {
        Real deviation = x[i] - state.offset;
        if (live[i]) state.squares = fma(deviation, deviation, state.squares);
    }
    return state;
}

State rescale(State state, Real unit) {
    if (!WIDE_RANGE) return state;
    Real ratio = inUnit(state.unit, unit);
    return State(state.count, state.pivot * ratio, state.offset * ratio, state.squares * ratio * ratio, unit);
}

State merge(State a, State b) {
    Real unit = max(a.unit, b.unit), count = a.count + b.count, share = b.count / max(count, 1.0);
    if (a.unit != b.unit) {
        a = rescale(a, unit);
        b = rescale(b, unit);
    }
    if (a.count == 0.0) a.pivot = b.pivot;
    Real gap = differenceAsWritten(b.pivot, a.pivot) + (b.offset - a.offset);
    Compensated mean = twoSum(a.pivot, fma(gap, share, a.offset));
    // An infinite mean stays infinite where it is an output.
    if ((IS(AverageInvStdDev) || IS_PRESENT(MEAN)) && !isFinite(gap)) mean = Compensated(0.0, a.offset + b.offset);
    return State(count, mean.high, mean.low, fma(gap * gap, a.count * share, a.squares + b.squares), unit);
}

Value finish(State state) { return state.count == 0.0 ? NAN : (state.pivot + state.offset) * state.unit; }

struct Factors { Real unit, pivot, offset, factor; };

Factors factorsOf(State state) {
    Real epsilon = fromBits(push.epsilonOrP), least = IS(MeanVarianceNormalization) ? epsilon : sqrt(epsilon);
    // Epsilon must keep its weight in the unit: it is all there is when the elements are equal.
    if (WIDE_RANGE && state.squares == 0.0 && state.unit > 1.0) {
        state = State(state.count, state.pivot * state.unit, state.offset * state.unit, 0.0, 1.0);
    } else if (WIDE_RANGE) {
        state = rescale(state, max(state.unit, unitOf(least)));
    }
    Real variance = state.squares / state.count;
    epsilon = inUnit(epsilon, state.unit);
    Real factor = IS(MeanVarianceNormalization) ? 1.0 / (sqrt(variance) + epsilon)
                                                : inversesqrt(variance + inUnit(epsilon, state.unit));
    return Factors(state.unit, state.pivot, state.offset, factor);
}

Value inverseDeviation(State state) {
    Factors factors = factorsOf(state);
    return inUnit(factors.factor, factors.unit);
}

Value rewrite(Factors factors, Value element, uint i) {
    Real difference = WIDE_RANGE ? fma(element, inverseOfUnit(factors.unit), -factors.pivot) : element - factors.pivot;
    return fma(difference, factors.factor, -factors.offset * factors.factor);
}
