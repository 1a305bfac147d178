// Runs: elements of the input that lie together but start anywhere, as the vectors of an odd row do. The aligned
// pieces that cover a run are loaded whole, and then shifted into place.

const uint RUNS = SLOTS * STEPS * VECTOR / RUN;

// The offset of each run's first element.
uint runStarts[RUNS];

uint covers[RUNS * RUN_WORDS + 1];

#define COVER(run, word) covers[(run) * RUN_WORDS + (word)]
#define RUN_BYTES bytesOf(TYPE_OF(FORMATS_0))

#if !INPUT_IMAGE
void coverRuns() {
    uint perPiece = 4 * RUN_PIECE / RUN_BYTES, words = inputWords.at.length(), furthest = 0;
    EACH(run, RUNS) furthest = max(furthest, runStarts[run]);
    // Whole vectors that fill their covers are inside the buffer. They keep a branch, which holds the loads together.
    bool inside = !OPTION(RAGGED) && RUN == VECTOR && 4 * RUN_WORDS == RUN * RUN_BYTES;
    if (inside ? push.slots != 0 : furthest / perPiece * RUN_PIECE + RUN_WORDS <= words) {
        EACH(run, RUNS) EACH(piece, RUN_WORDS / RUN_PIECE) {
            uvec4 bits = readPiece(INPUT, 4 * RUN_PIECE, runStarts[run] / perPiece + piece);
            EACH(word, RUN_PIECE) COVER(run, piece * RUN_PIECE + word) = bits[word];
        }
    } else {
        // A piece would pass the end of the buffer.
        EACH(run, RUNS) EACH(word, RUN_WORDS) {
            COVER(run, word) = inside ? 0 : inputWords.at[min(runStarts[run] / perPiece * RUN_PIECE + word, words - 1)];
        }
    }
}

// Moves a cover down by `bytes`, if that bit is set in its run's address.
void shiftCover(uint run, uint bytes) {
    bool set = (runStarts[run] & bytes / RUN_BYTES) != 0;
    EACH(word, RUN_WORDS) {
        uint own = COVER(run, word), next = COVER(run, min(word + max(bytes / 4, 1), RUN_WORDS - 1));
        if (bytes < 4) next = own >> 8 * bytes | next << 32 - 8 * bytes;
        COVER(run, word) = set ? next : own;
    }
}
#endif

void loadRuns() {
#if !INPUT_IMAGE
    coverRuns();
    if (!HAS(FORMATS_0, WIDE)) EACH(run, RUNS) EACH(bit, 4) {
        if (8u >> bit < 4 * RUN_PIECE && 8u >> bit >= RUN_BYTES) shiftCover(run, 8u >> bit);
    }
#endif
}

// The `index`th element of all the runs.
Value inRuns(uint index) {
    uint byte = index % RUN * RUN_BYTES;
    return decode(TYPE_OF(FORMATS_0), uvec2(COVER(index / RUN, byte / 4), 0), byte % 4 * 8);
}
