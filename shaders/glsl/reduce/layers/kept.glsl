// Kept tiles: the first whole tiles of a normalisation's chunk stay in registers, from its reduction to its results. They are
// kept as the bits that were read, which for two-byte elements take half the room of values.
//
// Each is worked on in a branch of its own. The compiler then holds the values of only one tile at a time.

// For a tile that is read from memory.
const uint NOT_KEPT = ~0u;

// Those that two-byte elements leave unused cost nothing.
uint keptWords[(KEPT_TILES + 1) * TILE_STEPS * VECTOR];

#define KEPT_WORD(kept, step, word) keptWords[((kept) * TILE_STEPS + (step)) * VECTOR + (word)]

// `step` of the tile is at `position`.
void keepVector(uint kept, uint step, Position position) {
    uint words = VECTOR * INPUT_BYTES / 4;
    if (INPUT_BYTES == 4) {
        load(INPUT, position);
        EACH(word, words) KEPT_WORD(kept, step, word) = toBits(vector[word]).x;
    } else {
        uint at = componentOffset(INPUT, position, offsetOf(INPUT, position), 0);
        uvec4 bits = readPiece(INPUT, 4 * words, at / VECTOR);
        EACH(word, words) KEPT_WORD(kept, step, word) = bits[word];
    }
}

// As `load` does.
void loadKept(uint kept, uint step) {
    EACH(component, VECTOR) {
        uint byte = component * INPUT_BYTES;
        vector[component] = decode(TYPE_OF(INPUT), uvec2(KEPT_WORD(kept, step, byte / 4), 0), byte % 4 * 8);
    }
}
