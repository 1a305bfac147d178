//! A histogram, and the edges of its bins as keys.

use vkreduce_api::Type;

use crate::expression::Work;
use crate::expression::along::{INPUT, OUTPUT};
use crate::expression::space::{Axis, FIRST_COORDINATE, Space};
use crate::select::keys::{key_of, range_of};

/// Even bins. Edge N is `low + N * ((high - low) / count)` in float64, and elements are compared with that exactly.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Bins {
    pub count: u64,
    pub low: f64,
    pub high: f64,
}

/// Counts that are added to what the output holds.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// It has the input's shape, and its expression is not used. The output's view is that of its first bins, and does not
    /// move along the axes that are counted. An input that is an image is followed by a counter with its offsets.
    pub work: Work,
    /// From one bin to the next, in the output.
    pub bin_stride: i64,
    /// Its bins.
    pub bins: Bins,
    /// The operand that is false where an element is left out.
    pub mask: Option<usize>,
    /// The operand that says how many elements count, and the axis along which.
    pub lengths: Option<(usize, usize)>,
}

/// The bins, as the elements of one type fall in them.
pub(super) struct Edges {
    /// For each bin that an element can reach, the key of the least element that is in it or past it.
    pub lower: Vec<u64>,
    /// The key of the greatest element that is counted.
    pub last: u64,
}

/// The key of the first element that is met on going from a number up or down. `None` if the type ends before.
fn key_from(dtype: Type, number: f64, goes_up: bool) -> Option<u64> {
    let register = match dtype {
        Type::Float64 => number.to_bits(),
        _ if dtype.is_float() => match number as f32 {
            nearest if goes_up && f64::from(nearest) < number => nearest.next_up(),
            nearest if !goes_up && f64::from(nearest) > number => nearest.next_down(),
            nearest => nearest,
        }
        .to_bits()
        .into(),
        _ => {
            let [least, greatest] = range_of(dtype);
            let whole = if goes_up {
                (number.ceil() as i128).max(least)
            } else {
                (number.floor() as i128).min(greatest)
            };
            (least..=greatest).contains(&whole).then_some(whole as u64)?
        }
    };
    Some(key_of(dtype, register))
}

impl Histogram {
    pub(super) fn dtype(&self) -> Type {
        self.work.operands[INPUT].dtype
    }

    /// `None` if no element of the input's type is counted.
    pub(super) fn edges(&self) -> Option<Edges> {
        let Bins { count, low, high } = self.bins;
        let width = (high - low) / count as f64;
        let lower = Vec::from_iter(
            (0..count).map_while(|bin| key_from(self.dtype(), low + bin as f64 * width, true)),
        );
        let last = key_from(self.dtype(), high, false)?;
        (*lower.first()? <= last).then_some(Edges { lower, last })
    }

    /// The counted axes come first. The first coordinate is the index along the axis that has lengths.
    pub(super) fn space(&self) -> Space {
        let mut space = Space::new(&self.work);
        if let Some((_, axis)) = self.lengths {
            space.axes[self.work.shape.len() - 1 - axis].strides[FIRST_COORDINATE] = 1;
        }
        space.axes.sort_by_key(|axis| axis.strides[INPUT].abs());
        space.uncut.push(Axis::of_one(OUTPUT, (self.bins.count, self.bin_stride)));
        space.simplified(0)
    }
}

/// The elements of one segment.
pub(super) fn segment_size(space: &Space) -> u64 {
    space.axes.iter().filter(|axis| axis.strides[OUTPUT] == 0).map(|axis| axis.extent).product()
}
