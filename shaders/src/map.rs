//! The interface of `glsl/map`, which computes an expression for each element.

use crate::declare::constants;
use crate::expression::Common;

constants! {
    /// The specialization constants of a map.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The elements of a block along axis 0.
        block_columns: u32,
        /// The elements of a block along axis 1.
        block_rows: u32,
        /// The blocks that an invocation has in flight.
        blocks: u32,
        /// If not 0, a workgroup covers a rectangle of axes 0 and 1, with so many invocations side by side along axis 0.
        side_by_side: u32,
        /// Its operands and its expression.
        common: Common,
    }
}
