//! The extension that runs whole ONNX models.

use std::ffi::{CStr, c_char, c_void};

use super::descriptor::{Memory, VKR_MAX_RANK, View};
use super::table::{Context, Operation, Status};

/// The name of [`Models`].
pub const VKR_EXTENSION_MODEL: &CStr = c"vkreduce.model/1";

/// A model's input N has the slot VKR_SLOT_FIRST_INPUT + N.
pub const VKR_SLOT_FIRST_INPUT: u32 = 16777216;
/// A model's output N has the slot VKR_SLOT_FIRST_OUTPUT + N.
pub const VKR_SLOT_FIRST_OUTPUT: u32 = 33554432;

/// Port flag: the model does not state the rank.
pub const VKR_PORT_ANY_RANK: u32 = 1;
/// Port flag: the input has an initializer, and may be left out.
pub const VKR_PORT_HAS_DEFAULT: u32 = 2;
/// Port flag: the input's values decide shapes, so `prepare` needs them.
pub const VKR_PORT_DECIDES_SHAPES: u32 = 4;

/// Image flag: the tensor is [1, H, W, C], and not [1, C, H, W].
pub const VKR_IMAGE_CHANNELS_LAST: u32 = 1;
/// Image flag: the tensor's channels begin with blue, green and red.
pub const VKR_IMAGE_BGR: u32 = 2;

/// A loaded model, with its weights.
pub struct Model(());

/// Fills `data` with `bytes` bytes from `offset` of the file that a model calls `location`, and returns 0 if it could.
/// The model chooses `location`: check that it stays inside the model's folder.
pub type ReadFn = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        location: *const c_char,
        offset: u64,
        data: *mut u8,
        bytes: u64,
    ) -> u32,
>;

/// The whole file that a model calls `location`, with its length in `bytes`, or NULL to leave it to `read_external`. It must
/// stay as it is until `load` has returned. The model chooses `location`: check that it stays inside the model's folder.
pub type LendFn =
    Option<unsafe extern "C" fn(user: *mut c_void, location: *const c_char, bytes: *mut u64) -> *const u8>;

/// What a model may give up for speed.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::FromRepr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// Nothing: float32 factors are never rounded.
    #[default]
    Full = 0,
    /// On a device with cooperative matrices, float32 products and attention may round their factors to float16. Those
    /// must then be within its range.
    Half = 1,
}

/// Where a model comes from. Nothing of it is used after `load` has returned.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ModelSource {
    /// sizeof(VkrModelSource).
    pub size: u32,
    /// The contents of a .onnx file.
    pub data: *const u8,
    /// Their length.
    pub bytes: u64,
    /// For external data. NULL refuses a model that has any, unless that is lent.
    pub read_external: ReadFn,
    /// Passed to `read_external` and `lend_external`.
    pub user: *mut c_void,
    /// A VkrPrecision.
    pub precision: u64,
    /// For external data that the host has in memory, or NULL. It saves a copy, which is most of the time of a load.
    pub lend_external: LendFn,
}

/// A loaded model.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ModelInfo {
    /// sizeof(VkrModelInfo), set by the caller.
    pub size: u32,
    /// How many inputs it has.
    pub input_count: u32,
    /// How many outputs.
    pub output_count: u32,
    /// What the offset of any bound range must be a multiple of.
    pub alignment: u32,
    /// The device memory that its weights take.
    pub weight_bytes: u64,
}

/// An input or an output, as the model declares it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct PortInfo {
    /// sizeof(VkrPortInfo), set by the caller.
    pub size: u32,
    /// A VkrType, or 0 if the model does not state it.
    pub dtype: u32,
    /// It lives as long as the model.
    pub name: *const c_char,
    /// VKR_PORT_ANY_RANK, VKR_PORT_HAS_DEFAULT, VKR_PORT_DECIDES_SHAPES.
    pub flags: u32,
    /// How much of `shape` is in use.
    pub rank: u32,
    /// The extents, with -1 for one that is open.
    pub shape: [i64; VKR_MAX_RANK],
}

