#include "gpu.h"

#include <stdio.h>
#include <stdlib.h>

#define MUST(call) must(call, #call)
#define MOST 16

static const VkImageSubresourceRange COLOUR = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

static void must(VkResult result, const char *call) {
    if (result >= VK_SUCCESS) return;
    fprintf(stderr, "%s failed with %d\n", call, result);
    exit(1);
}

static VkInstance instance_create(int validate) {
    const char *layer = "VK_LAYER_KHRONOS_validation", *extension = VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME;
    VkValidationFeatureEnableEXT check = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    VkValidationFeaturesEXT checks = {VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, NULL, 1, &check, 0, NULL};
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, validate ? &checks : NULL, 0, &application,
                                 !!validate, &layer, !!validate, &extension};
    VkInstance instance;
    MUST(vkCreateInstance(&info, NULL, &instance));
    return instance;
}

Gpu gpu_create(int validate) {
    Gpu gpu = {.instance = instance_create(validate)};
    VkPhysicalDevice devices[MOST];
    VkPhysicalDeviceProperties properties = {.deviceType = VK_PHYSICAL_DEVICE_TYPE_CPU};
    uint32_t count = MOST, family = 0;
    MUST(vkEnumeratePhysicalDevices(gpu.instance, &count, devices));
    must(count > 0 ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED, "finding a device");
    for (uint32_t i = 0; i < count && properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; ++i) {
        vkGetPhysicalDeviceProperties(gpu.physical = devices[i], &properties);
    }

    VkQueueFamilyProperties families[MOST];
    count = MOST;
    vkGetPhysicalDeviceQueueFamilyProperties(gpu.physical, &count, families);
    while (family + 1 < count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT)) ++family;
    float priority = 1;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, family, 1, &priority};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, &queue};
    MUST(vkCreateDevice(gpu.physical, &info, NULL, &gpu.device));
    vkGetDeviceQueue(gpu.device, gpu.family = family, 0, &gpu.queue);
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
    MUST(vkCreateCommandPool(gpu.device, &pool, NULL, &gpu.pool));
    return gpu;
}

static VkDeviceMemory allocate(const Gpu *gpu, VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties all;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &all);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (all.memoryTypes[type].propertyFlags & flags) != flags) ++type;
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type};
    VkDeviceMemory memory;
    MUST(vkAllocateMemory(gpu->device, &info, NULL, &memory));
    return memory;
}

Buffer buffer_create(const Gpu *gpu, VkDeviceSize bytes) {
    Buffer buffer = {.bytes = bytes};
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes > 0 ? bytes : 4,
                               .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    MUST(vkCreateBuffer(gpu->device, &info, NULL, &buffer.raw));
    vkGetBufferMemoryRequirements(gpu->device, buffer.raw, &needs);
    buffer.memory = allocate(gpu, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    MUST(vkBindBufferMemory(gpu->device, buffer.raw, buffer.memory, 0));
    MUST(vkMapMemory(gpu->device, buffer.memory, 0, VK_WHOLE_SIZE, 0, (void **)&buffer.data));
    return buffer;
}

Image image_create(const Gpu *gpu, uint32_t width, uint32_t height, VkFormat format, VkImageUsageFlags usage) {
    Image image = {.extent = {width, height, 1}};
    VkImageCreateInfo info = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,
                              .format = format, .extent = image.extent, .mipLevels = 1,
                              .arrayLayers = 1, .samples = VK_SAMPLE_COUNT_1_BIT,
                              .usage = usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkMemoryRequirements needs;
    MUST(vkCreateImage(gpu->device, &info, NULL, &image.raw));
    vkGetImageMemoryRequirements(gpu->device, image.raw, &needs);
    image.memory = allocate(gpu, needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    MUST(vkBindImageMemory(gpu->device, image.raw, image.memory, 0));
    VkImageViewCreateInfo view = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, .image = image.raw,
                                  .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = info.format, .subresourceRange = COLOUR};
    MUST(vkCreateImageView(gpu->device, &view, NULL, &image.view));
    return image;
}

Frame frame_create(const Gpu *gpu) {
    Frame frame;
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, gpu->pool,
                                        VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, NULL, VK_FENCE_CREATE_SIGNALED_BIT};
    MUST(vkAllocateCommandBuffers(gpu->device, &info, &frame.commands));
    MUST(vkCreateFence(gpu->device, &fence, NULL, &frame.fence));
    return frame;
}

