//! A box of a tensor's elements.

use std::ops::Range;

/// A range of indices on each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// The first index on each axis.
    pub start: Vec<i64>,
    /// The extents.
    pub shape: Vec<i64>,
}

impl Region {
    /// All of a tensor.
    pub fn whole(shape: &[i64]) -> Self {
        Self { start: vec![0; shape.len()], shape: shape.to_vec() }
    }

    /// The same with the axes in the opposite order.
    pub(crate) fn reversed(&self) -> Self {
        let reversed = |numbers: &[i64]| numbers.iter().rev().copied().collect();
        Self { start: reversed(&self.start), shape: reversed(&self.shape) }
    }

    /// The row-major index, in a tensor of the shape `whole`, of the element that has `index` in the region.
    pub fn index_in(&self, whole: &[i64], mut index: u64) -> u64 {
        let (mut outer, mut stride) = (0, 1);
        for axis in (0..whole.len()).rev() {
            let extent = self.shape[axis] as u64;
            outer += (self.start[axis] as u64 + index % extent) * stride;
            (index, stride) = (index / extent, stride * whole[axis] as u64);
        }
        outer
    }

    /// Its elements in row-major order, as runs of neighbours in a tensor of the shape `whole`.
    pub fn runs_in<'a>(&'a self, whole: &'a [i64]) -> impl Iterator<Item = Range<u64>> + 'a {
        let innermost_cut = (0..whole.len()).rfind(|&axis| self.shape[axis] < whole[axis]).unwrap_or(0);
        let elements =
            |shape: &[i64]| shape.iter().fold(1u64, |all, &extent| all.saturating_mul(extent as u64));
        let length = elements(&self.shape[innermost_cut..]);
        (0..elements(&self.shape).checked_div(length).unwrap_or(0)).map(move |run| {
            let first = self.index_in(whole, run * length);
            first..first + length
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_as_long_as_the_inner_axes_allow() {
        let runs = |start: [i64; 3], shape: [i64; 3]| {
            Vec::from_iter(Region { start: start.into(), shape: shape.into() }.runs_in(&[2, 3, 4]))
        };
        assert_eq!(runs([0, 1, 0], [2, 2, 4]), [4..12, 16..24]);
        assert_eq!(runs([1, 0, 1], [1, 3, 2]), [13..15, 17..19, 21..23]);
        assert_eq!(runs([0; 3], [2, 0, 4]), []);
    }
}
