//! A product.

use vkreduce_api::Type;

use crate::expression::space::{Axis, Space};
use crate::expression::{Formula, Work};

/// The operands that are the factors.
pub(super) const LEFT: usize = 1;
pub(super) const RIGHT: usize = 2;

/// The axes of a product's space. The batch follows.
pub(super) const COLUMNS: usize = 0;
pub(super) const ROWS: usize = 1;

/// The most terms of one result, which one workgroup sums. Whoever has more cuts them into a batch.
pub const MOST_DEPTH: u64 = 1 << 16;

/// Sums of products, which the expression is given.
#[derive(Clone, Debug)]
pub struct Product {
    /// Its shape is [..., rows, columns]. The first two inputs are the factors' first terms, broadcast to that.
    pub work: Work,
    /// The terms of each sum, from 1 to [`MOST_DEPTH`].
    pub depth: u64,
    /// From one term to the next, in the left factor and in the right one.
    pub depth_strides: [i64; 2],
    /// What is made of each element of either factor: a float, with no operand. Only Vulkan has these.
    pub on_loads: [Formula; 2],
}

impl Product {
    /// What it sums in: float32, float64 or int64.
    pub(super) fn sum_type(&self) -> Type {
        match self.work.operands[LEFT].dtype {
            _ if !self.on_loads[0].is_empty() => Type::Float32,
            Type::Float64 => Type::Float64,
            dtype if dtype.is_float() => Type::Float32,
            _ => Type::Int64,
        }
    }

    /// A batch that shares its right factor becomes more rows, where it can.
    pub(super) fn space(&self) -> Space {
        let mut space = Space::new(&self.work).simplified(2);
        space.depth = Axis { extent: self.depth, ..Axis::SINGLE };
        space.depth.strides[LEFT..=RIGHT].copy_from_slice(&self.depth_strides);
        while let Some(&batch) = space.axes.get(2) {
            match &mut space.axes[ROWS] {
                rows if rows.extent == 1 && batch.strides[RIGHT] == 0 => *rows = batch,
                rows if rows.continues_into(&batch) => rows.extent *= batch.extent,
                _ => break,
            }
            space.axes.remove(2);
        }
        space
    }
}
