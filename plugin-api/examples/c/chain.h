// Operators that run one after another on the host's device, for sampling.c and exposure.c.

#ifndef CHAIN_H
#define CHAIN_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <vkreduce.h>

#include "gpu.h"

enum { MOST_LINKS = 8, MOST_TENSORS = 5, MOST_BUFFERS = 32 };

// Everything here has four bytes an element.
typedef struct {
    VkrView view;
    VkrMemory memory;
    void *data;
} Tensor;

static const VkrPlugin *vkr;
static void *library;
static Gpu gpu;
static Frame frame;
static VkrContext *context;
static VkrBinding *links[MOST_LINKS];
static Buffer buffers[MOST_BUFFERS];
static int link_count, buffer_count;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static void check(VkrStatus status) {
    if (status != VkrStatus_Ok) fail(vkr->last_error());
}

static void chain_open(int argc, char **argv) {
    if (argc < 2) fail("give the plugin's path, and then --validate if you like");
    VkrEntry entry;
    library = dlopen(argv[1], RTLD_NOW);
    if (!library || !(*(void **)&entry = dlsym(library, "vkreduce_plugin_entry"))) fail(dlerror());
    vkr = entry();
    gpu = gpu_create(argc > 2);
    frame = frame_create(&gpu);
    VkrVulkanDevice device = {sizeof device, .get_instance_proc_addr = (VkrVoidFn)vkGetInstanceProcAddr,
                              .instance = gpu.instance, .physical_device = gpu.physical, .device = gpu.device};
    VkrContextInfo info = {sizeof info, VKR_ABI_VERSION, .vulkan = &device};
    check(vkr->create_context(&info, &context));
}

static Buffer *new_buffer(VkDeviceSize bytes) {
    buffers[buffer_count] = buffer_create(&gpu, bytes);
    return &buffers[buffer_count++];
}

// `shape` has two extents, and must outlive the tensor.
static Tensor matrix(VkrType dtype, const int64_t *shape) {
    Buffer *buffer = new_buffer(4 * shape[0] * shape[1]);
    return (Tensor){{sizeof(VkrView), .dtype = dtype, .rank = 2, .shape = shape},
                    {sizeof(VkrMemory), .handle = (uint64_t)buffer->raw, .bytes = buffer->bytes}, buffer->data};
}

static Tensor in_slot(VkrSlot slot, Tensor tensor) {
    tensor.view.slot = tensor.memory.slot = slot;
    return tensor;
}

// Prepares and binds one more operator, along one axis.
static void add_link(VkrDescriptor job, int64_t axis, const Tensor *tensors, uint32_t count) {
    VkrView views[MOST_TENSORS];
    VkrMemory memories[MOST_TENSORS + 1];
    for (uint32_t i = 0; i < count; ++i) views[i] = tensors[i].view, memories[i] = tensors[i].memory;
    job.views = views, job.view_count = count, job.axes = &axis, job.axis_count = 1;
    VkrOperation *operation;
    VkrSlotInfo needs = {.size = sizeof needs};
    check(vkr->prepare(context, &job, &operation));
    check(vkr->slot_info(operation, VkrSlot_Scratch, &needs));
    memories[count] = (VkrMemory){sizeof(VkrMemory), VkrSlot_Scratch, (uint64_t)new_buffer(needs.bytes)->raw, .bytes = needs.bytes};
    check(vkr->bind(operation, memories, count + 1, &links[link_count++]));
    vkr->destroy_operation(operation);
}

#define JOB(name, ...) (VkrDescriptor){sizeof(VkrDescriptor), EReduceOperatorType_##name, __VA_ARGS__}
#define AS(slot, tensor) in_slot(VkrSlot_##slot, tensor)
#define LINK(job, axis, ...) add_link(job, axis, (Tensor[]){__VA_ARGS__}, sizeof((Tensor[]){__VA_ARGS__}) / sizeof(Tensor))

// Records every link into the frame, which has begun, and runs it.
static void chain_run(void) {
    VkMemoryBarrier done = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                            VK_ACCESS_HOST_READ_BIT | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    for (int i = 0; i < link_count; ++i) {
        check(vkr->record(links[i], frame.commands));
        vkCmdPipelineBarrier(frame.commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                             VK_PIPELINE_STAGE_HOST_BIT | VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1, &done, 0, NULL, 0, NULL);
    }
    frame_submit(&gpu, &frame);
    frame_wait(&gpu, &frame);
}

static void chain_close(void) {
    for (int i = 0; i < link_count; ++i) vkr->destroy_binding(links[i]);
    vkr->destroy_context(context);
    for (int i = 0; i < buffer_count; ++i) buffer_destroy(&gpu, &buffers[i]);
    frame_destroy(&gpu, &frame);
    gpu_destroy(&gpu);
    dlclose(library);
}

#endif
