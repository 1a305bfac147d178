// The states of chunks, in scratch.

// Within one dispatch, workgroups see each other's writes only through the coherent view.
#define IN_SCRATCH(action) if (OPTION(LAST_MERGES)) { action(sharedScratchWords) } else { action(scratchWords) }

// Each word of the states has a table to itself, in which neighbouring threads have neighbouring places.
uint partialAt(uint result, uint partial, uint word) {
    uint results = push.slots * PER_SLOT, index = result % PER_SLOT * push.slots + slotAt(result / PER_SLOT);
    return word * results * push.partials + (OPTION(SLOTS_ADJOIN) ? partial * results + index : index * push.partials + partial);
}

State readPartial(uint result, uint partial) {
    toWords(identity());
#define READ_STATE(view) EACH_WORD(word) words[word] = view.at[partialAt(result, partial, word)];
    IN_SCRATCH(READ_STATE)
    return fromWords();
}

void writePartials(uint partial) {
    EACH(result, RESULTS) if (me.lane == 0 && slotExists(result / PER_SLOT)) {
        toWords(states[result]);
#define WRITE_STATE(view) EACH_WORD(word) view.at[partialAt(result, partial, word)] = words[word];
        IN_SCRATCH(WRITE_STATE)
    }
}

// Lane L folds the partials L, L + lanes, ... Several loads are in flight at once: a merge is all latency.
void foldPartials(uint count) {
    const uint AT_ONCE = RESULTS == 1 ? 4 : 2;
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

// Hands in the workgroup's chunk. True if all the others of its slots are there already; nobody waits.
bool handInChunk() {
    writePartials(me.chunk);
    if (me.lane == 0) memoryBarrierBuffer();
    barrier();
    if (me.number == 0) {
        isLast = atomicAdd(arrivalsWords.at[me.group], 1) + 1 == push.partials;
        if (isLast) atomicAdd(arrivalsWords.at[me.group], -push.partials);
    }
    barrier();
    if (isLast) memoryBarrierBuffer();
    return isLast;
}
