// A convolution's left factor, which is never in memory as a matrix. A row is one place of the window. Its terms are the
// channels of the first tap, then those of the second, and so on.

// A *coordinate* counts the input's elements along a slide. One before the start wraps, and so is past the extent too.
struct Slide { Radix taps; uint first, step, dilation, extent, tapStrides[RIGHT + 1]; };

Slide slides[MOST_SLIDES];
Radix channels, rowRadices[MOST_AXES];

void takeConvolutionParameters() {
    EACH(axis, ROW_AXES - 1) rowRadices[axis] = takeRadix();
    if (SLIDES > 0) channels = takeRadix();
    EACH(slide, SLIDES) {
        if (slide + 1 < SLIDES) slides[slide].taps = takeRadix();
        slides[slide].first = takeParameter();
        slides[slide].step = takeParameter();
        slides[slide].dilation = takeParameter();
        slides[slide].extent = takeParameter();
        EACH(i, RIGHT_HAS_TAPS ? 2 : 1) slides[slide].tapStrides[LEFT + i] = takeParameter();
    }
}

// Sets `position` along the axes that the rows run over.
void locateRow(uint row) {
    EACH(axis, ROW_AXES - 1) position[1 + axis] = takeDigit(row, rowRadices[axis]);
    position[ROW_AXES] = row;
}

// A term's tap along each slide, and how far its element is from that of term 0.
struct Tap { uint along[MOST_SLIDES], offset; };

Tap tapOf(uint factor, uint term) {
    Tap tap;
    tap.offset = (SLIDES > 0 ? takeDigit(term, channels) : term) * factors[factor].depthStride;
    EACH(slide, SLIDES) {
        tap.along[slide] = slide + 1 < SLIDES ? takeDigit(term, slides[slide].taps) : term;
        tap.offset += tap.along[slide] * slides[slide].tapStrides[factor];
    }
    return tap;
}

// An invocation has the same rows in every round, so the driver locates them only once.
Spot spotInWindow(uint row, uint term) {
    locateRow(row);
    Tap tap = tapOf(LEFT, term);
    Spot spot = Spot(offsetOf(LEFT) + tap.offset, true);
    EACH(slide, SLIDES) {
        uint corner = slides[slide].first + position[CONSTANT_AT(SLIDE_AXES, slide)] * slides[slide].step;
        spot.isInside = all(bvec2(spot.isInside, corner + tap.along[slide] * slides[slide].dilation < slides[slide].extent));
    }
    return spot;
}
