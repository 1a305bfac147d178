// Fragments: the cooperative matrices of a subgroup. The shader that includes this has the three constants of their shape.
// A *half* is an element of a factor: a float16 or, with the define BFLOAT16, a bfloat16.

#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_shader_subgroup_basic : require

#if BFLOAT16
#extension GL_EXT_bfloat16 : require
#define Half bfloat16_t
const uint TYPE_OF_HALVES = TYPE_Bfloat16;

uint pairOfHalves(float low, float high) { return roundToBfloat(low, false) >> 16 | roundToBfloat(high, false) & 0xffff0000u; }
#else
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Half float16_t
const uint TYPE_OF_HALVES = TYPE_Float16;

uint pairOfHalves(float low, float high) {
    return NATIVE_HALF ? packHalf2x16(vec2(low, high)) : roundToHalf(low) | roundToHalf(high) << 16;
}
#endif

#define LeftFragment coopmat<Half, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_DEPTH, gl_MatrixUseA>
#define RightFragment coopmat<Half, gl_ScopeSubgroup, FRAGMENT_DEPTH, FRAGMENT_COLUMNS, gl_MatrixUseB>
#define SumFragment coopmat<float, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_COLUMNS, gl_MatrixUseAccumulator>
#define NarrowSumFragment coopmat<Half, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_COLUMNS, gl_MatrixUseAccumulator>

#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

// So many are a piece of shared memory.
const uint PIECE_HALVES = 8;
