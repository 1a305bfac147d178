//! The words that describe a tensor: its element type, its layout, its storage and its role.

use strum::{Display, EnumString, FromRepr, VariantArray};

/// An element type. The numbers are those of ONNX's TensorProto.DataType. Memory is little-endian.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, FromRepr, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Type {
    Float32 = 1,
    Uint8 = 2,
    Int8 = 3,
    Uint16 = 4,
    Int16 = 5,
    Int32 = 6,
    Int64 = 7,
    /// One byte; anything but 0 is true.
    Bool = 9,
    Float16 = 10,
    Float64 = 11,
    Uint32 = 12,
    Uint64 = 13,
    Bfloat16 = 16,
}

impl Type {
    /// Every type.
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// Bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::Uint8 | Self::Int8 | Self::Bool => 1,
            Self::Uint16 | Self::Int16 | Self::Float16 | Self::Bfloat16 => 2,
            Self::Float32 | Self::Int32 | Self::Uint32 => 4,
            Self::Float64 | Self::Int64 | Self::Uint64 => 8,
        }
    }

    /// Whether this is one of the four floating-point types.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Bfloat16 | Self::Float32 | Self::Float64)
    }

    /// Whether this is an integer type with a sign.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64)
    }
}

/// How indices map to memory.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, FromRepr)]
#[non_exhaustive]
pub enum Layout {
    /// By the view's strides; row-major without them.
    #[default]
    Strided = 0,
    /// Shape [N, C, ...], with the channels innermost in memory. Takes no strides.
    NHWC = 1,
    /// Shape [N, C, ...], stored as [N, ceil(C / 4), ..., 4]. Takes no strides. The padding channels of an input
    /// are ignored, and those of an output are written as zero.
    NC4HW4 = 2,
}

/// What a tensor lives in.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, FromRepr)]
#[non_exhaustive]
pub enum Storage {
    /// A VkBuffer with STORAGE_BUFFER usage.
    #[default]
    Buffer = 0,
    /// A sampled 2D image with one channel, as an input of shape [H, W].
    ImageR = 1,
    /// A 2D image with four channels: a sampled input of shape [H, W, C] with C up to 4, or, with layout NC4HW4,
    /// a sampled input or a storage output of shape [N, C, H, W] at x = pack * W + w, y = n * H + h.
    /// The type is Float32, Float16, or Uint8 for 8-bit normalised texels, which count as 0 to 1.
    ImageRGBA = 2,
}

/// The role of a tensor in an operation. Weights, Mask, Residual, Scale and Bias broadcast as in NumPy.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, FromRepr, VariantArray)]
#[non_exhaustive]
pub enum Slot {
    /// What is reduced.
    Input = 0,
    /// The result. Its view is optional: by default it is dense, of the input's type. Indices and
    /// counts are Int64, and the Average of Bool is Float32.
    Output = 1,
    /// For Sum, Average and LogSum: multiplies the input. Any type.
    Weights = 2,
    /// Bool, and false where an element is left out, whatever it holds. Softmax and LogSoftmax also take a float type,
    /// which is added to the scaled input.
    Mask = 3,
    /// For Layer and RMSNormalization: added to the input first.
    Residual = 4,
    /// For a normalisation, its factor. Elsewhere it takes the place of the descriptor's `scale`, and is read when the
    /// work runs: one element for a reduction, and for a softmax one for all rows or one for each.
    Scale = 5,
    /// For a normalisation: added last.
    Bias = 6,
    /// Optional output: input + residual.
    Sum = 7,
    /// Optional output of LayerNormalization: the mean.
    Mean = 8,
    /// 1 / sqrt(variance + epsilon): optional for LayerNormalization, always there for AverageInvStdDev.
    InvStdDev = 9,
    /// Working memory of the size that prepare reported. It has no view.
    Scratch = 10,
    /// Always there for TopK: the index of each of its results. Int64 by default.
    Indices = 11,
    /// Always there for Compaction: how many indices each row has, shaped as a reduction's result. Int64 by default.
    Count = 12,
    /// Integers that say how many elements of the one axis count, read when the work runs. They broadcast to the input
    /// and have the extent 1 along that axis: one for all rows, or one for each. Each is held from 0 to the axis's extent.
    /// What lies past a length is never used, and an output of the input's shape is left as it is there.
    Lengths = 13,
    /// N + 1 integers, read when the work runs, that cut the one axis into N sequences: sequence I goes from offset I up
    /// to offset I + 1. A reduction's output has N along that axis, and an index counts from the start of the axis. They
    /// are held from 0 to the axis's extent, and must not decrease. What is in no sequence is treated as with Lengths.
    Offsets = 14,
    /// Optional output of ArgMax and ArgMin: the element at the index.
    Value = 15,
    /// Always there for MinMax: the largest element.
    Maximum = 16,
}

impl Slot {
    /// Every slot, in the order of its number.
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// Whether an operation writes to it.
    pub fn is_written(self) -> bool {
        matches!(
            self,
            Self::Output
                | Self::Sum
                | Self::Mean
                | Self::InvStdDev
                | Self::Scratch
                | Self::Indices
                | Self::Count
                | Self::Value
                | Self::Maximum
        )
    }
}
