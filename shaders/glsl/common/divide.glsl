// Division by a number that the planner knows, as a multiplication. src/divide.rs prepares the divisors.

// Exact for a dividend and a divisor of up to 2^31.
uint quotient(uint dividend, uint multiplier, uint shift) {
    uint high, low;
    umulExtended(dividend, multiplier, high, low);
    return (high + dividend) >> shift;
}

// A small divisor is one word, with the divisor itself in the low bits and its reciprocal above.
uint valueOfSmall(uint divisor) { return divisor & (1u << SMALL_DIVISOR_BITS) - 1; }

// Divides a number below 1024 by a small divisor, and gives the remainder.
uint takeRemainder(inout uint number, uint divisor) {
    uint dividend = number;
    number = dividend * (divisor >> SMALL_DIVISOR_BITS) >> SMALL_RECIPROCAL_SHIFT;
    return dividend - number * valueOfSmall(divisor);
}
