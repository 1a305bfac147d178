// What a scan shares with its planner. src/scan.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_UINT(LANES);
CONSTANT_BOOL(SEGMENTS_ADJOIN);
CONSTANT_UINT(PASS);
CONSTANT_BOOL(MULTIPLIES);
CONSTANT_BOOL(IS_EXCLUSIVE);

#include "expression/interface.glsl"
