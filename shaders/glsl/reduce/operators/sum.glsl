// Sum, Average, L1, SumSquare and LogSum: a tree within a tile, and compensated addition above it.

struct State { Compensated sum, weight; };

#if IS(Average)
#define STATE_FIELDS(F) F(sum.high, true) F(sum.low, true) F(weight.high, KEEPS_DIVISOR) F(weight.low, KEEPS_DIVISOR)
#else
#define STATE_FIELDS(F) F(sum.high, true) F(sum.low, true)
#endif

State identity() { return State(Compensated(0.0, 0.0), Compensated(0.0, 0.0)); }

State accumulate() {
    State state = identity();
    EACH(i, TERMS) {
        Real element = PADDED(i, 0);
        if (IS(SumSquare)) addProduct(i, element, element);
        else x[i] = IS(L1) ? abs(element) : element;
    }
    state.sum.high = IS(SumSquare) ? sumOfProducts() : treeSum();
#if IS(Average)
    EACH(i, TERMS) x[i] = !live[i] ? 0.0 : HAS_OWN_EXTRA ? weights[i] : 1.0;
    if (KEEPS_DIVISOR) state.weight.high = treeSum();
#endif
    return state;
}

State merge(State a, State b) { return State(add(a.sum, b.sum), add(a.weight, b.weight)); }

Value finish(State state) {
    Real sum = rounded(state.sum);
    if (IS(LogSum)) return logarithm(sum);
    if (!IS(Average)) return sum;
    // One tile is never empty, and the test would be a branch for each result.
    if (!KEEPS_DIVISOR) return SOURCE != FROM_TILE && push.count == uvec2(0) ? NAN : divide(sum, realOf(push.count));
    Real weight = rounded(state.weight), least = fromBits(push.epsilonOrP);
    // Weights whose sum has overflowed would give a mean of 0.
    if (!isFinite(weight)) return NAN;
    return divide(sum, least > 0.0 && weight < least ? least : weight);
}
