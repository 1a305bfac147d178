// Sum, Average, L1, L2, SumSquare and Prod of integers: exact, wrapping at 64 bits. Average carries on into `high`.

struct State { uvec2 low, high, weight; };

#if IS(Average)
#define STATE_FIELDS(F) F(low, true) F(high, true) F(weight, KEEPS_DIVISOR)
#else
#define STATE_FIELDS(F) F(low, true)
#endif

// For a value of the operand's type.
bool isNegative(uint operand, uvec2 value) { return isSigned(TYPE_OF(operand)) && wideIsNegative(value); }

// The state of one element of an Average.
State termOfMean(uvec2 element, uvec2 weight) {
    if (!IS_PRESENT(EXTRA)) return State(element, uvec2(isNegative(INPUT, element) ? ~0u : 0u), weight);
    // Read as unsigned, a negative factor is 2^64 too large, which adds the other factor to the upper half.
    uvec2 excess = wideAdd(isNegative(INPUT, element) ? weight : uvec2(0), isNegative(EXTRA, weight) ? element : uvec2(0));
    return State(wideMultiply(element, weight), wideAdd(wideMultiplyHigh(element, weight), wideNegate(excess)), weight);
}

State identity() { return State(uvec2(IS(Prod), 0), uvec2(0), uvec2(0)); }

State merge(State a, State b) {
    uvec2 low = IS(Prod) ? wideMultiply(a.low, b.low) : wideAdd(a.low, b.low);
    return State(low, wideAdd(wideAdd(a.high, b.high), uvec2(wideLess(low, a.low), 0)), wideAdd(a.weight, b.weight));
}

State accumulate() {
    State state = identity();
    EACH(i, TERMS) {
        State one = State(live[i] ? x[i] : identity().low, uvec2(0), uvec2(0));
        if (IS(L1) && isNegative(INPUT, one.low)) one.low = wideNegate(one.low);
        if (IS(L2) || IS(SumSquare)) one.low = wideMultiply(one.low, one.low);
        if (IS(Average)) one = termOfMean(one.low, IS_PRESENT(EXTRA) && live[i] ? weights[i] : uvec2(live[i], 0));
        state = merge(state, one);
    }
    return state;
}

Value finish(State state) {
    if (IS(L2)) return wideRoot(state.low);
    if (!IS(Average)) return state.low;
    uvec2 divisor = KEEPS_DIVISOR ? state.weight : push.count;
    bool negative = isNegative(INPUT, state.high) || isNegative(EXTRA, state.high), flipped = isNegative(EXTRA, divisor);
    if (negative) state = merge(State(~state.low, ~state.high, uvec2(0)), State(uvec2(1, 0), uvec2(0), uvec2(0)));
    uvec2 size = wideDivide(state.high, state.low, flipped ? wideNegate(divisor) : divisor);
    return divisor == uvec2(0) ? uvec2(0) : negative != flipped ? wideNegate(size) : size;
}
