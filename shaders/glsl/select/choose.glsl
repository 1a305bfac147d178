// One workgroup chooses the best k of a segment, from the top of its pyramid down. At each level, the candidates that reach a
// bar go in the list. A list that runs full is sorted and cut to k, which raises the bar.

shared uint listLength;

// The items that were chosen at the level above.
shared uint chosen[MOST_CHOSEN];

uint itemsAt(uint level) {
    uint ofLevel1 = (length + groupSize - 1) / groupSize;
    return level == 0 ? length : level == 1 ? ofLevel1 : (ofLevel1 + FAN - 1) / FAN;
}

// The items of a level in one of the next. It is a power of two.
uint fanOf(uint level) { return level == 0 ? groupSize : FAN; }

Entry candidates[STEPS];

// A level between two others has so few candidates that some steps would find none.
uint stepsAt(uint level) {
    bool isBetween = level > 0 && level < LEVELS;
    return isBetween ? min(STEPS, (MOST_CHOSEN * FAN + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE) : STEPS;
}

// The top level has all its items as candidates, and each other those of the chosen groups.
uint itemOfCandidate(uint level, uint number) {
    if (level == LEVELS) return number;
    return chosen[number >> findLSB(fanOf(level))] * fanOf(level) + (number & fanOf(level) - 1);
}

// The elements of the chosen groups, a vector at a time. One multiprocessor has all of them, so instructions are what counts.
void loadElementsInVectors(uint first, uint count) {
    EACH(load, STEPS / VECTOR) {
        uint number = first + (load * WORKGROUP_SIZE + gl_LocalInvocationIndex) * VECTOR;
        uint item = itemOfCandidate(0, min(number, count - VECTOR));
        loadKeys(min(item, length - VECTOR), VECTOR, true);
        EACH(i, VECTOR) candidates[load * VECTOR + i] = entryOf(keys[i], item + i, all(bvec2(number < count, item < length)));
    }
}

void loadItems(uint level, uint segment, uint first, uint count) {
    EACH(step, stepsAt(level)) {
        uint number = first + step * WORKGROUP_SIZE + gl_LocalInvocationIndex, item = itemOfCandidate(level, min(number, count - 1));
        uvec2 key = level == 0 ? rankingKey(elementAt(item)) : readKey(keyAt(level, segment, min(item, groups.count - 1)));
        candidates[step] = entryOf(key, item, all(bvec2(number < count, item < itemsAt(level))));
    }
}

void loadCandidates(uint level, uint segment, uint first, uint count) {
    bool areChosenElements = level == 0 && LEVELS > 0;
    if (areChosenElements && STEPS % VECTOR == 0 && length % VECTOR == 0) loadElementsInVectors(first, count);
    else loadItems(level, segment, first, count);
}

// A first bar for the top level. The candidates are dealt out to SAMPLES heaps, and k of those reach the kth best of their best.
Entry barFromSamples(uint segment, uint count) {
    const uint OWN_SAMPLES = (SAMPLES + WORKGROUP_SIZE - 1) / WORKGROUP_SIZE;
    uint own = gl_LocalInvocationIndex;
    Entry samples[OWN_SAMPLES];
    EACH(i, OWN_SAMPLES) samples[i] = NOTHING;
    [[dont_unroll]] for (uint first = 0; first < count; first += STEPS * WORKGROUP_SIZE) {
        loadCandidates(LEVELS, segment, first, count);
        // Later candidates lose ties, so keys alone decide.
        EACH(step, STEPS) {
            Entry best = samples[step % OWN_SAMPLES];
            bool wins = any(bvec2(isLess(best.xy, candidates[step].xy), best.z == 0));
            samples[step % OWN_SAMPLES] = mix(best, candidates[step], bvec3(wins));
        }
    }
    EACH(i, OWN_SAMPLES) putInList(i * WORKGROUP_SIZE + own, samples[i]);
    barrier();
    if (SAMPLES < WORKGROUP_SIZE) {
        if (own < SAMPLES) {
            EACH(i, WORKGROUP_SIZE / SAMPLES - 1) samples[0] = better(samples[0], fromList((i + 1) * SAMPLES + own));
            putInList(own, samples[0]);
        }
        barrier();
    }
    sortList(SAMPLES);
    return fromList(k - 1);
}

// Leaves the best candidates in the list and tells how many. They are k and sorted, unless there are fewer, or so few above level 0
// that all can be chosen. `bar` is one that k reach, or else WORST, and may be raised. `areLoaded` says that they are all at hand.
uint collect(uint level, uint segment, uint count, inout Entry bar, bool areLoaded) {
    uint kept = 0;
    barrier();
    if (gl_LocalInvocationIndex == 0) listLength = 0;
    barrier();
    [[dont_unroll]] for (uint first = 0; first < count; first += STEPS * WORKGROUP_SIZE) {
        if (!areLoaded) loadCandidates(level, segment, first, count);
        bool isFull;
        [[dont_unroll]] do {
            EACH(step, stepsAt(level)) if (!beats(bar, candidates[step])) {
                uint place = atomicAdd(listLength, 1);
                // One that finds no room tries again after the cut.
                if (place < CAPACITY) putInList(place, candidates[step]);
                candidates[step] = mix(candidates[step], NOTHING, bvec3(place < CAPACITY));
            }
            barrier();
            uint offered = listLength;
            isFull = offered > CAPACITY;
            barrier();
            kept = offered;
            bool isLast = first + STEPS * WORKGROUP_SIZE >= count, needsOrder = level == 0 || offered > MOST_CHOSEN;
            if (any(bvec2(isFull, all(bvec2(isLast, needsOrder))))) {
                kept = min(offered, k);
                if (gl_LocalInvocationIndex == 0) listLength = kept;
                sortList(min(offered, CAPACITY));
                if (kept == k) bar = fromList(k - 1);
            }
        } while (isFull);
    }
    return kept;
}

void chooseInWorkgroup() {
    uint segment = workgroupNumber();
    locateSegment(segment);
    uint count = itemsAt(LEVELS);
    Entry bar = WORST;
    if (count > SAMPLES) bar = barFromSamples(segment, count);
    bool areLoaded = count > SAMPLES && count <= STEPS * WORKGROUP_SIZE;
    EACH(descent, LEVELS) {
        uint level = LEVELS - descent, kept = collect(level, segment, count, bar, areLoaded), fan = fanOf(level - 1);
        for (uint rank = gl_LocalInvocationIndex; rank < kept; rank += WORKGROUP_SIZE) chosen[rank] = indexIn(fromList(rank));
        // Each chosen group has an item that reaches the last item of the bar's group, if that had the group's key.
        if (bar != WORST) bar.z = ~(indexIn(bar) * fan + fan - 1);
        count = kept * fan;
        areLoaded = false;
    }
    collect(0, segment, count, bar, areLoaded);
    for (uint rank = gl_LocalInvocationIndex; rank < k; rank += WORKGROUP_SIZE) storeResult(rank, fromList(rank));
}
