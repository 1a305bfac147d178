// A tile of each factor, on its way from memory through registers to shared memory. A *line* is a row of the left
// factor or a column of the right one. In shared memory, neighbouring lines adjoin, in quads.

const uint LEFT = 1, RIGHT = 2;

// The spare quad moves each depth to other banks, for the stores of a factor that is read along its depth.
const uint LEFT_PITCH = TILE_ROWS / 4 + 1, RIGHT_PITCH = TILE_COLUMNS / 4 + 1;
const uint FACTOR_QUADS = TILE_DEPTH * (LEFT_PITCH + RIGHT_PITCH), RESULT_QUADS = 4 * WORKGROUP_SIZE;

// The factors' tiles and, once those are done with, a block of results from each invocation.
shared Quad staged[FACTOR_QUADS > RESULT_QUADS ? FACTOR_QUADS : RESULT_QUADS];

// The terms of each result.
uint depth;

struct Factor { uint start, lineStride, depthStride, firstLine, lines; };

Factor factors[RIGHT + 1];

const uint MOST_LINES = TILE_ROWS > TILE_COLUMNS ? TILE_ROWS : TILE_COLUMNS;
uvec2 fetched[RIGHT + 1][(MOST_LINES * TILE_DEPTH / 4 + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE][4];

uint tileLines(uint factor) { return factor == LEFT ? TILE_ROWS : TILE_COLUMNS; }
uint tileQuads(uint factor) { return tileLines(factor) * TILE_DEPTH / 4; }
bool isAlongDepth(uint factor) { return factor == LEFT ? LEFT_ALONG_DEPTH : RIGHT_ALONG_DEPTH; }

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

// What is past the factor's end is read from its last line or term instead, so that no load needs a branch.
void fetch(uint factor, uint firstTerm) {
    Factor from = factors[factor];
    uvec2 step = isAlongDepth(factor) ? uvec2(0, 1) : uvec2(1, 0);
    bool isWide = REACH_OF(factor) == REACH_ALONG;
    uvec2 last = uvec2(from.lines, depth) - 1 - (isWide ? 3 * step : uvec2(0));
    EACH_SHARE(share, factor) {
        EACH(i, isWide ? 1 : 4) {
            uvec2 place = placeOfShare(factor, share) + uvec2(from.firstLine, firstTerm) + i * step;
            uint term = RAGGED_DEPTH ? min(place.y, last.y) : place.y;
            uint at = from.start + min(place.x, last.x) * from.lineStride + term * from.depthStride;
            if (isWide) readVector(factor, at, 4);
            else vector[i] = readElement(factor, at);
        }
        EACH(i, 4) fetched[factor][share][i] = vector[i];
    }
}

// The factor's formula runs when its loads have arrived, so that they are all in flight together.
Term termOfElement(uint factor, uvec2 element) {
    uint formula = ID_ON_LOADS + (factor - LEFT) * FORMULA_WORDS;
    if (!HAS_FORMULA(formula)) return termIn(TYPE_OF(factor), element);
    return termIn(TYPE_Float32, applyFormula(formula, element, uvec2(0)));
}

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
