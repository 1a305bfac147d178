//! The tables that `extension` returns.

use std::ffi::{CStr, c_char, c_void};

use super::{Binding, Context, ContextInfo, Descriptor, Memory, Model, ModelSource, Operation, Status};

/// The name of [`Runtime`].
pub const VKR_EXTENSION_RUNTIME: &CStr = c"vkreduce.runtime/1";
/// The name of [`Submissions`].
pub const VKR_EXTENSION_SUBMISSIONS: &CStr = c"vkreduce.submissions/1";
/// The name of [`Partials`].
pub const VKR_EXTENSION_PARTIALS: &CStr = c"vkreduce.partials/1";
/// The name of [`Draft`].
pub const VKR_EXTENSION_DRAFT: &CStr = c"vkreduce.draft/0";

/// Device memory that the plugin owns.
pub struct Buffer(());

/// Receives bytes that live for the call.
pub type SinkFn = Option<unsafe extern "C" fn(user: *mut c_void, data: *const u8, bytes: u64)>;

/// What a run cost.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// sizeof(VkrTiming), set by the caller.
    pub size: u32,
    /// How many dispatches were recorded.
    pub dispatches: u32,
    /// Between the device's timestamps; by the host's clock where it has none.
    pub device_seconds: f64,
    /// The host's time in `record`.
    pub record_seconds: f64,
}

/// Allocation, transfers and submission, for hosts with no Vulkan of their own: it serves contexts on the
/// plugin's own device, or with a VkrQueue. Any thread may call. Transfers and runs take turns, and take effect in that order.
/// A download or a run returns when it is done, and an upload when it has taken its data.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Runtime {
    /// The size of this table in the plugin.
    pub size: u32,
    /// Allocates device memory, whose contents are undefined. The length is rounded up to a multiple of 4.
    pub allocate:
        unsafe extern "C" fn(context: *const Context, bytes: u64, buffer: *mut *mut Buffer) -> Status,
    /// Frees a buffer. Bindings that refer to it must not be run again.
    pub destroy_buffer: unsafe extern "C" fn(buffer: *mut Buffer),
    /// Describes the whole buffer as the memory of the VkrSlot `slot`, for `bind`.
    pub memory: unsafe extern "C" fn(buffer: *const Buffer, slot: u32, memory: *mut Memory) -> Status,
    /// Copies from the host into a buffer.
    pub upload:
        unsafe extern "C" fn(buffer: *const Buffer, offset: u64, data: *const c_void, bytes: u64) -> Status,
    /// Copies from a buffer to the host.
    pub download:
        unsafe extern "C" fn(buffer: *const Buffer, offset: u64, data: *mut c_void, bytes: u64) -> Status,
    /// Runs bindings in order, with a barrier between them. `timing` may be NULL. If a model met an index that is out of
    /// range, it runs to its end and then fails with InvalidArgument.
    pub run: unsafe extern "C" fn(
        context: *const Context,
        bindings: *const *const Binding,
        count: u32,
        timing: *mut Timing,
    ) -> Status,
    /// Gives `sink` the pipeline cache, for VkrContextInfo's `cache` in a later process.
    pub save_cache: unsafe extern "C" fn(context: *const Context, sink: SinkFn, user: *mut c_void) -> Status,
}

/// Runs that the host does not wait for, on a VkrQueue or on a Vulkan device of the plugin's own. Any thread may call.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Submissions {
    /// The size of this table in the plugin.
    pub size: u32,
    /// As VkrRuntime's `run`, but it returns once the work is submitted, and an index that is out of range is not reported.
    /// `number` counts the context's submissions from 1. Keep the bindings and their memory until that one has completed. On
    /// the plugin's own device it first waits for any upload that has not run yet, and so for the submissions before that.
    pub submit: unsafe extern "C" fn(
        context: *const Context,
        bindings: *const *const Binding,
        count: u32,
        number: *mut u64,
    ) -> Status,
    /// Waits at most `nanoseconds` for the submission `number` and those before it, and says whether they have completed.
    pub wait: unsafe extern "C" fn(
        context: *const Context,
        number: u64,
        nanoseconds: u64,
        has_completed: *mut u32,
    ) -> Status,
}

/// Partial results. A tensor is cut along a reduced axis, each piece is reduced with VKR_PARTIAL on any device or
/// machine, and the states are merged and finished here, in host memory. The descriptors of the pieces and of the
/// whole differ only in the input's view, the weights' view and that flag. Any thread may call, with no context.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Partials {
    /// The size of this table in the plugin.
    pub size: u32,
    /// Merges `other` into `states`; each is `bytes` long. `offset` is added to the indices that `other` holds for
    /// ArgMax or ArgMin: it is the number of reduced elements that come before its piece.
    pub merge: unsafe extern "C" fn(
        whole: *const Descriptor,
        states: *mut c_void,
        other: *const c_void,
        bytes: u64,
        offset: u64,
    ) -> Status,
    /// Turns the merged states into results. `memories` are host memory for the outputs, and for any Scale.
    pub finish: unsafe extern "C" fn(
        whole: *const Descriptor,
        states: *const c_void,
        bytes: u64,
        memories: *const Memory,
        count: u32,
    ) -> Status,
}

/// Explaining and forcing plans, for tests and tuning. A draft: any release may change or drop it.
/// Settings are written "name=value,name=value".
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Draft {
    /// The size of this table in the plugin.
    pub size: u32,
    /// `create_context`, with the device made to look poorer than it is.
    pub create_context: unsafe extern "C" fn(
        info: *const ContextInfo,
        settings: *const c_char,
        context: *mut *mut Context,
    ) -> Status,
    /// `prepare`, with some of the planner's choices forced.
    pub prepare: unsafe extern "C" fn(
        context: *const Context,
        descriptor: *const Descriptor,
        settings: *const c_char,
        operation: *mut *mut Operation,
    ) -> Status,
    /// Prepares a kernel that measures the device: "empty", or "read" or "copy" of `bytes` from Input to Output.
    pub prepare_probe: unsafe extern "C" fn(
        context: *const Context,
        kind: *const c_char,
        bytes: u64,
        operation: *mut *mut Operation,
    ) -> Status,
    /// Gives `sink` the plan, as UTF-8 text for people.
    pub explain: unsafe extern "C" fn(operation: *const Operation, sink: SinkFn, user: *mut c_void) -> Status,
    /// Gives `sink` the plan's main choices, as JSON for tests.
    pub choices: unsafe extern "C" fn(operation: *const Operation, sink: SinkFn, user: *mut c_void) -> Status,
    /// VkrModels' `load`, with fusion off or some of the planners' choices forced.
    pub load_model: unsafe extern "C" fn(
        context: *const Context,
        source: *const ModelSource,
        settings: *const c_char,
        model: *mut *mut Model,
    ) -> Status,
    /// Runs each step of a model's binding alone, and gives `sink` a line for each: its seconds, a tab, and what it is.
    pub time_steps: unsafe extern "C" fn(binding: *const Binding, sink: SinkFn, user: *mut c_void) -> Status,
}
