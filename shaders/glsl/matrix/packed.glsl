// A right factor whose weights have a few bits each. They are packed in words along the depth, and each group of them in a
// column has a scale and perhaps a zero point. A term is (weight - zero point) * scale.

const uint SCALES = RIGHT + 1, ZERO_POINTS = RIGHT + 2;

const uint WORD_TERMS = 32 / (WEIGHT_BITS > 0 ? WEIGHT_BITS : 32);

// A column of the tile, or the factor's last.
uint packedColumn(uint column) { return min(factors[RIGHT].firstLine + column, factors[RIGHT].lines - 1); }

// In bytes.
uint startOfColumn(uint column) { return factors[RIGHT].start + column * factors[RIGHT].lineStride; }

float scaleAt(uint column, uint term) {
    return uintBitsToFloat(readElement(SCALES, starts[SCALES] + column * strides[SCALES][0] + term / GROUP_TERMS).x);
}

float zeroPointAt(uint column, uint term) {
    if (PACKING_OPERANDS < 2) return float(1 << WEIGHT_BITS - 1);
    uint bit = term / GROUP_TERMS * WEIGHT_BITS;
    uint bits = readElement(ZERO_POINTS, starts[ZERO_POINTS] + column * strides[ZERO_POINTS][0] + bit / 8).x;
    return float(bits >> bit % 8 & (1u << WEIGHT_BITS) - 1);
}

// What `weightIn` takes off is counted from these, whose last bits are worth 1, 1/16 and so on.
float baseOf(uint shift) { return uintBitsToFloat(127 + 23 - shift << 23); }

// A weight less its zero point. Its bits stay where they are in their half of the word, and become part of a float's
// mantissa: a conversion would run at a quarter of the rate.
float weightIn(uint word, uint number, float zeroPoint) {
    uint shift = number * WEIGHT_BITS % 16, bits = word >> number * WEIGHT_BITS - shift;
    uint kept = bits & (1u << WEIGHT_BITS) - 1 << shift;
    precise float weight = uintBitsToFloat(kept | floatBitsToUint(baseOf(shift))) - (baseOf(shift) + zeroPoint);
    return weight;
}

// Fills `vector` with `count` terms of a column (x) of the tile, from a term (y) on that is a multiple of that count.
void readWeights(uvec2 place, uint count) {
    uint column = packedColumn(place.x), term = RAGGED_DEPTH ? min(place.y, depth - 1 & -count) : place.y;
    float scale = scaleAt(column, term), zeroPoint = zeroPointAt(column, term);
    uint inAWord = min(count, WORD_TERMS);
    EACH(number, count / inAWord) {
        uint word = readPiece(RIGHT, 4, startOfColumn(column) / 4 + term / WORD_TERMS + number).x;
        if (count < WORD_TERMS) word >>= term % WORD_TERMS * WEIGHT_BITS;
        EACH(i, inAWord) vector[number * inAWord + i] = uvec2(floatBitsToUint(weightIn(word, i, zeroPoint) * scale), 0);
    }
}
