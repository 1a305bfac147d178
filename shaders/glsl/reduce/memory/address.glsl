// From a segment and a step to an operand's element offset, by the table that the planner wrote.
//
// The table starts with a divisor, of two words, for each kept and then each reduced axis but the outermost. Then comes
// an entry for each operand. It holds the operand's base and then, each if its format says so: kept strides, reduced
// strides, the stride within a vector, the stride of a pack, and an image's width with its divisor. The entry of
// COORDINATE has the extent of its axis in the place of a pack's stride, and that of BOUNDS may have there
// what layers/stretch.glsl reads.

#define FORMAT_OF(operand) CONSTANT_AT(FORMATS, operand)
#define TYPE_OF(operand) (FORMAT_OF(operand) & TYPE_BITS)
#define HAS(operand, flag) ((FORMAT_OF(operand) & (flag)) != 0)
#define IS_PRESENT(operand) (FORMAT_OF(operand) != 0)

uint table(uint at) {
    if (at < PUSHED_TABLE_WORDS) return push.table[at];
    at -= PUSHED_TABLE_WORDS;
    return tableRest.quads[at / 4][at % 4];
}

// Where the parts of an operand's entry are.
#define BASE_AT(operand) (FORMAT_OF(operand) >> ENTRY_SHIFT)
#define KEPT_STRIDES_AT(operand) (BASE_AT(operand) + 1)
#define REDUCED_STRIDES_AT(operand) (KEPT_STRIDES_AT(operand) + (HAS(operand, ALONG_KEPT) ? KEPT_RANK : 0))
#define VECTOR_STRIDE_AT(operand) (REDUCED_STRIDES_AT(operand) + (HAS(operand, ALONG_REDUCED) ? REDUCED_RANK : 0))
#define PACK_STRIDE_AT(operand) (VECTOR_STRIDE_AT(operand) + uint(HAS(operand, STRIDED)))
#define IMAGE_WIDTH_AT(operand) (PACK_STRIDE_AT(operand) + uint(HAS(operand, PACKED)))

// `dividend` over the divisor that starts at the word `at`.
uint quotientBy(uint dividend, uint at) { return quotient(dividend, table(at), table(at + 1)); }

// Where a vector is, for any operand.
struct Position {
    uint segment;
    // Its step is `step + ahead * apart`. With EVEN_STEPS, the vectors of a tile share the offsets of `step` and of
    // `apart`, which leaves each one multiplication.
    uint step, ahead, apart;
    // The offset of COORDINATE: how far along the packed or the ragged axis it starts.
    uint coordinate;
    // Whether it is known not to be ragged.
    bool isWhole;
};

// Axes come innermost first. Each stride has the span of the axis inside it taken off, so no remainder is needed.
uint offsetOf(uint operand, Position position) {
    uint offset = table(BASE_AT(operand)), segment = position.segment;
    uint step = position.step + (EVEN_STEPS ? 0 : position.ahead * position.apart);
    uint apart = position.apart, offsetApart = 0;
    if (HAS(operand, ALONG_KEPT)) EACH(axis, KEPT_RANK) {
        if (axis > 0) segment = quotientBy(segment, 2 * (axis - 1));
        offset += segment * table(KEPT_STRIDES_AT(operand) + axis);
    }
    if (HAS(operand, ALONG_REDUCED)) EACH(axis, REDUCED_RANK) {
        if (axis > 0) {
            uint divisorAt = 2 * (KEPT_RANK - 1 + axis - 1);
            step = quotientBy(step, divisorAt);
            apart = quotientBy(apart, divisorAt);
        }
        uint stride = table(REDUCED_STRIDES_AT(operand) + axis);
        offset += step * stride;
        offsetApart += apart * stride;
    }
    return EVEN_STEPS ? offset + position.ahead * offsetApart : offset;
}

Position positionOf(uint segment, uint step, uint ahead, uint apart) {
    Position position = Position(segment, step, ahead, apart, 0, false);
    if (IS_PRESENT(COORDINATE)) position.coordinate = offsetOf(COORDINATE, position);
    return position;
}

Position positionOf(uint segment, uint step) { return positionOf(segment, step, 0, 0); }

// With STRETCH_LENGTH: the team's elements in this dispatch.
uint ownLength;

// The number of channels, or the extent of the ragged axis.
uint coordinateEnd() { return STRETCH == STRETCH_LENGTH && !VECTOR_IS_KEPT ? ownLength : table(PACK_STRIDE_AT(COORDINATE)); }

uint coordinateOf(Position position, uint component) {
    return position.coordinate + (HAS(COORDINATE, STRIDED) ? component * table(VECTOR_STRIDE_AT(COORDINATE)) : 0);
}

// False for the components of a ragged vector that are past the end of its axis.
bool componentExists(Position position, uint component) {
    if (!RAGGED || component == 0 || position.isWhole) return true;
    return component < coordinateEnd() - position.coordinate;
}

// The offset of one component of the vector at `offset`.
uint componentOffset(uint operand, Position position, uint offset, uint component) {
    if (HAS(operand, STRIDED)) offset += component * table(VECTOR_STRIDE_AT(operand));
    if (!HAS(operand, PACKED)) return offset;
    uint channel = coordinateOf(position, component);
    return offset + channel / 4 * table(PACK_STRIDE_AT(operand)) + channel % 4;
}
