// Max and Min, and so Or and And.

#include "operators/keys.glsl"

struct State { Key key; };

#define STATE_FIELDS(F) F(key, true)

State identity() { return State(lowestKey()); }

State merge(State a, State b) {
#if INTEGER || FLOAT64
    return beats(b.key, a.key) ? b : a;
#else
    return State(max(a.key, b.key));
#endif
}

// A step past the end repeats the last one, which changes no extreme: only padding lanes need a mask.
State accumulate() {
    State state = identity();
    EACH(i, TILE) if (live[i] || !OPTION(RAGGED)) state = merge(state, State(keyOf(x[i])));
    return state;
}

Value finish(State state) { return valueOf(state.key); }
