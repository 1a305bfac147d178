#version 450
// Every softmax and normalisation: a reduction, and then each element rewritten by its slot's outcome.
// With FROM_TILE the elements are still in registers; otherwise they are read a second time.

#include "kernel.glsl"

Factors factors[RESULTS];

void storeVector(uint slot, uint step) {
    Position position = positionInTile(slot, step);
    Value results[VECTOR];
    EACH(lane, VECTOR) {
        uint i = OPTION(VECTOR_IS_KEPT) ? step : step * VECTOR + lane;
        results[lane] = rewrite(factors[slot * PER_SLOT + lane % PER_SLOT], IN_TILE(slot, step, lane), i);
    }
#if BOUND(BIAS)
    Value scales[VECTOR];
    if (PRESENT(SCALE)) load(SCALE, position);
    EACH(lane, VECTOR) scales[lane] = PRESENT(SCALE) ? vector[lane] : 1.0;
    if (PRESENT(BIAS)) load(BIAS, position);
    EACH(lane, VECTOR) {
        if (PRESENT(BIAS)) results[lane] = fma(results[lane], scales[lane], vector[lane]);
        else if (PRESENT(SCALE)) results[lane] *= scales[lane];
    }
#endif
    if (!slotExists(slot) || !stepExists(step)) return;
#if BOUND(SUM)
    EACH(lane, VECTOR) vector[lane] = IN_TILE(slot, step, lane);
    if (PRESENT(SUM)) store(SUM, position);
#endif
    EACH(lane, VECTOR) vector[lane] = results[lane];
    store(OUTPUT, position);
}

void storeStatistics() {
#if BOUND(MEAN)
    EACH(slot, SLOTS) if (me.lane == 0 && me.chunk == 0 && slotExists(slot)) {
        Position position = positionOf(slotAt(slot), 0);
        EACH(lane, PER_SLOT) vector[lane] = finish(states[slot * PER_SLOT + lane]);
        if (PRESENT(MEAN)) store(MEAN, position);
        EACH(lane, PER_SLOT) vector[lane] = inverseDeviation(states[slot * PER_SLOT + lane]);
        if (PRESENT(INV_STD_DEV)) store(INV_STD_DEV, position);
    }
#endif
}

void main() {
    reduceSlots();
    if (OPTION(TO_PARTIALS)) {
        writePartials();
        return;
    }
    storeStatistics();
    EACH(result, RESULTS) factors[result] = factorsOf(states[result]);

    // Last tile first: it is the likeliest to be in a cache.
    uint tileSteps = STEPS * me.lanes, start = me.chunk * push.chunkSteps;
    uint end = SOURCE == FROM_PARTIALS ? min(start + push.chunkSteps, push.steps) : push.steps;
    uint tiles = SOURCE == FROM_TILE ? 1 : (end - start + tileSteps - 1) / tileSteps;
    while (tiles-- > 0) {
        if (SOURCE != FROM_TILE) loadTile(start + tiles * tileSteps);
        EACH(slot, SLOTS) EACH(step, STEPS) storeVector(slot, step);
    }
}
