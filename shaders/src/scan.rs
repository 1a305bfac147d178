//! The interface of `glsl/scan`, which gives running sums and products.

use crate::declare::{Interface, choices, constants};
use crate::expression::{self, Common};

/// The neighbouring elements that an invocation has of each tile.
pub const STEPS: u32 = 8;

choices! {
    /// One way to run the kernel.
    enum Pass {
        /// Each segment is one chunk.
        Whole,
        /// Gives each chunk's state. The output is a table of those.
        Totals,
        /// Gives each chunk's results. Operand 2 is the table of states.
        AfterTotals,
    }
}

constants! {
    /// The specialization constants of a scan. It runs along axis 0.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The invocations that share a segment.
        lanes: u32,
        /// Whether neighbouring invocations have different segments, and not neighbouring elements of one.
        segments_adjoin: bool,
        /// What the dispatch does.
        pass: Pass,
        /// Whether it multiplies, and does not add.
        multiplies: bool,
        /// Whether a result leaves its own element out.
        is_exclusive: bool,
        /// Its operands.
        common: Common,
    }
}

pub(crate) fn interface() -> Interface {
    let mut interface = expression::interface("scan", Constants::FIELDS);
    interface.numbers.extend(Pass::defines("PASS").chain([("STEPS".into(), STEPS)]));
    interface
}
