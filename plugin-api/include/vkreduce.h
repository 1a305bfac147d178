// vkreduce: ONNX models, tensor reductions, softmax and normalisations on Vulkan. MIT licence.
//
// The library has one export, vkreduce_plugin_entry, which returns the table VkrPlugin. Then:
//   create_context -> prepare a descriptor -> bind memory -> record into a command buffer (on the CPU: execute).
// For a whole model, the extension VkrModels takes the place of the descriptor.
// Every struct begins with its size: zero it, set `size`, and fill in the fields that you need.
//
// Generated from plugin-api/src/abi.

#ifndef VKREDUCE_H
#define VKREDUCE_H

#include <stddef.h>
#include <stdint.h>

#define VKR_EXTENSION_RUNTIME "vkreduce.runtime/1"
#define VKR_EXTENSION_SUBMISSIONS "vkreduce.submissions/1"
#define VKR_EXTENSION_PARTIALS "vkreduce.partials/1"
#define VKR_EXTENSION_MODEL "vkreduce.model/1"
#define VKR_EXTENSION_DRAFT "vkreduce.draft/0"

struct VkrPlugin;

#ifdef __cplusplus
extern "C"
#endif
const struct VkrPlugin *vkreduce_plugin_entry(void);

// The most axes that a tensor may have.
#define VKR_MAX_RANK 16

// Descriptor flag: reduced axes stay in the output's shape, with extent 1.
#define VKR_KEEP_DIMS 1

// Descriptor flag: ArgMax and ArgMin give the last of equal elements, not the first.
#define VKR_SELECT_LAST_INDEX 2

// Descriptor flag: `scale` is in use.
#define VKR_SCALE 4

// Descriptor flag: a reduction's result is added to what the output holds (LogSumExp: log-added; Bool: OR).
#define VKR_UPDATE 8

// Descriptor flag: a reduction stops short of its results. The Output gets their partial states, as Uint32
// [results, words], for VkrPartials; only the Input, the Weights and the Mask are read.
#define VKR_PARTIAL 16

// Descriptor flag: TopK gives the least elements, not the greatest.
#define VKR_SMALLEST 32

// Descriptor flag: a result of CumSum or CumProd leaves its own element out.
#define VKR_EXCLUSIVE 64

// Descriptor flag: CumSum or CumProd starts at the last element that counts.
#define VKR_REVERSE 128

// Descriptor flag: Softmax gives zeros, not NaN, for a row whose elements are all masked or minus infinity.
#define VKR_ZERO_EMPTY_ROWS 256

// Feature: VkPhysicalDeviceFeatures::shaderFloat64. Float64 is refused without it.
#define VKR_FEATURE_FLOAT64 1

// Feature: storageBuffer16BitAccess (Vulkan 1.1). Speeds up two-byte types on odd shapes.
#define VKR_FEATURE_STORAGE_16BIT 2

// Feature: subgroupSizeControl and computeFullSubgroups (Vulkan 1.3 or VK_EXT_subgroup_size_control). Lets
// subgroups be used, which otherwise they are only on NVIDIA's own driver.
#define VKR_FEATURE_SUBGROUP_SIZE_CONTROL 4

// Feature: the instance extension VK_EXT_debug_utils. Names objects and passes for tools such as RenderDoc.
#define VKR_FEATURE_DEBUG_UTILS 8

// Feature: bufferDeviceAddress (Vulkan 1.2 or VK_KHR_buffer_device_address) and shaderInt16. It also promises that
// every buffer which is bound has SHADER_DEVICE_ADDRESS usage, so `wanted_features` never asks for it. Speeds up small
// tensors on NVIDIA. Ignored on a device with fewer than 224 bytes of push constants.
#define VKR_FEATURE_BUFFER_ADDRESSES 16

// Feature: VK_KHR_shader_float_controls, or Vulkan 1.2 in both the instance and the device. Has the driver keep NaN,
// infinity and negative zero, which it may otherwise assume away. Ignored on a device that cannot.
#define VKR_FEATURE_FLOAT_CONTROLS 32

// Feature: cooperativeMatrix (VK_KHR_cooperative_matrix), shaderFloat16, vulkanMemoryModel and
// vulkanMemoryModelDeviceScope. Makes float16 products and attention several times as fast. Ignored without
// VKR_FEATURE_STORAGE_16BIT and VKR_FEATURE_SUBGROUP_SIZE_CONTROL.
#define VKR_FEATURE_COOPERATIVE_MATRIX 64

// Feature: shaderBFloat16Type and shaderBFloat16CooperativeMatrix (VK_KHR_shader_bfloat16). Does the same for bfloat16
// products. Ignored without VKR_FEATURE_COOPERATIVE_MATRIX.
#define VKR_FEATURE_BFLOAT16_MATRIX 128

// The device is a GPU on a card of its own. "auto" and "vulkan" take the first such before any other.
#define VKR_DEVICE_DISCRETE 1

// The version of this ABI. Additions do not change it: structs grow at their ends, and extensions have names.
#define VKR_ABI_VERSION 1

// A model's input N has the slot VKR_SLOT_FIRST_INPUT + N.
#define VKR_SLOT_FIRST_INPUT 16777216

// A model's output N has the slot VKR_SLOT_FIRST_OUTPUT + N.
#define VKR_SLOT_FIRST_OUTPUT 33554432

// Port flag: the model does not state the rank.
#define VKR_PORT_ANY_RANK 1

// Port flag: the input has an initializer, and may be left out.
#define VKR_PORT_HAS_DEFAULT 2

// Port flag: the input's values decide shapes, so `prepare` needs them.
#define VKR_PORT_DECIDES_SHAPES 4

// Image flag: the tensor is [1, H, W, C], and not [1, C, H, W].
#define VKR_IMAGE_CHANNELS_LAST 1

// Image flag: the tensor's channels begin with blue, green and red.
#define VKR_IMAGE_BGR 2

