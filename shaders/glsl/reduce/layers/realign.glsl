// STORE_REALIGNED: a team's lanes have vectors of eight two-byte elements, in one stretch of a row that starts anywhere.
// Each lane takes what its vector lacks of an aligned one from the next lane, through shared memory.
//
// The steps go in turns, since a workgroup that takes much shared memory leaves no room for others.

const uint TURN_STEPS = (TILE_STEPS + STORE_TURNS - 1) / STORE_TURNS;

shared uvec4 encodedVectors[WORKGROUP_SIZE * TURN_STEPS];

// The eight two-byte elements that start `skipped` elements into `low`. It takes selections and no index, so that all
// stays in registers.
uvec4 eightFrom(uvec4 low, uvec4 high, uint skipped) {
    bool skipsTwoWords = (skipped & 4) != 0, skipsWord = (skipped & 2) != 0;
    uvec4 first = skipsTwoWords ? uvec4(low.zw, high.xy) : low;
    uvec2 rest = skipsTwoWords ? high.zw : high.xy;
    first = skipsWord ? uvec4(first.yzw, rest.x) : first;
    return (skipped & 1) != 0 ? first >> 16 | uvec4(first.yzw, skipsWord ? rest.y : rest.x) << 16 : first;
}

// One turn: `steps` steps of the tile, from the step `from` on.
void realignSteps(uint operand, uint segment, uint from, uint steps) {
    uint teamStart = me.team * TURN_STEPS * me.lanes, teamVectors = steps * me.lanes;
    uvec4 own[TURN_STEPS];
    EACH(step, steps) {
        EACH(word, 4) {
            uint first = TILE_INDEX(segment, from + step, 2 * word);
            own[step][word] = encodePair(TYPE_OF(operand), tile[first], tile[first + 1]);
        }
        encodedVectors[teamStart + step * me.lanes + me.lane] = own[step];
    }
    barrier();
    uint start = firstStep - me.lane + from * me.lanes;
    Position origin = positionOf(segmentAt(segment), start);
    uint first = offsetOf(operand, origin);
    uint elements = segmentExists(segment) && start < push.steps ? 8 * min(push.steps - start, teamVectors) : 0;
    if (RAGGED) elements = min(elements, coordinateEnd() - origin.coordinate);
    uint beforeAligned = min(-first % 8, elements), alignedVectors = (elements - beforeAligned) / 8;
    EACH(step, steps) {
        uint at = step * me.lanes + me.lane;
        uvec4 bits = eightFrom(own[step], encodedVectors[teamStart + min(at + 1, teamVectors - 1)], beforeAligned);
        if (at < alignedVectors) writePiece(operand, 16, (first + beforeAligned) / 8 + at, bits);
    }
    // What is left at the two ends.
    for (uint left = me.lane; left < elements - 8 * alignedVectors; left += me.lanes) {
        uint at = left < beforeAligned ? left : left + 8 * alignedVectors;
        writeElement(operand, first + at, uvec2(encodedVectors[teamStart + at / 8][at / 2 % 4] >> at % 2 * 16 & 0xffff, 0));
    }
}

void storeRealigned(uint operand) {
    bool isCalledAgain = IS_PRESENT(SUM) || SOURCE != FROM_TILE;
    EACH(segment, SEGMENTS) EACH(turn, (TILE_STEPS + TURN_STEPS - 1) / TURN_STEPS) {
        // Other lanes may still be reading the turn before.
        if (segment + turn > 0 || isCalledAgain) barrier();
        realignSteps(operand, segment, turn * TURN_STEPS, min(TURN_STEPS, TILE_STEPS - turn * TURN_STEPS));
    }
}
