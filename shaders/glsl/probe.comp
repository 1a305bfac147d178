#version 450
// Measures the device for the benchmark: a plain read or copy of `steps` quads, sharing no code with the kernels.

#include "interface.glsl"

void main() {
    uint first = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * THREADS * STEPS + gl_LocalInvocationID.x;
    if (first + (STEPS - 1) * THREADS >= push.steps) return;
    uvec4 quads[STEPS];
    uvec4 folded = uvec4(0);
    EACH(i, STEPS) quads[i] = inputQuads.at[first + i * THREADS];
    EACH(i, STEPS) {
        if (OPTION(UPDATE)) outputQuads.at[first + i * THREADS] = quads[i];
        folded ^= quads[i];
    }
    // A store that all but never happens keeps the loads alive.
    if (folded == uvec4(0x243f6a88u, 0x85a308d3u, 0x13198a2eu, 0x03707344u)) outputWords.at[0] = 0;
}
