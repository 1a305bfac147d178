//! A scan.

use crate::expression::Work;
use crate::expression::space::{Axis, Space};

pub(super) const OUTPUT: usize = 0;
pub(super) const INPUT: usize = 1;

/// What a scan computes.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The one that it runs along.
    pub axis: usize,
    /// Whether it multiplies, and does not add.
    pub multiplies: bool,
    /// Whether a result leaves its own element out.
    pub is_exclusive: bool,
    /// Whether it starts at the axis's end.
    pub is_reversed: bool,
}

/// Running results of one input, which is of floats or of integers as the output is.
#[derive(Clone, Debug)]
pub struct Scan {
    /// Its expression is not used.
    pub work: Work,
    /// What it computes.
    pub options: Options,
}

impl Scan {
    /// The segments, after a single axis 0. The axis that it runs along is the uncut one, and points the way that it runs.
    pub(super) fn space(&self) -> Space {
        let mut space = Space::new(&self.work);
        let mut along = space.axes.remove(self.work.shape.len() - 1 - self.options.axis);
        if self.options.is_reversed {
            for operand in [OUTPUT, INPUT] {
                space.offsets[operand] += along.reach(operand);
                along.strides[operand] *= -1;
            }
        }
        space.uncut.push(along);
        space.axes.insert(0, Axis::SINGLE);
        let mut space = space.simplified(1);
        space.axes.resize(space.axes.len().max(2), Axis::SINGLE);
        space
    }
}
