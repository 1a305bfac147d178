// What a map shares with its planner. src/map.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_UINT(BLOCK_COLUMNS);
CONSTANT_UINT(BLOCK_ROWS);
CONSTANT_UINT(BLOCKS);
CONSTANT_UINT(SIDE_BY_SIDE);

#include "expression/interface.glsl"