// The outcome of a call. After any but Ok, `last_error` names the cause.
enum VkrStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It worked.
    VkrStatus_Ok = 0,
    // A null pointer, a wrong shape, type or axis, or memory that is too small or misaligned.
    VkrStatus_InvalidArgument = 1,
    // A sound request that this plugin or this device cannot serve.
    VkrStatus_Unsupported = 2,
    // The host was built for another VKR_ABI_VERSION.
    VkrStatus_WrongVersion = 3,
    // No Vulkan loader, driver or such device.
    VkrStatus_NoDevice = 4,
    // Host or device memory ran out. The call may be tried again.
    VkrStatus_OutOfMemory = 5,
    // The device is lost. Destroy everything made from the context.
    VkrStatus_DeviceLost = 6,
    // A fault in the plugin or the driver.
    VkrStatus_Internal = 7,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrStatus VkrStatus;
#else
typedef uint32_t VkrStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What to compute. Values 0 to 9 are those of Unreal's NNE.
enum VkrOperator
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The mean. With weights: sum(w * x) / sum(w), the divisor raised to `epsilon` if that is positive.
    // That of integers is truncated, unless the Output is of a float type.
    VkrOperator_Average = 0,
    // sum(|x|).
    VkrOperator_L1 = 1,
    // sqrt(sum(x^2)).
    VkrOperator_L2 = 2,
    // log(sum(exp(x))).
    VkrOperator_LogSumExp = 3,
    // The largest element.
    VkrOperator_Max = 4,
    // The smallest element.
    VkrOperator_Min = 5,
    // The product.
    VkrOperator_Prod = 6,
    // The sum. With weights: sum(w * x).
    VkrOperator_Sum = 7,
    // sum(exp(x)).
    VkrOperator_SumExp = 8,
    // Two outputs: the mean, and 1 / sqrt(population variance + `epsilon`) in the InvStdDev slot.
    VkrOperator_AverageInvStdDev = 9,
    // sum(x^2).
    VkrOperator_SumSquare = 10,
    // log(sum(x)). With weights: log(sum(w * x)).
    VkrOperator_LogSum = 11,
    // Where the largest element is, counted row-major over the reduced axes.
    VkrOperator_ArgMax = 12,
    // Where the smallest element is, counted row-major over the reduced axes.
    VkrOperator_ArgMin = 13,
    // Whether all are true.
    VkrOperator_And = 14,
    // Whether any is true.
    VkrOperator_Or = 15,
    // sum(|x|^p)^(1/p).
    VkrOperator_Lp = 16,
    // exp(x) / sum(exp(x)), where x = input * `scale` + mask.
    VkrOperator_Softmax = 17,
    // The logarithm of Softmax.
    VkrOperator_LogSoftmax = 18,
    // 1 at ArgMax and 0 elsewhere.
    VkrOperator_Hardmax = 19,
    // (x - mean) / sqrt(variance + `epsilon`) * scale + bias, where x = input + residual.
    VkrOperator_LayerNormalization = 20,
    // x / sqrt(mean(x^2) + `epsilon`) * scale + bias, where x = input + residual.
    VkrOperator_RMSNormalization = 21,
    // LayerNormalization of each channel of [N, C, ...], with a scale and a bias of shape `[C]`. Takes no axes.
    VkrOperator_InstanceNormalization = 22,
    // LayerNormalization of each of `groups` groups of channels of [N, C, ...], with a scale and a bias of
    // shape `[C]` or `[groups]`. Takes no axes.
    VkrOperator_GroupNormalization = 23,
    // (x - mean) / (sqrt(variance) + `epsilon`).
    VkrOperator_MeanVarianceNormalization = 24,
    // x / Lp(x) for `p` 1 or 2, the divisor raised to `epsilon`; zeros where the divisor is 0.
    VkrOperator_LpNormalization = 25,
    // The `k` greatest elements along one axis, best first, and in the Indices slot where they are. NaN is the greatest,
    // and the lower index wins a tie.
    VkrOperator_TopK = 26,
    // The running sum along one axis.
    VkrOperator_CumSum = 27,
    // The running product along one axis.
    VkrOperator_CumProd = 28,
    // The indices along one axis at which the input is not zero, in order. The Output has the input's shape. The Count
    // slot says how much of each row was written, and the rest of the row is left as it is.
    VkrOperator_Compaction = 29,
    // How many elements fall in each of `bins` even bins from `low` to `high`. The Output has the kept axes and then one
    // of bins. A bin holds its lower edge, and the last one `high` too. NaN and all else are not counted.
    VkrOperator_Histogram = 30,
    // Two outputs from one read: the smallest element, and the largest in the Maximum slot.
    VkrOperator_MinMax = 31,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrOperator VkrOperator;
#else
typedef uint32_t VkrOperator;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The same under NNE's name, which the comments here use. Unreal has that itself: there, define VKR_PREFIXED_NAMES.
#ifndef VKR_PREFIXED_NAMES
enum EReduceOperatorType
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    EReduceOperatorType_Average = 0,
    EReduceOperatorType_L1 = 1,
    EReduceOperatorType_L2 = 2,
    EReduceOperatorType_LogSumExp = 3,
    EReduceOperatorType_Max = 4,
    EReduceOperatorType_Min = 5,
    EReduceOperatorType_Prod = 6,
    EReduceOperatorType_Sum = 7,
    EReduceOperatorType_SumExp = 8,
    EReduceOperatorType_AverageInvStdDev = 9,
    EReduceOperatorType_SumSquare = 10,
    EReduceOperatorType_LogSum = 11,
    EReduceOperatorType_ArgMax = 12,
    EReduceOperatorType_ArgMin = 13,
    EReduceOperatorType_And = 14,
    EReduceOperatorType_Or = 15,
    EReduceOperatorType_Lp = 16,
    EReduceOperatorType_Softmax = 17,
    EReduceOperatorType_LogSoftmax = 18,
    EReduceOperatorType_Hardmax = 19,
    EReduceOperatorType_LayerNormalization = 20,
    EReduceOperatorType_RMSNormalization = 21,
    EReduceOperatorType_InstanceNormalization = 22,
    EReduceOperatorType_GroupNormalization = 23,
    EReduceOperatorType_MeanVarianceNormalization = 24,
    EReduceOperatorType_LpNormalization = 25,
    EReduceOperatorType_TopK = 26,
    EReduceOperatorType_CumSum = 27,
    EReduceOperatorType_CumProd = 28,
    EReduceOperatorType_Compaction = 29,
    EReduceOperatorType_Histogram = 30,
    EReduceOperatorType_MinMax = 31,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum EReduceOperatorType EReduceOperatorType;
