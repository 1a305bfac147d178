//! Structs that describe devices and contexts.

use std::ffi::{c_char, c_void};

use super::services::{Allocator, Queue};

/// Feature: VkPhysicalDeviceFeatures::shaderFloat64. Float64 is refused without it.
pub const VKR_FEATURE_FLOAT64: u32 = 1;
/// Feature: storageBuffer16BitAccess (Vulkan 1.1). Speeds up two-byte types on odd shapes.
pub const VKR_FEATURE_STORAGE_16BIT: u32 = 2;
/// Feature: subgroupSizeControl and computeFullSubgroups (Vulkan 1.3 or VK_EXT_subgroup_size_control). Lets
/// subgroups be used, which otherwise they are only on NVIDIA's own driver.
pub const VKR_FEATURE_SUBGROUP_SIZE_CONTROL: u32 = 4;
/// Feature: the instance extension VK_EXT_debug_utils. Names objects and passes for tools such as RenderDoc.
pub const VKR_FEATURE_DEBUG_UTILS: u32 = 8;
/// Feature: bufferDeviceAddress (Vulkan 1.2 or VK_KHR_buffer_device_address) and shaderInt16. It also promises that
/// every buffer which is bound has SHADER_DEVICE_ADDRESS usage, so `wanted_features` never asks for it. Speeds up small
/// tensors on NVIDIA. Ignored on a device with fewer than 224 bytes of push constants.
pub const VKR_FEATURE_BUFFER_ADDRESSES: u32 = 16;
/// Feature: VK_KHR_shader_float_controls, or Vulkan 1.2 in both the instance and the device. Has the driver keep NaN,
/// infinity and negative zero, which it may otherwise assume away. Ignored on a device that cannot.
pub const VKR_FEATURE_FLOAT_CONTROLS: u32 = 32;
/// Feature: cooperativeMatrix (VK_KHR_cooperative_matrix), shaderFloat16, vulkanMemoryModel and
/// vulkanMemoryModelDeviceScope. Makes float16 products and attention several times as fast. Ignored without
/// VKR_FEATURE_STORAGE_16BIT and VKR_FEATURE_SUBGROUP_SIZE_CONTROL.
pub const VKR_FEATURE_COOPERATIVE_MATRIX: u32 = 64;
/// Feature: shaderBFloat16Type and shaderBFloat16CooperativeMatrix (VK_KHR_shader_bfloat16). Does the same for bfloat16
/// products. Ignored without VKR_FEATURE_COOPERATIVE_MATRIX.
pub const VKR_FEATURE_BFLOAT16_MATRIX: u32 = 128;

/// The device is a GPU on a card of its own. "auto" and "vulkan" take the first such before any other.
pub const VKR_DEVICE_DISCRETE: u64 = 1;

/// What a device is.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU, through Vulkan.
    Gpu = 0,
    /// A Vulkan driver that runs on the CPU, such as lavapipe: for tests.
    Software = 1,
    /// The CPU, without Vulkan. Its bindings take host memory, and are executed, not recorded.
    Cpu = 2,
}

/// How much a log message matters.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
pub enum LogLevel {
    /// A fault; the validation layer's errors too.
    Error = 0,
    /// Something that was worked around; the validation layer's warnings too.
    Warning = 1,
    /// What the plugin is doing: the device it took, each pipeline it creates.
    Info = 2,
}

/// Takes a VkrLogLevel and a message that lives for the call. Called from whichever thread is in the plugin.
pub type LogFn = Option<unsafe extern "C" fn(user: *mut c_void, level: u32, message: *const c_char)>;

/// Any function pointer: cast vkGetInstanceProcAddr to it.
pub type VoidFn = Option<unsafe extern "C" fn()>;

