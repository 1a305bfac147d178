#version 450
// Every softmax and normalisation: a reduction, and then each element rewritten by its slot's outcome.
// With FROM_TILE the elements are still in registers; otherwise they are read a second time.

#include "kernel.glsl"
#include "layers/stage.glsl"

Factors factors[RESULTS];

void rewriteVector(uint slot, uint step, uint full) {
    EACH(lane, VECTOR) {
        uint result = slot * PER_SLOT + lane % PER_SLOT, i = step * PER_STEP + lane % PER_STEP;
        IN_TILE(slot, step, lane) = rewrite(factors[result], IN_TILE(slot, step, lane), i);
    }
#if BOUND(BIAS)
    Position position = positionInTile(slot, step, full);
    Value scales[VECTOR];
    if (PRESENT(SCALE)) load(SCALE, position);
    EACH(lane, VECTOR) scales[lane] = PRESENT(SCALE) ? vector[lane] : 1.0;
    if (PRESENT(BIAS)) load(BIAS, position);
    EACH(lane, VECTOR) {
        if (PRESENT(BIAS)) IN_TILE(slot, step, lane) = fma(IN_TILE(slot, step, lane), scales[lane], vector[lane]);
        else if (PRESENT(SCALE)) IN_TILE(slot, step, lane) *= scales[lane];
    }
#endif
}

void storeTileTo(uint operand, uint full) {
#if !FLOAT64
    if (OPTION(STAGED)) { storeStaged(full); return; }
    if (OPTION(REALIGNED)) { storeRealigned(operand); return; }
#endif
    // Eight results take twice the registers that they came in, which costs more than a few loads in turn.
    if (VECTOR < 8) EACH(i, SLOTS * STEPS * VECTOR) pin(tile[i]);
    EACH(slot, SLOTS) if (slotExists(slot)) EACH(step, STEPS) if (stepExists(step, full)) {
        EACH(lane, VECTOR) vector[lane] = IN_TILE(slot, step, lane);
        store(operand, positionInTile(slot, step, full));
    }
}

void storeTile(uint start, uint full) {
    if (SOURCE != FROM_TILE) loadTile(start, full);
    if (PRESENT(SUM)) storeTileTo(SUM, full);
    EACH(slot, SLOTS) EACH(step, STEPS) rewriteVector(slot, step, full);
    storeTileTo(OUTPUT, full);
}

// Last tile first: it is the likeliest to be in a cache.
void storeTiles(uint start, uint end) {
    uint tileSteps = STEPS * me.lanes, at = endOfWhole(end) - (endOfWhole(end) - start) % tileSteps;
    if (at < end) storeTile(at, 0);
    [[dont_unroll]] for (; at > start; at -= tileSteps) storeTile(at - tileSteps, STEPS);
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
    if (!reduceSlots() || OPTION(TO_PARTIALS)) return;
    storeStatistics();
#ifdef KEEPS_TERMS
    EACH(result, RESULTS) factors[result] = factorsOf(states[result], ownStates[result]);
#else
    EACH(result, RESULTS) factors[result] = factorsOf(states[result]);
#endif
    uint start = me.chunk * push.chunkSteps;
    if (SOURCE == FROM_TILE) storeTile(0, FULL_STEPS);
    else storeTiles(start, SOURCE == FROM_PARTIALS ? min(start + push.chunkSteps, push.steps) : push.steps);
}
