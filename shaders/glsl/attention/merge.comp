#version 450
// Merges the parts of an attention whose keys were split. A workgroup takes one row. The parts' results are in the place of
// the keys, and ACROSS invocations share each.

#include "attention/interface.glsl"
#include "attention/kernel.glsl"

const uint SLICES = WORKGROUP_SIZE / ACROSS, OWN_PARTS = TILE_KEYS / SLICES;

#include "attention/slices.glsl"

void main() {
    if (!findTile()) return;
    uint slice = gl_LocalInvocationID.x / ACROSS, quad = min(gl_LocalInvocationID.x % ACROSS, VALUE_QUADS - 1);
    float reference = LEAST_REFERENCE, total = 0.0;
    vec4 sums = vec4(0.0);
    [[dont_unroll]] for (uint firstPart = slice; firstPart < endKey; firstPart += TILE_KEYS) EACH(i, OWN_PARTS) {
        uint part = firstPart + i * SLICES, at = offsetOfLine(KEYS, part) / 4;
        vec4 itsSums = uintBitsToFloat(readPiece(KEYS, 16, at + quad));
        vec2 its = uintBitsToFloat(readPiece(KEYS, 16, at + VALUE_QUADS).xy);
        its.x = mix(NEGATIVE_INFINITY, its.x, part < endKey);
        float raised = max(reference, its.x), ownFactor = weightOf(reference, raised), itsFactor = weightOf(its.x, raised);
        sums = fma(itsSums, vec4(itsFactor), sums * ownFactor);
        total = fma(its.y, itsFactor, total * ownFactor);
        reference = raised;
    }
    if (gl_LocalInvocationID.x % ACROSS < VALUE_QUADS) slices[slice][0][quad] = sums;
    if (gl_LocalInvocationID.x % ACROSS == 0) slices[slice][0][VALUE_QUADS] = vec4(reference, total, 0.0, 0.0);
    finishSlices();
}
