//! From positions in the index space to runs of an operand's elements.

use std::ops::Range;

use vkreduce_shaders::reduce::Operand;

use crate::reduce::axes::Axis;

/// Consecutive positions of the kept or of the reduced axes.
#[derive(Clone)]
pub struct Span<'a> {
    pub axes: &'a [Axis],
    pub range: Range<u64>,
}

/// The elements of a tile: a line for each position of `outer`.
#[derive(Clone)]
pub struct Block<'a> {
    pub outer: Span<'a>,
    pub inner: Span<'a>,
    /// The length of a tile's line, which may run past `inner` to fill a vector.
    pub length: usize,
}

/// Where an element is, before any packing: its offset and its channel.
#[derive(Clone, Copy, Default)]
pub struct Location {
    pub offset: i64,
    pub channel: i64,
}

impl Location {
    #[inline]
    pub fn moved(self, by: Self, times: u64) -> Self {
        Self {
            offset: self.offset + by.offset * times as i64,
            channel: self.channel + by.channel * times as i64,
        }
    }

    #[inline]
    fn stride(axis: &Axis, operand: Operand) -> Self {
        Self { offset: axis.strides[operand], channel: axis.strides[Operand::Coordinate] }
    }
}

/// The location of a position, and what is left of its innermost axis from there.
#[inline]
fn locate(axes: &[Axis], operand: Operand, mut position: u64) -> (Location, u64) {
    let (mut location, mut left) = (Location::default(), None);
    for axis in axes {
        let (outer, index) = if position < axis.extent.max(1) {
            (0, position)
        } else {
            (position / axis.extent, position % axis.extent)
        };
        left.get_or_insert(axis.extent.max(1) - index);
        (location, position) = (location.moved(Location::stride(axis, operand), index), outer);
    }
    (location, left.unwrap_or(1))
}

impl Span<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    #[inline]
    pub fn stride(&self, operand: Operand) -> Location {
        Location::stride(&self.axes[0], operand)
    }

    /// Its first location, if the others follow at one stride.
    #[inline]
    pub fn as_run(&self, operand: Operand) -> Option<Location> {
        let (location, left) = locate(self.axes, operand, self.range.start);
        (left >= self.len() as u64).then_some(location)
    }

    /// Visits each run along the innermost axis, as its first location and its positions within the span.
    #[inline(always)]
    pub fn runs(&self, operand: Operand, mut visit: impl FnMut(Location, Range<usize>)) {
        let (innermost, outer) = (&self.axes[0], &self.axes[1..]);
        let (extent, stride) = (innermost.extent.max(1), self.stride(operand));
        let (mut row, mut index) = if outer.is_empty() {
            (0, self.range.start)
        } else {
            (self.range.start / extent, self.range.start % extent)
        };
        let (mut done, mut start, mut left) = (0, Location::default(), 0);
        while done < self.len() {
            (start, left) = match left {
                0 | 1 => locate(outer, operand, row),
                _ => (start.moved(Location::stride(&outer[0], operand), 1), left - 1),
            };
            let end = self.len().min(done + (extent - index) as usize);
            visit(start.moved(stride, index), done..end);
            (done, row, index) = (end, row + 1, 0);
        }
    }

    /// Visits each position, as its number within the span and its location.
    #[inline(always)]
    pub fn each(&self, operand: Operand, mut visit: impl FnMut(usize, Location)) {
        let stride = self.stride(operand);
        self.runs(operand, |first, run| {
            for (step, number) in (0..).zip(run) {
                visit(number, first.moved(stride, step));
            }
        })
    }
}
