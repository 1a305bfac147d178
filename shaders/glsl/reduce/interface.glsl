// What the reduce family shares with its planner. src/reduce/interface.rs says what each part means.

#include "common/prelude.glsl"

CONSTANT_UINT(VECTOR);
CONSTANT_UINT(TILE_STEPS);
CONSTANT_UINT(FULL_STEPS);
CONSTANT_UINT(SEGMENTS);
CONSTANT_UINT(KEPT_RANK);
CONSTANT_UINT(REDUCED_RANK);

CONSTANT_UINT(SOURCE);
CONSTANT_UINT(SINK);
CONSTANT_UINT(STRETCH);
CONSTANT_BOOL(LAST_MERGES);
CONSTANT_BOOL(SEGMENTS_ADJOIN);
CONSTANT_BOOL(USES_BOARD);
CONSTANT_UINT(POLLS);
CONSTANT_UINT(NOTE_WORDS);
CONSTANT_UINT(RESIDENT_TILES);
CONSTANT_UINT(CHUNKS_AHEAD);
CONSTANT_UINT(AHEAD_LOADS);

CONSTANT_BOOL(VECTOR_IS_KEPT);
CONSTANT_BOOL(RAGGED);
CONSTANT_BOOL(OVERHANGS);
CONSTANT_BOOL(INTERLEAVED);
CONSTANT_BOOL(EVEN_STEPS);
CONSTANT_BOOL(PREFETCH_AFFINE);

CONSTANT_BOOL(SCALED);
CONSTANT_BOOL(UPDATE);
CONSTANT_BOOL(SELECT_LAST);
CONSTANT_BOOL(ZERO_EMPTY_ROWS);
CONSTANT_BOOL(FIRST_POWER);
CONSTANT_BOOL(LONG_INDEX);
CONSTANT_BOOL(WIDE_RANGE);
CONSTANT_BOOL(WIDE_LOGITS);
CONSTANT_BOOL(NARROW_RESULTS);
CONSTANT_BOOL(LOADS_READ_EXTRA);
CONSTANT_BOOL(RESULTS_READ_BIAS);

CONSTANT_BOOL(NATIVE_HALF);
CONSTANT_BOOL(EXP2_DROPS_NAN);
CONSTANT_BOOL(STORAGE_16BIT);
CONSTANT_BOOL(INPUT_IMAGE);
CONSTANT_BOOL(OUTPUT_IMAGE);

CONSTANT_UINT(SUBGROUP_SIZE);
CONSTANT_UINT(EXCHANGE_STATES);
CONSTANT_UINT(EXCHANGE_CELLS);
CONSTANT_UINT(EXCHANGE_WORDS);

CONSTANT_UINT(STORE_PATH);
CONSTANT_UINT(STORE_TURNS);

CONSTANT_UINT(RUN_ELEMENTS);
CONSTANT_UINT(RUN_WORDS);
CONSTANT_UINT(RUN_PIECE_WORDS);

layout(push_constant) uniform Push {
    uvec2 count;
    uvec2 firstIndex;
    uvec2 epsilonOrP;
    uvec2 scale;
    uint segments;
    uint steps;
    uint chunkSteps;
    uint chunksFirst;
    uint teams;
    uint innerTeams;
    uint innerLanes;
    uint outerTeams;
    uint outerLanes;
    uint partials;
    uint firstPartial;
    uint table[PUSHED_TABLE_WORDS];
} push;

#include "common/buffers.glsl"

// None is `restrict`: an output may lie over an input, and each buffer has several views.
READ_BUFFER(INPUT, readonly, input)
READ_BUFFER(EXTRA, readonly, extra)
READ_BUFFER(SCALE, readonly, scale)
READ_BUFFER(BIAS, readonly, bias)
READ_BUFFER(MASK, readonly, mask)
READ_BUFFER(BOUNDS, readonly, bounds)
WRITTEN_BUFFER(OUTPUT, , output)
WRITTEN_BUFFER(SUM, , sum)
WRITTEN_BUFFER(MEAN, , mean)
WRITTEN_BUFFER(SECOND, , second)

layout(binding = INPUT_TEXELS) uniform texture2D inputTexels;
layout(binding = OUTPUT_TEXELS, rgba32f) uniform restrict image2D outputTexels;
layout(binding = TABLE_REST) uniform TableRest { uvec4 quads[TABLE_WORDS / 4]; } tableRest;

VIEW(PARTIALS, , uint, partialsWords)
VIEW(BOARD, restrict coherent, uint, boardWords)
VIEW(REPORT, restrict, uint, reportWords)
#ifndef REFLECTING
// Within one dispatch, workgroups see each other's writes only through a coherent view.
VIEW(PARTIALS, coherent, uint, coherentPartialsWords)
#endif

// Whether the module is compiled for an operator, as in IS(Softmax). The preprocessor can evaluate it too.
#define IS(name) (REDUCE_OPERATOR_TYPE == OP_##name)
#define IS_A_SOFTMAX (IS(Softmax) || IS(LogSoftmax))
