// Two ways for a normalisation's tile to reach memory in wide, aligned stores, though its rows are short or odd.
// Both go through shared memory, and in parts, since a workgroup that takes much of it leaves no room for others.

#if !FLOAT64
const uint PART_THREADS = THREADS / STAGE_PARTS, PART_STEPS = (STEPS + STAGE_PARTS - 1) / STAGE_PARTS;

shared Value stage[OPTION(STAGED) ? PART_THREADS * SLOTS * TILE + 4 : 1];

// Stores the stage from `begin` to `end`, where a piece of four elements starts at 0 and at the offset `origin`.
void flushStage(uint origin, uint begin, uint end) {
    uint type = TYPE_OF(FORMATS_1), bytes = bytesOf(type), firstWhole = (begin + 3) / 4;
    for (uint piece = firstWhole + me.number; piece < end / 4; piece += THREADS) {
        vec4 four = vec4(stage[4 * piece], stage[4 * piece + 1], stage[4 * piece + 2], stage[4 * piece + 3]);
        uvec4 pairs = uvec4(encodePair(type, four.x, four.y), encodePair(type, four.z, four.w), 0, 0);
        writePiece(OUTPUT, 4 * bytes, origin / 4 + piece, bytes == 2 ? pairs : floatBitsToUint(four));
    }
    // Four threads take what is left at each end.
    uint at = me.number < 4 ? begin + me.number : max(end / 4, firstWhole) * 4 + me.number - 4;
    if (at < (me.number < 4 ? min(4 * firstWhole, end) : end)) {
        writePiece(OUTPUT, bytes, origin + at, uvec4(encode(type, stage[at]), 0, 0));
    }
}

// Each thread has whole rows, and those of the workgroup lie together. With several slots there is one part.
void storeStaged(uint full) {
    uint rowLength = OPTION(RAGGED) ? CHANNELS : push.steps * VECTOR;
    EACH(part, STAGE_PARTS) {
        uint firstSlot = min(me.group * SLOTS * THREADS + part * PART_THREADS, push.slots);
        uint first = offsetOf(FORMATS_1, positionOf(firstSlot, 0)), begin = first % 4;
        if (part > 0) barrier();
        if (me.number / PART_THREADS == part) EACH(slot, SLOTS) {
            uint at = begin + (slot * THREADS + me.number % PART_THREADS) * rowLength;
            EACH(i, TILE) if (i < full * VECTOR || i < rowLength) stage[at + i] = IN_TILE(slot, 0, i);
        }
        barrier();
        flushStage(first - begin, begin, begin + min(SLOTS * PART_THREADS, push.slots - firstSlot) * rowLength);
    }
}

shared uvec4 vectors[OPTION(REALIGNED) ? THREADS * PART_STEPS : 1];

// The eight two-byte elements that start `skipped` elements into `low`.
uvec4 across(uvec4 low, uvec4 high, uint skipped) {
    bool twoWords = (skipped & 4) != 0, word = (skipped & 2) != 0;
    uvec4 first = twoWords ? uvec4(low.zw, high.xy) : low;
    uvec2 rest = twoWords ? high.zw : high.xy;
    first = word ? uvec4(first.yzw, rest.x) : first;
    return (skipped & 1) != 0 ? first >> 16 | uvec4(first.yzw, word ? rest.y : rest.x) << 16 : first;
}

// Each lane takes what its vector lacks of an aligned one from the next.
void realignSteps(uint operand, uint slot, uint from, uint steps) {
    uint format = formatOf(operand), row = me.keptLane * PART_STEPS * me.lanes, length = steps * me.lanes;
    uvec4 own[PART_STEPS];
    EACH(step, steps) {
        EACH(lane, VECTOR) vector[lane] = IN_TILE(slot, from + step, lane);
        EACH(i, VECTOR / 2) own[step][i] = encodePair(TYPE_OF(format), vector[2 * i], vector[2 * i + 1]);
        vectors[row + step * me.lanes + me.lane] = own[step];
    }
    barrier();
    uint start = firstStep - me.lane + from * me.lanes;
    Position origin = positionOf(slotAt(slot), start);
    uint first = offsetOf(format, origin), count = slotExists(slot) && start < push.steps ? 8 * min(push.steps - start, length) : 0;
    if (OPTION(RAGGED)) count = min(count, CHANNELS - origin.channel);
    uint head = min(-first % 8, count), aligned = (count - head) / 8;
    EACH(step, steps) {
        uint at = step * me.lanes + me.lane;
        uvec4 bits = across(own[step], vectors[row + min(at + 1, length - 1)], head);
        if (at < aligned) writePiece(operand, 16, (first + head) / 8 + at, bits);
    }
    // What is left at the two ends.
    for (uint left = me.lane; left < count - 8 * aligned; left += me.lanes) {
        uint at = left < head ? left : left + 8 * aligned;
        writePiece(operand, 2, first + at, uvec4(vectors[row + at / 8][at / 2 % 4] >> at % 2 * 16 & 0xffff));
    }
}

// A row's lanes have vectors of eight two-byte elements, in one stretch of the operand.
void storeRealigned(uint operand) {
    EACH(slot, SLOTS) EACH(part, (STEPS + PART_STEPS - 1) / PART_STEPS) {
        if (slot + part > 0 || SOURCE != FROM_TILE || PRESENT(SUM)) barrier();
        realignSteps(operand, slot, part * PART_STEPS, min(PART_STEPS, STEPS - part * PART_STEPS));
    }
}
#endif
