// Max and Min, and so Or and And.

#include "operators/keys.glsl"

struct State { Key key; };

#define STATE_FIELDS(F) F(key, true)

// A step past the end repeats the last one, which changes no extreme: only ragged vectors and runs need a mask.
#define REPEATS_ARE_HARMLESS ((OPTIONS & RAGGED | RUN_WORDS) == 0)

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
    // Whatever the signs, the extreme and any NaN are among three elements that integer comparisons find.
    if (TILE > 3) {
        uint greatest, highest, lowest;
        EACH(i, TILE) {
            uint bits = floatBitsToUint(live[i] || REPEATS_ARE_HARMLESS ? x[i] : x[0]);
            greatest = i == 0 ? bits : max(int(greatest), int(bits));
            highest = i == 0 ? bits : max(highest, bits);
            lowest = i == 0 ? bits : min(lowest, bits);
        }
        vec3 three = uintBitsToFloat(uvec3(greatest, highest, lowest));
        return State(max(keyOf(three.x), max(keyOf(three.y), keyOf(three.z))));
    }
#endif
    EACH(i, TILE) if (live[i] || REPEATS_ARE_HARMLESS) state = merge(state, State(keyOf(x[i])));
    return state;
}

Value finish(State state) {
#if !INTEGER && !FLOAT64
    // Which of several NaNs the three elements hold depends on what was repeated, and so on the alignment.
    if (state.key > 2 * EXPONENT_BITS + 1) return NAN;
#endif
    return valueOf(state.key);
}