void frame_wait(const Gpu *gpu, const Frame *frame) {
    MUST(vkWaitForFences(gpu->device, 1, &frame->fence, VK_TRUE, UINT64_MAX));
}

void frame_begin(const Frame *frame) {
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    MUST(vkBeginCommandBuffer(frame->commands, &info));
}

void frame_render(const Frame *frame, const Image *image, const Buffer *texels) {
    const VkPipelineStageFlags compute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, copy = VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkImageMemoryBarrier barrier = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                    .newLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, .image = image->raw,
                                    .subresourceRange = COLOUR};
    VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = image->extent};
    vkCmdPipelineBarrier(frame->commands, compute, copy, 0, 0, NULL, 0, NULL, 1, &barrier);
    vkCmdCopyBufferToImage(frame->commands, texels->raw, image->raw, barrier.newLayout, 1, &region);
    barrier.srcAccessMask = barrier.dstAccessMask;
    barrier.dstAccessMask = VK_ACCESS_SHADER_READ_BIT;
    barrier.oldLayout = barrier.newLayout;
    barrier.newLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    vkCmdPipelineBarrier(frame->commands, copy, compute, 0, 0, NULL, 0, NULL, 1, &barrier);
}

void frame_discard(const Frame *frame, const Image *image) {
    VkImageMemoryBarrier barrier = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, .dstAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                    .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image->raw, .subresourceRange = COLOUR};
    vkCmdPipelineBarrier(frame->commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 0, NULL,
                         0, NULL, 1, &barrier);
}

void frame_present(const Frame *frame, const Image *image, const Buffer *texels) {
    const VkPipelineStageFlags compute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, copy = VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkMemoryBarrier written = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_TRANSFER_READ_BIT};
    VkMemoryBarrier copied = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    VkBufferImageCopy region = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = image->extent};
    vkCmdPipelineBarrier(frame->commands, compute, copy, 0, 1, &written, 0, NULL, 0, NULL);
    vkCmdCopyImageToBuffer(frame->commands, image->raw, VK_IMAGE_LAYOUT_GENERAL, texels->raw, 1, &region);
    vkCmdPipelineBarrier(frame->commands, copy, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &copied, 0, NULL, 0, NULL);
}

void frame_submit(const Gpu *gpu, const Frame *frame) {
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &frame->commands};
    MUST(vkEndCommandBuffer(frame->commands));
    MUST(vkResetFences(gpu->device, 1, &frame->fence));
    MUST(vkQueueSubmit(gpu->queue, 1, &info, frame->fence));
}

void frame_destroy(const Gpu *gpu, const Frame *frame) { vkDestroyFence(gpu->device, frame->fence, NULL); }

void image_destroy(const Gpu *gpu, const Image *image) {
    vkDestroyImageView(gpu->device, image->view, NULL);
    vkDestroyImage(gpu->device, image->raw, NULL);
    vkFreeMemory(gpu->device, image->memory, NULL);
}

void buffer_destroy(const Gpu *gpu, const Buffer *buffer) {
    vkDestroyBuffer(gpu->device, buffer->raw, NULL);
    vkFreeMemory(gpu->device, buffer->memory, NULL);
}

void gpu_destroy(const Gpu *gpu) {
    vkDestroyCommandPool(gpu->device, gpu->pool, NULL);
    vkDestroyDevice(gpu->device, NULL);
    vkDestroyInstance(gpu->instance, NULL);
}
