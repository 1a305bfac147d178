// A long segment gets a pyramid. Level 0 is its elements, and each item of the next level is the best key of a group of
// neighbours. The best k elements lie in the best k groups, so only those are read again, whatever the data is.

// The elements of a group of level 1, and the groups of a segment. Those of level 2 have FAN items each.
uint groupSize;
Radix groups;

// In working memory, each segment has all of level 1. Level 2 follows those of all segments.
uint keyAt(uint level, uint segment, uint item) {
    return KEY_WORDS * (level == 1 ? segment * groups.count + item : segments * groups.count + segment * (groups.count / FAN) + item);
}

uvec2 readKey(uint at) { return HAS_WIDE_KEYS ? uvec2(sourceWords.at[at], sourceWords.at[at + 1]) : uvec2(0, sourceWords.at[at]); }

void writeKey(uint at, uvec2 key) {
    if (HAS_WIDE_KEYS) targetWords.at[at] = key.x;
    targetWords.at[at + KEY_WORDS - 1] = key.y;
}

uvec2 greater(uvec2 a, uvec2 b) { return HAS_WIDE_KEYS ? mix(a, b, bvec2(isLess(a, b))) : uvec2(0, max(a.y, b.y)); }

// The best of `count` keys in the list.
uvec2 bestInList(uint first, uint count) {
    uvec2 best = uvec2(0);
    EACH(i, count) best = greater(best, fromList(first + i).xy);
    return best;
}

// What a lane has of a group. A group past the length gets the least key, and nobody reads that.
uvec2 bestOfLane(uint start, uint lane) {
    uvec2 best = uvec2(0);
    [[dont_unroll]] for (uint first = start; first < min(start + groupSize, length); first += LANES * STEPS * VECTOR) {
        // The branch is outside the steps, so that all their loads are in flight at once.
        if (first + LANES * STEPS * VECTOR <= length) EACH(step, STEPS) {
            loadKeys(first + (step * LANES + lane) * VECTOR, VECTOR, true);
            EACH(i, VECTOR) best = greater(best, keys[i]);
        } else [[dont_unroll]] for (uint step = 0; step < STEPS; ++step) {
            loadKeys(first + (step * LANES + lane) * VECTOR, VECTOR, false);
            EACH(i, VECTOR) best = greater(best, keys[i]);
        }
    }
    return best;
}

// A team of lanes for each group.
void buildPyramid(Radix adjoiningSegments) {
    const uint TEAMS = WORKGROUP_SIZE / LANES;
    uint own = gl_LocalInvocationIndex, number = workgroupNumber() * TEAMS + own / LANES, segment, group;
    bool exists = number < segments * groups.count;
    if (SEGMENTS_ADJOIN) {
        segment = takeDigit(number, adjoiningSegments);
        group = number;
    } else {
        group = takeDigit(number, groups);
        segment = min(number, segments - 1);
    }
    locateSegment(segment);
    uvec2 best = bestOfLane(group * groupSize, own % LANES);
    bool leads = own % LANES == 0;
    if (LANES > 1) {
        putInList(own, Entry(best, 0));
        barrier();
        if (leads) best = bestInList(own, LANES);
    }
    if (all(bvec2(exists, leads))) writeKey(keyAt(1, segment, group), best);
    if (LEVELS == 1) return;
    barrier();
    if (leads) putInList(own / LANES, Entry(best, 0));
    barrier();
    if (all(bvec2(exists, own % (LANES * FAN) == 0))) writeKey(keyAt(2, segment, group / FAN), bestInList(own / LANES, FAN));
}
