// What the kernels of attention share: their tile's place, its keys, and the way from sums to results.
//
// A *row* is one query of one head. Heads that share their keys take turns among the rows. A key's *weight* is
// exp(score - reference). The *reference* of a row is its greatest score so far, or not much less. Its *total* is the sum of
// its weights, and its *sums* are those of the weighted values.

#include "expression/evaluate.glsl"

const uint QUERIES = 1, KEYS = 2, VALUES = 3, POSITIONS = 4;
const uint LENGTHS = HAS_WINDOW ? POSITIONS + 1 : POSITIONS, FIRST_OF_EXPRESSION = HAS_LENGTHS ? LENGTHS + 1 : LENGTHS;

// The elements of a query, a key or a value are read so many at a time.
const uint UNIT = 8;

// A part's result for one row is these quads, and then one with its reference and its total.
const uint VALUE_QUADS = (VALUE_WIDTH + 3) / 4;

// The first reference. It is finite, so that a score of -inf has the weight 0.
#define LEAST_REFERENCE uintBitsToFloat(0xff7fffffu)

uint rows, firstRow, partStride, keyStrides[MOST_OPERANDS], elementStrides[VALUES + 1];

// The keys that exist. Those that query 0 sees are from window.x up to window.y.
int keyCount;
ivec2 window;

// The keys that this workgroup goes through.
uint firstKey, endKey;

// Sets `position` to a row of the tile, or to the last there is.
void goToRow(uint row) {
    uint own = min(firstRow + row, rows - 1);
    position[0] = own % GROUP;
    position[1] = own / GROUP;
}

// The first key that the row at `position` sees, and the one after its last.
uvec2 visibleKeys() {
    if (!HAS_WINDOW) return uvec2(0, keyCount);
    return uvec2(clamp(window + int(readOrCount(POSITIONS, offsetOf(POSITIONS)).x), 0, keyCount));
}

// Those among the workgroup's own.
uvec2 keysOfRow(uint row) {
    goToRow(row);
    return min(visibleKeys(), endKey);
}

void applyLength() {
    uvec2 length = wideAdd(readOrCount(LENGTHS, offsetOf(LENGTHS)), uvec2(LENGTHS_ARE_LAST_KEYS, 0));
    int held = mix(int(length.x), keyCount, wideLess(uvec2(keyCount, 0), length));
    keyCount = mix(held, 0, wideIsNegative(length));
    if (WINDOW_FOLLOWS_LENGTHS) window += keyCount;
}

// The parts share the keys that the tile sees evenly, however many of a cache those are.
void findKeys() {
    goToRow(0);
    firstKey = visibleKeys().x;
    goToRow(TILE_ROWS - 1);
    endKey = max(visibleKeys().y, firstKey);
    if (IS_SPLIT) {
        uint round = gl_NumWorkGroups.z * TILE_KEYS, share = (endKey - firstKey + round - 1) / round * TILE_KEYS;
        firstKey += gl_WorkGroupID.z * share;
        endKey = min(endKey, firstKey + share);
    }
}

// Whether the workgroup has a tile.
bool findTile() {
    uint workgroups = takeParameter();
    rows = takeParameter();
    keyCount = int(takeParameter());
    if (IS_SPLIT) partStride = takeParameter();
    if (HAS_WINDOW) window = ivec2(takePair());
    EACH(operand, OPERANDS) {
        bool hasElements = operand <= VALUES, hasKeys = operand > QUERIES;
        if (hasElements && REACH_OF(operand) != REACH_ALONG) elementStrides[operand] = takeParameter();
        if (operand >= FIRST_OF_EXPRESSION || all(bvec2(hasElements, hasKeys))) keyStrides[operand] = takeParameter();
    }
    takeCommonParameters();
    // Under a causal window the last tiles have the most keys, so those of all the heads start first. Otherwise the tiles of
    // one head run together, and find its keys in the cache.
    uint number = min(workgroupNumber(), workgroups - 1), tiles = (rows + TILE_ROWS - 1) / TILE_ROWS, heads = workgroups / tiles;
    locate(HAS_WINDOW ? number % heads : number / tiles);
    firstRow = (HAS_WINDOW ? tiles - 1 - number / heads : number % tiles) * TILE_ROWS;
    if (HAS_LENGTHS) applyLength();
    findKeys();
    return workgroupNumber() < workgroups;
}