#else
typedef uint32_t EReduceOperatorType;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus
#endif // VKR_PREFIXED_NAMES

// An element type. The numbers are those of ONNX's TensorProto.DataType. Memory is little-endian.
enum VkrType
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    VkrType_Float32 = 1,
    VkrType_Uint8 = 2,
    VkrType_Int8 = 3,
    VkrType_Uint16 = 4,
    VkrType_Int16 = 5,
    VkrType_Int32 = 6,
    VkrType_Int64 = 7,
    // One byte; anything but 0 is true.
    VkrType_Bool = 9,
    VkrType_Float16 = 10,
    VkrType_Float64 = 11,
    VkrType_Uint32 = 12,
    VkrType_Uint64 = 13,
    VkrType_Bfloat16 = 16,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrType VkrType;
#else
typedef uint32_t VkrType;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How indices map to memory.
enum VkrLayout
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // By the view's strides; row-major without them.
    VkrLayout_Strided = 0,
    // Shape [N, C, ...], with the channels innermost in memory. Takes no strides.
    VkrLayout_NHWC = 1,
    // Shape [N, C, ...], stored as [N, ceil(C / 4), ..., 4]. Takes no strides. The padding channels of an input
    // are ignored, and those of an output are written as zero.
    VkrLayout_NC4HW4 = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrLayout VkrLayout;
#else
typedef uint32_t VkrLayout;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a tensor lives in.
enum VkrStorage
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // A VkBuffer with STORAGE_BUFFER usage.
    VkrStorage_Buffer = 0,
    // A sampled 2D image with one channel, as an input of shape [H, W].
    VkrStorage_ImageR = 1,
    // A 2D image with four channels: a sampled input of shape [H, W, C] with C up to 4, or, with layout NC4HW4,
    // a sampled input or a storage output of shape [N, C, H, W] at x = pack * W + w, y = n * H + h.
    // The type is Float32, Float16, or Uint8 for 8-bit normalised texels, which count as 0 to 1.
    VkrStorage_ImageRGBA = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrStorage VkrStorage;
#else
typedef uint32_t VkrStorage;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The role of a tensor in an operation. Weights, Mask, Residual, Scale and Bias broadcast as in NumPy.
enum VkrSlot
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // What is reduced.
    VkrSlot_Input = 0,
    // The result. Its view is optional: by default it is dense, of the input's type. Indices and
    // counts are Int64, and the Average of Bool is Float32.
    VkrSlot_Output = 1,
    // For Sum, Average and LogSum: multiplies the input. Any type.
    VkrSlot_Weights = 2,
    // Bool, and false where an element is left out, whatever it holds. Softmax and LogSoftmax also take a float type,
    // which is added to the scaled input.
    VkrSlot_Mask = 3,
    // For Layer and RMSNormalization: added to the input first.
    VkrSlot_Residual = 4,
    // For a normalisation, its factor. Elsewhere it takes the place of the descriptor's `scale`, and is read when the
    // work runs: one element for a reduction, and for a softmax one for all rows or one for each.
    VkrSlot_Scale = 5,
    // For a normalisation: added last.
    VkrSlot_Bias = 6,
    // Optional output: input + residual.
    VkrSlot_Sum = 7,
    // Optional output of LayerNormalization: the mean.
    VkrSlot_Mean = 8,
    // 1 / sqrt(variance + epsilon): optional for LayerNormalization, always there for AverageInvStdDev.
    VkrSlot_InvStdDev = 9,
    // Working memory of the size that prepare reported. It has no view.
    VkrSlot_Scratch = 10,
    // Always there for TopK: the index of each of its results. Int64 by default.
    VkrSlot_Indices = 11,
    // Always there for Compaction: how many indices each row has, shaped as a reduction's result. Int64 by default.
    VkrSlot_Count = 12,
    // Integers that say how many elements of the one axis count, read when the work runs. They broadcast to the input
    // and have the extent 1 along that axis: one for all rows, or one for each. Each is held from 0 to the axis's extent.
    // What lies past a length is never used, and an output of the input's shape is left as it is there.
    VkrSlot_Lengths = 13,
    // N + 1 integers, read when the work runs, that cut the one axis into N sequences: sequence I goes from offset I up
    // to offset I + 1. A reduction's output has N along that axis, and an index counts from the start of the axis. They
    // are held from 0 to the axis's extent, and must not decrease. What is in no sequence is treated as with Lengths.
    VkrSlot_Offsets = 14,
    // Optional output of ArgMax and ArgMin: the element at the index.
    VkrSlot_Value = 15,
    // Always there for MinMax: the largest element.
    VkrSlot_Maximum = 16,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrSlot VkrSlot;
#else
typedef uint32_t VkrSlot;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a VkrMemory refers to.
enum VkrMemoryKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // `handle` is a VkBuffer; `offset` and `bytes` give the range.
    VkrMemoryKind_Buffer = 0,
    // `handle` is a 2D VkImageView; `width`, `height` and `image_layout` describe it.
    VkrMemoryKind_Image = 1,
    // For the CPU: `handle` is an address, of any alignment; `offset` and `bytes` give the range.
    VkrMemoryKind_Host = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrMemoryKind VkrMemoryKind;
#else
typedef uint32_t VkrMemoryKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a device is.
enum VkrDeviceKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // A GPU, through Vulkan.
    VkrDeviceKind_Gpu = 0,
    // A Vulkan driver that runs on the CPU, such as lavapipe: for tests.
    VkrDeviceKind_Software = 1,
    // The CPU, without Vulkan. Its bindings take host memory, and are executed, not recorded.
    VkrDeviceKind_Cpu = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrDeviceKind VkrDeviceKind;
#else
typedef uint32_t VkrDeviceKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How much a log message matters.
enum VkrLogLevel
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // A fault; the validation layer's errors too.
    VkrLogLevel_Error = 0,
    // Something that was worked around; the validation layer's warnings too.
    VkrLogLevel_Warning = 1,
    // What the plugin is doing: the device it took, each pipeline it creates.
    VkrLogLevel_Info = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrLogLevel VkrLogLevel;
