// What the select family shares with its planner. src/select.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_UINT(PASS);
CONSTANT_BOOL(LEAST_WINS);
CONSTANT_UINT(STEPS);
CONSTANT_UINT(VECTOR);
CONSTANT_UINT(LANES);
CONSTANT_BOOL(SEGMENTS_ADJOIN);
CONSTANT_UINT(LEVELS);
CONSTANT_UINT(CAPACITY);
CONSTANT_UINT(SAMPLES);
CONSTANT_UINT(MOST_CHOSEN);
CONSTANT_UINT(LENGTHS);
CONSTANT_UINT(MASK);

#define HAS_SECOND_OUTPUT
#include "expression/interface.glsl"

VIEW(SOURCE, readonly, uint, sourceWords)
VIEW(TARGET, , uint, targetWords)
