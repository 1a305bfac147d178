//! A window's way along one axis, which convolutions and the window family share.
//!
//! A *tap* is one element of the window. A *coordinate* counts the input's elements along the axis, and the window's *corner*
//! is the coordinates of its first tap.

use vkreduce_shaders::expression;

use crate::expression::cpu::Evaluator;
use crate::expression::space::{Axis, FIRST_COORDINATE, Space};

/// The most axes that one window slides along.
pub const MOST_SLIDES: usize = expression::MOST_SLIDES as usize;

/// The operand that a window slides over. Its view is that of the corner, and so may start in the padding.
pub(crate) const INPUT: usize = 1;

/// The operand with a weight for each tap, if there is one. Its view is that of the first tap's.
pub(crate) const WEIGHTS: usize = 2;

/// One axis of a window. No coordinate is further from 0 than 2^30.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    /// The axis of the work that it moves along.
    pub axis: usize,
    /// At least 1.
    pub taps: u64,
    /// The corner's coordinate at position 0.
    pub first: i64,
    /// The coordinates from one position to the next.
    pub step: u64,
    /// Those from one tap to the next.
    pub dilation: u64,
    /// The coordinates from 0 below this have elements. The others are padding.
    pub extent: u64,
    /// The input's stride for one coordinate.
    pub input_stride: i64,
    /// The weights' stride for one tap.
    pub weight_stride: i64,
}

impl Slide {
    /// The input's stride for one tap.
    pub(crate) fn tap_stride(&self) -> i64 {
        self.dilation as i64 * self.input_stride
    }

    /// The axis that its taps are for the input and the weights.
    pub(crate) fn axis_of_taps(&self, has_weights: bool) -> Axis {
        let mut axis = Axis::of_one(INPUT, (self.taps, self.tap_stride()));
        axis.strides[WEIGHTS] = if has_weights { self.weight_stride } else { 0 };
        axis
    }
}

/// How many taps a whole window has.
pub(crate) fn count_taps(slides: &[Slide]) -> u64 {
    slides.iter().map(|slide| slide.taps).product()
}

impl Space {
    /// With a coordinate for each slide. The axes must still be those of the work.
    pub(crate) fn with_coordinates(mut self, slides: &[Slide]) -> Self {
        for (coordinate, slide) in (FIRST_COORDINATE..).zip(slides) {
            let axis = self.axes.len() - 1 - slide.axis;
            (self.axes[axis].strides[coordinate], self.offsets[coordinate]) =
                (slide.step as i64, slide.first);
        }
        self
    }

    /// The axis that a slide moves along, unless it has only one position and is gone.
    pub(crate) fn axis_of_slide(&self, slide: usize) -> Option<usize> {
        self.axes.iter().position(|axis| axis.strides[FIRST_COORDINATE + slide] != 0)
    }
}

/// A number for each slide.
pub(crate) type BySlide = [i64; MOST_SLIDES];

/// One tap of a whole window, for the CPU.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tap {
    /// From the corner.
    pub distances: BySlide,
    pub input_offset: i64,
    pub weight_offset: i64,
}

/// In row-major order.
pub(crate) fn all_taps(slides: &[Slide]) -> Vec<Tap> {
    slides.iter().enumerate().fold(vec![Tap::default()], |outer, (number, slide)| {
        let moved = |mut tap: Tap, index: i64| {
            tap.distances[number] = index * slide.dilation as i64;
            tap.input_offset += index * slide.tap_stride();
            tap.weight_offset += index * slide.weight_stride;
            tap
        };
        outer.iter().flat_map(|&tap| (0..slide.taps as i64).map(move |index| moved(tap, index))).collect()
    })
}

pub(crate) fn corner_at(evaluator: &Evaluator, position: u64) -> BySlide {
    std::array::from_fn(|slide| evaluator.offset_at(FIRST_COORDINATE + slide, position))
}

impl Tap {
    pub fn is_inside(&self, slides: &[Slide], corner: &BySlide) -> bool {
        (0..slides.len())
            .all(|slide| (0..slides[slide].extent as i64).contains(&(corner[slide] + self.distances[slide])))
    }
}
