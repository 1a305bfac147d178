// ArgMax, ArgMin and Hardmax: the best key, and among equals the lowest priority number. That is the index, inverted
// when the last one is wanted.

#include "reduce/operators/keys.glsl"

struct State { Key key; uvec2 priority; };

#define STATE_FIELDS(F) F(key, true) F(priority.x, true) F(priority.y, LONG_INDEX)

#define SECOND_RESULT valueAtWinner

const uint INVERT = SELECT_LAST ? ~0u : 0u;

// Its own inverse.
uvec2 priorityOf(uvec2 index) { return index ^ uvec2(INVERT, LONG_INDEX ? INVERT : 0); }

// With the last one wanted, index 0 has the identity's priority. Where there may be no index, they therefore count from 1.
#define FIRST_INDEX uvec2(SELECT_LAST && LEAVES_OUT, 0)

State identity() { return State(lowestKey(), uvec2(~0u, LONG_INDEX ? ~0u : 0)); }

#if !INTEGER
// Finds a tile's extreme by floating-point comparison, which costs a third of what keys do. False where that may be
// wrong: with a NaN, or with an extreme that a subnormal could have been flushed to.
bool findQuickly(Real standIn, out Real extreme) {
    // A sum keeps a NaN that `min` and `max` may drop.
    Real sizes = 0.0;
    EACH(i, TERMS) {
        Real element = live[i] ? x[i] : standIn;
        extreme = i == 0 ? element : LEAST_WINS ? min(extreme, element) : max(extreme, element);
        sizes += abs(element);
    }
    return !isNan(sizes) && (topWord(extreme) & EXPONENT_BITS) != 0;
}
#endif

// The best key of the tile, and where it is. `first` is its first live term.
Key findBest(Value first, out uint at) {
    at = 0;
    if (MASKS_TERMS) EACH(n, TERMS) at = live[TERMS - 1 - n] ? TERMS - 1 - n : at;
#if !INTEGER
    Real extreme;
    if (findQuickly(first, extreme)) {
        EACH(n, TERMS) {
            uint i = SELECT_LAST ? n : TERMS - 1 - n;
            at = x[i] == extreme && live[i] ? i : at;
        }
        return keyOf(extreme);
    }
#endif
    Key best = keyOf(first);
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
    Value first;
    bool hasAny = findFirstLive(first);
    Key best = findBest(first, at);
    return hasAny ? State(best, priorityOf(LEAVES_OUT ? wideAdd(indexOf(at), FIRST_INDEX) : indexOf(at))) : identity();
}

// Each condition is computed first, so that `&&` and `||` take no branch.
State merge(State a, State b) {
    bool isBetter = beats(b.key, a.key), isEqual = b.key == a.key, comesFirst = wideLess(b.priority, a.priority);
    bool winsTie = isEqual && comesFirst;
    return isBetter || winsTie ? b : a;
}

// It is -1 where all is left out.
uvec2 winner(State state) {
    if (!LEAVES_OUT) return priorityOf(state.priority);
    return state.priority == identity().priority ? uvec2(~0u) : wideAdd(priorityOf(state.priority), wideNegate(FIRST_INDEX));
}

Value valueAtWinner(State state) { return valueOf(state.key); }

#if IS(Hardmax)
struct Factors { uvec2 winner; };

Factors factorsOf(State state) { return Factors(winner(state)); }

Value rewrite(Factors factors, Value element, uint i) { return Value(indexOf(i) == factors.winner); }
#endif
