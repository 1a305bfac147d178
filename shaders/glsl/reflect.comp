#version 450
// The interface alone, which the build reflects and holds to the host's structs.

#define REFLECTING
#include "interface.glsl"

void main() {}
