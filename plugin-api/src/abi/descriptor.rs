//! Structs that describe an operation and its memory.

/// The most axes that a tensor may have.
pub const VKR_MAX_RANK: usize = 16;

/// Descriptor flag: reduced axes stay in the output's shape, with extent 1.
pub const VKR_KEEP_DIMS: u32 = 1;
/// Descriptor flag: ArgMax and ArgMin give the last of equal elements, not the first.
pub const VKR_SELECT_LAST_INDEX: u32 = 2;
/// Descriptor flag: `scale` is in use.
pub const VKR_SCALE: u32 = 4;
/// Descriptor flag: a reduction's result is added to what the output holds (LogSumExp: log-added; Bool: OR).
pub const VKR_UPDATE: u32 = 8;
/// Descriptor flag: a reduction stops short of its results. The Output gets their partial states, as Uint32
/// [results, words], for VkrPartials; only the Input, the Weights and the Mask are read.
pub const VKR_PARTIAL: u32 = 16;
/// Descriptor flag: TopK gives the least elements, not the greatest.
pub const VKR_SMALLEST: u32 = 32;
/// Descriptor flag: a result of CumSum or CumProd leaves its own element out.
pub const VKR_EXCLUSIVE: u32 = 64;
/// Descriptor flag: CumSum or CumProd starts at the last element that counts.
pub const VKR_REVERSE: u32 = 128;
/// Descriptor flag: Softmax gives zeros, not NaN, for a row whose elements are all masked or minus infinity.
pub const VKR_ZERO_EMPTY_ROWS: u32 = 256;

/// One tensor of an operation, without its memory.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct View {
    /// sizeof(VkrView).
    pub size: u32,
    /// A VkrSlot.
    pub slot: u32,
    /// A VkrType.
    pub dtype: u32,
    /// The length of `shape` and `strides`; 0 for a scalar.
    pub rank: u32,
    /// The extents. For an output, NULL with rank 0 means "as inferred".
    pub shape: *const i64,
    /// In elements, zero and negative too; NULL for a dense tensor. An output's elements must not overlap.
    pub strides: *const i64,
    /// Of the element whose indices are all 0, in elements from the start of the bound memory.
    pub offset: u64,
    /// A VkrLayout.
    pub layout: u32,
    /// A VkrStorage.
    pub storage: u32,
    /// In an image: the column of the tensor's first texel.
    pub x: u32,
    /// In an image: the row of that texel.
    pub y: u32,
}

/// An operation in general: an operator, its tensors and a set of axes.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Descriptor {
    /// sizeof(VkrDescriptor).
    pub size: u32,
    /// An EReduceOperatorType.
    pub op: u32,
    /// At most one view for each slot, the Input among them.
    pub views: *const View,
    /// The axes to reduce. Negative ones count from the end, and a repeated one counts once. With none, each
    /// element is reduced alone.
    pub axes: *const i64,
    /// The length of `views`.
    pub view_count: u32,
    /// The length of `axes`.
    pub axis_count: u32,
    /// The descriptor flags, such as VKR_KEEP_DIMS.
    pub flags: u32,
    /// For GroupNormalization.
    pub groups: u32,
    /// For the operators that name it.
    pub epsilon: f64,
    /// With VKR_SCALE: multiplies a reduction's result (LogSumExp: is added to it), or a softmax's input.
    pub scale: f64,
    /// For Lp and LpNormalization.
    pub p: f64,
    /// For TopK: from 0 to the extent of its axis.
    pub k: u64,
    /// For Histogram: from 1 to 2^20.
    pub bins: u64,
    /// For Histogram: the lower edge of the first bin.
    pub low: f64,
    /// For Histogram: the upper edge of the last bin.
    pub high: f64,
    /// NULL, or an extent for each of `axes`: a reduction then gives a result for each tile of these extents. An axis
    /// stays in the output, with the number of its tiles, rounded up. The Output's shape may round it down instead, as a
    /// mip level's does, and then the last tile takes the rest too.
    pub tiles: *const i64,
}

/// A reduction as Unreal's NNE describes it: the middle axis of a dense tensor of three.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[allow(non_snake_case)]
pub struct NneDescriptor {
    /// sizeof(VkrNneDescriptor).
    pub size: u32,
    /// An EReduceOperatorType.
    pub OperatorType: u32,
    /// The batch.
    pub NumElemBeforeAxis: u64,
    /// The length of each reduction.
    pub AxisSize: u64,
    /// The kept elements inside the reduced axis.
    pub NumElemAfterAxis: u64,
    /// For AverageInvStdDev.
    pub Epsilon: f32,
    /// A VkrType, of input and outputs.
    pub dtype: u32,
}

/// What a prepared operation needs in one slot.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct SlotInfo {
    /// sizeof(VkrSlotInfo), set by the caller.
    pub size: u32,
    /// A VkrType; Uint8 for Scratch.
    pub dtype: u32,
    /// The least length of the bound range, on Vulkan a multiple of 4. With 0, the slot need not be bound.
    pub bytes: u64,
    /// What the bound range's offset must be a multiple of. A view's own offset may be any element.
    pub alignment: u32,
    /// How much of `shape` is in use.
    pub rank: u32,
    /// The extents; for an output, as inferred.
    pub shape: [i64; VKR_MAX_RANK],
}

/// What a VkrMemory refers to.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[non_exhaustive]
pub enum MemoryKind {
    /// `handle` is a VkBuffer; `offset` and `bytes` give the range.
    Buffer = 0,
    /// `handle` is a 2D VkImageView; `width`, `height` and `image_layout` describe it.
    Image = 1,
    /// For the CPU: `handle` is an address, of any alignment; `offset` and `bytes` give the range.
    Host = 2,
}

/// The memory of one slot.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// sizeof(VkrMemory).
    pub size: u32,
    /// A VkrSlot.
    pub slot: u32,
    /// The Vulkan handle or the pointer, cast to uint64_t.
    pub handle: u64,
    /// Where the range starts in the buffer, in bytes.
    pub offset: u64,
    /// The length of the range.
    pub bytes: u64,
    /// A VkrMemoryKind.
    pub kind: u32,
    /// The VkImageLayout that the image has when the work runs: GENERAL or, for an input, SHADER_READ_ONLY_OPTIMAL.
    pub image_layout: u32,
    /// Of the image, in texels. The tensor starts at its view's `x` and `y`, and need not fill the rest.
    pub width: u32,
    /// Of the image, in texels.
    pub height: u32,
}
