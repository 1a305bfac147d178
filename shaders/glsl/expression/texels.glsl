// An output that is an image.

vec4 loadOutputTexel(uint offset) { return imageLoad(outputTexels, texelAt(OUTPUT, offset / TEXEL_CHANNELS)); }

// IEC 61966-2-1, from 0 to 1.
float encodedAsSrgb(float linear) {
    return mix(1.055 * exp2(log2(max(linear, 0.003)) * (1.0 / 2.4)) - 0.055, 12.92 * linear, linear <= 0.0031308);
}

// It is rounded here, because the rounding of an image store is the driver's choice.
float encodedChannel(uint channel, uvec2 element) {
    if (TYPE_OF(OUTPUT) == TYPE_Float16) element = converted(TYPE_Float32, TYPE_Float16, element);
    float value = uintBitsToFloat(element.x);
    if (TEXEL_ENCODING == ENCODING_FLOAT) return value;
    value = mix(clamp(value, 0.0, 1.0), 0.0, (element.x & FLOAT_MAGNITUDE) > FLOAT_INFINITY);
    if (TEXEL_ENCODING == ENCODING_SRGB8 && channel < 3) value = encodedAsSrgb(value);
    return roundEven(value * 255.0) * (1.0 / 255.0);
}

// Stores the first channels of `vector`.
void storeTexel(uint offset) {
    vec4 texel = vec4(0, 0, 0, 1);
    EACH(channel, TEXEL_CHANNELS) texel[channel] = encodedChannel(channel, vector[channel]);
    imageStore(outputTexels, texelAt(OUTPUT, offset / TEXEL_CHANNELS), SWAPS_RED_AND_BLUE ? texel.bgra : texel);
}
