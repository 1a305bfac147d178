//! A scatter.

use crate::expression::Work;
use crate::expression::space::{Axis, Space};

/// Writes an expression into a table.
#[derive(Clone, Debug)]
pub struct Scatter {
    /// The output is a table. The expression ends with `At`. An offset outside the table writes nothing.
    pub work: Work,
    /// Where the expression is given what the table holds: the one axis along which offsets may repeat.
    pub combined_axis: Option<usize>,
}

impl Scatter {
    /// Axis 0 is the combined one.
    pub(super) fn space(&self) -> Space {
        let mut space = Space::new(&self.work);
        let combined = self.combined_axis.map(|axis| space.axes.remove(self.work.shape.len() - 1 - axis));
        space.axes.insert(0, combined.unwrap_or(Axis::SINGLE));
        space.simplified(1)
    }
}
