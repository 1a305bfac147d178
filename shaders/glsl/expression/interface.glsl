// What all families but reduce share with their planners. src/expression.rs says what each part means.

#define STORAGE_16BIT (CONSTANT_AT(COMMON, AT_STORAGE_16BIT) != 0)
#define NATIVE_HALF (CONSTANT_AT(COMMON, AT_NATIVE_HALF) != 0)
#define RANK CONSTANT_AT(COMMON, AT_RANK)
#define OPERANDS CONSTANT_AT(COMMON, AT_OPERANDS)
#define INSTRUCTIONS CONSTANT_AT(COMMON, AT_INSTRUCTIONS)

#define FORMAT_WORD(operand, word) CONSTANT_AT(COMMON, AT_FORMATS + (operand) * ENTRY_WORDS + (word))
#define TYPE_OF(operand) FORMAT_WORD(operand, 0)
#define REACH_OF(operand) FORMAT_WORD(operand, 1)
#define MOVES(operand, axis) ((FORMAT_WORD(operand, 2) >> (axis) & 1) != 0)
#define IS_A_TABLE(operand) any(bvec2(REACH_OF(operand) == REACH_TABLE, REACH_OF(operand) == REACH_SAMPLED))

#define TEXEL_CHANNELS (FORMAT_WORD(OUTPUT, 3) & 0xff)
#define SWAPS_RED_AND_BLUE ((FORMAT_WORD(OUTPUT, 3) >> 8 & 0xff) != 0)
#define TEXEL_ENCODING (FORMAT_WORD(OUTPUT, 3) >> 16)

#define CODE (ID_COMMON + AT_CODE)

const uint OUTPUT = 0;

layout(push_constant) uniform Push { uint words[PUSHED_WORDS]; } push;

#include "common/buffers.glsl"

#ifndef OUTPUT_ACCESS
#define OUTPUT_ACCESS
#endif
WRITTEN_BUFFER(OPERAND_0, OUTPUT_ACCESS, operand0)
READ_BUFFER(OPERAND_1, readonly, operand1)
#ifdef HAS_SECOND_OUTPUT
WRITTEN_BUFFER(OPERAND_2, , operand2)
#else
READ_BUFFER(OPERAND_2, readonly, operand2)
#endif
READ_BUFFER(OPERAND_3, readonly, operand3)
READ_BUFFER(OPERAND_4, readonly, operand4)
READ_BUFFER(OPERAND_5, readonly, operand5)
READ_BUFFER(OPERAND_6, readonly, operand6)
READ_BUFFER(OPERAND_7, readonly, operand7)
READ_BUFFER(OPERAND_8, readonly, operand8)
READ_BUFFER(OPERAND_9, readonly, operand9)

layout(binding = OUTPUT_TEXELS, rgba32f) uniform restrict image2D outputTexels;
layout(binding = SAMPLED_TEXELS) uniform texture2D sampledTexels;
layout(binding = TABLE) uniform Table { uvec4 at[TABLE_WORDS / 4]; } table;
layout(binding = REPORT) buffer Report { uint at[]; } report;
