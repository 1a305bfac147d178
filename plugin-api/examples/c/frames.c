// A render loop with two frames in flight. Each frame measures the mean and the peak of an HDR image, as
// auto-exposure would, and normalises a tensor. Every result is checked against plain arithmetic.
//
//     cc -I../../include frames.c gpu.c -lvulkan -ldl -lm -o frames && ./frames PATH/libvkreduce_plugin.so [--validate]

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <vkreduce.h>

#include "gpu.h"

enum { FRAMES = 100, IN_FLIGHT = 2, WIDTH = 320, HEIGHT = 180, TOKENS = 16, FEATURES = 384 };
enum { MEAN, PEAK, NORM, JOBS };

#define EPSILON 1e-5

// All that a frame writes is its own, scratch included.
typedef struct {
    Frame frame;
    Image image;
    Buffer texels, tensor, outputs[JOBS], scratch[JOBS];
    VkrBinding *bindings[JOBS];
} Flight;

static const VkrPlugin *vkr;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void check(VkrStatus status) {
    if (status != VkrStatus_Ok) fail(vkr->last_error());
}

static void log_message(void *user, uint32_t level, const char *message) {
    if (level != VkrLogLevel_Info) fprintf(user, "vkreduce: %s\n", message);
}

static void prepare(const VkrContext *context, VkrOperation **operations) {
    // The red, green and blue of an RGBA image, each reduced over the height and the width.
    int64_t frame[] = {HEIGHT, WIDTH, 3}, pixels[] = {0, 1};
    VkrView view = {sizeof view, VkrSlot_Input, VkrType_Float32, 3, frame, .storage = VkrStorage_ImageRGBA};
    VkrDescriptor job = {sizeof job, EReduceOperatorType_Average, &view, pixels, .view_count = 1, .axis_count = 2};
    check(vkr->prepare(context, &job, &operations[MEAN]));
    job.op = EReduceOperatorType_Max;
    check(vkr->prepare(context, &job, &operations[PEAK]));

    int64_t tensor[] = {TOKENS, FEATURES}, last = -1;
    view = (VkrView){sizeof view, VkrSlot_Input, VkrType_Float32, .rank = 2, .shape = tensor};
    job = (VkrDescriptor){sizeof job, EReduceOperatorType_LayerNormalization, &view, &last, 1, 1, .epsilon = EPSILON};
    check(vkr->prepare(context, &job, &operations[NORM]));
}

static VkrMemory whole(VkrSlot slot, const Buffer *buffer) {
    return (VkrMemory){sizeof(VkrMemory), slot, (uint64_t)buffer->raw, .bytes = buffer->bytes};
}

static Buffer buffer_for(const Gpu *gpu, const VkrOperation *operation, VkrSlot slot) {
    VkrSlotInfo info = {.size = sizeof info};
    check(vkr->slot_info(operation, slot, &info));
    return buffer_create(gpu, info.bytes);
}

static Flight flight_create(const Gpu *gpu, VkrOperation **operations) {
    Flight flight = {frame_create(gpu),
                     image_create(gpu, WIDTH, HEIGHT, VK_FORMAT_R32G32B32A32_SFLOAT, VK_IMAGE_USAGE_SAMPLED_BIT),
                     .texels = buffer_create(gpu, WIDTH * HEIGHT * 4 * sizeof(float)),
                     .tensor = buffer_for(gpu, operations[NORM], VkrSlot_Input)};
    VkrMemory image = {sizeof image, VkrSlot_Input, (uint64_t)flight.image.view, .kind = VkrMemoryKind_Image,
                       .image_layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, .width = WIDTH, .height = HEIGHT};
    for (int job = 0; job < JOBS; ++job) {
        flight.outputs[job] = buffer_for(gpu, operations[job], VkrSlot_Output);
        flight.scratch[job] = buffer_for(gpu, operations[job], VkrSlot_Scratch);
        VkrMemory memories[] = {job == NORM ? whole(VkrSlot_Input, &flight.tensor) : image,
                                whole(VkrSlot_Output, &flight.outputs[job]), whole(VkrSlot_Scratch, &flight.scratch[job])};
        check(vkr->bind(operations[job], memories, 3, &flight.bindings[job]));
    }
    return flight;
}

