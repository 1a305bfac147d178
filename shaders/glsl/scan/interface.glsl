// What a scan shares with its planner. src/scan.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_UINT(LANES);
CONSTANT_UINT(SQUAD);
CONSTANT_UINT(SUBGROUP_SIZE);
CONSTANT_UINT(TILES);
CONSTANT_UINT(VECTOR);
CONSTANT_BOOL(SEGMENTS_ADJOIN);
CONSTANT_BOOL(PREFETCHES);
CONSTANT_UINT(PASS);
CONSTANT_UINT(POLLS);
CONSTANT_UINT(KIND);
CONSTANT_BOOL(IS_EXCLUSIVE);
CONSTANT_BOOL(IS_REVERSED);
CONSTANT_UINT(LENGTHS);

#define HAS_SECOND_OUTPUT
#include "expression/interface.glsl"

VIEW(TOTALS, , uint, totalsWords)
VIEW(BOARD, restrict coherent, uint, boardWords)
