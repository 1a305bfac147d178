// A round is what a team has in registers at once. Each squad has one stretch of it, in which its lanes take tiles in turn.
// A step counts the elements in the order in which they are scanned.

const uint ROUND_STEPS = LANES * TILES * STEPS;

uint firstStepOf(uint round, uint tile) { return round + ((lane / SQUAD * TILES + tile) * SQUAD + lane % SQUAD) * STEPS; }

uint indexOf(uint step) { return IS_REVERSED ? length - 1 - step : step; }

// Whether all of a round can be moved in vectors.
bool hasVectors(uint operand, uint round) {
    bool isAligned = !IS_REVERSED || length % VECTOR == 0, isWhole = round + ROUND_STEPS <= length;
    return REACH_OF(operand) == REACH_ALONG && isAligned && isWhole;
}

uint vectorOffset(uint operand, uint step) { return offsetOf(operand) + indexOf(IS_REVERSED ? step + VECTOR - 1 : step); }

#define COMPONENT(i) (IS_REVERSED ? VECTOR - 1 - (i) : (i))

uvec2 elements[TILES * STEPS];

// Whether a tile is worth any work, which is the same in all lanes of a squad. With many tiles, a branch for each keeps the
// compiler from working on all at once, which takes twice the registers.
bool hasTile(uint round, uint tile) {
    const uint FEW_TILES = 2;
    return TILES <= FEW_TILES || firstStepOf(round, tile) - lane % SQUAD * STEPS < length;
}

// Loads `tiles` tiles from the tile `from` on.
void loadTiles(uint round, uint from, uint tiles) {
    if (hasVectors(INPUT, round)) EACH(tile, tiles) EACH(part, STEPS / VECTOR) {
        readVector(INPUT, vectorOffset(INPUT, firstStepOf(round, from + tile) + part * VECTOR), VECTOR);
        EACH(i, VECTOR) elements[tile * STEPS + part * VECTOR + i] = vector[COMPONENT(i)];
    } else EACH(tile, tiles) if (hasTile(round, from + tile)) {
        EACH(i, STEPS) elements[tile * STEPS + i] = elementAt(indexOf(firstStepOf(round, from + tile) + i));
    }
}

// For each element: the state of its tile up to and with itself. For each tile: that of the squad's stretch before it.
State upTo[TILES * STEPS], beforeTile[TILES];

State totalOfTile(uint tile) { return upTo[tile * STEPS + STEPS - 1]; }

void scanTile(uint firstStep, uint tile) {
    uint first = tile * STEPS;
    EACH(i, STEPS) upTo[first + i] = orIdentity(stateOf(elements[first + i]), firstStep + i < length);
    // Each level adds the end of a block to all of the next, so that the error grows only with the logarithm.
    [[unroll]] for (uint block = 1; block < STEPS; block *= 2) EACH(i, STEPS) if ((i & block) != 0) {
        bool endsItsBlock = i % block == block - 1;
        upTo[first + i] = mergedInTile(upTo[first + i / block * block - 1], upTo[first + i], endsItsBlock);
    }
}

// Finds what the squad has before a scanned tile. `stretch` is the state of the squad's stretch so far.
void placeTile(uint tile, inout State stretch) {
    State total = totalOfTile(tile);
    beforeTile[tile] = merged(stretch, mergeSquad(total));
    stretch = merged(stretch, total);
}

// Scans each tile of the round in `elements`, and gives the round's total. A total may take the tiles in any order, so the lanes
// merge only once for it. If they have but one tile each, that places it too, and `before` is what `placeTiles` would give.
State scanTiles(uint round, out State before) {
    State own = identity();
    EACH(tile, TILES) if (hasTile(round, tile)) {
        scanTile(firstStepOf(round, tile), tile);
        own = merged(own, totalOfTile(tile));
    }
    beforeTile[0] = mergeSquad(own);
    before = mergeSquads(own);
    return own;
}

// The same total, a tile at a time. That takes few registers, and the workgroup's own round stays as it is.
State totalOfAnotherRound(uint round) {
    State ownTile[STEPS], own = identity();
    EACH(i, STEPS) ownTile[i] = upTo[i];
    [[dont_unroll]] for (uint tile = 0; tile < TILES; ++tile) {
        loadTiles(round, tile, 1);
        scanTile(firstStepOf(round, tile), 0);
        own = merged(own, totalOfTile(0));
    }
    EACH(i, STEPS) upTo[i] = ownTile[i];
    return mergeTeam(own);
}

// Places all the tiles of a round, and gives what comes before the squad's stretch.
State placeTiles(uint round) {
    State stretch = identity();
    EACH(tile, TILES) if (hasTile(round, tile)) placeTile(tile, stretch);
    return mergeSquads(stretch);
}

State earlierInTile(uint at) { return at % STEPS == 0 ? identity() : upTo[at - 1]; }

void storeIndices(uint round, State before) {
    EACH(tile, TILES) if (hasTile(round, tile)) EACH(i, STEPS) {
        uint at = tile * STEPS + i, place = before.x + beforeTile[tile].x + earlierInTile(at).x;
        if (upTo[at].x != earlierInTile(at).x) writeElement(offsetAlong(OUTPUT, place), uvec2(firstStepOf(round, tile) + i, 0));
    }
}

// `before` is all that comes before the tile.
void storeTile(uint round, uint tile, State before) {
    uint first = tile * STEPS, firstStep = firstStepOf(round, tile);
    uvec2 results[STEPS];
    EACH(i, STEPS) results[i] = resultOf(before, IS_EXCLUSIVE ? earlierInTile(first + i) : upTo[first + i]);
    if (hasVectors(OUTPUT, round)) EACH(part, STEPS / VECTOR) {
        EACH(i, VECTOR) vector[COMPONENT(i)] = results[part * VECTOR + i];
        writeVector(vectorOffset(OUTPUT, firstStep + part * VECTOR), VECTOR);
    } else EACH(i, STEPS) {
        if (firstStep + i < length) writeElement(offsetAlong(OUTPUT, indexOf(firstStep + i)), results[i]);
    }
}

// `before` is all that comes before the squad's stretch.
void storeRound(uint round, State before) {
    if (KIND == KIND_COMPACTION) {
        storeIndices(round, before);
        return;
    }
    EACH(tile, TILES) if (hasTile(round, tile)) storeTile(round, tile, merged(before, beforeTile[tile]));
}