/// A device.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct DeviceInfo {
    /// sizeof(VkrDeviceInfo), set by the caller.
    pub size: u32,
    /// A VkrDeviceKind.
    pub kind: u32,
    /// The VKR_FEATURE bits that the device has or, for a context, that are in use.
    pub features: u32,
    /// Lanes in a subgroup; 0 where subgroups are not used.
    pub subgroup_size: u32,
    /// Bytes of the device's own memory; 0 for the CPU.
    pub memory: u64,
    /// The driver's name for it.
    pub name: [c_char; 256],
    /// What selects it in VkrContextInfo, such as "vulkan:0"; empty for a host's device.
    pub selector: [c_char; 32],
    /// The most bytes that one buffer can have, as VkrRuntime's `allocate` makes it; 0 for no limit.
    pub largest_buffer: u64,
    /// VKR_DEVICE_DISCRETE, or 0.
    pub flags: u64,
}

/// A host's own device, of Vulkan 1.1 or later. The plugin destroys none of this, and uses no queue but `queue`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct VulkanDevice {
    /// sizeof(VkrVulkanDevice).
    pub size: u32,
    /// The VKR_FEATURE bits that the host enabled. Nothing else that is optional is used.
    pub features: u32,
    /// vkGetInstanceProcAddr.
    pub get_instance_proc_addr: VoidFn,
    /// The VkInstance, created with apiVersion 1.1 or later.
    pub instance: *mut c_void,
    /// The VkPhysicalDevice.
    pub physical_device: *mut c_void,
    /// The VkDevice.
    pub device: *mut c_void,
    /// A VkPipelineCache that is not externally synchronised, or 0.
    pub pipeline_cache: u64,
    /// For `wanted_features`: the VKR_FEATURE bits that the host knows how to enable. It is asked for no others.
    /// 0 stands for FLOAT64, STORAGE_16BIT and SUBGROUP_SIZE_CONTROL.
    pub known_features: u64,
    /// What gives the plugin its device memory. NULL: it calls vkAllocateMemory. The struct is copied, and its functions
    /// are called until everything made from the context is destroyed; so for `queue`.
    pub allocator: *const Allocator,
    /// Where the plugin may submit. NULL: it only records.
    pub queue: *const Queue,
}

/// How to create a context. All but `size` and `abi_version` may be zero.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ContextInfo {
    /// sizeof(VkrContextInfo).
    pub size: u32,
    /// VKR_ABI_VERSION.
    pub abi_version: u32,
    /// The host's device, which must outlive everything made from the context. NULL: the plugin creates its own.
    pub vulkan: *const VulkanDevice,
    /// Receives log messages until everything made from the context is destroyed.
    pub log: LogFn,
    /// Passed to `log`.
    pub log_user: *mut c_void,
    /// For the plugin's own device: "cpu", "vulkan", "vulkan:N", or "auto" (or NULL): a GPU, else the CPU.
    pub device: *const c_char,
    /// For the plugin's own device: what VkrRuntime's `save_cache` gave. Stale or damaged data is ignored.
    pub cache: *const u8,
    /// The length of `cache`.
    pub cache_bytes: u64,
    /// For the plugin's own device: nonzero turns on core and synchronisation validation, which report to `log`.
    pub validate: u32,
    /// For the CPU: the most threads that one `execute` uses, the caller's among them. 0: one a core.
    pub threads: u32,
    /// For the plugin's own device: the vkGetInstanceProcAddr to create it through. NULL: the system's loader.
    pub get_instance_proc_addr: VoidFn,
}

/// One of the tasks of a parallel loop.
pub type TaskFn = unsafe extern "C" fn(data: *mut c_void, index: usize);

/// A host's own threads.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Parallel {
    /// sizeof(VkrParallel).
    pub size: u32,
    /// Calls `task` once with each index below `count`, on any threads and in any order, and returns when all
    /// have returned. No task waits for another.
    pub run: Option<unsafe extern "C" fn(user: *mut c_void, count: usize, task: TaskFn, data: *mut c_void)>,
    /// Passed to `run`.
    pub user: *mut c_void,
}
