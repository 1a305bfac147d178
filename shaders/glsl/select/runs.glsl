// For a k that no list holds: runs of a segment are sorted in the list, and then merged in pairs until one is left. Each is cut
// to k. An entry finds its place in a merged run by a search in the other of its pair.

// The elements that a run stands for, and the runs of a segment.
uint runSpan;
Radix runs;

uint entriesIn(uint run, uint span) { return min(min(k, span), length - min(run * span, length)); }

uint wordOf(uint segment, uint run, uint count, uint span, uint rank) { return (KEY_WORDS + 1) * ((segment * count + run) * min(k, span) + rank); }

Entry readEntry(uint segment, uint run, uint rank) {
    uint at = wordOf(segment, run, runs.count, runSpan, rank);
    return Entry(readKey(at), sourceWords.at[at + KEY_WORDS]);
}

void writeEntry(uint at, Entry entry) {
    writeKey(at, entry.xy);
    targetWords.at[at + KEY_WORDS] = entry.z;
}

// A workgroup for each run.
void sortRun() {
    uint segment = workgroupNumber(), run = takeDigit(segment, runs);
    locateSegment(segment);
    uint first = run * CAPACITY;
    EACH(turn, CAPACITY / WORKGROUP_SIZE) {
        uint at = turn * WORKGROUP_SIZE + gl_LocalInvocationIndex;
        putInList(at, entryAt(first + at));
    }
    barrier();
    sortList(min(CAPACITY, length - min(first, length)));
    for (uint rank = gl_LocalInvocationIndex; rank < entriesIn(run, CAPACITY); rank += WORKGROUP_SIZE) {
        writeEntry(wordOf(segment, run, runs.count, CAPACITY, rank), fromList(rank));
    }
}

// An invocation for each of the `ranks` of each run.
void mergeRuns(Radix ranks) {
    uint segment = workgroupNumber() * WORKGROUP_SIZE + gl_LocalInvocationIndex;
    uint rank = takeDigit(segment, ranks), run = takeDigit(segment, runs);
    if (segment >= segments) return;
    locateSegment(segment);
    if (rank >= entriesIn(run, runSpan)) return;
    Entry entry = readEntry(segment, run, rank);
    uint ahead = 0, notAhead = entriesIn(run ^ 1, runSpan);
    while (ahead < notAhead) {
        uint middle = (ahead + notAhead) / 2;
        if (beats(readEntry(segment, run ^ 1, middle), entry)) ahead = middle + 1;
        else notAhead = middle;
    }
    if (rank + ahead < k) writeEntry(wordOf(segment, run / 2, (runs.count + 1) / 2, 2 * runSpan, rank + ahead), entry);
}

// An invocation for each result.
void storeRun(Radix ranks) {
    uint segment = workgroupNumber() * WORKGROUP_SIZE + gl_LocalInvocationIndex, rank = takeDigit(segment, ranks);
    if (segment >= segments) return;
    locateSegment(segment);
    storeResult(rank, readEntry(segment, 0, rank));
}
