#version 450
// Every softmax and normalisation: a reduction, and then each element rewritten by its reduction's outcome.
// With FROM_TILE, and in resident tiles, the elements are still in registers; otherwise they are read a second time.

#include "reduce/kernel.glsl"
#if !FLOAT64
#include "reduce/layers/realign.glsl"
#include "reduce/layers/regroup.glsl"
#endif

Factors factors[RESULTS];

// A softmax's scale goes into its logits instead.
#define HAS_AFFINE_SCALE (IS_PRESENT(SCALE) && !IS_A_SOFTMAX)

void applyAffine(uint first, Position position) {
    Value scales[VECTOR];
    if (HAS_AFFINE_SCALE) load(SCALE, position);
    EACH(component, VECTOR) scales[component] = HAS_AFFINE_SCALE ? vector[component] : 1.0;
    if (HAS_OWN_BIAS) load(BIAS, position);
    EACH(component, VECTOR) {
        Value element = tile[first + component], scale = scales[component];
        tile[first + component] = HAS_OWN_BIAS ? fma(element, scale, vector[component]) : element * scale;
    }
}

void rewriteVector(uint segment, uint step, uint full) {
    uint first = TILE_INDEX(segment, step, 0);
    EACH(component, VECTOR) {
        uint result = segment * RESULTS_PER_SEGMENT + component % RESULTS_PER_SEGMENT;
        uint term = step * ELEMENTS_PER_STEP + component % ELEMENTS_PER_STEP;
        tile[first + component] = rewrite(factors[result], tile[first + component], term);
    }
    if (HAS_AFFINE_SCALE || HAS_OWN_BIAS) applyAffine(first, positionInTile(segment, step, full));
    if (RESULTS_READ_BIAS) load(BIAS, positionInTile(segment, step, full));
    EACH(component, VECTOR) tile[first + component] = onResult(tile[first + component], vector[component]);
}

void storeDirectly(uint operand, uint full) {
    // Eight results take twice the registers that they came in, which costs more than a few loads in turn.
    if (VECTOR < 8) EACH(i, SEGMENTS * TILE_STEPS * VECTOR) anchor(tile[i]);
    EACH(segment, SEGMENTS) if (segmentExists(segment)) EACH(step, TILE_STEPS) if (stepExists(step, full)) {
        EACH(component, VECTOR) vector[component] = IN_TILE(segment, step, component);
        store(operand, positionInTile(segment, step, full));
    }
}

void storeTile(uint operand, uint full) {
    switch (STORE_PATH) {
    case STORE_DIRECT: storeDirectly(operand, full); break;
#if !FLOAT64
    case STORE_REGROUPED: storeRegrouped(full); break;
    case STORE_REALIGNED: storeRealigned(operand); break;
#endif
    }
}

void normalizeTile(uint start, uint full, uint resident) {
    if (SOURCE != FROM_TILE) loadTile(start, full, resident);
    if (IS_PRESENT(SUM)) storeTile(SUM, full);
    EACH(segment, SEGMENTS) EACH(step, TILE_STEPS) rewriteVector(segment, step, full);
    storeTile(OUTPUT, full);
}

// Last tile first: it is the likeliest to be in a cache.
void normalizeTiles(uint start, uint end) {
    if (STRETCH != STRETCH_WHOLE && start == end) return;
    uint teamSteps = TILE_STEPS * me.lanes, at = endOfWhole(end) - (endOfWhole(end) - start) % teamSteps;
    uint residentEnd = endOfResident(start, end);
    if (at < end) normalizeTile(at, 0, NOT_RESIDENT);
    [[dont_unroll]] for (; at > residentEnd; at -= teamSteps) normalizeTile(at - teamSteps, TILE_STEPS, NOT_RESIDENT);
    EACH(resident, RESIDENT_TILES) if (start + resident * teamSteps < residentEnd) {
        normalizeTile(start + resident * teamSteps, TILE_STEPS, resident);
    }
}

void storeStatistics() {
#if IS(LayerNormalization)
    EACH(segment, SEGMENTS) if (me.lane == 0 && me.chunk == 0 && segmentExists(segment)) {
        Position position = positionOf(segmentAt(segment), 0);
        uint firstResult = segment * RESULTS_PER_SEGMENT;
        EACH(i, RESULTS_PER_SEGMENT) vector[i] = finish(states[firstResult + i]);
        if (IS_PRESENT(MEAN)) store(MEAN, position);
        EACH(i, RESULTS_PER_SEGMENT) vector[i] = inverseDeviation(states[firstResult + i]);
        if (IS_PRESENT(SECOND)) store(SECOND, position);
    }
#endif
}

void main() {
    if (!reduceSegments()) return;
    storeStatistics();
#ifdef KEEPS_TERMS
    EACH(result, RESULTS) factors[result] = factorsOf(states[result], ownStates[result]);
#else
    EACH(result, RESULTS) factors[result] = factorsOf(states[result]);
#endif
    uint start = me.chunk * push.chunkSteps;
    if (SOURCE == FROM_TILE) normalizeTile(0, FULL_STEPS, NOT_RESIDENT);
    else normalizeTiles(start, READS_PARTIALS || USES_BOARD ? endOfChunk(start) : me.steps);
    if (USES_BOARD) clearIfLast(counterOfStrip(), push.partials, notesOfStrip());
}
