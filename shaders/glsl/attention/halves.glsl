// The cooperative kernel's queries, keys and values, on their way from memory through registers to shared memory. There a
// unit is a piece of halves.

// Whole fragments of either shape.
const uint QUERY_UNITS = (WIDTH + 15) / 16 * 2, VALUE_UNITS = (VALUE_WIDTH + 15) / 16 * 2;

// In pieces. The spare one moves each line to other banks.
const uint KEY_PITCH = QUERY_UNITS + 1, VALUE_PITCH = VALUE_UNITS + 1, WEIGHT_PITCH = TILE_KEYS / UNIT + 1;
const uint SUM_PITCH = FRAGMENT_COLUMNS / 4 + 1, FRAGMENT_PIECES = FRAGMENT_ROWS * SUM_PITCH;

// Each subgroup has room of its own: for its weights, and in the end for a fragment of sums.
const uint OWN_PIECES = OWN_ROWS * WEIGHT_PITCH > FRAGMENT_PIECES ? OWN_ROWS * WEIGHT_PITCH : FRAGMENT_PIECES;
const uint VALUES_AT = TILE_KEYS * KEY_PITCH, ROOMS_AT = VALUES_AT + TILE_KEYS * VALUE_PITCH;
const uint LOOP_PIECES = ROOMS_AT + TILE_ROWS / OWN_ROWS * OWN_PIECES;

// Before the keys come, it holds the queries and a fragment of places.
const uint PLACES_AT = TILE_ROWS * KEY_PITCH, FIRST_PIECES = PLACES_AT + FRAGMENT_PIECES;
shared uvec4 staged[LOOP_PIECES > FIRST_PIECES ? LOOP_PIECES : FIRST_PIECES];

uint unitsOf(uint operand) { return operand == VALUES ? VALUE_UNITS : QUERY_UNITS; }
uint tileUnits(uint operand) { return unitsOf(operand) * (operand == QUERIES ? TILE_ROWS : TILE_KEYS); }

// Whether its bits are staged as they are.
bool isCopied(uint operand) {
    return all(bvec3(TYPE_OF(operand) == TYPE_OF_HALVES, REACH_OF(operand) == REACH_ALONG, unitsOf(operand) * UNIT == widthOf(operand)));
}

#define EACH_SHARE(share, operand) EACH(share, (tileUnits(operand) + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE)

// The line (x) and the unit (y) that the invocation moves. Where it can, an invocation keeps to one unit, which saves registers.
uvec2 placeOfShare(uint operand, uint share) {
    uint units = unitsOf(operand), own = gl_LocalInvocationID.x, first = share * WORKGROUP_SIZE;
    if (WORKGROUP_SIZE % units == 0) return uvec2(own / units + first / units, own % units);
    return uvec2((first + own) / units, (first + own) % units);
}

const uint MOST_UNITS = QUERY_UNITS > VALUE_UNITS ? QUERY_UNITS : VALUE_UNITS;
uvec4 fetched[VALUES + 1][(TILE_ROWS + TILE_KEYS) * MOST_UNITS / WORKGROUP_SIZE + 1];

void fetch(uint operand, uint firstLine) {
    EACH_SHARE(share, operand) {
        uvec2 place = placeOfShare(operand, share);
        if (isCopied(operand)) {
            fetched[operand][share] = readPiece(operand, 16, offsetOfLine(operand, firstLine + place.x) / UNIT + place.y);
        } else {
            readUnit(operand, firstLine + place.x, place.y * UNIT, unitsOf(operand) * UNIT);
            EACH(word, 4) fetched[operand][share][word] = pairOfHalves(fromBits(vector[2 * word]), fromBits(vector[2 * word + 1]));
        }
    }
}

void stage(uint operand) {
    bool allTakePart = tileUnits(operand) % WORKGROUP_SIZE == 0;
    EACH_SHARE(share, operand) if (allTakePart || share * WORKGROUP_SIZE + gl_LocalInvocationID.x < tileUnits(operand)) {
        uvec2 place = placeOfShare(operand, share);
        staged[(operand == VALUES ? VALUES_AT : 0) + place.x * (unitsOf(operand) + 1) + place.y] = fetched[operand][share];
    }
}
