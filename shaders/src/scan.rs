//! The interface of `glsl/scan`, which gives running sums and products, and compacts.

use crate::declare::{Interface, choices, constants, numbers};
use crate::expression::{self, Common, FIRST_OWN_BINDING};

/// The neighbouring elements of a tile.
pub const STEPS: u32 = 8;

numbers! {
    fn own_bindings {
        /// The binding of the chunks' states, in working memory.
        TOTALS = FIRST_OWN_BINDING;
        /// The binding of the board.
        BOARD = FIRST_OWN_BINDING + 1;
    }
}

choices! {
    /// What a scan computes.
    enum Kind {
        /// Running sums.
        Sum,
        /// Running products.
        Product,
        /// The indices of the elements that are not zero, and as a second output their count.
        Compaction,
    }
}

choices! {
    /// One way to run the kernel.
    enum Pass {
        /// Each segment is one chunk.
        Whole,
        /// Each chunk is one round, and gets the state before it from the board.
        LooksBack,
        /// Gives each chunk's state.
        Totals,
        /// Gives each chunk's results, from those states.
        AfterTotals,
    }
}

constants! {
    /// The specialization constants of a scan.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The invocations that share a segment.
        lanes: u32,
        /// Those of them that merge by shuffles; at least 1.
        squad: u32,
        /// The invocations of a subgroup, if a squad has several.
        subgroup_size: u32,
        /// The tiles that a lane has of a round.
        tiles: u32,
        /// The elements of a vector.
        vector: u32,
        /// Whether neighbouring invocations have different segments, and not neighbouring elements of one.
        segments_adjoin: bool,
        /// Whether the next round is asked for before the lanes merge.
        prefetches: bool,
        /// What the dispatch does.
        pass: Pass,
        /// How often a workgroup looks for a note on the board before it computes that itself.
        polls: u32,
        /// What it computes.
        kind: Kind,
        /// Whether a result leaves its own element out.
        is_exclusive: bool,
        /// Whether it starts at the last element that counts.
        is_reversed: bool,
        /// The operand that has the lengths, or 0.
        lengths: u32,
        /// Its operands.
        common: Common,
    }
}

pub(crate) fn interface() -> Interface {
    let mut interface = expression::interface("scan", Constants::FIELDS);
    interface.bindings.extend(own_bindings());
    interface
        .numbers
        .extend(Pass::defines("PASS").chain(Kind::defines("KIND")).chain([("STEPS".into(), STEPS)]));
    interface
}