/// An input or an output that is a 2D image. Its tensor has 1 to 4 channels, and may lack the axis of the batch. One of [H, W]
/// has one channel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ModelImage {
    /// sizeof(VkrModelImage).
    pub size: u32,
    /// Which input or output.
    pub slot: u32,
    /// For an output: the image's VkFormat. An input is whatever sampling its view gives, and needs none.
    pub format: u32,
    /// VKR_IMAGE_CHANNELS_LAST, VKR_IMAGE_BGR.
    pub flags: u32,
    /// Four numbers, in the order of the tensor's channels, or NULL for ones. Each channel is multiplied by its own on its way
    /// into the model or out of it.
    pub scale: *const f32,
    /// The same for what is then added, or NULL for zeros.
    pub bias: *const f32,
}

/// Whole ONNX models. A model is loaded once, and prepared for each set of input shapes. That gives a VkrOperation, whose
/// slots are the model's inputs and outputs and VkrSlot_Scratch: `slot_info`, `bind`, `record` and `execute` work on it as
/// on any other. Its tensors are dense and row-major, and what is written overlaps nothing, but for a cache that is updated in
/// place: an input and an output of one shape may have the very same memory, if the model only writes into a copy of that
/// input. Any thread may call.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Models {
    /// The size of this table in the plugin.
    pub size: u32,
    /// Reads and checks a model, and folds its constants. On the plugin's own device, or with a VkrQueue, it uploads the
    /// weights too.
    pub load: unsafe extern "C" fn(
        context: *const Context,
        source: *const ModelSource,
        model: *mut *mut Model,
    ) -> Status,
    /// Releases a model, once any upload has completed. Its operations and their bindings stay usable.
    pub destroy_model: unsafe extern "C" fn(model: *mut Model),
    /// Describes a model.
    pub model_info: unsafe extern "C" fn(model: *const Model, info: *mut ModelInfo) -> Status,
    /// Describes the input or output in a slot.
    pub port_info: unsafe extern "C" fn(model: *const Model, slot: u32, info: *mut PortInfo) -> Status,
    /// Where `load` has not uploaded them, records the copy of the weights, with a barrier before the dispatches that follow on the same
    /// queue. Call it once, before any `bind`. `weights` is a range of `weight_bytes` in a buffer with STORAGE_BUFFER and
    /// TRANSFER_DST usage that outlives the model's work, or NULL to have the plugin allocate one. Elsewhere it does nothing.
    pub record_upload: unsafe extern "C" fn(
        model: *const Model,
        weights: *const Memory,
        command_buffer: *mut c_void,
    ) -> Status,
    /// Frees the memory that the weights were copied from, once that command buffer has completed.
    pub finish_upload: unsafe extern "C" fn(model: *const Model) -> Status,
    /// Plans the model for some inputs, and creates the pipelines that the context does not have yet. `views` has the slot,
    /// the type and the shape of each input. `values` has host memory for each with VKR_PORT_DECIDES_SHAPES; it is copied,
    /// and the input then needs no memory in `bind`. The model keeps its last 16 plans, so asking again is quick.
    pub prepare: unsafe extern "C" fn(
        model: *const Model,
        views: *const View,
        view_count: u32,
        values: *const Memory,
        value_count: u32,
        operation: *mut *mut Operation,
    ) -> Status,
    /// As `prepare`, where `load` uploads, and also for a model whose shapes depend on data. `memories` has the inputs
    /// as `bind` takes them, filled. The plugin runs as much of the model as it needs to know all shapes, and the operation is
    /// the rest. It is for the same contents of those inputs. If no shape depends on data, nothing is run.
    pub prepare_in_stages: unsafe extern "C" fn(
        model: *const Model,
        views: *const View,
        view_count: u32,
        values: *const Memory,
        value_count: u32,
        memories: *const Memory,
        memory_count: u32,
        operation: *mut *mut Operation,
    ) -> Status,
    /// As `prepare`, with some inputs and outputs as images. `views` still has the type and the shape of each input's tensor.
    /// `bind` then takes VkrMemoryKind_Image for those: a sampled image for an input, and a storage image for an output.
    pub prepare_with_images: unsafe extern "C" fn(
        model: *const Model,
        views: *const View,
        view_count: u32,
        values: *const Memory,
        value_count: u32,
        images: *const ModelImage,
        image_count: u32,
        operation: *mut *mut Operation,
    ) -> Status,
}
