// The layers of a kernel, from the bottom up. docs/architecture.md has their vocabulary.

#include "reduce/interface.glsl"

#include "common/divide.glsl"
#include "common/types.glsl"
#include "common/math/wide.glsl"
#if !INTEGER
#include "common/math/real.glsl"
#endif

#include "reduce/memory/address.glsl"
#include "reduce/memory/value.glsl"
#include "reduce/memory/buffer.glsl"
#include "reduce/memory/image.glsl"
#include "reduce/memory/steering.glsl"
#include "reduce/memory/vector.glsl"

#include "reduce/layers/place.glsl"
#include "reduce/layers/stretch.glsl"
#include "reduce/layers/formulas.glsl"
#include "reduce/layers/runs.glsl"
#include "reduce/layers/resident.glsl"
#include "reduce/layers/tile.glsl"
#include "reduce/layers/terms.glsl"
// The build puts the name of the state's file here.
#include "reduce/operators/THE_STATE.glsl"
#include "reduce/layers/state.glsl"
#include "reduce/layers/subgroup.glsl"
#include "reduce/layers/workgroup.glsl"
#include "common/board.glsl"
#include "reduce/layers/partials.glsl"
#include "reduce/layers/walk.glsl"
