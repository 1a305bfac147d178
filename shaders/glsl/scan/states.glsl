// What a scan keeps of some neighbouring elements: two parts, which each have the size of a float.
//
// An integer is the two lowest words. A sum of floats has what its rounding lost as its second part. A product of floats has its
// power of two there, so that the order of the factors cannot overflow a finite result.

#if FLOAT64
#define State uvec4
#define STATE_WORDS 4
State stateFrom(uvec2 first, uvec2 second) { return State(first, second); }
uvec2 firstPart(State state) { return state.xy; }
uvec2 secondPart(State state) { return state.zw; }
State ofInteger(uvec2 integer) { return State(integer, 0, 0); }
State orElse(State state, State other, bool isWanted) { return mix(other, state, bvec4(isWanted)); }
#else
#define State uvec2
#define STATE_WORDS 2
State stateFrom(uvec2 first, uvec2 second) { return State(first.x, second.x); }
uvec2 firstPart(State state) { return uvec2(state.x, 0); }
uvec2 secondPart(State state) { return uvec2(state.y, 0); }
State ofInteger(uvec2 integer) { return integer; }
State orElse(State state, State other, bool isWanted) { return mix(other, state, bvec2(isWanted)); }
#endif

#define HAS_FLOATS isFloat(TYPE_OF(OUTPUT))
#define MULTIPLIES (KIND == KIND_PRODUCT)
#define ADDS_FLOATS all(bvec2(HAS_FLOATS, !MULTIPLIES))

// Zero, infinity and NaN stay what they are.
State normalised(Real mantissa, int exponent) {
    const int MOST = 1 << 29;
    Real unit = unitOf(mantissa);
    return stateFrom(toBits(mantissa * inverseOfUnit(unit)), uvec2(clamp(exponent + exponentOfUnit(unit), -MOST, MOST), 0));
}

bool isZero(uvec2 element) {
    uint type = TYPE_OF(INPUT);
    // The shift drops a float's sign.
    return (fitsFloat(type) ? element.x << 1 : element.x | (isFloat(type) ? element.y << 1 : element.y)) == 0;
}

State stateOf(uvec2 element) {
    if (KIND == KIND_COMPACTION) return ofInteger(uvec2(!isZero(element), 0));
    if (!HAS_FLOATS) return ofInteger(element);
    return MULTIPLIES ? normalised(fromBits(element), 0) : stateFrom(element, uvec2(0));
}

State identity() { return HAS_FLOATS ? stateFrom(toBits(Real(MULTIPLIES)), uvec2(0)) : ofInteger(uvec2(MULTIPLIES, 0)); }

State orIdentity(State state, bool isThere) { return orElse(state, identity(), isThere); }

Compensated sumIn(State state) { return Compensated(fromBits(firstPart(state)), fromBits(secondPart(state))); }

State merged(State a, State b) {
    if (KIND == KIND_COMPACTION) return ofInteger(uvec2(a.x + b.x, 0));
    if (!HAS_FLOATS) return ofInteger(MULTIPLIES ? wideMultiply(a.xy, b.xy) : wideAdd(a.xy, b.xy));
    if (MULTIPLIES) return normalised(fromBits(firstPart(a)) * fromBits(firstPart(b)), int(secondPart(a).x + secondPart(b).x));
    Compensated sum = add(sumIn(a), sumIn(b));
    return stateFrom(toBits(sum.high), toBits(sum.low));
}

// For the few elements of a tile. A sum that is passed on to later tiles is compensated, and the others need not be.
State mergedInTile(State a, State b, bool isPassedOn) {
    return ADDS_FLOATS && !isPassedOn ? stateFrom(toBits(sumIn(a).high + sumIn(b).high), uvec2(0)) : merged(a, b);
}

// The result for all that comes before a tile and then some of the tile.
uvec2 resultOf(State before, State inTile) {
    if (ADDS_FLOATS) {
        Compensated sum = sumIn(before);
        return toBits(sum.high + ((isFinite(sum.low) ? sum.low : 0.0) + sumIn(inTile).high));
    }
    State state = merged(before, inTile);
    return HAS_FLOATS ? toBits(timesPowerOfTwo(fromBits(firstPart(state)), int(secondPart(state).x))) : state.xy;
}
