// A render loop with two frames in flight, in which a network turns each rendered image into a larger one. Every frame
// is appended to a PPM file, first as it was rendered and then as the network gave it.
//
//     python upscale_model.py upscale.onnx
//     cc -I../../include upscale.c gpu.c -lvulkan -ldl -lm -o upscale
//     ./upscale PATH/libvkreduce_plugin.so upscale.onnx frames.ppm [--validate]

#include <dlfcn.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <vkreduce.h>

#include "gpu.h"

enum { FRAMES = 100, IN_FLIGHT = 2, WIDTH = 160, HEIGHT = 90, MOST_MODEL_BYTES = 1 << 24 };

#define FORMAT VK_FORMAT_R8G8B8A8_UNORM

// All that a frame writes is its own, scratch included.
typedef struct {
    Frame frame;
    Image rendered, upscaled;
    Buffer drawn, shown, scratch;
    VkrBinding *binding;
} Flight;

static const VkrPlugin *vkr;
static const VkrModels *models;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void check(VkrStatus status) {
    if (status != VkrStatus_Ok) fail(vkr->last_error());
}

// Loads a model, and waits for its weights to reach the device.
static VkrModel *load(const Gpu *gpu, const VkrContext *context, const char *path) {
    static uint8_t bytes[MOST_MODEL_BYTES];
    FILE *file = fopen(path, "rb");
    if (!file) fail("cannot open the model");
    VkrModelSource source = {sizeof source, .data = bytes, .bytes = fread(bytes, 1, sizeof bytes, file)};
    if (!feof(file)) fail("cannot read the model, or it has more than 16 MiB");
    fclose(file);
    VkrModel *model;
    check(models->load(context, &source, &model));

    Frame frame = frame_create(gpu);
    frame_begin(&frame);
    check(models->record_upload(model, NULL, frame.commands));
    frame_submit(gpu, &frame);
    frame_wait(gpu, &frame);
    check(models->finish_upload(model));
    frame_destroy(gpu, &frame);
    return model;
}

static VkrOperation *prepare(const VkrModel *model) {
    // The network takes red, green and blue from -1 to 1, and gives the same.
    int64_t shape[] = {1, 3, HEIGHT, WIDTH};
    float twos[] = {2, 2, 2, 2}, minus_ones[] = {-1, -1, -1, -1}, halves[] = {0.5, 0.5, 0.5, 0.5};
    VkrView view = {sizeof view, VKR_SLOT_FIRST_INPUT, VkrType_Float32, .rank = 4, .shape = shape};
    VkrModelImage images[] = {{sizeof *images, VKR_SLOT_FIRST_INPUT, .scale = twos, .bias = minus_ones},
                              {sizeof *images, VKR_SLOT_FIRST_OUTPUT, FORMAT, .scale = halves, .bias = halves}};
    VkrOperation *operation;
    check(models->prepare_with_images(model, &view, 1, NULL, 0, images, 2, &operation));
    return operation;
}

static VkrMemory memory_of(uint32_t slot, const Image *image, VkImageLayout layout) {
    return (VkrMemory){sizeof(VkrMemory), slot, (uint64_t)image->view, .kind = VkrMemoryKind_Image,
                       .image_layout = layout, .width = image->extent.width, .height = image->extent.height};
}

static Flight flight_create(const Gpu *gpu, const VkrOperation *operation) {
    VkrSlotInfo output = {.size = sizeof output}, scratch = {.size = sizeof scratch};
    check(vkr->slot_info(operation, VKR_SLOT_FIRST_OUTPUT, &output));
    check(vkr->slot_info(operation, VkrSlot_Scratch, &scratch));
    uint32_t width = (uint32_t)output.shape[output.rank - 1], height = (uint32_t)output.shape[output.rank - 2];
    Flight flight = {frame_create(gpu),
                     .rendered = image_create(gpu, WIDTH, HEIGHT, FORMAT, VK_IMAGE_USAGE_SAMPLED_BIT),
                     .upscaled = image_create(gpu, width, height, FORMAT, VK_IMAGE_USAGE_STORAGE_BIT),
                     .drawn = buffer_create(gpu, 4 * WIDTH * HEIGHT),
                     .shown = buffer_create(gpu, 4 * width * height),
                     .scratch = buffer_create(gpu, scratch.bytes)};
    VkrMemory memories[] = {memory_of(VKR_SLOT_FIRST_INPUT, &flight.rendered, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL),
                            memory_of(VKR_SLOT_FIRST_OUTPUT, &flight.upscaled, VK_IMAGE_LAYOUT_GENERAL),
                            {sizeof(VkrMemory), VkrSlot_Scratch, (uint64_t)flight.scratch.raw, .bytes = scratch.bytes}};
    check(vkr->bind(operation, memories, 3, &flight.binding));
    return flight;
}

