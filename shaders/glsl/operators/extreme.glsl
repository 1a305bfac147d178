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

State accumulate() {
#if !INTEGER
    Real extreme;
    if (findQuickly(extreme)) return State(keyOf(extreme));
#endif
    State state = identity();
    EACH(i, TILE) if (live[i] || REPEATS_ARE_HARMLESS) state = merge(state, State(keyOf(x[i])));
    return state;
}

Value finish(State state) { return valueOf(state.key); }
