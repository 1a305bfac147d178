// What every shader starts with. src/specialize/mod.rs lists the GLSL that may follow.

// The specializer takes away the capability of each of these wherever the constants leave it unused.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_shuffle : require

// Specialization constants. Their ids come from the family's interface in Rust, which also says what each means.
#define CONSTANT_UINT(name) layout(constant_id = ID_##name) const uint name = 1
#define CONSTANT_BOOL(name) layout(constant_id = ID_##name) const bool name = false

// An element of a constant that is an array. This buffer is no memory: the specializer folds every read of it.
layout(set = CONSTANTS_SET, binding = 0) readonly buffer ConstantWords { uint constantWords[]; };
#define CONSTANT_AT(name, index) constantWords[ID_##name + (index)]

layout(local_size_x = THREADGROUP_SIZE) in;
#ifndef REFLECTING
layout(local_size_x_id = ID_WORKGROUP_SIZE) in;
#endif
CONSTANT_UINT(WORKGROUP_SIZE);

// A loop whose count follows from the constants. It is unrolled, so the arrays that it indexes stay in registers.
#define EACH(index, count) [[unroll]] for (uint index = 0; index < (count); ++index)
