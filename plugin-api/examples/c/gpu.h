// A host's own Vulkan set-up, which knows nothing of vkreduce: a Vulkan 1.1 device with no features and no
// extensions, and the buffers, images and frames of a renderer.

#ifndef GPU_H
#define GPU_H

#include <vulkan/vulkan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    uint32_t family;
    VkQueue queue;
    VkCommandPool pool;
} Gpu;

// A buffer that the host can read and write through `data`.
typedef struct {
    VkBuffer raw;
    VkDeviceMemory memory;
    VkDeviceSize bytes;
    float *data;
} Buffer;

// A 2D image.
typedef struct {
    VkImage raw;
    VkDeviceMemory memory;
    VkImageView view;
    VkExtent3D extent;
} Image;

// A command buffer and its fence.
typedef struct {
    VkCommandBuffer commands;
    VkFence fence;
} Frame;

// With `validate`, the validation layer prints what it finds.
Gpu gpu_create(int validate);
Buffer buffer_create(const Gpu *gpu, VkDeviceSize bytes);
// It can be copied to and from, beside `usage`.
Image image_create(const Gpu *gpu, uint32_t width, uint32_t height, VkFormat format, VkImageUsageFlags usage);
Frame frame_create(const Gpu *gpu);

void frame_wait(const Gpu *gpu, const Frame *frame);
void frame_begin(const Frame *frame);
// Stands in for rendering: fills an image from a buffer, and leaves it for compute shaders to sample.
void frame_render(const Frame *frame, const Image *image, const Buffer *texels);
// Drops what an image holds, and leaves it in the GENERAL layout for compute shaders to write.
void frame_discard(const Frame *frame, const Image *image);
// Stands in for presenting: copies an image that compute shaders have written to a buffer, for the host to read.
void frame_present(const Frame *frame, const Image *image, const Buffer *texels);
void frame_submit(const Gpu *gpu, const Frame *frame);

void frame_destroy(const Gpu *gpu, const Frame *frame);
void image_destroy(const Gpu *gpu, const Image *image);
void buffer_destroy(const Gpu *gpu, const Buffer *buffer);
void gpu_destroy(const Gpu *gpu);

#ifdef __cplusplus
}
#endif

#endif