static void draw(const Gpu *gpu, Flight *flight, int number) {
    for (int i = 0; i < WIDTH * HEIGHT * 4; ++i) flight->texels.data[i] = (float)((i + number) % 251) / 64;
    flight->texels.data[4 * 97 * number] = 5000.0f + (float)number;
    for (int i = 0; i < TOKENS * FEATURES; ++i) flight->tensor.data[i] = (float)(number + i * 7 % 13);

    frame_begin(&flight->frame);
    frame_render(&flight->frame, &flight->image, &flight->texels);
    // The three jobs share nothing that is written, so they need no barrier between them.
    for (int job = 0; job < JOBS; ++job) check(vkr->record(flight->bindings[job], flight->frame.commands));
    VkMemoryBarrier done = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                            VK_ACCESS_HOST_READ_BIT | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    vkCmdPipelineBarrier(flight->frame.commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                         VK_PIPELINE_STAGE_HOST_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &done, 0, NULL, 0, NULL);
    frame_submit(gpu, &flight->frame);
}

static void expect(float actual, double expected) {
    if (!(fabs(actual - expected) <= 1e-4)) fail("a result is wrong");
}

static void verify(const Flight *flight) {
    for (int channel = 0; channel < 3; ++channel) {
        double sum = 0, peak = 0;
        for (int i = channel; i < WIDTH * HEIGHT * 4; i += 4) {
            sum += flight->texels.data[i];
            peak = fmax(peak, flight->texels.data[i]);
        }
        expect(flight->outputs[MEAN].data[channel], sum / (WIDTH * HEIGHT));
        expect(flight->outputs[PEAK].data[channel], peak);
    }
    for (int token = 0; token < TOKENS; ++token) {
        const float *x = flight->tensor.data + token * FEATURES, *y = flight->outputs[NORM].data + token * FEATURES;
        double mean = 0, variance = 0;
        for (int i = 0; i < FEATURES; ++i) mean += (double)x[i] / FEATURES;
        for (int i = 0; i < FEATURES; ++i) variance += pow(x[i] - mean, 2) / FEATURES;
        for (int i = 0; i < FEATURES; ++i) expect(y[i], (x[i] - mean) / sqrt(variance + EPSILON));
    }
}

static void flight_destroy(const Gpu *gpu, const Flight *flight) {
    for (int job = 0; job < JOBS; ++job) {
        vkr->destroy_binding(flight->bindings[job]);
        buffer_destroy(gpu, &flight->outputs[job]);
        buffer_destroy(gpu, &flight->scratch[job]);
    }
    buffer_destroy(gpu, &flight->tensor);
    buffer_destroy(gpu, &flight->texels);
    image_destroy(gpu, &flight->image);
    frame_destroy(gpu, &flight->frame);
}

int main(int argc, char **argv) {
    if (argc < 2) fail("usage: frames PLUGIN [--validate]");
    void *library = dlopen(argv[1], RTLD_NOW);
    VkrEntry entry;
    if (!library || !(*(void **)&entry = dlsym(library, "vkreduce_plugin_entry"))) fail(dlerror());
    vkr = entry();

    Gpu gpu = gpu_create(argc > 2);
    VkrVulkanDevice device = {sizeof device, .get_instance_proc_addr = (VkrVoidFn)vkGetInstanceProcAddr,
                              .instance = gpu.instance, .physical_device = gpu.physical, .device = gpu.device};
    VkrContextInfo info = {sizeof info, VKR_ABI_VERSION, &device, .log = log_message, .log_user = stderr};
    VkrContext *context;
    VkrOperation *operations[JOBS];
    Flight flights[IN_FLIGHT];
    check(vkr->create_context(&info, &context));
    prepare(context, operations);
    for (int i = 0; i < IN_FLIGHT; ++i) flights[i] = flight_create(&gpu, operations);

    for (int number = 0; number < FRAMES + IN_FLIGHT; ++number) {
        Flight *flight = &flights[number % IN_FLIGHT];
        frame_wait(&gpu, &flight->frame);
        if (number >= IN_FLIGHT) verify(flight);
        if (number < FRAMES) draw(&gpu, flight, number);
    }
    const Buffer *last = flights[(FRAMES - 1) % IN_FLIGHT].outputs;
    printf("%d frames are right; red in the last has mean %.3f and peak %.0f\n", FRAMES, last[MEAN].data[0], last[PEAK].data[0]);

    for (int i = 0; i < IN_FLIGHT; ++i) flight_destroy(&gpu, &flights[i]);
    for (int job = 0; job < JOBS; ++job) vkr->destroy_operation(operations[job]);
    vkr->destroy_context(context);
    gpu_destroy(&gpu);
    dlclose(library);
    return 0;
}
