#version 450
// Measures the device for the benchmark: a plain read or copy, sharing no code with the kernels.

#include "probe/interface.glsl"

void main() {
    uint workgroup = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint first = workgroup * WORKGROUP_SIZE * QUADS_PER_INVOCATION + gl_LocalInvocationID.x;
    if (first + (QUADS_PER_INVOCATION - 1) * WORKGROUP_SIZE >= push.quads) return;
    uvec4 quads[QUADS_PER_INVOCATION];
    uvec4 folded = uvec4(0);
    EACH(i, QUADS_PER_INVOCATION) quads[i] = inputQuads.at[first + i * WORKGROUP_SIZE];
    EACH(i, QUADS_PER_INVOCATION) {
        if (COPIES) outputQuads.at[first + i * WORKGROUP_SIZE] = quads[i];
        folded ^= quads[i];
    }
    // A store that all but never happens keeps the loads alive.
    if (folded == uvec4(0x243f6a88u, 0x85a308d3u, 0x13198a2eu, 0x03707344u)) outputQuads.at[0].x = 0;
}