#else
typedef uint32_t VkrLogLevel;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a model may give up for speed.
enum VkrPrecision
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Nothing: float32 factors are never rounded.
    VkrPrecision_Full = 0,
    // On a device with cooperative matrices, float32 products and attention may round their factors to float16. Those
    // must then be within its range.
    VkrPrecision_Half = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrPrecision VkrPrecision;
#else
typedef uint32_t VkrPrecision;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Who reads and writes an allocation.
enum VkrResidence
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The device alone: weights, and the buffers of VkrRuntime. DEVICE_LOCAL is best.
    VkrResidence_Device = 0,
    // The host writes it, and shaders use it often. It must be HOST_VISIBLE, HOST_COHERENT and mapped, and is best
    // DEVICE_LOCAL too.
    VkrResidence_Shared = 1,
    // Mostly the host: transfers go through it. It must be HOST_VISIBLE, HOST_COHERENT and mapped, and is best HOST_CACHED.
    VkrResidence_Host = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum VkrResidence VkrResidence;
#else
typedef uint32_t VkrResidence;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// An operation and its memory, ready to be recorded.
typedef struct VkrBinding VkrBinding;

// Device memory that the plugin owns.
typedef struct VkrBuffer VkrBuffer;

// A device, and the pipelines created on it.
typedef struct VkrContext VkrContext;

// A loaded model, with its weights.
typedef struct VkrModel VkrModel;

// A prepared descriptor: its plan and its pipelines.
typedef struct VkrOperation VkrOperation;

// An entry of the operator registry.
typedef struct VkrOperatorInfo {
    // sizeof(VkrOperatorInfo), set by the caller.
    uint32_t size;
    // Bit N is set if the input may have the VkrType N.
    uint32_t types;
    // Bit N is set if the descriptor may have a view in the VkrSlot N.
    uint32_t slots;
    // The descriptor flags that it takes.
    uint32_t flags;
    // A static string.
    const char *name;
} VkrOperatorInfo;

// One tensor of an operation, without its memory.
typedef struct VkrView {
    // sizeof(VkrView).
    uint32_t size;
    // A VkrSlot.
    uint32_t slot;
    // A VkrType.
    uint32_t dtype;
    // The length of `shape` and `strides`; 0 for a scalar.
    uint32_t rank;
    // The extents. For an output, NULL with rank 0 means "as inferred".
    const int64_t *shape;
    // In elements, zero and negative too; NULL for a dense tensor. An output's elements must not overlap.
    const int64_t *strides;
    // Of the element whose indices are all 0, in elements from the start of the bound memory.
    uint64_t offset;
    // A VkrLayout.
    uint32_t layout;
    // A VkrStorage.
    uint32_t storage;
    // In an image: the column of the tensor's first texel.
    uint32_t x;
    // In an image: the row of that texel.
    uint32_t y;
} VkrView;

// An operation in general: an operator, its tensors and a set of axes.
typedef struct VkrDescriptor {
    // sizeof(VkrDescriptor).
    uint32_t size;
    // An EReduceOperatorType.
    uint32_t op;
    // At most one view for each slot, the Input among them.
    const struct VkrView *views;
    // The axes to reduce. Negative ones count from the end, and a repeated one counts once. With none, each
    // element is reduced alone.
    const int64_t *axes;
    // The length of `views`.
    uint32_t view_count;
    // The length of `axes`.
    uint32_t axis_count;
    // The descriptor flags, such as VKR_KEEP_DIMS.
    uint32_t flags;
    // For GroupNormalization.
    uint32_t groups;
    // For the operators that name it.
    double epsilon;
    // With VKR_SCALE: multiplies a reduction's result (LogSumExp: is added to it), or a softmax's input.
    double scale;
    // For Lp and LpNormalization.
    double p;
    // For TopK: from 0 to the extent of its axis.
    uint64_t k;
    // For Histogram: from 1 to 2^20.
    uint64_t bins;
    // For Histogram: the lower edge of the first bin.
    double low;
    // For Histogram: the upper edge of the last bin.
    double high;
    // NULL, or an extent for each of `axes`: a reduction then gives a result for each tile of these extents. An axis
    // stays in the output, with the number of its tiles, rounded up. The Output's shape may round it down instead, as a
    // mip level's does, and then the last tile takes the rest too.
    const int64_t *tiles;
} VkrDescriptor;

// A device.
typedef struct VkrDeviceInfo {
    // sizeof(VkrDeviceInfo), set by the caller.
    uint32_t size;
    // A VkrDeviceKind.
    uint32_t kind;
    // The VKR_FEATURE bits that the device has or, for a context, that are in use.
    uint32_t features;
    // Lanes in a subgroup; 0 where subgroups are not used.
    uint32_t subgroup_size;
    // Bytes of the device's own memory; 0 for the CPU.
    uint64_t memory;
    // The driver's name for it.
    char name[256];
    // What selects it in VkrContextInfo, such as "vulkan:0"; empty for a host's device.
    char selector[32];
    // The most bytes that one buffer can have, as VkrRuntime's `allocate` makes it; 0 for no limit.
    uint64_t largest_buffer;
    // VKR_DEVICE_DISCRETE, or 0.
    uint64_t flags;
} VkrDeviceInfo;

// Any function pointer: cast vkGetInstanceProcAddr to it.
typedef void (*VkrVoidFn)(void);

// The memory that one of the plugin's buffers needs. With VKR_FEATURE_BUFFER_ADDRESSES, it must have been allocated with
// VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT.
typedef struct VkrAllocationRequest {
    // The size of this struct in the plugin.
    uint32_t size;
    // As in VkMemoryRequirements.
    uint32_t memory_type_bits;
    // VkMemoryRequirements' `size`.
    uint64_t bytes;
    // As in VkMemoryRequirements.
    uint64_t alignment;
    // What it is for, such as "staging buffer". It lives for the call.
    const char *name;
    // A VkrResidence.
    uint32_t residence;
} VkrAllocationRequest;

