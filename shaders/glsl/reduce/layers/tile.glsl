// The invocation's layer: a tile of vectors in registers, loaded together so that all are in flight at once.
//
// Functions here take `full`: the first `full` steps of the tile are known to exist in every lane and not to be the
// last of their axis, and so need no mask.

// For each of the invocation's segments.
Value tile[SEGMENTS * TILE_STEPS * VECTOR];

// A weighted mean needs the weights again, for its divisor.
Value weightTile[SEGMENTS * TILE_STEPS * VECTOR];

// For a reduction: false where its mask leaves an element out.
bool maskTile[SEGMENTS * TILE_STEPS * VECTOR];

// The lane's first step in the tile. Its others follow at intervals of the number of lanes.
uint firstStep;

#define TILE_INDEX(segment, step, component) (((segment) * TILE_STEPS + (step)) * VECTOR + (component))
#define IN_TILE(segment, step, component) tile[TILE_INDEX(segment, step, component)]

const bool STEPS_ARE_RAGGED = RAGGED && !VECTOR_IS_KEPT;

bool stepExists(uint step, uint full) { return step < full || firstStep + step * me.lanes < me.steps; }

// Where steps that need no mask end, at the latest.
uint endOfWhole(uint end) { return STEPS_ARE_RAGGED ? min(end, me.steps - 1) : end; }

uint lastStep() { return STRETCH == STRETCH_WHOLE ? me.steps - 1 : max(me.steps, 1) - 1; }

// A step past the end repeats the last one, so that no load needs a branch.
Position positionInTile(uint segment, uint step, uint full) {
    if (step >= full) return positionOf(segmentAt(segment), me.start + min(firstStep + step * me.lanes, lastStep()));
    Position position = positionOf(segmentAt(segment), me.start + firstStep, step, me.lanes);
    // If the ragged axis is all that is reduced, only the last step is ragged.
    position.isWhole = HAS(COORDINATE, ALONG_REDUCED) && !VECTOR_IS_KEPT && REDUCED_RANK == 1;
    return position;
}

#include "reduce/layers/logits.glsl"

// Applies a residual or a weight.
Value withExtra(Value element, Value extra) {
    // The products of a mean of integers have 128 bits, so it makes them itself.
    if (INTEGER != 0 && IS(Average)) return element;
    return NORMALIZES != 0 ? plus(element, extra) : times(element, extra);
}

// Reads a whole tile into the `resident`th place. `start` is the first step of lane 0.
void makeResident(uint start, uint resident) {
    firstStep = start + me.lane;
    EACH(step, TILE_STEPS) makeVectorResident(resident, step, positionInTile(0, step, TILE_STEPS));
}

void loadTile(uint start, uint full, uint resident) {
    firstStep = start + me.lane;
    bool isResident = RESIDENT_TILES != 0 && resident != NOT_RESIDENT, isInRuns = READS_RUNS && !isResident;
    if (isInRuns) {
        EACH(run, RUNS) {
            uint firstVector = run * RUN_ELEMENTS / VECTOR;
            runStarts[run] = offsetOf(INPUT, positionInTile(firstVector / TILE_STEPS, firstVector % TILE_STEPS, full));
        }
        loadRuns();
    }
    EACH(segment, SEGMENTS) EACH(step, TILE_STEPS) {
        Position position = positionInTile(segment, step, full);
        uint first = TILE_INDEX(segment, step, 0);
        if (isResident) loadResident(resident, step);
        else if (!READS_RUNS) load(INPUT, position);
        EACH(component, VECTOR) tile[first + component] = isInRuns ? inRuns(first + component) : vector[component];
        if (IS_PRESENT(EXTRA)) load(EXTRA, position);
        EACH(component, VECTOR) tile[first + component] = onLoad(tile[first + component], vector[component]);
        if (HAS_OWN_EXTRA) EACH(component, VECTOR) {
            tile[first + component] = withExtra(tile[first + component], vector[component]);
            weightTile[first + component] = vector[component];
        }
        if (MASKS_TERMS) load(MASK, position);
        if (MASKS_TERMS) EACH(component, VECTOR) maskTile[first + component] = vector[component] != Value(0);
#if IS_A_SOFTMAX
        makeLogits(first, position);
#endif
    }
    // Each segment's results are stored in a branch of their own. Runs keep their loads together by themselves.
    bool hasBranchPerSegment = SEGMENTS > 1 && NORMALIZES == 0;
    if (hasBranchPerSegment && !READS_RUNS) EACH(i, SEGMENTS * TILE_STEPS) anchor(tile[i * VECTOR]);
}
