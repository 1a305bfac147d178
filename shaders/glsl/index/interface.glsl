// What a scatter shares with its planner. src/index.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_BOOL(COMBINES);

// An invocation reads what it has written, perhaps with atomics.
#define OUTPUT_ACCESS coherent
#include "expression/interface.glsl"