// From 0 to 1, over a soft edge where `depth` passes 0.
static double cover(double depth) { return fmin(fmax(depth / 3 + 0.5, 0), 1); }

// A sun that crosses the sky, behind striped hills.
static void paint(uint8_t *texels, int number) {
    static const double sky[] = {90, 150, 220}, sun[] = {250, 210, 70}, grass[] = {60, 150, 70}, soil[] = {40, 90, 50};
    for (int y = 0; y < HEIGHT; ++y) {
        for (int x = 0; x < WIDTH; ++x, texels += 4) {
            double lit = cover(15 - hypot(x - 15 - number, y - 30)), land = cover(y - 55 - 9 * sin(x / 17.0));
            double stripe = cover(2 * sin((x + 2 * y) / 3.0));
            for (int c = 0; c < 3; ++c) {
                double above = sky[c] + lit * (sun[c] - sky[c]), below = grass[c] + stripe * (soil[c] - grass[c]);
                texels[c] = (uint8_t)(above + land * (below - above));
            }
            texels[3] = 255;
        }
    }
}

static void draw(const Gpu *gpu, Flight *flight, int number) {
    paint((uint8_t *)flight->drawn.data, number);
    frame_begin(&flight->frame);
    frame_render(&flight->frame, &flight->rendered, &flight->drawn);
    frame_discard(&flight->frame, &flight->upscaled);
    check(vkr->record(flight->binding, flight->frame.commands));
    frame_present(&flight->frame, &flight->upscaled, &flight->shown);
    frame_submit(gpu, &flight->frame);
}

static void append(FILE *file, const Image *image, const Buffer *texels) {
    fprintf(file, "P6 %u %u 255\n", image->extent.width, image->extent.height);
    for (VkDeviceSize at = 0; at < texels->bytes; at += 4) fwrite((const uint8_t *)texels->data + at, 1, 3, file);
}

static void flight_destroy(const Gpu *gpu, const Flight *flight) {
    vkr->destroy_binding(flight->binding);
    buffer_destroy(gpu, &flight->scratch);
    buffer_destroy(gpu, &flight->shown);
    buffer_destroy(gpu, &flight->drawn);
    image_destroy(gpu, &flight->upscaled);
    image_destroy(gpu, &flight->rendered);
    frame_destroy(gpu, &flight->frame);
}

int main(int argc, char **argv) {
    if (argc < 4) fail("usage: upscale PLUGIN MODEL.onnx FRAMES.ppm [--validate]");
    void *library = dlopen(argv[1], RTLD_NOW);
    VkrEntry entry;
    if (!library || !(*(void **)&entry = dlsym(library, "vkreduce_plugin_entry"))) fail(dlerror());
    vkr = entry();
    models = vkr->extension(VKR_EXTENSION_MODEL);
    if (!models || models->size <= offsetof(VkrModels, prepare_with_images)) fail("this plugin is too old for images");

    Gpu gpu = gpu_create(argc > 4);
    VkrVulkanDevice device = {sizeof device, .get_instance_proc_addr = (VkrVoidFn)vkGetInstanceProcAddr,
                              .instance = gpu.instance, .physical_device = gpu.physical, .device = gpu.device};
    VkrContextInfo info = {sizeof info, VKR_ABI_VERSION, .vulkan = &device};
    VkrContext *context;
    check(vkr->create_context(&info, &context));
    VkrModel *model = load(&gpu, context, argv[2]);
    VkrOperation *operation = prepare(model);
    Flight flights[IN_FLIGHT];
    for (int i = 0; i < IN_FLIGHT; ++i) flights[i] = flight_create(&gpu, operation);

    FILE *file = fopen(argv[3], "wb");
    if (!file) fail("cannot create the file of frames");
    for (int number = 0; number < FRAMES + IN_FLIGHT; ++number) {
        Flight *flight = &flights[number % IN_FLIGHT];
        frame_wait(&gpu, &flight->frame);
        if (number >= IN_FLIGHT) {
            append(file, &flight->rendered, &flight->drawn);
            append(file, &flight->upscaled, &flight->shown);
        }
        if (number < FRAMES) draw(&gpu, flight, number);
    }
    if (ferror(file) || fclose(file) != 0) fail("cannot write the file of frames");

    for (int i = 0; i < IN_FLIGHT; ++i) flight_destroy(&gpu, &flights[i]);
    vkr->destroy_operation(operation);
    models->destroy_model(model);
    vkr->destroy_context(context);
    gpu_destroy(&gpu);
    dlclose(library);
    return 0;
}
