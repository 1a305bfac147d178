// The first reduction: the sums of the rows of a 2 x 3 matrix, on the host's own device.
//
//     cc -I../../include first.c gpu.c -lvulkan -ldl -o first && ./first PATH/libvkreduce_plugin.so [--validate]

#include <dlfcn.h>
#include <stdio.h>
#include <vkreduce.h>

#include "gpu.h"

#define CHECK(call) if ((call) != VkrStatus_Ok) return fprintf(stderr, "%s\n", vkr->last_error()), 1

int main(int argc, char **argv) {
    if (argc < 2) return fprintf(stderr, "usage: first PLUGIN [--validate]\n"), 2;
    Gpu gpu = gpu_create(argc > 2);
    Frame frame = frame_create(&gpu);
    Buffer input = buffer_create(&gpu, 6 * sizeof(float)), output = buffer_create(&gpu, 2 * sizeof(float));
    for (int i = 0; i < 6; ++i) input.data[i] = (float)i;
    frame_begin(&frame);

    // Load the plugin, and lend it the device.
    void *library = dlopen(argv[1], RTLD_NOW);
    VkrEntry entry;
    if (!library || !(*(void **)&entry = dlsym(library, "vkreduce_plugin_entry"))) return fprintf(stderr, "%s\n", dlerror()), 1;
    const VkrPlugin *vkr = entry();
    VkrVulkanDevice device = {sizeof device, .get_instance_proc_addr = (VkrVoidFn)vkGetInstanceProcAddr,
                              .instance = gpu.instance, .physical_device = gpu.physical, .device = gpu.device};
    VkrContextInfo info = {sizeof info, VKR_ABI_VERSION, .vulkan = &device};
    VkrContext *context;
    CHECK(vkr->create_context(&info, &context));

    // Prepare, once for each shape.
    int64_t shape[] = {2, 3}, axes[] = {1};
    VkrView view = {sizeof view, VkrSlot_Input, VkrType_Float32, .rank = 2, .shape = shape};
    VkrDescriptor sum = {sizeof sum, EReduceOperatorType_Sum, &view, axes, .view_count = 1, .axis_count = 1};
    VkrOperation *operation;
    VkrSlotInfo needs = {.size = sizeof needs};
    CHECK(vkr->prepare(context, &sum, &operation));
    CHECK(vkr->slot_info(operation, VkrSlot_Scratch, &needs));
    Buffer scratch = buffer_create(&gpu, needs.bytes);

    // Bind, once for each set of buffers. Record as often as you like.
    VkrMemory memories[] = {{sizeof(VkrMemory), VkrSlot_Input, (uint64_t)input.raw, .bytes = input.bytes},
                            {sizeof(VkrMemory), VkrSlot_Output, (uint64_t)output.raw, .bytes = output.bytes},
                            {sizeof(VkrMemory), VkrSlot_Scratch, (uint64_t)scratch.raw, .bytes = scratch.bytes}};
    VkrBinding *binding;
    CHECK(vkr->bind(operation, memories, 3, &binding));
    CHECK(vkr->record(binding, frame.commands));
    VkMemoryBarrier done = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(frame.commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &done, 0, NULL, 0, NULL);
    frame_submit(&gpu, &frame);
    frame_wait(&gpu, &frame);
    printf("%g %g\n", output.data[0], output.data[1]);

    vkr->destroy_binding(binding);
    vkr->destroy_operation(operation);
    vkr->destroy_context(context);
    dlclose(library);

    buffer_destroy(&gpu, &scratch);
    buffer_destroy(&gpu, &output);
    buffer_destroy(&gpu, &input);
    frame_destroy(&gpu, &frame);
    gpu_destroy(&gpu);
    return 0;
}
