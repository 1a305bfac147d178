// A softmax's logits: its scaled and masked elements.

#if !INTEGER
#define SCALES_EACH_ROW (IS_A_SOFTMAX && IS_PRESENT(SCALE))

Real logitScale() { return SCALED ? fromBits(push.scale) : 1.0; }

// Logits are counted in this unit. It is at least twice the scale and at least 2, so that no logit overflows, and a power of
// two, so that it changes no other result. Rows with scales of their own share a unit that is large enough for any in use.
Real logitUnit() {
    if (!WIDE_LOGITS) return 1.0;
    return SCALES_EACH_ROW ? TWO_TO_64 : unitOf(4.0 * max(abs(logitScale()), 0.5));
}

Real inLogitUnits(Real value) { return WIDE_LOGITS ? value * inverseOfUnit(logitUnit()) : value; }
#endif

#if IS_A_SOFTMAX
// For the vector of the tile that starts at `first`.
void makeLogits(uint first, Position position) {
    Real factors[VECTOR];
    if (SCALES_EACH_ROW) load(SCALE, position);
    EACH(component, VECTOR) {
        factors[component] = inLogitUnits(logitScale());
        if (SCALES_EACH_ROW) {
            // A small scale would vanish in that unit, so it goes into the element first.
            Real scale = vector[component];
            bool isSmall = abs(scale) < 1.0;
            tile[first + component] = productAsWritten(tile[first + component], isSmall ? scale : 1.0);
            factors[component] = inLogitUnits(isSmall ? 1.0 : scale);
        }
    }
    if (IS_PRESENT(MASK)) load(MASK, position);
    EACH(component, VECTOR) {
        Real element = tile[first + component], factor = factors[component], mask = vector[component];
        if (IS_PRESENT(MASK) && TYPE_OF(MASK) != TYPE_Bool) {
            tile[first + component] = fma(element, factor, inLogitUnits(mask));
        } else {
            bool isLeftOut = IS_PRESENT(MASK) && mask == 0.0;
            tile[first + component] = isLeftOut ? NEGATIVE_INFINITY : SCALED || SCALES_EACH_ROW ? element * factor : element;
        }
    }
}
#endif
