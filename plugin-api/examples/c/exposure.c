// Auto-exposure: the mean of a histogram of the logarithm of luminance, over the middle of an HDR frame. Black and the sun fall
// outside the bins, and so do not count.
//
//     cc -I../../include exposure.c gpu.c -lvulkan -ldl -lm -o exposure && ./exposure PATH/libvkreduce_plugin.so [--validate]

#include <math.h>

#include "chain.h"

enum { FRAMES = 8, WIDTH = 320, HEIGHT = 180, LEFT = 80, TOP = 45, COLUMNS = 160, ROWS = 90, BINS = 64 };

#define DARKEST -8.0
#define BRIGHTEST 8.0
#define BIN_WIDTH ((BRIGHTEST - DARKEST) / BINS)

static const float LUMA[] = {0.2126f, 0.7152f, 0.0722f};
static const int64_t MIDDLE[] = {ROWS, COLUMNS, 3}, PLANE[] = {ROWS, COLUMNS}, LINE[] = {1, ROWS * COLUMNS};
static const int64_t CHANNELS[] = {1, 3}, EACH_BIN[] = {1, BINS}, ONE[] = {1, 1};

// It gives the tensor that gets the mean.
static Tensor build(const Image *image) {
    Tensor luma = matrix(VkrType_Float32, CHANNELS), logs = matrix(VkrType_Float32, PLANE), counts = matrix(VkrType_Uint32, EACH_BIN);
    Tensor centres = matrix(VkrType_Float32, EACH_BIN), mean = matrix(VkrType_Float32, ONE);
    for (int i = 0; i < 3; ++i) ((float *)luma.data)[i] = LUMA[i];
    for (int i = 0; i < BINS; ++i) ((float *)centres.data)[i] = (float)(DARKEST + (i + 0.5) * BIN_WIDTH);

    Tensor middle = {{sizeof(VkrView), .dtype = VkrType_Float32, .rank = 3, .shape = MIDDLE,
                      .storage = VkrStorage_ImageRGBA, .x = LEFT, .y = TOP},
                     {sizeof(VkrMemory), .handle = (uint64_t)image->view, .kind = VkrMemoryKind_Image,
                      .image_layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, .width = WIDTH, .height = HEIGHT}, NULL};
    LINK(JOB(LogSum, .flags = 0), 2, AS(Input, middle), AS(Weights, luma), AS(Output, logs));
    logs.view.shape = LINE;
    LINK(JOB(Histogram, .bins = BINS, .low = DARKEST, .high = BRIGHTEST), 1, AS(Input, logs), AS(Output, counts));
    LINK(JOB(Average, .flags = VKR_KEEP_DIMS), 1, AS(Input, centres), AS(Weights, counts), AS(Output, mean));
    return mean;
}

// The same in plain arithmetic.
static double mean_of(const float *texels) {
    double sum = 0, count = 0;
    for (int i = 0; i < ROWS * COLUMNS; ++i) {
        const float *rgb = texels + 4 * ((TOP + i / COLUMNS) * WIDTH + LEFT + i % COLUMNS);
        double bin = floor((log(LUMA[0] * rgb[0] + LUMA[1] * rgb[1] + LUMA[2] * rgb[2]) - DARKEST) / BIN_WIDTH);
        if (bin >= 0 && bin < BINS) sum += DARKEST + (bin + 0.5) * BIN_WIDTH, ++count;
    }
    return sum / count;
}

int main(int argc, char **argv) {
    chain_open(argc, argv);
    Image image = image_create(&gpu, WIDTH, HEIGHT, VK_FORMAT_R32G32B32A32_SFLOAT, VK_IMAGE_USAGE_SAMPLED_BIT);
    Buffer *texels = new_buffer(WIDTH * HEIGHT * 4 * sizeof(float));
    const float *mean = build(&image).data;
    for (int number = 0; number < FRAMES; ++number) {
        for (int i = 0; i < WIDTH * HEIGHT * 4; ++i) {
            int is_black = i / 4 % 13 == 0, is_sun = i / 4 % 97 == 1;
            texels->data[i] = is_black ? 0 : is_sun ? 6e4f : (float)((1 + i % 251 + i / (4 * WIDTH)) * pow(2, number - 12));
        }
        frame_begin(&frame);
        frame_render(&frame, &image, texels);
        chain_run();
        // A tone mapper would read the mean where it is, and scale the frame by 0.18 / exp(mean).
        if (!(fabs(*mean - mean_of(texels->data)) < 1e-3)) fail("an exposure is wrong");
    }
    printf("the exposures of %d frames are right\n", FRAMES);
    image_destroy(&gpu, &image);
    chain_close();
    return 0;
}
