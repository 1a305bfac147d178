// The plain kernel's tile of each factor, on its way from memory through registers to shared memory. There, neighbouring
// lines adjoin, in quads.

// The spare quad moves each depth to other banks, for the stores of a factor that is read along its depth.
const uint LEFT_PITCH = TILE_ROWS / 4 + 1, RIGHT_PITCH = TILE_COLUMNS / 4 + 1;
const uint FACTOR_QUADS = TILE_DEPTH * (LEFT_PITCH + RIGHT_PITCH), RESULT_QUADS = 4 * WORKGROUP_SIZE;

// The factors' tiles and, once those are done with, a block of results from each invocation.
shared Quad staged[FACTOR_QUADS > RESULT_QUADS ? FACTOR_QUADS : RESULT_QUADS];

const uint MOST_LINES = TILE_ROWS > TILE_COLUMNS ? TILE_ROWS : TILE_COLUMNS;
uvec2 fetched[RIGHT + 1][(MOST_LINES * TILE_DEPTH / 4 + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE][4];

uint tileQuads(uint factor) { return tileLines(factor) * TILE_DEPTH / 4; }

uint stagedAt(uint factor, uint term, uint quad) {
    return (factor == LEFT ? term * LEFT_PITCH : TILE_DEPTH * LEFT_PITCH + term * RIGHT_PITCH) + quad;
}

#define EACH_SHARE(share, factor) EACH(share, (tileQuads(factor) + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE)

// The line (x) and the term (y) in the tile at which four elements that the invocation moves begin.
uvec2 placeOfShare(uint factor, uint share) {
    uint quad = (share * WORKGROUP_SIZE + gl_LocalInvocationID.x) % tileQuads(factor), lines = tileLines(factor);
    if (!isAlongDepth(factor)) return uvec2(quad % (lines / 4) * 4, quad / (lines / 4));
    // Four invocations read 64 bytes of one line. More would meet in the same banks when they store.
    uint together = min(4, TILE_DEPTH / 4);
    return uvec2(quad / together % lines, (quad / (together * lines) * together + quad % together) * 4);
}

void fetch(uint factor, uint firstTerm) {
    EACH_SHARE(share, factor) {
        readAlong(factor, placeOfShare(factor, share) + uvec2(0, firstTerm), 4);
        EACH(i, 4) fetched[factor][share][i] = vector[i];
    }
}

// A formula runs here, when the loads have arrived, so that they are all in flight together.
// Terms past the end become 0 in both factors, since 0 times a stray infinity would be NaN.
void stage(uint factor, uint firstTerm) {
    bool allTakePart = tileQuads(factor) % WORKGROUP_SIZE == 0;
    EACH_SHARE(share, factor) if (allTakePart || share * WORKGROUP_SIZE + gl_LocalInvocationID.x < tileQuads(factor)) {
        uvec2 place = placeOfShare(factor, share);
        Term terms[4];
        EACH(i, 4) terms[i] = termOfElement(factor, fetched[factor][share][i]);
        if (RAGGED_DEPTH) EACH(i, 4) if (firstTerm + place.y + (isAlongDepth(factor) ? i : 0) >= depth) terms[i] = Term(0);
        if (isAlongDepth(factor)) EACH(i, 4) SET_TERM(staged[stagedAt(factor, place.y + i, place.x / 4)], place.x % 4, terms[i])
        else staged[stagedAt(factor, place.y, place.x / 4)] = quadOf(terms[0], terms[1], terms[2], terms[3]);
    }
}
