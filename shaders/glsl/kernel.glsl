// The layers of a kernel, from the bottom up. The build puts the operator's file in place of THE_OPERATOR.

#include "interface.glsl"

#include "math/wide.glsl"
#if !INTEGER
#include "math/real.glsl"
#endif

#include "memory/address.glsl"
#include "memory/types.glsl"
#include "memory/buffer.glsl"
#include "memory/image.glsl"
#include "memory/vector.glsl"

#include "layers/place.glsl"
#include "layers/runs.glsl"
#include "layers/tile.glsl"
#include "operators/THE_OPERATOR.glsl"
#include "layers/state.glsl"
#include "layers/subgroup.glsl"
#include "layers/workgroup.glsl"
#include "layers/partials.glsl"
#include "layers/walk.glsl"
