// Prod: a mantissa and an exponent apart, so that the order of the factors cannot overflow a finite result.

struct State { Real mantissa; uint exponent; };

#define STATE_FIELDS(F) F(mantissa, true) F(exponent, true)

State identity() { return State(1.0, 0); }

// Moves a value's power of two into `exponent`. Zero, infinity and NaN stay what they are.
Real split(Real value, inout uint exponent) {
    Real unit = unitOf(value);
    exponent += exponentOfUnit(unit);
    return value * inverseOfUnit(unit);
}

// Whether any four of the elements have a product that is a normal number.
bool areModerate() {
    Real sizes = 0.0, least = 1.0;
    EACH(i, TERMS) {
        sizes += abs(x[i]);
        least = min(least, abs(x[i]));
    }
    return isModerate(sizes, 30) && isModerate(least, 30);
}

State accumulate() {
    State state = identity();
    EACH(i, TERMS) x[i] = PADDED(i, 1);
    if (WIDE_RANGE && !areModerate()) EACH(i, TERMS) x[i] = split(x[i], state.exponent);
    EACH(i, TERMS) {
        state.mantissa *= x[i];
        if (i % 4 == 3 || i == TERMS - 1) state.mantissa = split(state.mantissa, state.exponent);
    }
    return state;
}

State merge(State a, State b) {
    const int MOST = 1 << 29;
    uint exponent = a.exponent + b.exponent;
    Real mantissa = split(a.mantissa * b.mantissa, exponent);
    return State(mantissa, clamp(int(exponent), -MOST, MOST));
}

Value finish(State state) { return timesPowerOfTwo(state.mantissa, int(state.exponent)); }