uint widthOf(uint operand) { return operand == VALUES ? VALUE_WIDTH : WIDTH; }

// The offset of the query of a row of the tile, or of a key or a value. A key past the workgroup's last is read from that one
// instead, since the rest of a cache may hold anything.
uint offsetOfLine(uint operand, uint line) {
    if (operand != QUERIES) return offsetOf(operand) + min(line, endKey - 1) * keyStrides[operand];
    goToRow(line);
    return offsetOf(QUERIES);
}

// Fills `vector` with the unit of a line that starts at an element. If the kernel takes lines to be longer than they are, the
// rest is 0.
void readUnit(uint operand, uint line, uint first, uint paddedWidth) {
    uint at = offsetOfLine(operand, line), width = widthOf(operand);
    if (REACH_OF(operand) == REACH_ALONG) readVector(operand, at + (paddedWidth > width ? min(first, width - UNIT) : first), UNIT);
    else EACH(i, UNIT) vector[i] = readElement(operand, at + min(first + i, width - 1) * elementStrides[operand]);
    if (paddedWidth > width) EACH(i, UNIT) vector[i].x = mix(0u, vector[i].x, first + i < width);
}

vec4 quadOfVector(uint quad) {
    return uintBitsToFloat(uvec4(vector[4 * quad].x, vector[4 * quad + 1].x, vector[4 * quad + 2].x, vector[4 * quad + 3].x));
}

// What the expression makes of the product of a key with the query at `position`.
float scoreOf(float product, uint key) {
    EACH(operand, OPERANDS) if (operand >= FIRST_OF_EXPRESSION) {
        operands[operand] = readOrCount(operand, offsetOf(operand) + min(key, endKey - 1) * keyStrides[operand]);
    }
    return fromBits(evaluate(toBits(product)));
}

float hiddenUnlessAmong(uvec2 keys, uint key, float score) {
    return mix(NEGATIVE_INFINITY, score, all(bvec2(key >= keys.x, key < keys.y)));
}

// This is also what turns the weights of one reference into those of a greater one.
float weightOf(float score, float reference) {
    float gap = differenceAsWritten(score, reference), weight = exp2(gap * 1.44269504);
    return EXP2_DROPS_NAN ? mix(weight, gap, isNan(gap)) : weight;
}

// Stores a quad of a row's results or, of a part, what the merge needs.
void storeQuad(uint row, uint quad, vec4 sums, float reference, float total) {
    if (any(bvec2(firstRow + row >= rows, quad >= VALUE_QUADS))) return;
    goToRow(row);
    uint at = offsetOf(OUTPUT);
    if (IS_SPLIT) {
        at = (at + gl_WorkGroupID.z * partStride) / 4;
        operand0Write(16, at + quad, floatBitsToUint(sums));
        if (quad == 0) operand0Write(16, at + VALUE_QUADS, floatBitsToUint(vec4(reference, total, 0.0, 0.0)));
    } else {
        bool isEmpty = any(bvec2(total == 0.0, all(bvec2(EMPTY_ROWS == EMPTY_ROWS_ZERO_FOR_NAN, isNan(total)))));
        vec4 results = mix(sums * (1.0 / total), vec4(EMPTY_ROWS == EMPTY_ROWS_NAN ? NAN : 0.0), bvec4(isEmpty));
        EACH(i, 4) vector[i] = toBits(results[i]);
        if (REACH_OF(OUTPUT) == REACH_ALONG) writeVector(at + 4 * quad, 4);
        else EACH(i, 4) if (4 * quad + i < VALUE_WIDTH) writeElement(at + (4 * quad + i) * elementStrides[OUTPUT], vector[i]);
    }
}