// Memory that the host has allocated for the plugin.
typedef struct VkrAllocation {
    // The size of this struct in the plugin, which sets it.
    uint32_t size;
    // The VkDeviceMemory, cast to uint64_t.
    uint64_t memory;
    // Where the allocation starts in that.
    uint64_t offset;
    // The address of the allocation's first byte. NULL will do for VkrResidence_Device.
    void *mapped;
    // Whatever the host needs to free it, such as a VmaAllocation.
    uint64_t token;
} VkrAllocation;

// A host's allocator of device memory. Any thread that is in the plugin may call it, and several at once.
typedef struct VkrAllocator {
    // sizeof(VkrAllocator).
    uint32_t size;
    // Fills in `allocation`, and returns 0 if it could. Otherwise the plugin's call fails with OutOfMemory.
    uint32_t (*allocate)(void *user, const struct VkrAllocationRequest *request, struct VkrAllocation *allocation);
    // Takes back what `allocate` gave. The device has finished with it.
    void (*release)(void *user, const struct VkrAllocation *allocation);
    // Passed to both.
    void *user;
} VkrAllocator;

// A host's queue, for an engine that gives out no command buffer. With one, VkrRuntime works but for
// `save_cache`, a model's `load` uploads its weights, and models can run in stages. Each submission
// comes after all that the queue had before, and before all that it gets later, so the host needs no barrier. All but
// VkrSubmissions' `submit` wait for their submission, and so for whatever the host has put on the queue before.
typedef struct VkrQueue {
    // sizeof(VkrQueue).
    uint32_t size;
    // The index of its family, which has VK_QUEUE_COMPUTE_BIT.
    uint32_t family;
    // The VkQueue.
    void *queue;
    // Called before each use of the queue, from the thread that is in the plugin. NULL promises that nothing else uses the
    // queue during a call of the plugin. A thread that holds this lock may call only `record` and VkrSubmissions' `wait`.
    void (*lock)(void *user);
    // Called after each, on the same thread.
    void (*unlock)(void *user);
    // Passed to both.
    void *user;
} VkrQueue;

// A host's own device, of Vulkan 1.1 or later. The plugin destroys none of this, and uses no queue but `queue`.
typedef struct VkrVulkanDevice {
    // sizeof(VkrVulkanDevice).
    uint32_t size;
    // The VKR_FEATURE bits that the host enabled. Nothing else that is optional is used.
    uint32_t features;
    // vkGetInstanceProcAddr.
    VkrVoidFn get_instance_proc_addr;
    // The VkInstance, created with apiVersion 1.1 or later.
    void *instance;
    // The VkPhysicalDevice.
    void *physical_device;
    // The VkDevice.
    void *device;
    // A VkPipelineCache that is not externally synchronised, or 0.
    uint64_t pipeline_cache;
    // For `wanted_features`: the VKR_FEATURE bits that the host knows how to enable. It is asked for no others.
    // 0 stands for FLOAT64, STORAGE_16BIT and SUBGROUP_SIZE_CONTROL.
    uint64_t known_features;
    // What gives the plugin its device memory. NULL: it calls vkAllocateMemory. The struct is copied, and its functions
    // are called until everything made from the context is destroyed; so for `queue`.
    const struct VkrAllocator *allocator;
    // Where the plugin may submit. NULL: it only records.
    const struct VkrQueue *queue;
} VkrVulkanDevice;

// Takes a VkrLogLevel and a message that lives for the call. Called from whichever thread is in the plugin.
typedef void (*VkrLogFn)(void *user, uint32_t level, const char *message);

// How to create a context. All but `size` and `abi_version` may be zero.
typedef struct VkrContextInfo {
    // sizeof(VkrContextInfo).
    uint32_t size;
    // VKR_ABI_VERSION.
    uint32_t abi_version;
    // The host's device, which must outlive everything made from the context. NULL: the plugin creates its own.
    const struct VkrVulkanDevice *vulkan;
    // Receives log messages until everything made from the context is destroyed.
    VkrLogFn log;
    // Passed to `log`.
    void *log_user;
    // For the plugin's own device: "cpu", "vulkan", "vulkan:N", or "auto" (or NULL): a GPU, else the CPU.
    const char *device;
    // For the plugin's own device: what VkrRuntime's `save_cache` gave. Stale or damaged data is ignored.
    const uint8_t *cache;
    // The length of `cache`.
    uint64_t cache_bytes;
    // For the plugin's own device: nonzero turns on core and synchronisation validation, which report to `log`.
    uint32_t validate;
    // For the CPU: the most threads that one `execute` uses, the caller's among them. 0: one a core.
    uint32_t threads;
    // For the plugin's own device: the vkGetInstanceProcAddr to create it through. NULL: the system's loader.
    VkrVoidFn get_instance_proc_addr;
} VkrContextInfo;

// A reduction as Unreal's NNE describes it: the middle axis of a dense tensor of three.
typedef struct VkrNneDescriptor {
    // sizeof(VkrNneDescriptor).
    uint32_t size;
    // An EReduceOperatorType.
    uint32_t OperatorType;
    // The batch.
    uint64_t NumElemBeforeAxis;
    // The length of each reduction.
    uint64_t AxisSize;
    // The kept elements inside the reduced axis.
    uint64_t NumElemAfterAxis;
    // For AverageInvStdDev.
    float Epsilon;
    // A VkrType, of input and outputs.
    uint32_t dtype;
} VkrNneDescriptor;

// What a prepared operation needs in one slot.
typedef struct VkrSlotInfo {
    // sizeof(VkrSlotInfo), set by the caller.
    uint32_t size;
    // A VkrType; Uint8 for Scratch.
    uint32_t dtype;
    // The least length of the bound range, on Vulkan a multiple of 4. With 0, the slot need not be bound.
    uint64_t bytes;
    // What the bound range's offset must be a multiple of. A view's own offset may be any element.
    uint32_t alignment;
    // How much of `shape` is in use.
    uint32_t rank;
    // The extents; for an output, as inferred.
    int64_t shape[VKR_MAX_RANK];
} VkrSlotInfo;

