// A sentence encoder such as all-MiniLM-L6-v2, recorded whole into the host's own command buffer. Every input of the
// model is int64 [1, tokens]. It prints the first output, a number to a line.
//
//     cc -I../../include model.c gpu.c -lvulkan -ldl -o model
//     ./model PATH/libvkreduce_plugin.so model.onnx 101 7592 2088 102

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vkreduce.h>

#include "gpu.h"

#define CHECK(call) if ((call) != VkrStatus_Ok) return fprintf(stderr, "%s\n", vkr->last_error()), 1

enum { MOST_SLOTS = 16 };

static uint8_t *read_file(const char *path, uint64_t *bytes) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) return NULL;
    *bytes = (uint64_t)ftell(file);
    rewind(file);
    uint8_t *data = malloc(*bytes);
    int is_whole = data && fread(data, 1, *bytes, file) == *bytes;
    fclose(file);
    return is_whole ? data : NULL;
}

// The tokens, a mask that keeps them all, or zeros.
static void fill(const char *name, int64_t *values, char **tokens, int count) {
    for (int i = 0; i < count; ++i) values[i] = strcmp(name, "input_ids") == 0 ? atoll(tokens[i]) : strcmp(name, "attention_mask") == 0;
}

int main(int argc, char **argv) {
    if (argc < 4) return fprintf(stderr, "usage: model PLUGIN MODEL.onnx TOKEN...\n"), 2;
    Gpu gpu = gpu_create(getenv("VKREDUCE_VALIDATE") != NULL);
    Frame frame = frame_create(&gpu);
    uint64_t bytes;
    uint8_t *file = read_file(argv[2], &bytes);
    if (!file) return perror(argv[2]), 1;

    void *library = dlopen(argv[1], RTLD_NOW);
    VkrEntry entry;
    if (!library || !(*(void **)&entry = dlsym(library, "vkreduce_plugin_entry"))) return fprintf(stderr, "%s\n", dlerror()), 1;
    const VkrPlugin *vkr = entry();
    VkrVulkanDevice device = {sizeof device, .get_instance_proc_addr = (VkrVoidFn)vkGetInstanceProcAddr,
                              .instance = gpu.instance, .physical_device = gpu.physical, .device = gpu.device};
    VkrContextInfo info = {sizeof info, VKR_ABI_VERSION, .vulkan = &device};
    VkrContext *context;
    CHECK(vkr->create_context(&info, &context));
    frame_begin(&frame);

    // Load, once for each model, and record the copy of its weights.
    const VkrModels *models = vkr->extension(VKR_EXTENSION_MODEL);
    if (!models) return fprintf(stderr, "this plugin runs no models\n"), 1;
    VkrModelSource source = {sizeof source, .data = file, .bytes = bytes};
    VkrModel *model;
    VkrModelInfo about = {.size = sizeof about};
    CHECK(models->load(context, &source, &model));
    CHECK(models->model_info(model, &about));
    CHECK(models->record_upload(model, NULL, frame.commands));
    free(file);
    if (about.input_count + about.output_count >= MOST_SLOTS) return fprintf(stderr, "it has too many inputs and outputs\n"), 1;

    // Prepare, once for each set of shapes.
    int64_t shape[] = {1, argc - 3};
    VkrView views[MOST_SLOTS];
    for (uint32_t i = 0; i < about.input_count; ++i) {
        views[i] = (VkrView){sizeof(VkrView), VKR_SLOT_FIRST_INPUT + i, VkrType_Int64, .rank = 2, .shape = shape};
    }
    VkrOperation *operation;
    CHECK(models->prepare(model, views, about.input_count, NULL, 0, &operation));

    // From here on it is an operation like any other. Each slot says how much memory it needs.
    uint32_t slots[MOST_SLOTS], count = 0;
    for (uint32_t i = 0; i < about.input_count; ++i) slots[count++] = VKR_SLOT_FIRST_INPUT + i;
    for (uint32_t i = 0; i < about.output_count; ++i) slots[count++] = VKR_SLOT_FIRST_OUTPUT + i;
    slots[count++] = VkrSlot_Scratch;
    Buffer buffers[MOST_SLOTS];
    VkrMemory memories[MOST_SLOTS];
    for (uint32_t i = 0; i < count; ++i) {
        VkrSlotInfo needs = {.size = sizeof needs};
        CHECK(vkr->slot_info(operation, slots[i], &needs));
        buffers[i] = buffer_create(&gpu, needs.bytes);
        memories[i] = (VkrMemory){sizeof(VkrMemory), slots[i], (uint64_t)buffers[i].raw, .bytes = needs.bytes};
    }
    VkrBinding *binding;
    CHECK(vkr->bind(operation, memories, count, &binding));
    CHECK(vkr->record(binding, frame.commands));

    for (uint32_t i = 0; i < about.input_count; ++i) {
        VkrPortInfo port = {.size = sizeof port};
        CHECK(models->port_info(model, slots[i], &port));
        fill(port.name, (int64_t *)buffers[i].data, argv + 3, argc - 3);
    }
    VkMemoryBarrier done = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(frame.commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &done, 0, NULL, 0, NULL);
    frame_submit(&gpu, &frame);
    frame_wait(&gpu, &frame);
    CHECK(models->finish_upload(model));
    for (uint64_t i = 0; i < memories[about.input_count].bytes / sizeof(float); ++i) printf("%.9g\n", buffers[about.input_count].data[i]);

    vkr->destroy_binding(binding);
    vkr->destroy_operation(operation);
    models->destroy_model(model);
    vkr->destroy_context(context);
    dlclose(library);

    for (uint32_t i = 0; i < count; ++i) buffer_destroy(&gpu, &buffers[i]);
    frame_destroy(&gpu, &frame);
    gpu_destroy(&gpu);
    return 0;
}
