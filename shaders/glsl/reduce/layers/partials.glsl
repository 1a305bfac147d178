// Partials: the states of chunks, in scratch or on the board.

// The workgroups of a strip have a part of the board to themselves: a counter, and their notes.
uint notesOfStrip() { return push.teams * RESULTS * push.partials; }
uint counterOfStrip() { return me.workgroup * (1 + notesOfStrip() * NOTE_CELLS); }

uint noteAt(uint result, uint partial) {
    uint note = (min(me.team, push.teams - 1) * RESULTS + result) * push.partials + partial;
    return counterOfStrip() + 1 + note * NOTE_CELLS;
}

// The first partial that this invocation has looked for on the board in vain.
uint missingPartial;

// Each word of the states has a table to itself, in which neighbouring invocations have neighbouring places.
uint partialAt(uint result, uint partial, uint word) {
    uint results = push.segments * RESULTS_PER_SEGMENT;
    uint index = result % RESULTS_PER_SEGMENT * push.segments + segmentInGrid(result / RESULTS_PER_SEGMENT);
    partial += me.firstPartial;
    return word * results * push.partials + (SEGMENTS_ADJOIN ? partial * results + index : index * push.partials + partial);
}

State readPartial(uint result, uint partial) {
    toWords(identity());
    if (USES_BOARD) {
        bool isThere = peek(noteAt(result, partial));
        missingPartial = min(missingPartial, isThere ? NONE_MISSING : partial);
        return fromWords();
    }
    EACH_WORD(word) {
        uint at = partialAt(result, partial, word);
        words[word] = LAST_MERGES ? coherentPartialsWords.at[at] : partialsWords.at[at];
    }
    return fromWords();
}

void writePartials(uint partial) {
    EACH(result, RESULTS) if (me.lane == 0 && segmentExists(result / RESULTS_PER_SEGMENT)) {
        toWords(states[result]);
        EACH_WORD(word) {
            uint at = partialAt(result, partial, word);
            if (LAST_MERGES) coherentPartialsWords.at[at] = words[word];
            else partialsWords.at[at] = words[word];
        }
    }
}

// Lane L folds the partials L, L + lanes, ... Several loads are in flight at once: a merge is all latency. For the
// same reason one past the end is loaded as the last and then left out, rather than put in a branch.
void foldPartials() {
    const uint AT_ONCE = USES_BOARD ? 1 : RESULTS == 1 ? 4 : 2;
    uint count = me.partials;
    EACH(result, RESULTS) states[result] = identity();
    [[dont_unroll]] for (uint first = me.lane; first < count; first += AT_ONCE * me.lanes) {
        State partials[AT_ONCE * RESULTS];
        EACH(i, AT_ONCE * RESULTS) partials[i] = readPartial(i % RESULTS, min(first + i / RESULTS * me.lanes, count - 1));
        EACH(i, AT_ONCE * RESULTS) {
            State merged = merge(states[i % RESULTS], partials[i]);
            states[i % RESULTS] = first + i / RESULTS * me.lanes < count ? merged : states[i % RESULTS];
        }
    }
}

shared bool isLast;

// Hands in the workgroup's chunk. True if all the others of its segments are there already; nobody waits.
bool handInChunk() {
    writePartials(me.chunk);
    if (me.lane == 0) memoryBarrierBuffer();
    barrier();
    if (me.invocation == 0) {
        isLast = atomicAdd(boardWords.at[me.workgroup], 1) + 1 == push.partials;
        // The next dispatch must find the counter at zero.
        if (isLast) atomicAdd(boardWords.at[me.workgroup], -push.partials);
    }
    barrier();
    if (isLast) memoryBarrierBuffer();
    return isLast;
}
