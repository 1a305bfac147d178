// The merge of a workgroup's *slices*, each of which has gone through some of the keys. The kernel defines SLICES.

// As a part's results are.
shared vec4 slices[SLICES][TILE_ROWS][VALUE_QUADS + 1];

void finishSlices() {
    barrier();
    [[dont_unroll]] for (uint own = gl_LocalInvocationID.x; own < TILE_ROWS * VALUE_QUADS; own += WORKGROUP_SIZE) {
        uint row = own / VALUE_QUADS, quad = own % VALUE_QUADS;
        float reference = LEAST_REFERENCE, total = 0.0;
        vec4 sums = vec4(0.0);
        EACH(slice, SLICES) reference = max(reference, slices[slice][row][VALUE_QUADS].x);
        EACH(slice, SLICES) {
            vec2 its = slices[slice][row][VALUE_QUADS].xy;
            float factor = weightOf(its.x, reference);
            total = fma(its.y, factor, total);
            sums = fma(slices[slice][row][quad], vec4(factor), sums);
        }
        storeQuad(row, quad, sums, reference, total);
    }
}
