// MinMax: the states of Min and of Max, side by side.

#include "reduce/operators/keys.glsl"

struct State { Key least, greatest; };

#define STATE_FIELDS(F) F(least, true) F(greatest, true)
#define SECOND_RESULT maximum

State identity() { return State(lowestKey(true), lowestKey(false)); }

Key better(Key a, Key b) { return beats(b, a) ? b : a; }

State merge(State a, State b) { return State(better(a.least, b.least), better(a.greatest, b.greatest)); }

State accumulate() {
    State state = identity();
    EACH(i, TERMS) if (live[i]) state = merge(state, State(keyOf(x[i], true), keyOf(x[i], false)));
    return state;
}

Value finish(State state) { return valueOf(state.least, true); }

Value maximum(State state) { return valueOf(state.greatest, false); }
