// STORE_REGROUPED: each invocation has whole short rows of a normalisation, and those of the workgroup lie together.
// They meet in shared memory, and leave in wide, aligned stores.
//
// The invocations take turns, since a workgroup that takes much shared memory leaves no room for others. With several
// segments each, there is one turn.

const uint TURN_INVOCATIONS = WORKGROUP_SIZE / STORE_TURNS;

// The rows start up to three elements in, so that they have the same alignment here as in the output.
shared Value regrouped[TURN_INVOCATIONS * SEGMENTS * TERMS + 4];

// Stores `regrouped` from `begin` to `end`. Its element 0 belongs at the offset `origin`, a multiple of four.
void flushRegrouped(uint origin, uint begin, uint end) {
    uint type = TYPE_OF(OUTPUT), bytes = bytesOf(type), firstWhole = (begin + 3) / 4;
    for (uint piece = firstWhole + me.invocation; piece < end / 4; piece += WORKGROUP_SIZE) {
        vec4 four;
        EACH(i, 4) four[i] = regrouped[4 * piece + i];
        uvec4 pairs = uvec4(encodePair(type, four.x, four.y), encodePair(type, four.z, four.w), 0, 0);
        writePiece(OUTPUT, 4 * bytes, origin / 4 + piece, bytes == 2 ? pairs : floatBitsToUint(four));
    }
    // The first four invocations take what is left at the start, and the next four what is left at the end.
    bool takesStart = me.invocation < 4;
    uint at = takesStart ? begin + me.invocation : max(end / 4, firstWhole) * 4 + me.invocation - 4;
    if (at < (takesStart ? min(4 * firstWhole, end) : end)) writeElement(OUTPUT, origin + at, encode(type, regrouped[at]));
}

void storeRegrouped(uint full) {
    uint rowLength = RAGGED ? coordinateEnd() : push.steps * VECTOR;
    EACH(turn, STORE_TURNS) {
        uint firstSegment = min(me.workgroup * SEGMENTS * WORKGROUP_SIZE + turn * TURN_INVOCATIONS, push.segments);
        uint first = offsetOf(OUTPUT, positionOf(firstSegment, 0)), begin = first % 4;
        if (turn > 0) barrier();
        if (me.invocation / TURN_INVOCATIONS == turn) EACH(segment, SEGMENTS) {
            uint at = begin + (segment * WORKGROUP_SIZE + me.invocation % TURN_INVOCATIONS) * rowLength;
            EACH(i, TERMS) if (i < full * VECTOR || i < rowLength) regrouped[at + i] = IN_TILE(segment, 0, i);
        }
        barrier();
        uint rows = min(SEGMENTS * TURN_INVOCATIONS, push.segments - firstSegment);
        flushRegrouped(first - begin, begin, begin + rows * rowLength);
    }
}
