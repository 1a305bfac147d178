// Lp for any p: a sum of powers of the elements over the largest of them, so that no term is above 1.

struct State { Real peak, sum; };

#define STATE_FIELDS(F) F(peak, true) F(sum, true)

// (size / peak)^p, for size at most peak.
Real powerOfRatio(Real size, Real peak) {
    Real unit = unitOf(peak), ratio = size * inverseOfUnit(unit) / (peak * inverseOfUnit(unit));
#if FLOAT64
    Real power = exponential(logarithm(ratio) * fromBits(push.epsilonOrP));
#else
    Real power = exp2(log2(ratio) * fromBits(push.epsilonOrP));
#endif
    return isNan(size) ? size : size == peak ? 1.0 : ratio == 0.0 ? 0.0 : power;
}

State identity() { return State(0.0, 0.0); }

State accumulate() {
    Real peak = largestMagnitude();
    EACH(i, TERMS) x[i] = live[i] ? powerOfRatio(abs(x[i]), peak) : 0.0;
    return State(peak, treeSum());
}

State merge(State a, State b) {
    Real peak = max(a.peak, b.peak);
    return State(peak, a.sum * powerOfRatio(a.peak, peak) + b.sum * powerOfRatio(b.peak, peak));
}

Value finish(State state) { return state.peak * exponential(logarithm(state.sum) / fromBits(push.epsilonOrP)); }
