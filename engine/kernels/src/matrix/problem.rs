//! A product.

use crate::expression::Work;
use crate::expression::space::{Axis, Space};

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
}

impl Product {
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
