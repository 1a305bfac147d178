// Two ways for a normalisation's tile to reach memory in wide, aligned stores, though its rows are short or odd.

#if !FLOAT64
shared Value stage[OPTION(STAGED) ? THREADS * SLOTS * STEPS * VECTOR + 4 : 1];

// Each thread has whole rows, and those of the workgroup lie together.
void storeStaged(uint full) {
    uint type = TYPE_OF(FORMATS_1), bytes = bytesOf(type), rowLength = OPTION(RAGGED) ? CHANNELS : push.steps * VECTOR;
    uint firstSlot = me.group * SLOTS * THREADS, first = offsetOf(FORMATS_1, positionOf(firstSlot, 0));
    // The stage starts where a piece of four elements does.
    uint begin = first % 4, end = begin + min(SLOTS * THREADS, push.slots - firstSlot) * rowLength;
    EACH(slot, SLOTS) {
        uint at = begin + (slot * THREADS + me.number) * rowLength;
        EACH(i, TILE) if (i < full * VECTOR || i < rowLength) stage[at + i] = IN_TILE(slot, 0, i);
    }
    barrier();
    uint firstPiece = first / 4;
    for (uint piece = (begin + 3) / 4 + me.number; piece < end / 4; piece += THREADS) {
        vec4 four = vec4(stage[4 * piece], stage[4 * piece + 1], stage[4 * piece + 2], stage[4 * piece + 3]);
        uvec4 pairs = uvec4(encodePair(type, four.x, four.y), encodePair(type, four.z, four.w), 0, 0);
        writePiece(OUTPUT, 4 * bytes, firstPiece + piece, bytes == 2 ? pairs : floatBitsToUint(four));
    }
    // Four threads each take the pieces at the two ends, if those are not whole.
    uint at = me.number < 4 ? me.number : end / 4 * 4 + me.number - 4;
    if (me.number < 8 && at >= begin && at < end && (me.number < 4 ? begin != 0 : at >= (begin + 3) / 4 * 4)) {
        writePiece(OUTPUT, bytes, first - begin + at, uvec4(encode(type, stage[at]), 0, 0));
    }
}

shared uvec4 vectors[OPTION(REALIGNED) ? THREADS * SLOTS * STEPS : 1];

// The eight two-byte elements that start `skipped` elements into `low`.
uvec4 across(uvec4 low, uvec4 high, uint skipped) {
    bool twoWords = (skipped & 4) != 0, word = (skipped & 2) != 0;
    uvec4 first = twoWords ? uvec4(low.zw, high.xy) : low;
    uvec2 rest = twoWords ? high.zw : high.xy;
    first = word ? uvec4(first.yzw, rest.x) : first;
    return (skipped & 1) != 0 ? first >> 16 | uvec4(first.yzw, word ? rest.y : rest.x) << 16 : first;
}

// A row's lanes have vectors of eight two-byte elements. Each takes what it lacks of an aligned one from the next.
void storeRealigned(uint operand) {
    uint format = formatOf(operand), type = TYPE_OF(format), start = firstStep - me.lane, tileSteps = STEPS * me.lanes;
    EACH(slot, SLOTS) {
        uint row = (slot * push.keptLanes + me.keptLane) * tileSteps;
        uvec4 own[STEPS];
        EACH(step, STEPS) {
            EACH(i, 4) own[step][i] = encodePair(type, IN_TILE(slot, step, 2 * i % VECTOR), IN_TILE(slot, step, (2 * i + 1) % VECTOR));
            vectors[row + step * me.lanes + me.lane] = own[step];
        }
        barrier();
        Position origin = positionOf(slotAt(slot), start);
        uint first = offsetOf(format, origin), count = slotExists(slot) ? 8 * min(push.steps - start, tileSteps) : 0;
        if (OPTION(RAGGED)) count = min(count, CHANNELS - origin.channel);
        uint head = min(-first % 8, count), aligned = (count - head) / 8;
        EACH(step, STEPS) {
            uint at = step * me.lanes + me.lane;
            uvec4 bits = across(own[step], vectors[row + min(at + 1, tileSteps - 1)], head);
            if (at < aligned) writePiece(operand, 16, (first + head) / 8 + at, bits);
        }
        // What is left at the two ends.
        for (uint left = me.lane; left < count - 8 * aligned; left += me.lanes) {
            uint at = left < head ? left : left + 8 * aligned;
            writePiece(operand, 2, first + at, uvec4(vectors[row + at / 8][at / 2 % 4] >> at % 2 * 16 & 0xffff));
        }
    }
    if (SOURCE != FROM_TILE || operand == SUM) barrier();
}
#endif
