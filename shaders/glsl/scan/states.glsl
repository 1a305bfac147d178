// What a scan keeps of some neighbouring elements, in four words.
//
// An integer is the first two. A sum of floats has what its rounding lost in the last two. A product of floats has its power of
// two apart, in the third, so that the order of the factors cannot overflow a finite result.

#define State uvec4

const uint INPUT = 1;

#define HAS_FLOATS isFloat(TYPE_OF(INPUT))

// Zero, infinity and NaN stay what they are.
State normalised(Real mantissa, int exponent) {
    const int MOST = 1 << 29;
    Real unit = unitOf(mantissa);
    return State(toBits(mantissa * inverseOfUnit(unit)), clamp(exponent + exponentOfUnit(unit), -MOST, MOST), 0);
}

State stateOf(uvec2 element) { return HAS_FLOATS && MULTIPLIES ? normalised(fromBits(element), 0) : State(element, 0, 0); }

State identity() { return State(HAS_FLOATS ? toBits(Real(MULTIPLIES)) : uvec2(MULTIPLIES, 0), 0, 0); }

Compensated sumIn(State state) { return Compensated(fromBits(state.xy), fromBits(state.zw)); }

State merged(State a, State b) {
    if (!HAS_FLOATS) return State(MULTIPLIES ? wideMultiply(a.xy, b.xy) : wideAdd(a.xy, b.xy), 0, 0);
    if (MULTIPLIES) return normalised(fromBits(a.xy) * fromBits(b.xy), int(a.z + b.z));
    Compensated sum = add(sumIn(a), sumIn(b));
    return State(toBits(sum.high), toBits(sum.low));
}

uvec2 finished(State state) {
    if (!HAS_FLOATS) return state.xy;
    return toBits(MULTIPLIES ? timesPowerOfTwo(fromBits(state.xy), int(state.z)) : rounded(sumIn(state)));
}

State orIdentity(State state, bool isThere) { return mix(identity(), state, bvec4(isThere)); }
