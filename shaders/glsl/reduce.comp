#version 450
// Every reduction: one result for each slot, or its partial state.

#include "kernel.glsl"

// Applies the scale and the update to the results in `vector`.
void applyOptions(Position position) {
#if BOUND(SCALE)
    Value results[PER_SLOT];
    EACH(lane, PER_SLOT) results[lane] = vector[lane];
    if (PRESENT(SCALE)) load(SCALE, position);
    Value scale = PRESENT(SCALE) ? vector[0] : fromBits(push.scale);
    if (OPTION(UPDATE)) load(OUTPUT, position);
    EACH(lane, PER_SLOT) {
        Value result = results[lane];
#if IS(LogSumExp)
        if (PRESENT(SCALE) || OPTION(SCALED)) result += scale;
        if (OPTION(UPDATE)) result = finish(merge(State(result, 0.0), State(vector[lane], 0.0)));
#else
        if (PRESENT(SCALE) || OPTION(SCALED)) result = times(result, scale);
        if (OPTION(UPDATE)) result = plus(result, vector[lane]);
#endif
        vector[lane] = result;
    }
#endif
}

void storeStates(uint slot, Position position) {
    EACH(lane, PER_SLOT) if (laneExists(position, lane)) {
        uint at = laneOffset(FORMATS_1, position, offsetOf(FORMATS_1, position), lane) + (HAS(FORMATS_1, WIDE) ? lane : 0);
        toWords(states[slot * PER_SLOT + lane]);
        EACH(word, STATE_WORDS) writePiece(OUTPUT, 4, at + word, uvec4(words[word], 0, 0, 0));
    }
}

void storeResults(uint slot, Position position) {
#if IS(ArgMax) || IS(ArgMin)
    EACH(lane, PER_SLOT) indices[lane] = winner(states[slot * PER_SLOT + lane]);
#else
    EACH(lane, PER_SLOT) vector[lane] = finish(states[slot * PER_SLOT + lane]);
#endif
    applyOptions(position);
    store(OUTPUT, position);
#if BOUND(INV_STD_DEV)
    EACH(lane, PER_SLOT) vector[lane] = inverseDeviation(states[slot * PER_SLOT + lane]);
    store(INV_STD_DEV, position);
#endif
}

void main() {
    if (!reduceSlots() || OPTION(TO_PARTIALS)) return;
    EACH(slot, SLOTS) if (me.lane == 0 && slotExists(slot)) {
        if (OPTION(TO_STATES)) storeStates(slot, positionOf(slotAt(slot), 0));
        else storeResults(slot, positionOf(slotAt(slot), 0));
    }
}
