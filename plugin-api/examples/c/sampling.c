// Draws a token for each of four rows of logits, with temperature, top-k and top-p, and never leaves the device on the way.
//
//     cc -I../../include sampling.c gpu.c -lvulkan -ldl -lm -o sampling && ./sampling PATH/libvkreduce_plugin.so [--validate]

#include <math.h>

#include "chain.h"

enum { ROWS = 4, VOCABULARY = 32000, K = 40, DRAWS = 50 };

#define TOP_P 0.9

static const int64_t ALL[] = {ROWS, VOCABULARY}, BEST[] = {ROWS, K}, ONE[] = {ROWS, 1};

static Tensor logits, inverse_temperatures, noise, tokens;

static void build(void) {
    logits = matrix(VkrType_Float32, ALL), inverse_temperatures = matrix(VkrType_Float32, ONE);
    noise = matrix(VkrType_Float32, BEST), tokens = matrix(VkrType_Int32, ONE);
    Tensor best = matrix(VkrType_Float32, BEST), ids = matrix(VkrType_Int32, BEST), chances = matrix(VkrType_Float32, BEST);
    Tensor kept = matrix(VkrType_Int32, ONE), place = matrix(VkrType_Int32, ONE), is_drawn = matrix(VkrType_Int32, BEST);

    // Top-k, and the temperature.
    LINK(JOB(TopK, .k = K), 1, AS(Input, logits), AS(Output, best), AS(Indices, ids));
    LINK(JOB(Softmax, .flags = 0), 1, AS(Input, best), AS(Scale, inverse_temperatures), AS(Output, chances));
    // Top-p keeps each token whose betters have at most that chance together. One bin counts them.
    LINK(JOB(CumSum, .flags = VKR_EXCLUSIVE), 1, AS(Input, chances), AS(Output, chances));
    LINK(JOB(Histogram, .bins = 1, .high = TOP_P), 1, AS(Input, chances), AS(Output, kept));
    // With Gumbel noise added, the greatest of those logits is a fair draw.
    LINK(JOB(LogSoftmax, .flags = 0), 1, AS(Input, best), AS(Scale, inverse_temperatures), AS(Mask, noise), AS(Output, best));
    LINK(JOB(ArgMax, .flags = VKR_KEEP_DIMS), 1, AS(Input, best), AS(Lengths, kept), AS(Output, place));
    // From its place among the best to its id.
    LINK(JOB(Histogram, .bins = K, .high = K), 1, AS(Input, place), AS(Output, is_drawn));
    LINK(JOB(Sum, .flags = VKR_KEEP_DIMS), 1, AS(Input, ids), AS(Weights, is_drawn), AS(Output, tokens));
}

static double uniform(void) { return (rand() + 1.0) / (RAND_MAX + 2.0); }

// The same in plain arithmetic.
static int draw(const float *x, double scale, const float *gumbel) {
    int ids[K], drawn = 0;
    double total = 0, before = 0;
    for (int n = 0; n < K; ++n) {
        ids[n] = -1;
        for (int i = 0; i < VOCABULARY; ++i) {
            int is_left = n == 0 || x[i] < x[ids[n - 1]] || (x[i] == x[ids[n - 1]] && i > ids[n - 1]);
            if (is_left && (ids[n] < 0 || x[i] > x[ids[n]])) ids[n] = i;
        }
        total += exp(x[ids[n]] * scale);
    }
    for (int n = 0; n < K && before <= TOP_P; before += exp(x[ids[n++]] * scale) / total) {
        if (x[ids[n]] * scale + gumbel[n] > x[ids[drawn]] * scale + gumbel[drawn]) drawn = n;
    }
    return ids[drawn];
}

int main(int argc, char **argv) {
    chain_open(argc, argv);
    build();
    float *x = logits.data, *scales = inverse_temperatures.data, *gumbel = noise.data;
    for (int number = 0; number < DRAWS; ++number) {
        for (int i = 0; i < ROWS * VOCABULARY; ++i) x[i] = (float)-log(uniform());
        for (int i = 0; i < ROWS * K; ++i) gumbel[i] = (float)-log(-log(uniform()));
        for (int row = 0; row < ROWS; ++row) scales[row] = 1 / (0.4f + 0.3f * (float)row);
        frame_begin(&frame);
        chain_run();
        for (int row = 0; row < ROWS; ++row) {
            if (((int32_t *)tokens.data)[row] != draw(x + row * VOCABULARY, scales[row], gumbel + row * K)) fail("a token is wrong");
        }
    }
    printf("%d tokens are right\n", DRAWS * ROWS);
    chain_close();
    return 0;
}
