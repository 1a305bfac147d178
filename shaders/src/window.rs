//! The interface of `glsl/window`, which combines the neighbours of each element.

use crate::declare::{Constant, ConstantType, Interface, choices, constants, numbers};
use crate::expression::{self, Common, Formula, MOST_SLIDES};

numbers! {
    fn sizes {
        /// The slides of a shader: a problem's, and one that stands still for each axis of a block.
        MOST_FORMS = MOST_SLIDES + 2;
        /// The words of a [`Form`].
        FORM_WORDS = 6;
        /// The most elements of the input that a block reaches over, along either of its axes.
        MOST_SPAN = 40;
        /// The most columns of a block.
        MOST_COLUMNS = 8;
        /// The most taps along either axis of a block that are gone through in one round.
        MOST_BLOCK_TAPS = 7;
    }
}

choices! {
    /// What is made of the elements under a window.
    enum Combination {
        /// Their sum.
        Sum,
        /// The sum of each times its tap's weight.
        WeightedSum,
        /// The greatest. NaN is greater than any number.
        Max,
        /// The number of the first tap that has that, as an int32.
        ArgMax,
        /// The only one, which may be of any type.
        Copy,
    }
}

/// What a pipeline knows of a slide. It has `block_taps` times `rounds` taps, and one of those two is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    /// The axis that it moves along.
    pub axis: u32,
    /// The taps that are gone through in each round, so that a block's elements share their loads.
    pub block_taps: u32,
    /// The taps that have a round each.
    pub rounds: u32,
    /// The input's elements from one place of the window to the next.
    pub step: u32,
    /// Those from one tap to the next.
    pub dilation: u32,
    /// Whether any tap falls outside the input.
    pub is_padded: bool,
}

impl Constant for Form {
    const TYPE: ConstantType = ConstantType::Array(FORM_WORDS as usize);

    fn append_to(&self, words: &mut Vec<u32>) {
        words.extend([
            self.axis,
            self.block_taps,
            self.rounds,
            self.step,
            self.dilation,
            self.is_padded.into(),
        ]);
    }
}

constants! {
    /// The specialization constants of a window. Operand 1 is its input.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The results of an invocation along axis 0.
        block_columns: u32,
        /// Those along axis 1.
        block_rows: u32,
        /// Whether neighbouring invocations go along axis 2 before they go along axis 1.
        rows_come_late: bool,
        /// What it computes.
        combination: Combination,
        /// The first operand that is the expression's.
        first_of_the_expression: u32,
        /// The rounds of all slides, multiplied.
        rounds: u32,
        /// Whether the rounds stay a loop.
        is_rolled: bool,
        /// Where the input is read in vectors: how far into one the first tap of a block lies.
        lead: u32,
        /// Whether the corners of a block's columns lie alike in every block, ...
        has_pattern: bool,
        /// ... at these distances from the first.
        pattern: [u32; MOST_COLUMNS as usize],
        /// How many of `forms` are in use.
        slides: u32,
        /// For a window that slides, the first two are those of axes 0 and 1.
        forms: [Form; MOST_FORMS as usize],
        /// What is made of each element of the input.
        on_loads: Formula,
        /// Its operands and the expression for its results.
        common: Common,
    }
}

pub(crate) fn interface() -> Interface {
    let mut interface = expression::interface("window", Constants::FIELDS);
    interface.numbers.extend(sizes().into_iter().chain(Combination::defines("COMBINATION")));
    interface
}
