// What an operator sees of a tile: the terms of one result, in the order of their indices, and helpers on them.

const uint TERMS = TILE_STEPS * ELEMENTS_PER_STEP;

// An operator may overwrite these. One that is not `live` is masked or past the end, and may hold anything.
Value x[TERMS];
bool live[TERMS];
Value weights[TERMS];

// Where a result's `i`th term is in the tile.
#define TERM_INDEX(result, i) \
    TILE_INDEX((result) / RESULTS_PER_SEGMENT, (i) / ELEMENTS_PER_STEP, (result) % RESULTS_PER_SEGMENT + (i) % ELEMENTS_PER_STEP)

void viewResult(uint result, uint full) {
    EACH(i, TERMS) {
        uint step = i / ELEMENTS_PER_STEP;
        x[i] = tile[TERM_INDEX(result, i)];
        if (HAS_OWN_EXTRA) weights[i] = weightTile[TERM_INDEX(result, i)];
        live[i] = stepExists(step, full);
        if (STEPS_ARE_RAGGED) live[i] = live[i] && componentExists(positionInTile(result, step, full), i % ELEMENTS_PER_STEP);
        if (MASKS_TERMS) live[i] = all(bvec2(live[i], maskTile[TERM_INDEX(result, i)]));
    }
}

// Whether any term is live, and the first that is. Without a mask, no live term follows one that is not.
bool findFirstLive(out Value first) {
    bool hasAny = live[0];
    first = x[0];
    if (MASKS_TERMS) EACH(i, TERMS) {
        first = hasAny ? first : x[i];
        hasAny = any(bvec2(hasAny, live[i]));
    }
    return hasAny;
}

// Whether an Average keeps its divisor in its state: the sum of its weights, or the count of its terms.
#define KEEPS_DIVISOR (HAS_OWN_EXTRA || LEAVES_OUT)

#define PADDED(i, padding) (live[i] ? x[i] : Value(padding))

// The index of `x[i]` in its whole reduction.
uvec2 indexOf(uint i) {
    uint index = (me.start + firstStep + i / ELEMENTS_PER_STEP * me.lanes) * ELEMENTS_PER_STEP + i % ELEMENTS_PER_STEP;
    return LONG_INDEX ? wideAdd(push.firstIndex, uvec2(index, 0)) : uvec2(push.firstIndex.x + index, 0);
}

#if !INTEGER
// Adds up the first `count` of `x` as a balanced tree, whose error grows with the logarithm of that: the two oldest
// sums make the next.
Real treeSum(uint count) {
    Real sums[2 * TERMS];
    EACH(i, count) sums[i] = x[i];
    EACH(i, count - 1) sums[count + i] = sums[2 * i] + sums[2 * i + 1];
    return sums[2 * count - 2];
}

Real treeSum() { return treeSum(TERMS); }

// Makes `a * b` the `i`th term of `sumOfProducts`, whose lowest level is fused. It overwrites an earlier `x`.
void addProduct(uint i, Real a, Real b) { x[i / 2] = i % 2 == 0 ? a * b : fma(a, b, x[i / 2]); }

Real sumOfProducts() { return treeSum((TERMS + 1) / 2); }

Real largestMagnitude() {
    Real largest = 0.0;
    EACH(i, TERMS) largest = max(largest, abs(PADDED(i, 0)));
    return largest;
}

// A value in terms of a unit. Without WIDE_RANGE, every unit is 1.
Real inUnit(Real value, Real unit) { return WIDE_RANGE ? value * inverseOfUnit(unit) : value; }
#endif
