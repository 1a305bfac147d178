// Push constants, specialization constants and bindings. src/interface.rs says what each field means.

#extension GL_EXT_control_flow_attributes : require
#if STORAGE_16BIT
#extension GL_EXT_shader_16bit_storage : require
#endif
#if SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
#if INPUT_IMAGE
#extension GL_EXT_samplerless_texture_functions : require
#endif

layout(local_size_x = THREADGROUP_SIZE) in;
#ifndef REFLECTING
layout(local_size_x_id = 0) in;
#endif

layout(constant_id = 0) const uint THREADS = THREADGROUP_SIZE;
layout(constant_id = 1) const uint VECTOR = 4;
layout(constant_id = 2) const uint STEPS = 1;
layout(constant_id = 3) const uint FULL_STEPS = 0;
layout(constant_id = 4) const uint SLOTS = 1;
layout(constant_id = 5) const uint KEPT_RANK = 1;
layout(constant_id = 6) const uint REDUCED_RANK = 1;
layout(constant_id = 7) const uint SOURCE = FROM_CHUNK;
layout(constant_id = 8) const uint OPTIONS = 0;
layout(constant_id = 9) const uint SUBGROUP = 0;
layout(constant_id = 10) const uint SHARED_STATES = 1;
layout(constant_id = 11) const uint SHARED_CELLS = 1;
layout(constant_id = 12) const uint SHARED_WORDS = 1;
layout(constant_id = 13) const uint STAGE_PARTS = 1;
layout(constant_id = 14) const uint RUN = 1;
layout(constant_id = 15) const uint RUN_WORDS = 0;
layout(constant_id = 16) const uint RUN_PIECE = 1;
layout(constant_id = 17) const uint FORMATS_0 = 0;
layout(constant_id = 18) const uint FORMATS_1 = 0;
layout(constant_id = 19) const uint FORMATS_2 = 0;
layout(constant_id = 20) const uint FORMATS_3 = 0;
layout(constant_id = 21) const uint FORMATS_4 = 0;
layout(constant_id = 22) const uint FORMATS_5 = 0;
layout(constant_id = 23) const uint FORMATS_6 = 0;
layout(constant_id = 24) const uint FORMATS_7 = 0;
layout(constant_id = 25) const uint FORMATS_8 = 0;

layout(push_constant) uniform Push {
    uvec2 count;
    uvec2 start;
    uvec2 constant;
    uvec2 scale;
    uint slots;
    uint steps;
    uint chunkSteps;
    uint chunksFirst;
    uint keptLanes;
    uint digits[4];
    uint partials;
    uint partial;
    uint table[PUSH_WORDS];
} push;

layout(binding = SPILL) uniform Spill { uvec4 quads[SPILL_WORDS / 4]; } spill;

// A buffer is seen as words, pairs, quads and, with 16-bit storage, halves.
#define BLOCK(slot, access, type, name) layout(binding = slot) access buffer name##Block { type at[]; } name;
#if defined(REFLECTING)
#define OTHER_VIEWS(slot, access, name)
#elif STORAGE_16BIT
#define OTHER_VIEWS(slot, access, name) \
    BLOCK(slot, access, uvec2, name##Pairs) BLOCK(slot, access, uvec4, name##Quads) BLOCK(slot, access, int16_t, name##Halves)
#else
#define OTHER_VIEWS(slot, access, name) BLOCK(slot, access, uvec2, name##Pairs) BLOCK(slot, access, uvec4, name##Quads)
#endif
#define BUFFER(slot, access, name) BLOCK(slot, access, uint, name##Words) OTHER_VIEWS(slot, access, name)
#define BOUND(slot) ((BINDINGS >> slot & 1) != 0)

#if INPUT_IMAGE
layout(binding = INPUT) uniform texture2D inputImage;
#else
BUFFER(INPUT, restrict readonly, input)
#endif
#if OUTPUT_IMAGE
layout(binding = OUTPUT, rgba32f) uniform restrict image2D outputImage;
#else
BUFFER(OUTPUT, restrict, output)
#endif
#if BOUND(EXTRA)
BUFFER(EXTRA, restrict readonly, extra)
#endif
#if BOUND(SCALE)
BUFFER(SCALE, restrict readonly, scale)
#endif
#if BOUND(BIAS)
BUFFER(BIAS, restrict readonly, bias)
#endif
#if BOUND(SUM)
BUFFER(SUM, restrict, sum)
#endif
#if BOUND(MEAN)
BUFFER(MEAN, restrict, mean)
#endif
#if BOUND(INV_STD_DEV)
BUFFER(INV_STD_DEV, restrict, invStdDev)
#endif
#if BOUND(SCRATCH)
BLOCK(SCRATCH, , uint, scratchWords)
BLOCK(ARRIVALS, restrict coherent, uint, arrivalsWords)
#ifndef REFLECTING
BLOCK(SCRATCH, coherent, uint, sharedScratchWords)
#endif
#endif

// A loop whose count is known once the pipeline is specialized. Arrays that it indexes stay in registers.
// No loop may break or continue: see src/specialize/mod.rs.
#define EACH(index, count) [[unroll]] for (uint index = 0; index < (count); ++index)
#define OPTION(bit) ((OPTIONS & (bit)) != 0)
#define IS(name) (REDUCE_OPERATOR_TYPE == OP_##name)
