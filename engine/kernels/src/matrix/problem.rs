//! A product.

use vkreduce_api::Type;
use vkreduce_program::effort;

use crate::expression::space::{Axis, Space};
use crate::expression::{Formula, Work};
use crate::slide::{Slide, count_taps};
use crate::strided::Strided;

/// The operands that are the factors.
pub(super) const LEFT: usize = 1;
pub(super) const RIGHT: usize = 2;

/// The axes of a product's space. A convolution may have more axes of rows. The batch follows.
pub(super) const COLUMNS: usize = 0;
pub(super) const ROWS: usize = 1;

/// The most terms of one result, which one workgroup sums. Whoever has more cuts them into a batch.
pub const MOST_DEPTH: u64 = 1 << 16;

/// A right factor of uint8 that holds weights of a few bits along its depth, the first in the lowest bits. Each column is whole
/// groups. The next input has a float scale for each group. Any after that has their zero points, packed as the weights are;
/// without it they are half of the weights' range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    /// 2, 4 or 8.
    pub bits: u32,
    /// The weights of a column that share a scale: a power of two from 16 up.
    pub group_terms: u32,
    /// Whether there are any.
    pub has_zero_points: bool,
}

/// How the factors' elements become terms. Only Vulkan has other ways than the default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Loaders {
    /// What is made of each element of either factor. Only the left one's may have an operand. That is the last of the loaders'
    /// inputs, has the factor's shape, and adjoins along the depth.
    pub on_loads: [Formula; 2],
    /// That of the right factor.
    pub packing: Option<Packing>,
    /// With one, each row of sums is divided by the root of this plus the mean square of that row's elements, as they were before
    /// any formula.
    pub rms_epsilon: Option<f32>,
}

impl Loaders {
    /// The scales and any zero points.
    pub(super) fn packing_inputs(&self) -> usize {
        self.packing.map_or(0, |packing| 1 + usize::from(packing.has_zero_points))
    }

    /// Which of a product's inputs is the operand of the left factor's formula.
    pub fn left_operand(&self) -> Option<usize> {
        self.on_loads[0].has_operand().then(|| 2 + self.packing_inputs())
    }

    /// How many of a product's inputs are theirs, and not the expression's.
    pub fn inputs(&self) -> usize {
        2 + self.packing_inputs() + usize::from(self.left_operand().is_some())
    }

    /// Whether the elements of the left factor (0) or the right one (1) are its terms, and nothing else is made of them.
    pub fn are_plain_for(&self, factor: usize) -> bool {
        let has_more = if factor == 0 { self.rms_epsilon.is_some() } else { self.packing.is_some() };
        self.on_loads[factor].is_empty() && !has_more
    }

    /// Whether only the kernel for few rows has them. That sums in float32.
    pub(super) fn need_few_rows(&self) -> bool {
        self.left_operand().is_some() || self.rms_epsilon.is_some()
    }
}

/// Sums of products, which the expression is given.
#[derive(Clone, Debug)]
pub struct Product {
    /// Its shape is [..., rows, columns]. The loaders' inputs come first, as their first terms broadcast to that.
    pub work: Work,
    /// For each of those, its extent and its stride along the depth. The left factor has from 1 to [`MOST_DEPTH`] terms.
    pub depths: Vec<(u64, i64)>,
    /// What is done as they are loaded.
    pub loaders: Loaders,
    /// The type that the terms have, however they are stored.
    pub term_type: Type,
    /// For a convolution: its window, outermost axis first. A row of the left factor is then a place of that window, and its
    /// terms are those of `depths` for each tap in turn. Every axis along which the right factor stands still is one of rows.
    pub window: Option<Vec<Slide>>,
}

/// The axis along which one of the loaders' operands has its terms.
pub(super) fn depth_of(space: &Space, operand: usize) -> &Axis {
    &space.uncut[operand - LEFT]
}

impl Product {
    /// What it sums in: float32, float64 or int64.
    pub(super) fn sum_type(&self) -> Type {
        match self.term_type {
            Type::Float64 => Type::Float64,
            dtype if dtype.is_float() => Type::Float32,
            _ => Type::Int64,
        }
    }

    pub(super) fn slides(&self) -> &[Slide] {
        self.window.as_deref().unwrap_or_default()
    }

    /// The terms of each result.
    pub(super) fn depth(&self) -> u64 {
        self.depths[0].0 * count_taps(self.slides())
    }

    pub(super) fn effort_of_a_result(&self) -> u64 {
        self.depth() * if self.sum_type() == Type::Float32 { 1 } else { effort::OF_WIDE_TERM }
    }

    /// The one stride of the right factor through all its terms, unless its taps need their own.
    pub(super) fn right_depth_stride(&self) -> Option<i64> {
        let taps = self.slides().iter().map(|slide| (slide.taps, slide.weight_stride));
        Strided::new(taps.chain([self.depths[1]]), 0).reshaped(&[self.depth()]).map(|line| line.strides[0])
    }

    /// How many axes of a space of its own the rows run over.
    pub(super) fn row_axes(&self, space: &Space) -> usize {
        let of_a_convolution =
            || space.axes[ROWS..].iter().take_while(|axis| axis.strides[RIGHT] == 0).count();
        if self.window.is_some() { of_a_convolution() } else { 1 }
    }

    /// The extents of a space of its own, with all the rows as one axis.
    pub(super) fn extents(&self, space: &Space) -> Vec<u64> {
        let mut extents = Vec::from_iter(space.axes.iter().map(|axis| axis.extent));
        let rows = extents.drain(ROWS..ROWS + self.row_axes(space)).product();
        extents.insert(ROWS, rows);
        extents
    }

    fn convolution_space(&self, slides: &[Slide]) -> Space {
        let mut space = Space::new(&self.work).with_coordinates(slides).simplified(1);
        space.axes[ROWS..].sort_by_key(|axis| axis.strides[RIGHT] != 0);
        if self.row_axes(&space) == 0 {
            space.axes.insert(ROWS, Axis::SINGLE);
        }
        let stride = self.right_depth_stride();
        let right = stride.map_or(self.depths[1], |stride| (self.depth(), stride));
        space.uncut = vec![Axis::of_one(LEFT, self.depths[0]), Axis::of_one(RIGHT, right)];
        space.uncut.extend(slides.iter().map(|slide| slide.axis_of_taps(stride.is_none())));
        space
    }

    /// A batch that shares its right factor becomes more rows, where it can.
    pub(super) fn space(&self) -> Space {
        if let Some(slides) = &self.window {
            return self.convolution_space(slides);
        }
        let mut space = Space::new(&self.work).simplified(2);
        space.uncut =
            (LEFT..).zip(&self.depths).map(|(operand, &depth)| Axis::of_one(operand, depth)).collect();
        while let Some(&batch) = space.axes.get(2) {
            match &mut space.axes[ROWS] {
                rows if rows.extent == 1 && batch.strides[RIGHT] == 0 => *rows = batch,
                rows if rows.continues_into(&batch) => rows.extent *= batch.extent,
                _ => break,
            }
            space.axes.remove(2);
        }
        space
    }
}
