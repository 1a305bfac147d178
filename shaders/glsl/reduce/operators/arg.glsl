// ArgMax, ArgMin and Hardmax: the best key, and among equals the lowest priority number. That is the index, inverted
// when the last one is wanted.

#include "reduce/operators/keys.glsl"

struct State { Key key; uvec2 priority; };

#define STATE_FIELDS(F) F(key, true) F(priority.x, true) F(priority.y, LONG_INDEX)

const uint INVERT = SELECT_LAST ? ~0u : 0u;

// Its own inverse.
uvec2 priorityOf(uvec2 index) { return index ^ uvec2(INVERT, LONG_INDEX ? INVERT : 0); }

State identity() { return State(lowestKey(), uvec2(~0u, LONG_INDEX ? ~0u : 0)); }

#if !INTEGER
// Finds a tile's extreme by floating-point comparison, which costs a third of what keys do. False where that may be
// wrong: with a NaN, or with an extreme that a subnormal could have been flushed to.
bool findQuickly(out Real extreme) {
    // A sum keeps a NaN that `min` and `max` may drop.
    Real sizes = 0.0;
    EACH(i, TERMS) {
        Real element = live[i] ? x[i] : x[0];
        extreme = i == 0 ? element : LEAST_WINS ? min(extreme, element) : max(extreme, element);
        sizes += abs(element);
    }
    return !isNan(sizes) && (topWord(extreme) & EXPONENT_BITS) != 0;
}
#endif

// The best key of the tile, and where it is.
Key findBest(out uint at) {
    at = 0;
#if !INTEGER
    Real extreme;
    if (findQuickly(extreme)) {
        EACH(n, TERMS) {
            uint i = SELECT_LAST ? n : TERMS - 1 - n;
            at = x[i] == extreme && live[i] ? i : at;
        }
        return keyOf(extreme);
    }
#endif
    Key best = keyOf(x[0]);
    EACH(i, TERMS) {
        Key key = keyOf(x[i]);
        bool wins = live[i] && (SELECT_LAST ? !beats(best, key) : beats(key, best));
        best = wins ? key : best;
        at = wins ? i : at;
    }
    return best;
}

State accumulate() {
    uint at;
    Key best = findBest(at);
    return live[0] ? State(best, priorityOf(indexOf(at))) : identity();
}

// Each condition is computed first, so that `&&` and `||` take no branch.
State merge(State a, State b) {
    bool isBetter = beats(b.key, a.key), isEqual = b.key == a.key, comesFirst = wideLess(b.priority, a.priority);
    bool winsTie = isEqual && comesFirst;
    return isBetter || winsTie ? b : a;
}

uvec2 winner(State state) { return priorityOf(state.priority); }

#if IS(Hardmax)
struct Factors { uvec2 winner; };

Factors factorsOf(State state) { return Factors(winner(state)); }

Value rewrite(Factors factors, Value element, uint i) { return Value(indexOf(i) == factors.winner); }
#endif
