// The thread layer: a tile of vectors in registers, loaded together so that all are in flight at once.
// An operator sees one result's share of it as `x` and `live`.

Value tile[SLOTS * STEPS * VECTOR];

// The thread's first step in the tile; its others follow at intervals of the number of lanes.
uint firstStep;

Value x[TILE];
bool live[TILE];

#define IN_TILE(slot, step, lane) tile[((slot) * STEPS + (step)) * VECTOR + (lane)]

// The first `full` steps of a tile are known to exist in every lane and not to be the last, and need no mask.
bool stepExists(uint step, uint full) { return step < full || firstStep + step * me.lanes < push.steps; }

// Where steps that need no mask end, at the latest.
uint endOfWhole(uint end) { return OPTION(RAGGED) && !OPTION(VECTOR_IS_KEPT) ? min(end, push.steps - 1) : end; }

Position positionInTile(uint slot, uint step, uint full) {
    if (step >= full) return positionOf(slotAt(slot), min(firstStep + step * me.lanes, push.steps - 1));
    Position position = positionOf(slotAt(slot), firstStep, step, me.lanes);
    // If the ragged axis is all that is reduced, only the last step is ragged.
    if (!OPTION(VECTOR_IS_KEPT) && REDUCED_RANK == 1) position.whole = HAS(FORMATS_8, ALONG_REDUCED);
    return position;
}

// Applies the options that change an element before it is reduced.
Value fuse(Value element, Value extra) {
#if IS(Softmax) || IS(LogSoftmax)
    Real scale = OPTION(SCALED) ? fromBits(push.scale) : 1.0;
    if (PRESENT(EXTRA) && TYPE_OF(formatOf(EXTRA)) != TYPE_Bool) return fma(element, scale, extra);
    return PRESENT(EXTRA) && extra == 0.0 ? NEGATIVE_INFINITY : OPTION(SCALED) ? element * scale : element;
#else
    return !PRESENT(EXTRA) ? element : NORMALIZES != 0 ? plus(element, extra) : times(element, extra);
#endif
}

#if IS(Average)
// A weighted mean needs the weights again, for its divisor.
Value weightTile[SLOTS * STEPS * VECTOR];
Value weights[TILE];
#endif

void loadTile(uint start, uint full) {
    firstStep = start + me.lane;
    if (RUN_WORDS != 0) {
        EACH(run, RUNS) {
            uint first = run * RUN / VECTOR;
            runStarts[run] = offsetOf(FORMATS_0, positionInTile(first / STEPS, first % STEPS, full));
        }
        loadRuns();
    }
    EACH(slot, SLOTS) EACH(step, STEPS) {
        Position position = positionInTile(slot, step, full);
        if (RUN_WORDS == 0) load(INPUT, position);
        EACH(lane, VECTOR) IN_TILE(slot, step, lane) = RUN_WORDS == 0 ? vector[lane] : inRuns((slot * STEPS + step) * VECTOR + lane);
#if BOUND(EXTRA)
        if (PRESENT(EXTRA)) load(EXTRA, position);
        EACH(lane, VECTOR) {
            IN_TILE(slot, step, lane) = fuse(IN_TILE(slot, step, lane), vector[lane]);
#if IS(Average)
            weightTile[(slot * STEPS + step) * VECTOR + lane] = vector[lane];
#endif
        }
#endif
    }
    if (SLOTS > 1 && NORMALIZES == 0 && RUN_WORDS == 0) EACH(i, SLOTS * STEPS) pin(tile[i * VECTOR]);
}

#define IN_RESULT(result, i) IN_TILE((result) / PER_SLOT, (i) / PER_STEP, (result) % PER_SLOT + (i) % PER_STEP)

// Points `x` and `live` at one result's elements, in the order of their indices.
void viewResult(uint result, uint full) {
    EACH(i, TILE) {
        uint slot = result / PER_SLOT, step = i / PER_STEP, lane = result % PER_SLOT + i % PER_STEP;
        x[i] = IN_RESULT(result, i);
        live[i] = stepExists(step, full);
        if (OPTION(RAGGED) && !OPTION(VECTOR_IS_KEPT)) live[i] = live[i] && laneExists(positionInTile(slot, step, full), lane);
#if IS(Average)
        weights[i] = weightTile[(slot * STEPS + step) * VECTOR + lane];
#endif
    }
}

#define PADDED(i, padding) (live[i] ? x[i] : Value(padding))

// The index of `x[i]` in its whole reduction.
uvec2 indexOf(uint i) {
    uint index = (firstStep + i / PER_STEP * me.lanes) * PER_STEP + i % PER_STEP;
    return OPTION(LONG_INDEX) ? wideAdd(push.start, uvec2(index, 0)) : uvec2(push.start.x + index, 0);
}

#if !INTEGER
// Adds up the first `count` of `x` as a balanced tree, whose error grows with the logarithm of that: the two oldest
// terms make the next.
Real treeSum(uint count) {
    Real terms[2 * TILE];
    EACH(i, count) terms[i] = x[i];
    EACH(i, count - 1) terms[count + i] = terms[2 * i] + terms[2 * i + 1];
    return terms[2 * count - 2];
}

Real treeSum() { return treeSum(TILE); }

// Puts `a * b` in the place of `x[i]` as a term of `sumOfProducts`, whose lowest level is fused.
void addProduct(uint i, Real a, Real b) { x[i / 2] = i % 2 == 0 ? a * b : fma(a, b, x[i / 2]); }

Real sumOfProducts() { return treeSum((TILE + 1) / 2); }

const bool RESCALED = OPTION(WIDE_RANGE);

Real largestMagnitude() {
    Real largest = 0.0;
    EACH(i, TILE) largest = max(largest, abs(PADDED(i, 0)));
    return largest;
}

// A value in terms of a unit, where units are in use.
Real inUnit(Real value, Real unit) { return RESCALED ? value * inverseOfUnit(unit) : value; }
#endif
