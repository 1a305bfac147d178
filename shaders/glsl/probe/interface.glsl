// What a probe shares with its planner. src/probe.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_UINT(QUADS_PER_INVOCATION);
CONSTANT_BOOL(COPIES);

layout(push_constant) uniform Push { uint quads; } push;

layout(binding = INPUT) restrict readonly buffer Input { uvec4 at[]; } inputQuads;
layout(binding = OUTPUT) restrict buffer Output { uvec4 at[]; } outputQuads;
