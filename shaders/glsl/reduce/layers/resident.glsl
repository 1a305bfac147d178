// Resident tiles: the first whole tiles of a normalisation's chunk stay in registers, from its reduction to its results. They are
// kept as the bits that were read, which for two-byte elements take half the room of values.
//
// Each is worked on in a branch of its own. The compiler then holds the values of only one tile at a time.

// For a tile that is read from memory.
const uint NOT_RESIDENT = ~0u;

// Words that two-byte elements leave unused cost nothing. The spare tile keeps the array from being empty.
uint residentWords[(RESIDENT_TILES + 1) * TILE_STEPS * VECTOR];

#define RESIDENT_WORD(resident, step, word) residentWords[((resident) * TILE_STEPS + (step)) * VECTOR + (word)]

// `step` of the tile is at `position`.
void makeVectorResident(uint resident, uint step, Position position) {
    uint words = VECTOR * INPUT_BYTES / 4;
    if (INPUT_BYTES == 4) {
        load(INPUT, position);
        EACH(word, words) RESIDENT_WORD(resident, step, word) = toBits(vector[word]).x;
    } else {
        uint at = componentOffset(INPUT, position, offsetOf(INPUT, position), 0);
        uvec4 bits = readPiece(INPUT, 4 * words, at / VECTOR);
        EACH(word, words) RESIDENT_WORD(resident, step, word) = bits[word];
    }
}

// As `load` does.
void loadResident(uint resident, uint step) {
    EACH(component, VECTOR) {
        uint byte = component * INPUT_BYTES;
        vector[component] = decode(TYPE_OF(INPUT), uvec2(RESIDENT_WORD(resident, step, byte / 4), 0), byte % 4 * 8);
    }
}
