// From a slot and a step to an operand's element offset, by the table that the planner wrote.
// An operand's entry holds its base and then, each if its format says so: kept strides, reduced strides, the stride
// within a vector, the stride of a pack (for CHANNEL, where the channels or a ragged axis end), and an image's width
// and divisor.

uint formatOf(uint operand) {
    return operand == 0 ? FORMATS_0 : operand == 1 ? FORMATS_1 : operand == 2 ? FORMATS_2
         : operand == 3 ? FORMATS_3 : operand == 4 ? FORMATS_4 : operand == 5 ? FORMATS_5
         : operand == 6 ? FORMATS_6 : operand == 7 ? FORMATS_7 : FORMATS_8;
}

#define TYPE_OF(format) ((format) & TYPE_BITS)
#define HAS(format, bits) (((format) & (bits)) != 0)
#define PRESENT(operand) (BOUND(operand) && formatOf(operand) != 0)

uint table(uint at) {
    uint spilled = max(at, PUSH_WORDS) - PUSH_WORDS;
    return at < PUSH_WORDS ? push.table[min(at, PUSH_WORDS - 1)] : spill.quads[spilled / 4][spilled % 4];
}

#define KEPT_STRIDES(format) (((format) >> ENTRY_SHIFT) + 1)
#define REDUCED_STRIDES(format) (KEPT_STRIDES(format) + KEPT_RANK * uint(HAS(format, ALONG_KEPT)))
#define VECTOR_STRIDE(format) (REDUCED_STRIDES(format) + REDUCED_RANK * uint(HAS(format, ALONG_REDUCED)))
#define PACK_STRIDE(format) (VECTOR_STRIDE(format) + uint(HAS(format, STRIDED)))
#define IMAGE_WIDTH(format) (PACK_STRIDE(format) + uint(HAS(format, PACKED)))

uint quotient(uint dividend, uint divisorAt) {
    uint high, low;
    umulExtended(dividend, table(divisorAt), high, low);
    return (high + dividend) >> table(divisorAt + 1);
}

// Where a vector is, for any operand: `ahead` times `apart` steps on from `step`. That leaves each of a tile's loads
// one multiplication, with EVEN_STEPS. A `whole` vector is known not to be ragged.
struct Position { uint slot, step, ahead, apart, channel; bool whole; };

// Axes come innermost first. Each stride has the span of the axis inside it taken off, so no remainder is needed.
uint offsetOf(uint format, Position position) {
    uint offset = table(format >> ENTRY_SHIFT), slot = position.slot;
    uint step = position.step + (OPTION(EVEN_STEPS) ? 0 : position.ahead * position.apart), apart = position.apart, stride = 0;
    if (HAS(format, ALONG_KEPT)) EACH(axis, KEPT_RANK) {
        if (axis > 0) slot = quotient(slot, 2 * (axis - 1));
        offset += slot * table(KEPT_STRIDES(format) + axis);
    }
    if (HAS(format, ALONG_REDUCED)) EACH(axis, REDUCED_RANK) {
        if (axis > 0) step = quotient(step, 2 * (KEPT_RANK + axis - 2));
        if (axis > 0) apart = quotient(apart, 2 * (KEPT_RANK + axis - 2));
        offset += step * table(REDUCED_STRIDES(format) + axis);
        stride += apart * table(REDUCED_STRIDES(format) + axis);
    }
    return OPTION(EVEN_STEPS) ? offset + position.ahead * stride : offset;
}

Position positionOf(uint slot, uint step, uint ahead, uint apart) {
    Position position = Position(slot, step, ahead, apart, 0, false);
    if (FORMATS_8 != 0) position.channel = offsetOf(FORMATS_8, position);
    return position;
}

Position positionOf(uint slot, uint step) { return positionOf(slot, step, 0, 0); }

uint channelOf(Position position, uint lane) {
    return position.channel + (HAS(FORMATS_8, STRIDED) ? lane * table(VECTOR_STRIDE(FORMATS_8)) : 0);
}

#define CHANNELS table(PACK_STRIDE(FORMATS_8))

// False for the lanes of a ragged vector that are past the end.
bool laneExists(Position position, uint lane) {
    return !OPTION(RAGGED) || lane == 0 || position.whole || lane < CHANNELS - position.channel;
}

// The offset of one lane of the vector at `offset`.
uint laneOffset(uint format, Position position, uint offset, uint lane) {
    if (HAS(format, STRIDED)) offset += lane * table(VECTOR_STRIDE(format));
    if (!HAS(format, PACKED)) return offset;
    uint channel = channelOf(position, lane);
    return offset + channel / 4 * table(PACK_STRIDE(format)) + channel % 4;
}
