//! The interface of `glsl/matrix`, which multiplies matrices with plain arithmetic.

use crate::declare::constants;
use crate::expression::{Common, Formula};

constants! {
    /// The specialization constants of a product. Axis 0 has its columns, axis 1 its rows, and the rest its batch.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The rows of the results that a workgroup computes.
        tile_rows: u32,
        /// Their columns.
        tile_columns: u32,
        /// The terms of each that are in shared memory at once.
        tile_depth: u32,
        /// The blocks of 4 x 4 results that one invocation sums: how many down, ...
        blocks_down: u32,
        /// ... and how many across.
        blocks_across: u32,
        /// The invocations that share the terms of one result.
        slices: u32,
        /// Whether the depth is no multiple of `tile_depth`.
        ragged_depth: bool,
        /// Whether the columns are no multiple of 4.
        ragged_columns: bool,
        /// Whether the left factor is read along its depth, and not along its rows.
        left_along_depth: bool,
        /// Whether the right factor is read along its depth, and not along its columns.
        right_along_depth: bool,
        /// What is made of each element of the left factor, and of the right one. Its result is a float32.
        on_loads: [Formula; 2],
        /// Its operands and the expression for its results. Operands 1 and 2 are the factors.
        common: Common,
    }
}
