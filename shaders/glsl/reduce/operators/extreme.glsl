// Max and Min, and so Or and And.

#include "reduce/operators/keys.glsl"

struct State { Key key; };

#define STATE_FIELDS(F) F(key, true)

// A step past the end repeats the last one, which changes no extreme: only ragged vectors, runs and what is left out
// need a mask.
#define REPEATS_ARE_HARMLESS !(RAGGED || READS_RUNS || LEAVES_OUT)

State identity() { return State(lowestKey()); }

State merge(State a, State b) {
#if INTEGER || FLOAT64
    return beats(b.key, a.key) ? b : a;
#else
    return State(max(a.key, b.key));
#endif
}

State accumulate() {
    State state = identity();
#if !INTEGER && !FLOAT64
    // Whatever the signs, the extreme and any NaN are among three elements: the greatest as a signed integer, and the
    // highest and the lowest as an unsigned one. Three comparisons cost less than making a key of every element.
    if (TERMS > 3) {
        uint greatest, highest, lowest;
        Value standIn = LEAVES_OUT ? valueOf(lowestKey()) : x[0];
        EACH(i, TERMS) {
            uint bits = floatBitsToUint(live[i] || REPEATS_ARE_HARMLESS ? x[i] : standIn);
            greatest = i == 0 ? bits : max(int(greatest), int(bits));
            highest = i == 0 ? bits : max(highest, bits);
            lowest = i == 0 ? bits : min(lowest, bits);
        }
        vec3 three = uintBitsToFloat(uvec3(greatest, highest, lowest));
        return State(max(keyOf(three.x), max(keyOf(three.y), keyOf(three.z))));
    }
#endif
    EACH(i, TERMS) if (live[i] || REPEATS_ARE_HARMLESS) state = merge(state, State(keyOf(x[i])));
    return state;
}

Value finish(State state) {
#if !INTEGER && !FLOAT64
    // Which of several NaNs the three elements hold depends on what was repeated, and so on the alignment.
    if (state.key > 2 * EXPONENT_BITS + 1) return NAN;
#endif
    return valueOf(state.key);
}
