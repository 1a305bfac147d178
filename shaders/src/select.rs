//! The interface of `glsl/select`, which has top-k and histograms.

use crate::declare::{Interface, choices, constants, numbers};
use crate::expression::{self, Common, FIRST_OWN_BINDING};

numbers! {
    fn sizes {
        /// The items of a pyramid's first level in one of its second.
        FAN = 32;
        /// The most entries that are sorted by counting.
        MOST_COUNTED = 384;
    }
}

numbers! {
    fn own_bindings {
        /// The binding of the working memory that is read, or of a histogram's edges.
        SOURCE = FIRST_OWN_BINDING;
        /// The binding of the working memory that is written.
        TARGET = FIRST_OWN_BINDING + 1;
    }
}

choices! {
    /// One way to run a kernel. The last two are those of a histogram.
    enum Pass {
        /// An invocation chooses the best of a segment.
        ChooseAlone,
        /// Gives the best key of each group of elements.
        BuildPyramid,
        /// A workgroup chooses the best of a segment, by its pyramid if it has one.
        ChooseInWorkgroup,
        /// Sorts runs of a segment.
        SortRuns,
        /// Merges runs in pairs.
        MergeRuns,
        /// Gives the results from the one run that is left.
        StoreRun,
        /// Counts in shared memory first.
        CountInWorkgroup,
        /// Counts in the output itself.
        CountInOutput,
    }
}

constants! {
    /// The specialization constants of the family. A size that a pass has no use for is 1.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// What the dispatch does.
        pass: Pass,
        /// Whether the least elements are the best.
        least_wins: bool,
        /// The loads that an invocation has in flight.
        steps: u32,
        /// The elements of a vector.
        vector: u32,
        /// The invocations that share a group.
        lanes: u32,
        /// Whether neighbouring invocations have different segments, and not neighbouring groups of one.
        segments_adjoin: bool,
        /// The levels of the pyramid above the elements.
        levels: u32,
        /// The entries of the list, or the bins that shared memory holds.
        capacity: u32,
        /// The entries from which the first bar is taken.
        samples: u32,
        /// At least k.
        most_chosen: u32,
        /// The operand that has the lengths, or 0.
        lengths: u32,
        /// The operand that is the mask, or 0.
        mask: u32,
        /// Its operands.
        common: Common,
    }
}

pub(crate) fn interface() -> Interface {
    let mut interface = expression::interface("select", Constants::FIELDS);
    interface.bindings.extend(own_bindings());
    interface.numbers.extend(Pass::defines("PASS").chain(sizes()));
    interface
}