// The memory of one slot.
typedef struct VkrMemory {
    // sizeof(VkrMemory).
    uint32_t size;
    // A VkrSlot.
    uint32_t slot;
    // The Vulkan handle or the pointer, cast to uint64_t.
    uint64_t handle;
    // Where the range starts in the buffer, in bytes.
    uint64_t offset;
    // The length of the range.
    uint64_t bytes;
    // A VkrMemoryKind.
    uint32_t kind;
    // The VkImageLayout that the image has when the work runs: GENERAL or, for an input, SHADER_READ_ONLY_OPTIMAL.
    uint32_t image_layout;
    // Of the image, in texels. The tensor starts at its view's `x` and `y`, and need not fill the rest.
    uint32_t width;
    // Of the image, in texels.
    uint32_t height;
} VkrMemory;

// One of the tasks of a parallel loop.
typedef void (*VkrTaskFn)(void *data, size_t index);

// A host's own threads.
typedef struct VkrParallel {
    // sizeof(VkrParallel).
    uint32_t size;
    // Calls `task` once with each index below `count`, on any threads and in any order, and returns when all
    // have returned. No task waits for another.
    void (*run)(void *user, size_t count, VkrTaskFn task, void *data);
    // Passed to `run`.
    void *user;
} VkrParallel;

// The plugin. Every call may be made from any thread, at the same time as any other, except that nothing may be
// in use while it is destroyed. No call keeps a pointer to a struct that it was given. Objects may be destroyed
// in any order, and destroying NULL does nothing.
typedef struct VkrPlugin {
    // The size of this table in the plugin.
    uint32_t size;
    // The plugin's VKR_ABI_VERSION.
    uint32_t abi_version;
    // The plugin's release, such as "0.1.0".
    const char *version;
    // The message of the last call that failed on this thread, valid until the next one fails.
    const char *(*last_error)(void);
    // An extension's table by its name, or NULL.
    const void *(*extension)(const char *name);
    // The registry: describes the EReduceOperatorType `op`. Fails past the last one.
    VkrStatus (*operator_info)(uint32_t op, struct VkrOperatorInfo *info);
    // Ok if `prepare` would accept the descriptor; otherwise `last_error` gives the reason. Creates nothing.
    // With a NULL context, the limits of a device are not considered.
    VkrStatus (*supports)(const struct VkrContext *context, const struct VkrDescriptor *descriptor);
    // Calls `visit` for each device that the plugin could take for its own.
    VkrStatus (*list_devices)(void (*visit)(void *user, const struct VkrDeviceInfo *device), void *user);
    // Gives the VKR_FEATURE bits that the plugin would like enabled, of those that this physical device has and
    // `known_features` names. Call it before creating the VkDevice: `device` and `features` are not read.
    VkrStatus (*wanted_features)(const struct VkrVulkanDevice *vulkan, uint32_t *features);
    // Creates a context on the host's device or on one of the plugin's own.
    VkrStatus (*create_context)(const struct VkrContextInfo *info, struct VkrContext **context);
    // Releases a context. It lives on until all that was made from it is destroyed too.
    void (*destroy_context)(struct VkrContext *context);
    // Describes a context's device.
    VkrStatus (*device_info)(const struct VkrContext *context, struct VkrDeviceInfo *info);
    // Checks and plans a descriptor, and creates the pipelines that the context does not have yet.
    VkrStatus (*prepare)(const struct VkrContext *context,
                         const struct VkrDescriptor *descriptor,
                         struct VkrOperation **operation);
    // The same for an NNE descriptor. The output is [NumElemBeforeAxis, NumElemAfterAxis].
    VkrStatus (*prepare_nne)(const struct VkrContext *context,
                             const struct VkrNneDescriptor *descriptor,
                             struct VkrOperation **operation);
    // Creates the pipelines for every extent from `first` to `last` of one axis of the input, so that no later
    // `prepare` waits for the driver. Views that share the input's extent on that axis follow it.
    VkrStatus (*warm)(const struct VkrContext *context,
                      const struct VkrDescriptor *descriptor,
                      int64_t axis,
                      uint64_t first,
                      uint64_t last);
    // What the operation needs in the VkrSlot `slot`: an output's shape, the scratch size, the alignment.
    VkrStatus (*slot_info)(const struct VkrOperation *operation, uint32_t slot, struct VkrSlotInfo *info);
    // Releases an operation. Its bindings stay usable.
    void (*destroy_operation)(struct VkrOperation *operation);
    // Gives each slot its memory. What is written must not overlap anything else that is bound, except that a
    // normalisation or a scan may write Output over Input, and Sum over Input or Residual, through equal views.
    VkrStatus (*bind)(const struct VkrOperation *operation,
                      const struct VkrMemory *memories,
                      uint32_t count,
                      struct VkrBinding **binding);
    // Destroys a binding, once the command buffers that it was recorded into have completed.
    void (*destroy_binding)(struct VkrBinding *binding);
    // Records the work into a VkCommandBuffer of a compute-capable queue, outside a render pass. It allocates
    // nothing, creates nothing, submits nothing and never waits. A binding may be recorded any number of times,
    // from several threads; work that may run at the same time needs its own outputs and scratch. An operation
    // and its bindings keep to the queues of one family, since they own small buffers: prepare again for another.
    //
    // Barriers: the plugin records only those that its own dispatches need, between them and sometimes before the
    // first. The host orders earlier work before COMPUTE_SHADER with SHADER_READ (inputs) or SHADER_READ |
    // SHADER_WRITE (outputs and scratch), and later work after COMPUTE_SHADER with SHADER_WRITE. The host makes all
    // image layout transitions.
    //
    // State: the bound compute pipeline, the compute descriptor sets and the push constants are disturbed.
    // The graphics pipeline and its descriptor sets are not.
    VkrStatus (*record)(const struct VkrBinding *binding, void *command_buffer);
    // Does the work of a binding on the CPU, in place, and returns when it is done. It runs on the host's
    // threads or, if `parallel` is NULL, on the context's own; small inputs stay on the calling thread. On one
    // thread it allocates nothing. Calls that run at the same time need their own outputs and scratch.
    VkrStatus (*execute)(const struct VkrBinding *binding, const struct VkrParallel *parallel);
} VkrPlugin;

// The type of the library's one export, vkreduce_plugin_entry.
typedef const struct VkrPlugin *(*VkrEntry)(void);

