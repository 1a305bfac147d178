//! The interface of `glsl/attention`, which computes scores, their softmax and the weighted values in one pass.

use crate::declare::{Interface, choices, constants};
use crate::expression::{self, Common};

choices! {
    /// What a row gives whose softmax does not exist.
    enum EmptyRows {
        /// NaN, as a Softmax does where every score is -inf.
        Nan,
        /// Zeros in that case.
        Zero,
        /// Zeros wherever the softmax would be NaN.
        ZeroForNan,
    }
}

/// Each has a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// Tiles in shared memory, and plain arithmetic.
    Plain,
    /// The same in float16, on cooperative matrices.
    Cooperative,
    /// Nothing is staged, and keys and values are read once. It needs subgroups.
    FewRows,
    /// Of the parts that the keys were split into.
    Merge,
}

impl Kernel {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::Plain, Self::Cooperative, Self::FewRows, Self::Merge];

    pub(crate) fn file(self) -> &'static str {
        match self {
            Self::Plain => "plain.comp",
            Self::Cooperative => "cooperative.comp",
            Self::FewRows => "rows.comp",
            Self::Merge => "merge.comp",
        }
    }
}

constants! {
    /// The specialization constants of attention. Axis 0 has the heads that share their keys, axis 1 the queries, and the
    /// rest are a batch. None of them depends on the number of keys.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The elements of a query and of a key.
        width: u32,
        /// Those of a value.
        value_width: u32,
        /// The extent of axis 0.
        group: u32,
        /// The rows of a workgroup.
        tile_rows: u32,
        /// The keys that it takes in each round.
        tile_keys: u32,
        /// The rows of an invocation or, with cooperative matrices, of a subgroup.
        own_rows: u32,
        /// The invocations that share a row's elements.
        across: u32,
        /// The shape of a cooperative matrix product: its rows, ...
        fragment_rows: u32,
        /// ... its columns ...
        fragment_columns: u32,
        /// ... and its depth.
        fragment_depth: u32,
        /// Invocations in a subgroup.
        subgroup_size: u32,
        /// As its type says.
        empty_rows: EmptyRows,
        /// Whether the cooperative kernel loads the next tile's keys and values while it works on these.
        prefetches: bool,
        /// Whether operand 4 counts the queries, each of which sees a window of the keys.
        has_window: bool,
        /// Whether the operand after that says how many keys exist.
        has_lengths: bool,
        /// Whether it has one less than that.
        lengths_are_last_keys: bool,
        /// Whether the windows are counted from the end of those.
        window_follows_lengths: bool,
        /// Whether each layer of the grid has a part of the keys, and writes what the merge needs.
        is_split: bool,
        /// Whether the driver's `exp2` may give a number for NaN.
        exp2_drops_nan: bool,
        /// Its operands, and the expression that makes a score of a product. Operands 1 to 3 are queries, keys and values.
        common: Common,
    }
}

pub(crate) fn interface() -> Interface {
    let mut interface = expression::interface("attention", Constants::FIELDS);
    interface.numbers.extend(EmptyRows::defines("EMPTY_ROWS"));
    interface
}
