// A reduction on the CPU, in place and without Vulkan, linked against the C archive.
//
//     cc cpu.c $(pkg-config --cflags --libs vkreduce) -o cpu

#include <stdio.h>
#include <stdlib.h>
#include <vkreduce.h>

#define CHECK(call) if ((call) != VkrStatus_Ok) return fprintf(stderr, "%s\n", vkr->last_error()), 1

int main(void) {
    const VkrPlugin *vkr = vkreduce_plugin_entry();
    VkrContextInfo info = {sizeof info, VKR_ABI_VERSION, .device = "cpu", .threads = 1};
    VkrContext *context;
    CHECK(vkr->create_context(&info, &context));

    float input[] = {0, 1, 2, 3, 4, 5}, output[2];
    VkrNneDescriptor sum = {sizeof sum, EReduceOperatorType_Sum, 2, 3, 1, .dtype = VkrType_Float32};
    VkrOperation *operation;
    VkrSlotInfo needs = {.size = sizeof needs};
    CHECK(vkr->prepare_nne(context, &sum, &operation));
    CHECK(vkr->slot_info(operation, VkrSlot_Scratch, &needs));
    void *scratch = malloc(needs.bytes);

    VkrMemory memories[] = {
        {sizeof(VkrMemory), VkrSlot_Input, (uintptr_t)input, .bytes = sizeof input, .kind = VkrMemoryKind_Host},
        {sizeof(VkrMemory), VkrSlot_Output, (uintptr_t)output, .bytes = sizeof output, .kind = VkrMemoryKind_Host},
        {sizeof(VkrMemory), VkrSlot_Scratch, (uintptr_t)scratch, .bytes = needs.bytes, .kind = VkrMemoryKind_Host}};
    VkrBinding *binding;
    CHECK(vkr->bind(operation, memories, 3, &binding));
    CHECK(vkr->execute(binding, NULL));
    printf("%g %g\n", output[0], output[1]);

    vkr->destroy_binding(binding);
    vkr->destroy_operation(operation);
    vkr->destroy_context(context);
    free(scratch);
    return 0;
}