// What a run cost.
typedef struct VkrTiming {
    // sizeof(VkrTiming), set by the caller.
    uint32_t size;
    // How many dispatches were recorded.
    uint32_t dispatches;
    // Between the device's timestamps; by the host's clock where it has none.
    double device_seconds;
    // The host's time in `record`.
    double record_seconds;
} VkrTiming;

// Receives bytes that live for the call.
typedef void (*VkrSinkFn)(void *user, const uint8_t *data, uint64_t bytes);

// Allocation, transfers and submission, for hosts with no Vulkan of their own: it serves contexts on the
// plugin's own device, or with a VkrQueue. Any thread may call. Transfers and runs take turns, and take effect in that order.
// A download or a run returns when it is done, and an upload when it has taken its data.
typedef struct VkrRuntime {
    // The size of this table in the plugin.
    uint32_t size;
    // Allocates device memory, whose contents are undefined. The length is rounded up to a multiple of 4.
    VkrStatus (*allocate)(const struct VkrContext *context, uint64_t bytes, struct VkrBuffer **buffer);
    // Frees a buffer. Bindings that refer to it must not be run again.
    void (*destroy_buffer)(struct VkrBuffer *buffer);
    // Describes the whole buffer as the memory of the VkrSlot `slot`, for `bind`.
    VkrStatus (*memory)(const struct VkrBuffer *buffer, uint32_t slot, struct VkrMemory *memory);
    // Copies from the host into a buffer.
    VkrStatus (*upload)(const struct VkrBuffer *buffer, uint64_t offset, const void *data, uint64_t bytes);
    // Copies from a buffer to the host.
    VkrStatus (*download)(const struct VkrBuffer *buffer, uint64_t offset, void *data, uint64_t bytes);
    // Runs bindings in order, with a barrier between them. `timing` may be NULL. If a model met an index that is out of
    // range, it runs to its end and then fails with InvalidArgument.
    VkrStatus (*run)(const struct VkrContext *context,
                     const struct VkrBinding *const *bindings,
                     uint32_t count,
                     struct VkrTiming *timing);
    // Gives `sink` the pipeline cache, for VkrContextInfo's `cache` in a later process.
    VkrStatus (*save_cache)(const struct VkrContext *context, VkrSinkFn sink, void *user);
} VkrRuntime;

// Partial results. A tensor is cut along a reduced axis, each piece is reduced with VKR_PARTIAL on any device or
// machine, and the states are merged and finished here, in host memory. The descriptors of the pieces and of the
// whole differ only in the input's view, the weights' view and that flag. Any thread may call, with no context.
typedef struct VkrPartials {
    // The size of this table in the plugin.
    uint32_t size;
    // Merges `other` into `states`; each is `bytes` long. `offset` is added to the indices that `other` holds for
    // ArgMax or ArgMin: it is the number of reduced elements that come before its piece.
    VkrStatus (*merge)(const struct VkrDescriptor *whole,
                       void *states,
                       const void *other,
                       uint64_t bytes,
                       uint64_t offset);
    // Turns the merged states into results. `memories` are host memory for the outputs, and for any Scale.
    VkrStatus (*finish)(const struct VkrDescriptor *whole,
                        const void *states,
                        uint64_t bytes,
                        const struct VkrMemory *memories,
                        uint32_t count);
} VkrPartials;

// Fills `data` with `bytes` bytes from `offset` of the file that a model calls `location`, and returns 0 if it could.
// The model chooses `location`: check that it stays inside the model's folder.
typedef uint32_t (*VkrReadFn)(void *user, const char *location, uint64_t offset, uint8_t *data, uint64_t bytes);

// The whole file that a model calls `location`, with its length in `bytes`, or NULL to leave it to `read_external`. It must
// stay as it is until `load` has returned. The model chooses `location`: check that it stays inside the model's folder.
typedef const uint8_t *(*VkrLendFn)(void *user, const char *location, uint64_t *bytes);

// Where a model comes from. Nothing of it is used after `load` has returned.
typedef struct VkrModelSource {
    // sizeof(VkrModelSource).
    uint32_t size;
    // The contents of a .onnx file.
    const uint8_t *data;
    // Their length.
    uint64_t bytes;
    // For external data. NULL refuses a model that has any, unless that is lent.
    VkrReadFn read_external;
    // Passed to `read_external` and `lend_external`.
    void *user;
    // A VkrPrecision.
    uint64_t precision;
    // For external data that the host has in memory, or NULL. It saves a copy, which is most of the time of a load.
    VkrLendFn lend_external;
} VkrModelSource;

// A loaded model.
typedef struct VkrModelInfo {
    // sizeof(VkrModelInfo), set by the caller.
    uint32_t size;
    // How many inputs it has.
    uint32_t input_count;
    // How many outputs.
    uint32_t output_count;
    // What the offset of any bound range must be a multiple of.
    uint32_t alignment;
    // The device memory that its weights take.
    uint64_t weight_bytes;
} VkrModelInfo;

// An input or an output, as the model declares it.
typedef struct VkrPortInfo {
    // sizeof(VkrPortInfo), set by the caller.
    uint32_t size;
    // A VkrType, or 0 if the model does not state it.
    uint32_t dtype;
    // It lives as long as the model.
    const char *name;
    // VKR_PORT_ANY_RANK, VKR_PORT_HAS_DEFAULT, VKR_PORT_DECIDES_SHAPES.
    uint32_t flags;
    // How much of `shape` is in use.
    uint32_t rank;
    // The extents, with -1 for one that is open.
    int64_t shape[VKR_MAX_RANK];
} VkrPortInfo;

// An input or an output that is a 2D image. Its tensor has 1 to 4 channels, and may lack the axis of the batch. One of [H, W]
// has one channel.
typedef struct VkrModelImage {
    // sizeof(VkrModelImage).
    uint32_t size;
    // Which input or output.
    uint32_t slot;
    // For an output: the image's VkFormat. An input is whatever sampling its view gives, and needs none.
    uint32_t format;
    // VKR_IMAGE_CHANNELS_LAST, VKR_IMAGE_BGR.
    uint32_t flags;
    // Four numbers, in the order of the tensor's channels, or NULL for ones. Each channel is multiplied by its own on its way
    // into the model or out of it.
    const float *scale;
    // The same for what is then added, or NULL for zeros.
    const float *bias;
} VkrModelImage;

