//! Strided views, and views of views.

use std::ops::Range;

/// Where each element of a shape lies, counted in elements. An axis of extent 1 has the stride 0, so that equal views
/// compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Strided {
    /// The extents, outermost first.
    pub shape: Vec<u64>,
    /// One for each axis.
    pub strides: Vec<i64>,
    /// Of the element whose indices are all 0.
    pub offset: i64,
}

impl Strided {
    /// From the extent and the stride of each axis.
    pub fn new(axes: impl IntoIterator<Item = (u64, i64)>, offset: i64) -> Self {
        let (shape, strides) =
            axes.into_iter().map(|(extent, stride)| (extent, if extent > 1 { stride } else { 0 })).unzip();
        Self { shape, strides, offset }
    }

    /// Row-major, from element 0 on.
    pub fn dense(shape: &[u64]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<u64>() as i64;
        Self::new((0..shape.len()).map(|axis| (shape[axis], stride(axis))), 0)
    }

    /// The extent and the stride of each axis.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (u64, i64)> + ExactSizeIterator + Clone {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// How many elements it has.
    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    /// The offsets from its lowest element to past its highest. It is not empty.
    pub fn span(&self) -> Range<i64> {
        let reaches = || self.axes().map(|(extent, stride)| stride * (extent as i64 - 1));
        let (below, above): (i64, i64) =
            (reaches().map(|reach| reach.min(0)).sum(), reaches().map(|reach| reach.max(0)).sum());
        self.offset + below..self.offset + above + 1
    }

    /// The axis along which its elements lie nearest to each other, if it has more than one element in memory.
    pub fn innermost_axis(&self) -> Option<usize> {
        (0..self.shape.len())
            .filter(|&axis| self.strides[axis] != 0)
            .min_by_key(|&axis| self.strides[axis].abs())
    }

    /// Axis N of the result is its axis `order[N]`.
    pub fn transposed(&self, order: &[usize]) -> Self {
        Self::new(order.iter().map(|&axis| (self.shape[axis], self.strides[axis])), self.offset)
    }

    /// A shape whose elements adjoin when its axes are in some order, outermost first.
    pub fn dense_in_order(shape: &[u64], order: &[usize]) -> Self {
        let stride = |axis: usize| {
            let inner = order.iter().rev().take_while(|&&other| other != axis);
            inner.map(|&other| shape[other]).product::<u64>() as i64
        };
        Self::new((0..shape.len()).map(|axis| (shape[axis], stride(axis))), 0)
    }

    /// The same without what it repeats: each axis with the stride 0 has the extent 1.
    pub fn compact(&self) -> Self {
        Self::new(
            self.axes().map(|(extent, stride)| (if stride == 0 { extent.min(1) } else { extent }, stride)),
            self.offset,
        )
    }

    /// Whether its elements adjoin in row-major order, from any offset on.
    pub fn is_dense(&self) -> bool {
        matches!(self.runs()[..], [] | [(_, 1)])
    }

    /// Its axes, innermost first, with those joined that continue each other in memory.
    fn runs(&self) -> Vec<(u64, i64)> {
        let mut runs: Vec<(u64, i64)> = Vec::new();
        for (extent, stride) in self.axes().rev().filter(|&(extent, _)| extent > 1) {
            match runs.last_mut() {
                Some((inner, step)) if *inner as i64 * *step == stride => *inner *= extent,
                _ => runs.push((extent, stride)),
            }
        }
        runs
    }

    /// Where the elements lie that `view` picks from this one's, which it counts in row-major order. `None` where no
    /// strides can say that, as for a transposed matrix that is flattened.
    ///
    /// A number in that order has a digit for each run. The result is linear if no digit ever carries.
    pub fn seen_through(&self, view: &Self) -> Option<Self> {
        let runs = self.runs();
        if view.elements() == 0 {
            return Some(Self::dense(&view.shape));
        }
        let digits = |mut number: u64| -> Vec<i64> {
            let take = |&(extent, _): &(u64, i64)| {
                let digit = number % extent;
                number /= extent;
                digit as i64
            };
            runs.iter().map(take).collect()
        };
        let place =
            |digits: &[i64]| digits.iter().zip(&runs).map(|(digit, (_, stride))| digit * stride).sum::<i64>();
        let first = digits(view.offset as u64);
        let (mut lowest, mut highest, mut axes) = (first.clone(), first.clone(), Vec::new());
        for (extent, stride) in view.axes() {
            let step = digits(stride.unsigned_abs());
            let bounds = if stride < 0 { &mut lowest } else { &mut highest };
            bounds
                .iter_mut()
                .zip(&step)
                .for_each(|(bound, digit)| *bound += stride.signum() * digit * (extent as i64 - 1));
            axes.push((extent, stride.signum() * place(&step)));
        }
        let never_carries = (0..runs.len()).all(|run| lowest[run] >= 0 && highest[run] < runs[run].0 as i64);
        never_carries.then(|| Self::new(axes, self.offset + place(&first)))
    }

    /// The same elements in the same order, in another shape.
    pub fn reshaped(&self, shape: &[u64]) -> Option<Self> {
        self.seen_through(&Self::dense(shape))
    }

    /// If this picks each of `elements` once: where they lie in their own order, when what it picks is put at `target`.
    pub fn inverted_onto(&self, elements: u64, target: &Self) -> Option<Self> {
        let mut order: Vec<_> = (0..self.shape.len()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis]));
        (self.elements() == elements && self.transposed(&order).is_dense()).then(|| target.transposed(&order))
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64;

    use super::*;

    fn places(view: &Strided) -> Vec<i64> {
        view.axes().fold(vec![view.offset], |starts, (extent, stride)| {
            starts
                .iter()
                .flat_map(|start| (0..extent as i64).map(move |index| start + index * stride))
                .collect()
        })
    }

    /// Some of the elements of a shape: transposed, sliced, reversed and repeated.
    fn random_view(random: &mut Pcg64, shape: &[u64]) -> Strided {
        let (mut axes, mut offset) = (vec![(random.random_range(1..3), 0)], 0);
        for (extent, stride) in Strided::dense(shape).axes() {
            let (first, step) = (random.random_range(0..extent), random.random_range(1..3));
            let (start, axis) = match random.random_range(0..4) {
                0 => (first, ((extent - first).div_ceil(step), stride * step as i64)),
                1 => (first, (first + 1, -stride)),
                _ => (0, (extent, stride)),
            };
            offset += start as i64 * stride;
            axes.push(axis);
        }
        axes.shuffle(random);
        Strided::new(axes, offset)
    }

    #[test]
    fn a_view_of_a_view_picks_the_same_elements_or_is_refused() {
        let (random, mut found) = (&mut Pcg64::seed_from_u64(1), 0);
        for _ in 0..4000 {
            let inner = random_view(random, &[4, 6, 3]);
            let mut shape = inner.shape.clone();
            let is_reshaped = random.random();
            if is_reshaped {
                shape.shuffle(random);
            }
            let (outer, all) = (random_view(random, &shape), places(&inner));
            let both = inner.seen_through(&outer);
            assert!(both.is_some() || is_reshaped, "{outer:?} of {inner:?}");
            if let Some(both) = both {
                assert_eq!(
                    places(&both),
                    Vec::from_iter(places(&outer).iter().map(|&index| all[index as usize]))
                );
                found += usize::from(is_reshaped);
            }
        }
        assert!(found > 200, "{found}");
    }
}
