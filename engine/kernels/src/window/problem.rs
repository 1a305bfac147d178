//! A window over a tensor.

use vkreduce_shaders::window::{Combination, MOST_COLUMNS};

use crate::expression::space::{Axis, Space};
use crate::expression::{Formula, Work};
use crate::slide::{INPUT, Slide, count_taps};

/// The most taps of a window, which one invocation goes through. lavapipe 22 ends a longer loop, and a watchdog may.
pub const MOST_TAPS: u64 = 1 << 15;

/// Each is a load, which the cache serves.
const EFFORT_OF_A_TAP: u64 = 4;

/// The most slides of a window that has lists. With them it needs the four storage buffers that every device has.
pub const MOST_LISTS: usize = 2;

/// The operand with the list of slide 0. That of slide 1 follows.
pub(super) const FIRST_LIST: usize = 2;

/// The most elements that are loaded together.
pub(super) const LONGEST_VECTOR: u64 = MOST_COLUMNS as u64;

/// Corners that advance alike in every four results, as they do where an axis is doubled or halved.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    /// How far each of the next four is from the first of such a four.
    distances: [i64; Self::LENGTH],
}

impl Pattern {
    pub(super) const LENGTH: usize = 4;

    /// That of a list's corners, if they have one.
    pub fn of(corners: &[i64]) -> Option<Self> {
        let first = corners.get(..=Self::LENGTH)?;
        let pattern = Self { distances: std::array::from_fn(|result| first[1 + result] - first[0]) };
        corners
            .iter()
            .enumerate()
            .all(|(result, corner)| corner - first[0] == pattern.distance_of(result))
            .then_some(pattern)
    }

    /// From the corner of result 0.
    pub(super) fn distance_of(&self, result: usize) -> i64 {
        let within = (result % Self::LENGTH).checked_sub(1).map_or(0, |next| self.distances[next]);
        (result / Self::LENGTH) as i64 * self.distances[Self::LENGTH - 1] + within
    }
}

/// What is made of the elements under a window, which the expression is given.
#[derive(Clone, Debug)]
pub struct Window {
    /// The input comes first, and then any weights or lists.
    pub work: Work,
    /// Outermost first. For `ArgMax`, a tap's number is where its weight would be.
    pub slides: Vec<Slide>,
    /// `Copy` needs lists. With those, the only other is `WeightedSum`.
    pub combination: Combination,
    /// Whether each slide has a list in place of its `first`, `step` and `dilation`. The input's view then stands still along
    /// the slides, and a tap outside it takes the nearest element inside.
    ///
    /// A list is integers of the size of the sums, in lines that are `weight_stride` apart. The first has the corner's coordinate
    /// for each position. For sums, a line follows for each tap, with the bits of its weights.
    pub has_lists: bool,
    /// With lists: that of each slide's corners.
    pub patterns: Vec<Option<Pattern>>,
    /// What is made of each element of the input. Only Vulkan has any but the default, and only without lists.
    pub on_loads: Formula,
}

impl Window {
    pub(super) fn has_weights(&self) -> bool {
        self.combination == Combination::WeightedSum
    }

    /// The operands that are not the expression's, with the output.
    pub(super) fn own_operands(&self) -> usize {
        INPUT + 1 + if self.has_lists { self.slides.len() } else { self.has_weights().into() }
    }

    /// Axis 0 is the output's innermost, and there are at least two.
    pub(super) fn space(&self) -> Space {
        let mut space = Space::new(&self.work).with_coordinates(&self.slides).simplified(0);
        space.axes.resize(space.axes.len().max(2), Axis::SINGLE);
        space.effort_of_each = count_taps(&self.slides) * EFFORT_OF_A_TAP;
        if self.has_lists {
            for (list, slide) in (FIRST_LIST..).zip(&self.slides) {
                let lines = if self.has_weights() { 1 + slide.taps } else { 1 };
                space.uncut.push(Axis::of_one(INPUT, (slide.extent, slide.input_stride)));
                space.uncut.push(Axis::of_one(list, (lines, slide.weight_stride)));
            }
        } else {
            space.uncut.extend(self.slides.iter().map(|slide| slide.axis_of_taps(self.has_weights())));
            // The vector that has the last tap may go on past that.
            space.uncut.push(Axis::of_one(INPUT, (LONGEST_VECTOR, 1)));
        }
        space
    }
}
