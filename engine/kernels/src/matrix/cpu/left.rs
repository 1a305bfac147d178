//! The rows of a tile's left factor. A convolution's row is a line of channels for each tap, which stays in the input.

use super::factors::Rows;
use super::multiply::Term;
use super::terms::{append, lies_as_terms};
use crate::expression::cpu::Evaluator;
use crate::matrix::problem::{LEFT, Product, ROWS};
use crate::slide::{Tap, corner_at};

/// Shorter lines are copied side by side, since each costs the product about as much as a term.
const LEAST_LINE_TERMS: u64 = 8;

/// What a thread keeps of it from one task to the next.
pub struct Room<T> {
    lines: Vec<*const T>,
    /// Copies of the terms, or else the zeros that stand for padding.
    terms: Vec<T>,
}

impl<T: Term> Room<T> {
    pub fn new() -> Self {
        Self { lines: Vec::new(), terms: Vec::new() }
    }

    /// The rows whose first results have these positions. Without a window, `taps` is one tap at the corner.
    pub fn rows(
        &mut self,
        product: &Product,
        taps: &[Tap],
        evaluator: &Evaluator,
        starts: &[u64],
    ) -> Rows<'_, T> {
        let (memory, (channels, stride)) = (evaluator.memory(LEFT), product.depths[0]);
        let has_long_dense_lines = stride == 1 && channels >= LEAST_LINE_TERMS;
        let is_read_in_place =
            lies_as_terms::<T>(memory) && (product.window.is_none() || has_long_dense_lines);
        self.lines.clear();
        self.terms.clear();
        if !is_read_in_place {
            self.terms.reserve(starts.len() * product.depth() as usize);
            each_line(product, taps, evaluator, starts, |offset| match offset {
                // SAFETY: what is no padding is inside the input, which the evaluator has been promised.
                Some(offset) => unsafe { append(memory, offset, (channels, stride), &mut self.terms) },
                None => self.terms.resize(self.terms.len() + channels as usize, T::default()),
            });
            let depth = product.depth() as usize;
            self.lines.extend(self.terms.chunks(depth).map(<[T]>::as_ptr));
            return Rows { lines: &self.lines, lines_of_a_row: 1, line_terms: depth, stride: 1 };
        }
        if product.window.is_some() {
            self.terms.resize(channels as usize, T::default());
        }
        let (first, zeros) = (memory.address as *const T, self.terms.as_ptr());
        each_line(product, taps, evaluator, starts, |offset| {
            self.lines.push(offset.map_or(zeros, |offset| first.wrapping_offset(offset as isize)))
        });
        Rows {
            lines: &self.lines,
            lines_of_a_row: taps.len(),
            line_terms: channels as usize,
            stride: stride as isize,
        }
    }
}

/// Visits the offset of each line, row by row. Padding has none.
fn each_line(
    product: &Product,
    taps: &[Tap],
    evaluator: &Evaluator,
    starts: &[u64],
    mut visit: impl FnMut(Option<i64>),
) {
    let Some(slides) = &product.window else {
        let (first, stride) =
            (evaluator.offset_at(LEFT, starts[0]), evaluator.space.axes[ROWS].strides[LEFT]);
        return (0..starts.len() as i64).for_each(|row| visit(Some(first + row * stride)));
    };
    for &start in starts {
        let (offset, corner) = (evaluator.offset_at(LEFT, start), corner_at(evaluator, start));
        for tap in taps {
            visit(tap.is_inside(slides, &corner).then_some(offset + tap.input_offset));
        }
    }
}
