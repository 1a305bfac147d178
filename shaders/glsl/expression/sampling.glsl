// Operands that are images. Offsets count elements as if the texels were in a buffer, row after row.

ivec2 texelAt(uint operand, uint texel) {
    uint column = takeDigit(texel, imageWidths[operand]);
    return ivec2(column, texel);
}

uvec2 sampleElement(uint operand, uint offset) {
    return uvec2(floatBitsToUint(texelFetch(sampledTexels, texelAt(operand, offset / 4), 0)[offset % 4]), 0);
}
