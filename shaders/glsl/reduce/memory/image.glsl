// Images. Offsets count elements as if the texels were in a buffer, row after row.

bool isImage(uint operand) { return operand == INPUT ? INPUT_IMAGE : operand == OUTPUT && OUTPUT_IMAGE; }

ivec2 texelAt(uint operand, uint offset) {
    uint texel = HAS(operand, ONE_CHANNEL) ? offset : offset / 4, row = quotientBy(texel, IMAGE_WIDTH_AT(operand) + 1);
    return ivec2(texel - row * table(IMAGE_WIDTH_AT(operand)), row);
}

// Only float32 kernels get images. The others go through the bits, so that this compiles for them too.
Value valueOfChannel(float channel) { return decode(TYPE_Float32, uvec2(floatBitsToUint(channel), 0), 0); }
float channelOfValue(Value value) { return uintBitsToFloat(encode(TYPE_Float32, value).x); }

vec4 readTexel(uint operand, uint offset) {
    ivec2 at = texelAt(operand, offset);
    return operand == INPUT ? texelFetch(inputTexels, at, 0) : imageLoad(outputTexels, at);
}

void writeTexel(uint offset, vec4 texel) {
    // Rounded here, because the rounding of an image store is the driver's choice, and by integers, because NVIDIA's
    // driver drops a conversion there and back.
    if (TYPE_OF(OUTPUT) == TYPE_Float16) EACH(channel, 4) {
        texel[channel] = decodeFloat(TYPE_Float16, roundToHalf(texel[channel]), 0);
    }
    imageStore(outputTexels, texelAt(OUTPUT, offset), texel);
}
