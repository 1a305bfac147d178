// LogSumExp, SumExp, Softmax and LogSoftmax: sum(exp(x)) is exp(peak) * (1 + rest). Leaving the peak's own 1 out of
// `rest` keeps a tiny rest exact. Elements equal to the peak are counted.

struct State { Real peak, rest; };

#define STATE_FIELDS(F) F(peak, true) F(rest, true)

State identity() { return State(NEGATIVE_INFINITY, 0.0); }

// The true size of a gap between two logits.
Real widened(Real gap) { return WIDE_LOGITS ? gap * logitUnit() : gap; }

// exp of a gap, which is at most 0. The built-in's error grows with the argument, where the result hardly counts.
Real decay(Real gap) {
#if FLOAT64
    return exponential(widened(gap));
#else
    // The unit joins the constant, and so costs nothing for each element.
    Real power = exp2(gap * widened(1.44269504));
    bool isLost = EXP2_DROPS_NAN && isNan(gap);
    return isLost ? gap : power;
#endif
}

// 0 for a gap of 0, and 1 for any that counts. NVIDIA's cards do this arithmetic at twice the rate of a comparison.
Real oneIfNegative(Real gap) { return clamp(widened(gap) * -TWO_TO_64, 0.0, 1.0); }

State accumulate() {
    Real peak = NEGATIVE_INFINITY;
    EACH(i, TERMS) {
        x[i] = PADDED(i, NEGATIVE_INFINITY);
        peak = i == 0 ? x[i] : max(peak, x[i]);
    }
    // A normalisation is NaN in any case where the peak is +infinity.
    Real shift = NORMALIZES == 0 || isFinite(peak) ? peak : 0.0;
    if (IS(Softmax)) {
        // It has no use for a tiny rest.
        EACH(i, TERMS) x[i] = decay(x[i] - shift);
        return State(peak, treeSum() - 1.0);
    }
    if (NORMALIZES == 0 && !isFinite(peak)) {
        // The result is the peak itself, unless `max` has dropped a NaN. Magnitudes cannot make one of their own.
        EACH(i, TERMS) x[i] = abs(x[i]);
        return State(peak, isNan(treeSum()) ? NAN : 0.0);
    }
    Real below = 0.0;
    EACH(i, TERMS) {
        Real gap = x[i] - shift, isBelow = oneIfNegative(gap);
        below = i == 0 ? isBelow : below + isBelow;
        addProduct(i, decay(gap), isBelow);
    }
    return State(peak, sumOfProducts() + (Real(TERMS - 1) - below));
}

State merge(State a, State b) {
    bool ordered = a.peak >= b.peak;
    State high = ordered ? a : b, low = ordered ? b : a;
    Real factor = low.peak == high.peak ? 1.0 : decay(low.peak - high.peak);
    return State(high.peak, fma(low.rest, factor, high.rest) + factor);
}

Value finish(State state) {
    if (IS(SumExp)) return exponential(state.peak) * (1.0 + state.rest);
    return state.peak + logOnePlus(state.rest);
}

struct Factors { Real peak, total; };

#if IS(Softmax)
// A tile that stays in registers keeps its exponentials, which are relative to the lane's own peak.
#define KEEPS_TERMS

Factors factorsOf(State state, State own) {
    Real share = (SOURCE == FROM_TILE ? decay(own.peak - state.peak) : 1.0) / (1.0 + state.rest);
    bool givesZeros = ZERO_EMPTY_ROWS && state.peak == NEGATIVE_INFINITY && !isNan(state.rest);
    return givesZeros ? Factors(0.0, 0.0) : Factors(state.peak, isFinite(state.peak) ? share : NAN);
}

Value rewrite(Factors factors, Value element, uint i) {
    return (SOURCE == FROM_TILE ? element : decay(element - factors.peak)) * factors.total;
}
#else
Factors factorsOf(State state) {
    Real total = logOnePlus(state.rest);
    return Factors(state.peak, isFinite(state.peak) ? total : NAN);
}

Value rewrite(Factors factors, Value element, uint i) { return widened(element - factors.peak) - factors.total; }
#endif
