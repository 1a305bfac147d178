// An output that is an image. A block is the four channels of a texel, and offsets count elements as if the texels were in
// a buffer, row after row.

ivec2 texelAt(uint offset) {
    uint row = quotient(offset / 4, imageWidth.multiplier, imageWidth.shift);
    return ivec2(offset / 4 - row * imageWidth.count, row);
}

// Whether the expression is given what the texel holds.
bool readsTexels() {
    bool isGiven = false;
    EACH(instruction, INSTRUCTIONS) if (FUNCTION_OF(CODE, instruction) == FUNCTION_GIVEN) isGiven = true;
    return isGiven;
}

vec4 heldTexel(uint offset) { return readsTexels() ? imageLoad(outputTexels, texelAt(offset)) : vec4(0); }

// Stores `vector`. It is rounded here, because the rounding of an image store is the driver's choice.
void storeTexel(uint offset) {
    vec4 texel;
    EACH(channel, 4) {
        uvec2 element = vector[channel];
        if (TYPE_OF(OUTPUT) == TYPE_Float16) element = converted(TYPE_Float32, TYPE_Float16, element);
        texel[channel] = uintBitsToFloat(element.x);
    }
    imageStore(outputTexels, texelAt(offset), texel);
}
