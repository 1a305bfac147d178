#version 450
// Resampling: a window whose place and weights are listed for each result. The host has computed those, so no coordinate is
// rounded here. A tap outside the input takes the nearest element inside.
//
// Each slide's list is an operand. Its first line has the coordinate of tap 0, and each further line the bits of a tap's weight.

#include "window/interface.glsl"
#include "window/kernel.glsl"

const uint FIRST_LIST = 2;

uint corners[MOST_FORMS][BLOCK_ELEMENTS];
uvec2 copies[BLOCK_ELEMENTS];
Real totals[BLOCK_ELEMENTS];

void readList(uint slide, uint line) {
    uint list = FIRST_LIST + slide, start = starts[list];
    starts[list] += line * slides[slide].weightStride;
    loadOperand(list, 0, BLOCK_COLUMNS - 1);
    starts[list] = start;
}

void begin() {
    EACH(slide, SLIDES) {
        readList(slide, 0);
        EACH(element, BLOCK_ELEMENTS) corners[slide][element] = loaded[FIRST_LIST + slide][element].x;
    }
    EACH(element, BLOCK_ELEMENTS) totals[element] = Real(0);
}

uvec2 resultFor(uint element) { return COMBINATION == COMBINATION_COPY ? copies[element] : toBits(totals[element]); }

// With a pattern, the compiler can see which taps of neighbouring columns are one element, and loads that once.
uint coordinateOf(uint slide, uint element, uint tap) {
    uint column = element % BLOCK_COLUMNS;
    bool followsThePattern = all(bvec2(HAS_PATTERN, AXIS_OF(slide) == 0));
    if (followsThePattern) return corners[slide][element - column] + (CONSTANT_AT(PATTERN, column) + tap);
    return corners[slide][element] + tap;
}

// The elements of a block that share a place of the window share all of this arithmetic too.
void addRound(uint round) {
    uint offsets[BLOCK_ELEMENTS];
    Real weights[BLOCK_ELEMENTS];
    EACH(slide, SLIDES) {
        uint tap = tapIn(round, slide);
        readList(slide, 1 + tap);
        EACH(element, BLOCK_ELEMENTS) {
            int coordinate = clamp(int(coordinateOf(slide, element, tap)), 0, int(slides[slide].extent - 1));
            offsets[element] = (slide == 0 ? 0 : offsets[element]) + coordinate * slides[slide].inputStride;
            Real weight = fromBits(loaded[FIRST_LIST + slide][element]);
            weights[element] = slide == 0 ? weight : weights[element] * weight;
        }
    }
    EACH(row, BLOCK_ROWS) {
        uint at = offsetOf(INPUT) + row * strides[INPUT][1], first = row * BLOCK_COLUMNS;
        if (REACH_OF(INPUT) == REACH_ALONG) readVector(INPUT, at + offsets[first], BLOCK_COLUMNS);
        else EACH(column, BLOCK_COLUMNS) vector[column] = readElement(INPUT, at + column * strides[INPUT][0] + offsets[first + column]);
        EACH(column, BLOCK_COLUMNS) {
            uint element = first + column;
            copies[element] = vector[column];
            totals[element] = fma(realIn(TYPE_OF(INPUT), vector[column]), weights[element], totals[element]);
        }
    }
}
