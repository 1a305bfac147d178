// Images. Offsets count elements as if the texels were in a buffer, row after row.

#if INPUT_IMAGE || OUTPUT_IMAGE
ivec2 texelOf(uint format, uint offset) {
    uint texel = HAS(format, ONE_CHANNEL) ? offset : offset / 4, row = quotient(texel, IMAGE_WIDTH(format) + 1);
    return ivec2(texel - row * table(IMAGE_WIDTH(format)), row);
}

#define IS_IMAGE(operand) (operand == INPUT && INPUT_IMAGE != 0 || operand == OUTPUT && OUTPUT_IMAGE != 0)

vec4 readTexel(uint operand, uint format, uint offset) {
    vec4 texel = vec4(0.0);
#if INPUT_IMAGE
    if (operand == INPUT) texel = texelFetch(inputImage, texelOf(format, offset), 0);
#endif
#if OUTPUT_IMAGE && !NORMALIZES
    if (operand == OUTPUT) texel = imageLoad(outputImage, texelOf(format, offset));
#endif
    return texel;
}
#endif

#if OUTPUT_IMAGE
void writeTexel(uint format, uint offset, vec4 texel) {
    // Rounded here, because the rounding of an image store is the driver's choice, and by integers, because NVIDIA's
    // driver drops a conversion there and back.
    if (TYPE_OF(format) == TYPE_Float16) EACH(lane, 4) texel[lane] = decodeFloat(TYPE_Float16, roundToHalf(texel[lane]), 0);
    imageStore(outputImage, texelOf(format, offset), texel);
}
#endif
