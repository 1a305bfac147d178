//! The interface of `glsl/matrix`, which multiplies matrices.

use crate::declare::constants;
use crate::expression::{Common, Formula, MOST_SLIDES};

constants! {
    /// The specialization constants of a product. Axis 0 has its columns. Its rows follow, and then its batch.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The rows of the results that a workgroup computes.
        tile_rows: u32,
        /// Their columns.
        tile_columns: u32,
        /// The terms of each that are in shared memory at once.
        tile_depth: u32,
        /// The blocks of 4 x 4 results that one invocation sums, or the fragments that one subgroup does: how many down, ...
        blocks_down: u32,
        /// ... and how many across.
        blocks_across: u32,
        /// The invocations or the subgroups that share the terms of one result.
        slices: u32,
        /// After every so many terms, each slice's sums are set aside as a subtotal: a multiple of `tile_depth`, or 0 for
        /// never. Only for plain arithmetic.
        subtotal_terms: u32,
        /// The shape of a cooperative matrix product: its rows, ...
        fragment_rows: u32,
        /// ... its columns ...
        fragment_columns: u32,
        /// ... and its depth.
        fragment_depth: u32,
        /// The bits of each weight if the right factor is packed, or 0.
        weight_bits: u32,
        /// The packed weights that share a scale.
        group_terms: u32,
        /// The operands after the factors that are not the expression's: the scales, and then any zero points.
        packing_operands: u32,
        /// Whether the left factor's formula has an operand, which follows those. Only for few rows.
        has_left_operand: bool,
        /// Whether each row of sums is divided by the root mean square of the left factor's row. Only for few rows.
        divides_by_rms: bool,
        /// Those of the float32 that is added to the mean square.
        epsilon_bits: u32,
        /// Whether the sums are integers of which only the lower word counts.
        wraps_at_32_bits: bool,
        /// Whether the depth is no multiple of `tile_depth`.
        ragged_depth: bool,
        /// Whether the columns are no multiple of 4.
        ragged_columns: bool,
        /// Whether the left factor is read along its depth, and not along its rows.
        left_along_depth: bool,
        /// Whether the right factor is read along its depth, and not along its columns.
        right_along_depth: bool,
        /// Whether a row of the left factor is a window of a tensor.
        is_convolution: bool,
        /// The axes that the rows run over. Only a convolution has more than one.
        row_axes: u32,
        /// How many axes its window slides along.
        slides: u32,
        /// Those axes, innermost first.
        slide_axes: [u32; MOST_SLIDES as usize],
        /// Whether the right factor has a stride of its own for the taps of each slide.
        right_has_taps: bool,
        /// What is made of each element of the left factor, and of the right one. Its result is a term.
        on_loads: [Formula; 2],
        /// Its operands and the expression for its results. Operands 1 and 2 are the factors.
        common: Common,
    }
}

/// The type that cooperative matrices have their factors in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Half {
    Float16,
    Bfloat16,
}

impl Half {
    /// What `glsl/common/fragments.glsl` asks for.
    pub fn define(self) -> (&'static str, u32) {
        ("BFLOAT16", (self == Self::Bfloat16).into())
    }
}
