#version 450
// Pooling and depthwise convolution: a window that moves by whole steps.
//
// Slides 0 and 1 are those of the block's own axes. A *line* is the input along the first of them. In each round an invocation
// reads every line under its block once, and gives it to all the results whose windows cover it.

#include "window/interface.glsl"
#include "window/kernel.glsl"

const uint WEIGHTS = 2;

// No tap has this number.
const uint NO_TAP = ~0u;

Real totals[BLOCK_ELEMENTS];
uint winners[BLOCK_ELEMENTS];

bool isASum() { return COMBINATION == COMBINATION_SUM || COMBINATION == COMBINATION_WEIGHTED_SUM; }

// It changes no total.
Real padding() { return isASum() ? Real(0) : NEGATIVE_INFINITY; }

void begin() {
    EACH(element, BLOCK_ELEMENTS) {
        totals[element] = padding();
        winners[element] = NO_TAP;
    }
}

uvec2 resultFor(uint element) { return COMBINATION == COMBINATION_ARG_MAX ? uvec2(winners[element], 0) : toBits(totals[element]); }

// A coordinate before the start wraps, and so is past the extent too.
bool isWithin(uint slide, uint coordinate) { return IS_PADDED(slide) ? coordinate < slides[slide].extent : true; }

// How far a tap of one of the block's results is from the block's first tap.
uint distanceOf(uint slide, uint result, uint tap) { return result * STEP_OF(slide) + tap * DILATION_OF(slide); }

uint spanOf(uint slide, uint results) { return distanceOf(slide, results - 1, BLOCK_TAPS_OF(slide) - 1) + 1; }

// From LEAD elements before the block's first tap on.
Real line[MOST_SPAN + 2 * BLOCK_COLUMNS];
bool isInLine[MOST_SPAN + 2 * BLOCK_COLUMNS];

// A vector is all inside the input or all outside. Padding reads offset 0 and drops it, so that loads need no branch. The
// specializer drops the loads that no tap uses.
void readLine(uint at, uint coordinate, bool isLineInside) {
    uint count = REACH_OF(INPUT) == REACH_ALONG ? BLOCK_COLUMNS : 1;
    EACH(number, (LEAD + spanOf(0, BLOCK_COLUMNS) + count - 1) / count) {
        uint along = number * count - LEAD;
        bool isInside = all(bvec2(isLineInside, isWithin(0, coordinate + along)));
        // Where padding is zeros, a vector's words are cleared before they are unpacked, which halves the selections.
        bool isCleared = all(bvec3(count > 1, isASum(), !HAS_FORMULA(ID_ON_LOADS)));
        if (count > 1) readMaskedVector(INPUT, mix(0u, at + along, isInside), count, isCleared ? mix(0u, ~0u, isInside) : ~0u);
        else vector[0] = readElement(INPUT, mix(0u, at + along * slides[0].inputStride, isInside));
        EACH(i, count) {
            Real element = realIn(TYPE_OF(INPUT), applyFormula(ID_ON_LOADS, vector[i], uvec2(0)));
            line[number * count + i] = isCleared ? element : mix(padding(), element, isInside);
            isInLine[number * count + i] = isInside;
        }
    }
}

void combine(uint element, Real x, Real weight, uint tapNumber) {
    Real total = totals[element];
    bool isGreater = any(bvec2(x > total, isNan(x)));
    switch (COMBINATION) {
    case COMBINATION_SUM: totals[element] = total + x; break;
    case COMBINATION_WEIGHTED_SUM: totals[element] = fma(x, weight, total); break;
    default:
        bool isATie = any(bvec2(x == total, all(bvec2(isNan(x), isNan(total)))));
        winners[element] = mix(mix(winners[element], tapNumber, isGreater), min(winners[element], tapNumber), isATie);
        totals[element] = mix(total, x, isGreater);
    }
}

// How far the weight of one of the block's taps is from that of its first. For ArgMax, weights' offsets are the taps' numbers.
uint weightOffsetOf(uint across, uint down) { return across * slides[0].weightStride + down * slides[1].weightStride; }

Real weights[MOST_BLOCK_TAPS][MOST_BLOCK_TAPS][BLOCK_ELEMENTS];

void readWeights(uint firstWeight) {
    uint start = starts[WEIGHTS];
    EACH(down, BLOCK_TAPS_OF(1)) EACH(across, BLOCK_TAPS_OF(0)) {
        starts[WEIGHTS] = start + firstWeight + weightOffsetOf(across, down);
        loadOperand(WEIGHTS, 0, BLOCK_COLUMNS - 1);
        EACH(element, BLOCK_ELEMENTS) weights[down][across][element] = realIn(TYPE_OF(WEIGHTS), loaded[WEIGHTS][element]);
    }
    starts[WEIGHTS] = start;
}

void giveLineTo(uint row, uint down, uint firstWeight) {
    EACH(column, BLOCK_COLUMNS) EACH(across, BLOCK_TAPS_OF(0)) {
        uint element = row * BLOCK_COLUMNS + column, at = LEAD + distanceOf(0, column, across);
        uint tapNumber = mix(NO_TAP, firstWeight + weightOffsetOf(across, down), isInLine[at]);
        combine(element, line[at], weights[down][across][element], tapNumber);
    }
}

void addRound(uint round) {
    uint at = offsetOf(INPUT), firstWeight = 0, coordinates[MOST_FORMS];
    bool isInside = true;
    EACH(slide, SLIDES) {
        uint tap = tapIn(round, slide);
        coordinates[slide] = slides[slide].first + distanceOf(slide, position[AXIS_OF(slide)], tap);
        at += distanceOf(slide, 0, tap) * slides[slide].inputStride;
        firstWeight += tap * slides[slide].weightStride;
        if (slide > 1) isInside = all(bvec2(isInside, isWithin(slide, coordinates[slide])));
    }
    if (COMBINATION == COMBINATION_WEIGHTED_SUM) readWeights(firstWeight);
    EACH(number, spanOf(1, BLOCK_ROWS)) {
        bool isLineInside = all(bvec2(isInside, isWithin(1, coordinates[1] + number)));
        readLine(at + number * slides[1].inputStride, coordinates[0], isLineInside);
        EACH(row, BLOCK_ROWS) EACH(down, BLOCK_TAPS_OF(1)) if (distanceOf(1, row, down) == number) giveLineTo(row, down, firstWeight);
    }
}
