// The board, on which the workgroups of one dispatch post states for each other. A state on it is a note.
//
// Its cells are zero when the dispatch starts, and no cell of a note is zero. So each cell says by itself whether it has
// arrived, and only atomics without any order between them are needed, which Vulkan 1.1 has.
//
// No device promises that one workgroup moves on while another waits. So a workgroup polls at most POLLS times, and then
// computes the missing note itself. Two that post the same note post the same bits.
//
// The shader that includes this has the constant POLLS, the view `boardWords`, and NOTE_WORDS of a state in `words`.

// A word goes on the board with its lowest bit set. One more cell has those bits as they were.
#define NOTE_CELLS (NOTE_WORDS + 1)
const uint LAST_CELL_MARK = 1u << 31;

void setCell(uint at, uint value) { atomicStore(boardWords.at[at], value, gl_ScopeDevice, 0, 0); }

// Posts `words` in the cells from `at` on.
void post(uint at) {
    uint lowestBits = LAST_CELL_MARK;
    EACH(word, NOTE_WORDS) {
        lowestBits |= (words[word] & 1) << word;
        setCell(at + word, words[word] | 1);
    }
    setCell(at + NOTE_WORDS, lowestBits);
}

// Reads a note into `words`, and tells whether all of it is there.
bool peek(uint at) {
    uint lowestBits = atomicLoad(boardWords.at[at + NOTE_WORDS], gl_ScopeDevice, 0, 0), least = lowestBits;
    EACH(word, NOTE_WORDS) {
        uint cell = atomicLoad(boardWords.at[at + word], gl_ScopeDevice, 0, 0);
        least = min(least, cell);
        words[word] = cell & ~1u | lowestBits >> word & 1;
    }
    return least != 0;
}

// Posts `words` for another workgroup's elements. That workgroup may be writing over them, in an operation in place. It
// has then posted its own note before, and these words are dropped.
void postForAnother(uint at) {
    uint computed[STATE_WORDS];
    EACH(word, NOTE_WORDS) computed[word] = words[word];
    memoryBarrierBuffer();
    bool isThere = peek(at);
    EACH(word, NOTE_WORDS) words[word] = computed[word];
    if (!isThere) post(at);
}

const uint NONE_MISSING = ~0u;

shared uint leastMissing;

// Each look at the board starts with this, and ends with `leastOfAll`.
void startLooking() {
    if (gl_LocalInvocationIndex == 0) leastMissing = NONE_MISSING;
    barrier();
}

// The least of the numbers that the invocations give for what they miss.
uint leastOfAll(uint missing) {
    if (missing != NONE_MISSING) atomicMin(leastMissing, missing);
    barrier();
    return leastMissing;
}

// The workgroups that share some notes count their departures in the cell before those, and the last one clears them all for
// the next dispatch. The count is asked for early and used late, so that nothing waits for it.
uint departedBefore = 0;

// Once the workgroup has no more use for the board, and after a barrier.
void depart(uint counter) {
    if (gl_LocalInvocationIndex == 0) departedBefore = atomicAdd(boardWords.at[counter], 1);
}

shared bool isLastToDepart;

bool departedLast(uint workgroups) {
    if (gl_LocalInvocationIndex == 0) isLastToDepart = departedBefore + 1 == workgroups;
    barrier();
    return isLastToDepart;
}

void clearNotes(uint counter, uint notes) {
    for (uint cell = gl_LocalInvocationIndex; cell < notes * NOTE_CELLS; cell += WORKGROUP_SIZE) setCell(counter + 1 + cell, 0);
}

// No fence is needed, which would wait for the workgroup's results: each workgroup's posts had arrived when it departed.
void clearIfLast(uint counter, uint workgroups, uint notes) {
    if (!departedLast(workgroups)) return;
    clearNotes(counter, notes);
    if (gl_LocalInvocationIndex == 0) setCell(counter, 0);
}
