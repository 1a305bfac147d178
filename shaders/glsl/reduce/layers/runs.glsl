// Runs: elements of the input that lie together but start anywhere, as the vectors of an odd row do. The aligned
// pieces that cover a run are loaded whole, and then shifted into place.

const bool READS_RUNS = RUN_WORDS != 0;
const uint RUNS = SEGMENTS * TILE_STEPS * VECTOR / RUN_ELEMENTS;

// The offset of each run's first element.
uint runStarts[RUNS];

uint covers[RUNS * RUN_WORDS];

#define COVER(run, word) covers[(run) * RUN_WORDS + (word)]
#define INPUT_BYTES bytesOf(TYPE_OF(INPUT))

void loadCovers() {
    uint perPiece = 4 * RUN_PIECE_WORDS / INPUT_BYTES, bufferWords = inputWords.at.length(), furthest = 0;
    EACH(run, RUNS) furthest = max(furthest, runStarts[run]);
    // Whole vectors that fill their covers cannot pass the end of the buffer.
    bool areWholeVectors = !RAGGED, fillCovers = 4 * RUN_WORDS == RUN_ELEMENTS * INPUT_BYTES;
    bool neverPassEnd = areWholeVectors && RUN_ELEMENTS == VECTOR && fillCovers;
    if (neverPassEnd ? trueButOpaque() : furthest / perPiece * RUN_PIECE_WORDS + RUN_WORDS <= bufferWords) {
        EACH(run, RUNS) EACH(piece, RUN_WORDS / RUN_PIECE_WORDS) {
            uvec4 bits = readPiece(INPUT, 4 * RUN_PIECE_WORDS, runStarts[run] / perPiece + piece);
            EACH(word, RUN_PIECE_WORDS) COVER(run, piece * RUN_PIECE_WORDS + word) = bits[word];
        }
    } else {
        // A piece would pass the end of the buffer, so the words come singly, and the last in the place of any after it.
        EACH(run, RUNS) EACH(word, RUN_WORDS) {
            uint at = min(runStarts[run] / perPiece * RUN_PIECE_WORDS + word, bufferWords - 1);
            COVER(run, word) = neverPassEnd ? 0 : inputWords.at[at];
        }
    }
}

// Moves a cover down by `bytes`, a power of two, if that bit is set in its run's address. It takes selections and no
// index, so the cover stays in registers.
void shiftCover(uint run, uint bytes) {
    bool isSet = (runStarts[run] & bytes / INPUT_BYTES) != 0;
    EACH(word, RUN_WORDS) {
        uint own = COVER(run, word), next = COVER(run, min(word + max(bytes / 4, 1), RUN_WORDS - 1));
        if (bytes < 4) next = own >> 8 * bytes | next << 32 - 8 * bytes;
        COVER(run, word) = isSet ? next : own;
    }
}

void loadRuns() {
    loadCovers();
    if (HAS(INPUT, WIDE)) return;
    EACH(run, RUNS) EACH(halvings, 4) {
        uint bytes = 8u >> halvings;
        if (bytes < 4 * RUN_PIECE_WORDS && bytes >= INPUT_BYTES) shiftCover(run, bytes);
    }
}

// The `index`th element of all the runs.
Value inRuns(uint index) {
    uint byte = index % RUN_ELEMENTS * INPUT_BYTES;
    return decode(TYPE_OF(INPUT), uvec2(COVER(index / RUN_ELEMENTS, byte / 4), 0), byte % 4 * 8);
}