// Whole ONNX models. A model is loaded once, and prepared for each set of input shapes. That gives a VkrOperation, whose
// slots are the model's inputs and outputs and VkrSlot_Scratch: `slot_info`, `bind`, `record` and `execute` work on it as
// on any other. Its tensors are dense and row-major, and what is written overlaps nothing, but for a cache that is updated in
// place: an input and an output of one shape may have the very same memory, if the model only writes into a copy of that
// input. Any thread may call.
typedef struct VkrModels {
    // The size of this table in the plugin.
    uint32_t size;
    // Reads and checks a model, and folds its constants. On the plugin's own device, or with a VkrQueue, it uploads the
    // weights too.
    VkrStatus (*load)(const struct VkrContext *context, const struct VkrModelSource *source, struct VkrModel **model);
    // Releases a model, once any upload has completed. Its operations and their bindings stay usable.
    void (*destroy_model)(struct VkrModel *model);
    // Describes a model.
    VkrStatus (*model_info)(const struct VkrModel *model, struct VkrModelInfo *info);
    // Describes the input or output in a slot.
    VkrStatus (*port_info)(const struct VkrModel *model, uint32_t slot, struct VkrPortInfo *info);
    // Where `load` has not uploaded them, records the copy of the weights, with a barrier before the dispatches that follow on the same
    // queue. Call it once, before any `bind`. `weights` is a range of `weight_bytes` in a buffer with STORAGE_BUFFER and
    // TRANSFER_DST usage that outlives the model's work, or NULL to have the plugin allocate one. Elsewhere it does nothing.
    VkrStatus (*record_upload)(const struct VkrModel *model, const struct VkrMemory *weights, void *command_buffer);
    // Frees the memory that the weights were copied from, once that command buffer has completed.
    VkrStatus (*finish_upload)(const struct VkrModel *model);
    // Plans the model for some inputs, and creates the pipelines that the context does not have yet. `views` has the slot,
    // the type and the shape of each input. `values` has host memory for each with VKR_PORT_DECIDES_SHAPES; it is copied,
    // and the input then needs no memory in `bind`. The model keeps its last 16 plans, so asking again is quick.
    VkrStatus (*prepare)(const struct VkrModel *model,
                         const struct VkrView *views,
                         uint32_t view_count,
                         const struct VkrMemory *values,
                         uint32_t value_count,
                         struct VkrOperation **operation);
    // As `prepare`, where `load` uploads, and also for a model whose shapes depend on data. `memories` has the inputs
    // as `bind` takes them, filled. The plugin runs as much of the model as it needs to know all shapes, and the operation is
    // the rest. It is for the same contents of those inputs. If no shape depends on data, nothing is run.
    VkrStatus (*prepare_in_stages)(const struct VkrModel *model,
                                   const struct VkrView *views,
                                   uint32_t view_count,
                                   const struct VkrMemory *values,
                                   uint32_t value_count,
                                   const struct VkrMemory *memories,
                                   uint32_t memory_count,
                                   struct VkrOperation **operation);
    // As `prepare`, with some inputs and outputs as images. `views` still has the type and the shape of each input's tensor.
    // `bind` then takes VkrMemoryKind_Image for those: a sampled image for an input, and a storage image for an output.
    VkrStatus (*prepare_with_images)(const struct VkrModel *model,
                                     const struct VkrView *views,
                                     uint32_t view_count,
                                     const struct VkrMemory *values,
                                     uint32_t value_count,
                                     const struct VkrModelImage *images,
                                     uint32_t image_count,
                                     struct VkrOperation **operation);
} VkrModels;

// Explaining and forcing plans, for tests and tuning. A draft: any release may change or drop it.
// Settings are written "name=value,name=value".
typedef struct VkrDraft {
    // The size of this table in the plugin.
    uint32_t size;
    // `create_context`, with the device made to look poorer than it is.
    VkrStatus (*create_context)(const struct VkrContextInfo *info, const char *settings, struct VkrContext **context);
    // `prepare`, with some of the planner's choices forced.
    VkrStatus (*prepare)(const struct VkrContext *context,
                         const struct VkrDescriptor *descriptor,
                         const char *settings,
                         struct VkrOperation **operation);
    // Prepares a kernel that measures the device: "empty", or "read" or "copy" of `bytes` from Input to Output.
    VkrStatus (*prepare_probe)(const struct VkrContext *context,
                               const char *kind,
                               uint64_t bytes,
                               struct VkrOperation **operation);
    // Gives `sink` the plan, as UTF-8 text for people.
    VkrStatus (*explain)(const struct VkrOperation *operation, VkrSinkFn sink, void *user);
    // Gives `sink` the plan's main choices, as JSON for tests.
    VkrStatus (*choices)(const struct VkrOperation *operation, VkrSinkFn sink, void *user);
    // VkrModels' `load`, with fusion off or some of the planners' choices forced.
    VkrStatus (*load_model)(const struct VkrContext *context,
                            const struct VkrModelSource *source,
                            const char *settings,
                            struct VkrModel **model);
    // Runs each step of a model's binding alone, and gives `sink` a line for each: its seconds, a tab, and what it is.
    VkrStatus (*time_steps)(const struct VkrBinding *binding, VkrSinkFn sink, void *user);
} VkrDraft;

// Runs that the host does not wait for, on a VkrQueue or on a Vulkan device of the plugin's own. Any thread may call.
typedef struct VkrSubmissions {
    // The size of this table in the plugin.
    uint32_t size;
    // As VkrRuntime's `run`, but it returns once the work is submitted, and an index that is out of range is not reported.
    // `number` counts the context's submissions from 1. Keep the bindings and their memory until that one has completed. On
    // the plugin's own device it first waits for any upload that has not run yet, and so for the submissions before that.
    VkrStatus (*submit)(const struct VkrContext *context,
                        const struct VkrBinding *const *bindings,
                        uint32_t count,
                        uint64_t *number);
    // Waits at most `nanoseconds` for the submission `number` and those before it, and says whether they have completed.
    VkrStatus (*wait)(const struct VkrContext *context, uint64_t number, uint64_t nanoseconds, uint32_t *has_completed);
} VkrSubmissions;

#endif  /* VKREDUCE_H */
