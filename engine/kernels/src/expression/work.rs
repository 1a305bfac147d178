//! An expression with its operands.

use std::ops::Range;

use vkreduce_api::Type;
use vkreduce_shaders::TexelFormat;
use vkreduce_shaders::expression::Texel;

use super::language::Expression;
use crate::strided::Strided;

/// How an operand's elements are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its view has the shape of the work, and says where each is in memory.
    Elements,
    /// The same, but an element is its own offset, as an int64, and there is no memory.
    Counter,
    /// Its view is dense and of any shape, and the offsets are computed.
    Table,
    /// The same, for an image that is sampled. Offsets count as if its texels were in a buffer, row after row, with four
    /// channels each.
    Sampled {
        /// The image's.
        width: u32,
    },
    /// As `Elements`, for the output of a map or a product that is an image. Offsets count as if its texels were in a buffer,
    /// row after row, and the last axis has the channels of one. A map's expression is given what it holds.
    Texels {
        /// The image's.
        width: u32,
        /// The image's.
        format: TexelFormat,
        /// How elements become texels.
        texel: Texel,
    },
}

impl Role {
    /// Whether its offsets are computed.
    pub(crate) fn is_a_table(self) -> bool {
        matches!(self, Self::Table | Self::Sampled { .. })
    }

    /// Whether it is an image.
    pub fn is_an_image(self) -> bool {
        matches!(self, Self::Sampled { .. } | Self::Texels { .. })
    }
}

/// A tensor that some work reads or writes.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Operand {
    pub dtype: Type,
    pub view: Strided,
    pub role: Role,
    /// Whether its memory goes on to a multiple of [`SLACK_BYTES`], so that its last vector may be a ragged one.
    pub has_slack: bool,
    /// If its view reaches into padding: the offsets that have memory.
    pub bounds: Option<Range<i64>>,
    /// Whether it is written, as operand 0 always is.
    pub is_a_second_output: bool,
}

/// The longest vector that can be ragged.
pub const SLACK_BYTES: u64 = 32;

impl Operand {
    /// One with no slack.
    pub fn new(dtype: Type, view: Strided, role: Role) -> Self {
        Self { dtype, view, role, has_slack: false, bounds: None, is_a_second_output: false }
    }
}

/// What the families' problems have in common. The memory of operand N is numbered N.
#[derive(Clone, Debug)]
pub struct Work {
    /// It is not empty.
    pub shape: Vec<u64>,
    /// The output, and then the expression's inputs.
    pub operands: Vec<Operand>,
    /// What is written for each element.
    pub expression: Expression,
}
