//! The plugin's function table.

use std::ffi::{c_char, c_void};

use super::{ContextInfo, Descriptor, DeviceInfo, Memory, NneDescriptor, Parallel, SlotInfo, VulkanDevice};

/// The version of this ABI. Additions do not change it: structs grow at their ends, and extensions have names.
pub const VKR_ABI_VERSION: u32 = 1;

/// The outcome of a call. After any but Ok, `last_error` names the cause.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It worked.
    Ok = 0,
    /// A null pointer, a wrong shape, type or axis, or memory that is too small or misaligned.
    InvalidArgument = 1,
    /// A sound request that this plugin or this device cannot serve.
    Unsupported = 2,
    /// The host was built for another VKR_ABI_VERSION.
    WrongVersion = 3,
    /// No Vulkan loader, driver or such device.
    NoDevice = 4,
    /// Host or device memory ran out. The call may be tried again.
    OutOfMemory = 5,
    /// The device is lost. Destroy everything made from the context.
    DeviceLost = 6,
    /// A fault in the plugin or the driver.
    Internal = 7,
}

/// A device, and the pipelines created on it.
pub struct Context(());
/// A prepared descriptor: its plan and its pipelines.
pub struct Operation(());
/// An operation and its memory, ready to be recorded.
pub struct Binding(());

/// An entry of the operator registry.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct OperatorInfo {
    /// sizeof(VkrOperatorInfo), set by the caller.
    pub size: u32,
    /// Bit N is set if the input may have the VkrType N.
    pub types: u32,
    /// Bit N is set if the descriptor may have a view in the VkrSlot N.
    pub slots: u32,
    /// The descriptor flags that it takes.
    pub flags: u32,
    /// A static string.
    pub name: *const c_char,
}

/// The plugin. Every call may be made from any thread, at the same time as any other, except that nothing may be
/// in use while it is destroyed. No call keeps a pointer to a struct that it was given. Objects may be destroyed
/// in any order, and destroying NULL does nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Plugin {
    /// The size of this table in the plugin.
    pub size: u32,
    /// The plugin's VKR_ABI_VERSION.
    pub abi_version: u32,
    /// The plugin's release, such as "0.1.0".
    pub version: *const c_char,
    /// The message of the last call that failed on this thread, valid until the next one fails.
    pub last_error: unsafe extern "C" fn() -> *const c_char,
    /// An extension's table by its name, or NULL.
    pub extension: unsafe extern "C" fn(name: *const c_char) -> *const c_void,
    /// The registry: describes the EReduceOperatorType `op`. Fails past the last one.
    pub operator_info: unsafe extern "C" fn(op: u32, info: *mut OperatorInfo) -> Status,
    /// Ok if `prepare` would accept the descriptor; otherwise `last_error` gives the reason. Creates nothing.
    /// With a NULL context, the limits of a device are not considered.
    pub supports: unsafe extern "C" fn(context: *const Context, descriptor: *const Descriptor) -> Status,
    /// Calls `visit` for each device that the plugin could take for its own.
    pub list_devices: unsafe extern "C" fn(
        visit: Option<unsafe extern "C" fn(user: *mut c_void, device: *const DeviceInfo)>,
        user: *mut c_void,
    ) -> Status,
    /// Gives the VKR_FEATURE bits that the plugin would like enabled, of those that this physical device has and
    /// `known_features` names. Call it before creating the VkDevice: `device` and `features` are not read.
    pub wanted_features: unsafe extern "C" fn(vulkan: *const VulkanDevice, features: *mut u32) -> Status,
    /// Creates a context on the host's device or on one of the plugin's own.
    pub create_context: unsafe extern "C" fn(info: *const ContextInfo, context: *mut *mut Context) -> Status,
    /// Releases a context. It lives on until all that was made from it is destroyed too.
    pub destroy_context: unsafe extern "C" fn(context: *mut Context),
    /// Describes a context's device.
    pub device_info: unsafe extern "C" fn(context: *const Context, info: *mut DeviceInfo) -> Status,
    /// Checks and plans a descriptor, and creates the pipelines that the context does not have yet.
    pub prepare: unsafe extern "C" fn(
        context: *const Context,
        descriptor: *const Descriptor,
        operation: *mut *mut Operation,
    ) -> Status,
    /// The same for an NNE descriptor. The output is [NumElemBeforeAxis, NumElemAfterAxis].
    pub prepare_nne: unsafe extern "C" fn(
        context: *const Context,
        descriptor: *const NneDescriptor,
        operation: *mut *mut Operation,
    ) -> Status,
    /// Creates the pipelines for every extent from `first` to `last` of one axis of the input, so that no later
    /// `prepare` waits for the driver. Views that share the input's extent on that axis follow it.
    pub warm: unsafe extern "C" fn(
        context: *const Context,
        descriptor: *const Descriptor,
        axis: i64,
        first: u64,
        last: u64,
    ) -> Status,
    /// What the operation needs in the VkrSlot `slot`: an output's shape, the scratch size, the alignment.
    pub slot_info:
        unsafe extern "C" fn(operation: *const Operation, slot: u32, info: *mut SlotInfo) -> Status,
    /// Releases an operation. Its bindings stay usable.
    pub destroy_operation: unsafe extern "C" fn(operation: *mut Operation),
    /// Gives each slot its memory. What is written must not overlap anything else that is bound, except that a
    /// normalisation or a scan may write Output over Input, and Sum over Input or Residual, through equal views.
    pub bind: unsafe extern "C" fn(
        operation: *const Operation,
        memories: *const Memory,
        count: u32,
        binding: *mut *mut Binding,
    ) -> Status,
    /// Destroys a binding, once the command buffers that it was recorded into have completed.
    pub destroy_binding: unsafe extern "C" fn(binding: *mut Binding),
    /// Records the work into a VkCommandBuffer of a compute-capable queue, outside a render pass. It allocates
    /// nothing, creates nothing, submits nothing and never waits. A binding may be recorded any number of times,
    /// from several threads; work that may run at the same time needs its own outputs and scratch. An operation
    /// and its bindings keep to the queues of one family, since they own small buffers: prepare again for another.
    ///
    /// Barriers: the plugin records only those that its own dispatches need, between them and sometimes before the
    /// first. The host orders earlier work before COMPUTE_SHADER with SHADER_READ (inputs) or SHADER_READ |
    /// SHADER_WRITE (outputs and scratch), and later work after COMPUTE_SHADER with SHADER_WRITE. The host makes all
    /// image layout transitions.
    ///
    /// State: the bound compute pipeline, the compute descriptor sets and the push constants are disturbed.
    /// The graphics pipeline and its descriptor sets are not.
    pub record: unsafe extern "C" fn(binding: *const Binding, command_buffer: *mut c_void) -> Status,
    /// Does the work of a binding on the CPU, in place, and returns when it is done. It runs on the host's
    /// threads or, if `parallel` is NULL, on the context's own; small inputs stay on the calling thread. On one
    /// thread it allocates nothing. Calls that run at the same time need their own outputs and scratch.
    pub execute: unsafe extern "C" fn(binding: *const Binding, parallel: *const Parallel) -> Status,
}

// SAFETY: the only pointer to data is a static string.
unsafe impl Sync for Plugin {}
// SAFETY: as above.
unsafe impl Send for Plugin {}

/// The type of the library's one export, vkreduce_plugin_entry.
pub type Entry = unsafe extern "C" fn() -> *const Plugin;
