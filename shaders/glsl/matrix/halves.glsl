// The cooperative kernel's tile of each factor, on its way from memory through registers to shared memory, where it is in halves
// and lies along the same axis as in memory. An invocation moves *units*: whole pieces where the factor is aligned, and
// otherwise pairs, so that neighbouring invocations still read neighbouring elements.

// The elements along the axis that a factor is read along, and along its other axis.
#define TILE_LENGTH(alongDepth, lines) ((alongDepth) ? TILE_DEPTH : (lines))
#define TILE_WIDTH(alongDepth, lines) ((alongDepth) ? (lines) : TILE_DEPTH)

// In pieces. The spare one moves each row to other banks.
const uint LEFT_PITCH = TILE_LENGTH(LEFT_ALONG_DEPTH, TILE_ROWS) / PIECE_HALVES + 1;
const uint RIGHT_PITCH = TILE_LENGTH(RIGHT_ALONG_DEPTH, TILE_COLUMNS) / PIECE_HALVES + 1;
const uint PATCH_PITCH = PATCH_QUADS + 1;

const uint LEFT_PIECES = LEFT_PITCH * TILE_WIDTH(LEFT_ALONG_DEPTH, TILE_ROWS);
const uint FACTOR_PIECES = LEFT_PIECES + RIGHT_PITCH * TILE_WIDTH(RIGHT_ALONG_DEPTH, TILE_COLUMNS);
const uint PATCH_PIECES = SLICES * PATCH_ROWS * PATCH_PITCH;

// The factors' tiles and, once those are done with, a patch.
shared uvec4 staged[FACTOR_PIECES > PATCH_PIECES ? FACTOR_PIECES : PATCH_PIECES];

// The piece that holds the element at a line (x) and a term (y) of the tile.
uint stagedAt(uint factor, uvec2 place) {
    uvec2 alongAndAcross = isAlongDepth(factor) ? place.yx : place;
    uint row = factor == LEFT ? alongAndAcross.y * LEFT_PITCH : LEFT_PIECES + alongAndAcross.y * RIGHT_PITCH;
    return row + alongAndAcross.x / PIECE_HALVES;
}

uint unitOf(uint factor) { return REACH_OF(factor) == REACH_ALONG ? PIECE_HALVES : 2; }
uint tileUnits(uint factor) { return tileLines(factor) * TILE_DEPTH / unitOf(factor); }

// Whether its bits are staged as they are.
bool isCopied(uint factor) { return TYPE_OF(factor) == TYPE_OF_HALVES && !HAS_FORMULA(formulaOf(factor)); }

#define EACH_SHARE(share, factor) EACH(share, (tileUnits(factor) + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE)

// The place in the tile of a unit's first element. An invocation's units lie evenly apart, which saves registers.
uvec2 placeOfShare(uint factor, uint share) {
    uint units = TILE_LENGTH(isAlongDepth(factor), tileLines(factor)) / unitOf(factor);
    uint own = gl_LocalInvocationID.x % tileUnits(factor), first = share * WORKGROUP_SIZE;
    uvec2 alongAndAcross = uvec2((own % units + first % units) * unitOf(factor), own / units + first / units);
    return isAlongDepth(factor) ? alongAndAcross.yx : alongAndAcross;
}

const uint MOST_LINES = TILE_ROWS > TILE_COLUMNS ? TILE_ROWS : TILE_COLUMNS;

// Elements or, of a factor that is copied, words or single halves.
uvec2 fetched[RIGHT + 1][MOST_LINES * TILE_DEPTH / WORKGROUP_SIZE + PIECE_HALVES];

// The bits of `count` halves.
uvec4 readHalves(uint factor, uvec2 place, uint count) {
    Spot spot = spotIn(factor, place, count);
    uvec4 piece = uvec4(0);
    if (spot.isInside) piece = readPiece(factor, 2 * count, spot.offset / count);
    return piece;
}

void fetch(uint factor, uint firstTerm) {
    uint unit = unitOf(factor);
    uvec2 step = isAlongDepth(factor) ? uvec2(0, 1) : uvec2(1, 0);
    EACH_SHARE(share, factor) {
        uvec2 place = placeOfShare(factor, share) + uvec2(0, firstTerm);
        if (!isCopied(factor)) {
            readAlong(factor, place, unit);
        } else if (unit == PIECE_HALVES) {
            uvec4 piece = readHalves(factor, place, unit);
            EACH(word, 4) vector[word].x = piece[word];
        } else {
            EACH(i, unit) vector[i].x = readHalves(factor, place + i * step, 1).x;
        }
        EACH(i, unit) fetched[factor][share * unit + i] = vector[i];
    }
}

// One word of a unit.
uint fetchedWord(uint factor, uint share, uint word) {
    uint first = share * unitOf(factor);
    uvec2 low = fetched[factor][first + 2 * word], high = fetched[factor][first + 2 * word + 1];
    if (!isCopied(factor)) return pairOfHalves(termOfElement(factor, low), termOfElement(factor, high));
    return unitOf(factor) == PIECE_HALVES ? fetched[factor][first + word].x : bitfieldInsert(low.x, high.x, 16, 16);
}

// The bits to keep of a word in the unit that starts at a term. Terms past the end become 0 in both factors, since 0 times a
// stray infinity would be NaN.
uint keptOf(uint factor, uint term, uint word) {
    if (!RAGGED_DEPTH) return ~0u;
    if (!isAlongDepth(factor)) return mix(0u, ~0u, term < depth);
    return mix(mix(0u, 0xffffu, term + 2 * word < depth), ~0u, term + 2 * word + 1 < depth);
}

void stage(uint factor, uint firstTerm) {
    uint unit = unitOf(factor);
    EACH_SHARE(share, factor) if (tileUnits(factor) >= WORKGROUP_SIZE || gl_LocalInvocationID.x < tileUnits(factor)) {
        uvec2 place = placeOfShare(factor, share);
        uvec4 words;
        EACH(word, unit / 2) words[word] = fetchedWord(factor, share, word) & keptOf(factor, firstTerm + place.y, word);
        if (unit == PIECE_HALVES) staged[stagedAt(factor, place)] = words;
        else staged[stagedAt(factor, place)][place[uint(isAlongDepth(factor))] / 2 % 4] = words.x;
    }
}
