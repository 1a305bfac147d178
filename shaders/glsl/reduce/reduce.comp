#version 450
// Every reduction: the results of each segment, or their states for the host.

#include "reduce/kernel.glsl"

// Applies the scale, the update and the formula to the results in `vector`.
void applyOptions(Position position) {
    Value results[RESULTS_PER_SEGMENT];
    EACH(i, RESULTS_PER_SEGMENT) results[i] = vector[i];
    if (IS_PRESENT(SCALE)) load(SCALE, position);
    Value scale = IS_PRESENT(SCALE) ? vector[0] : fromBits(push.scale);
    bool hasScale = IS_PRESENT(SCALE) || SCALED;
    if (UPDATE) load(OUTPUT, position);
    EACH(i, RESULTS_PER_SEGMENT) {
        Value result = results[i];
#if IS(LogSumExp)
        if (hasScale) result += scale;
        if (UPDATE) result = finish(merge(State(result, 0.0), State(vector[i], 0.0)));
#else
        if (hasScale) result = times(result, scale);
        if (UPDATE) result = plus(result, vector[i]);
#endif
        results[i] = result;
    }
    if (RESULTS_READ_BIAS) load(BIAS, position);
    EACH(i, RESULTS_PER_SEGMENT) vector[i] = onResult(results[i], vector[i]);
}

void storeStates(uint firstResult, Position position) {
    EACH(i, RESULTS_PER_SEGMENT) if (componentExists(position, i)) {
        uint at = componentOffset(OUTPUT, position, offsetOf(OUTPUT, position), i) + (HAS(OUTPUT, WIDE) ? i : 0);
        toWords(states[firstResult + i]);
        EACH(word, STATE_WORDS) writeElement(OUTPUT, at + word, uvec2(words[word], 0));
    }
}

void storeResults(uint firstResult, Position position) {
#if IS(ArgMax) || IS(ArgMin)
    EACH(i, RESULTS_PER_SEGMENT) indices[i] = winner(states[firstResult + i]);
#else
    EACH(i, RESULTS_PER_SEGMENT) vector[i] = finish(states[firstResult + i]);
    applyOptions(position);
#endif
    store(OUTPUT, position);
#ifdef SECOND_RESULT
    EACH(i, RESULTS_PER_SEGMENT) vector[i] = SECOND_RESULT(states[firstResult + i]);
    if (IS_PRESENT(SECOND)) store(SECOND, position);
#endif
}

void main() {
    if (!reduceSegments()) return;
    EACH(segment, SEGMENTS) if (me.lane == 0 && segmentExists(segment)) {
        Position position = positionOf(segmentAt(segment), 0);
        if (SINK == TO_STATES) storeStates(segment * RESULTS_PER_SEGMENT, position);
        else storeResults(segment * RESULTS_PER_SEGMENT, position);
    }
}
