//! Boxes of the index space that are small enough for one dispatch, and the memory that each touches.

use std::ops::{Range, RangeInclusive};

use vkreduce_api::Slot;
use vkreduce_program::BINDING_ALIGNMENT;
use vkreduce_shaders::reduce::Operand;

use super::space::Space;
use crate::reduce::axes::{Axis, Offsets, operand_of, positions};
use crate::reduce::problem::Problem;
use crate::tensor::Tensor;

/// A box of the kept or of the reduced axes.
#[derive(Clone, Debug)]
pub struct Region {
    /// The axes, with the box's own extents.
    pub axes: Vec<Axis>,
    /// Each operand's offset at the box's first position.
    pub origin: Offsets,
    /// The number of its first position among all. The others follow it only in a box of reduced axes.
    pub first: u64,
}

impl Region {
    /// A single position.
    pub fn point(axes: &[Axis]) -> Self {
        Self {
            axes: axes.iter().map(|&axis| Axis { extent: 1, ..axis }).collect(),
            origin: Offsets::default(),
            first: 0,
        }
    }

    /// All the positions.
    pub fn whole(axes: &[Axis]) -> Self {
        Self { axes: axes.to_vec(), ..Self::point(axes) }
    }

    pub fn positions(&self) -> u64 {
        positions(&self.axes)
    }

    /// Cuts `axes` into the largest boxes that fit. A box of reduced axes has consecutive positions. A cut of the
    /// innermost axis falls on a multiple of `grain` if it can. Gives `None` for more than `most` boxes.
    pub fn cut(axes: &[Axis], grain: u64, most: u64, fits: impl Fn(&Self) -> bool) -> Option<Vec<Self>> {
        let largest = Self::largest(axes, grain, fits);
        let boxes_along =
            |index: usize| axes[index].extent.div_ceil(largest.axes[index].extent.max(1)).max(1);
        let count: u64 = (0..axes.len()).map(boxes_along).product();
        let nth = |mut number: u64| {
            let (mut region, mut inner_positions) = (largest.clone(), 1);
            for (index, axis) in axes.iter().enumerate() {
                let start = number % boxes_along(index) * largest.axes[index].extent;
                number /= boxes_along(index);
                region.axes[index].extent = largest.axes[index].extent.min(axis.extent - start);
                region.origin = region.origin.plus(axis.strides.times(start));
                region.first += start * inner_positions;
                inner_positions *= axis.extent;
            }
            region
        };
        (count <= most).then(|| (0..count).map(nth).collect())
    }

    /// The first box of [`Self::cut`].
    fn largest(axes: &[Axis], grain: u64, fits: impl Fn(&Self) -> bool) -> Self {
        let mut region = Self::point(axes);
        for (index, axis) in axes.iter().enumerate() {
            let mut fits_with = |extent| {
                region.axes[index].extent = extent;
                fits(&region)
            };
            if fits_with(axis.extent) {
                continue;
            }
            let (mut fitting, mut too_long) = (1, axis.extent);
            while too_long - fitting > 1 {
                let middle = fitting + (too_long - fitting) / 2;
                *(if fits_with(middle) { &mut fitting } else { &mut too_long }) = middle;
            }
            let grain = if index == 0 && fitting >= grain { grain } else { 1 };
            let boxes = axis.extent.div_ceil(fitting / grain * grain);
            region.axes[index].extent = axis.extent.div_ceil(boxes).next_multiple_of(grain);
            // An outer kept axis may still fit, where a tensor is laid out otherwise than the input.
            if axis.reduced {
                break;
            }
        }
        region
    }
}

/// What one dispatch covers: a box of segments and a box of steps.
#[derive(Clone, Copy)]
pub struct Portion<'a> {
    pub space: &'a Space,
    pub kept: &'a Region,
    pub reduced: &'a Region,
}

impl Portion<'_> {
    /// An operand's offset at the first position.
    pub fn origin(&self, operand: Operand) -> i64 {
        self.kept.origin[operand] + self.reduced.origin[operand]
    }

    /// From the lowest to the highest of an operand's offsets.
    fn offsets(&self, operand: Operand) -> RangeInclusive<i64> {
        let (mut low, mut high) = (self.origin(operand), self.origin(operand));
        for axis in self.kept.axes.iter().chain(&self.reduced.axes).chain([&self.space.vector]) {
            let reach = axis.strides[operand] * axis.extent.saturating_sub(1) as i64;
            (low, high) = (low + reach.min(0), high + reach.max(0));
        }
        low..=high
    }

    /// Whether every buffer's part fits in `bytes`, wherever a portion of this shape lies.
    pub fn fits(&self, problem: &Problem, bytes: u64) -> bool {
        let reach = |operand| {
            let (low, high) = self.offsets(operand).into_inner();
            high.abs_diff(low)
        };
        let channels = reach(Operand::Coordinate);
        let packs = if self.space.vectors_are_packs() { channels / 4 } else { channels.div_ceil(4) };
        problem.tensors.iter().filter(|tensor| !tensor.is_image()).all(|tensor| {
            let by_packs = packs * tensor.pack_stride.unwrap_or(0) as u64;
            let to_last_offset =
                if tensor.slot == Slot::Offsets { tensor.strides[0].unsigned_abs() } else { 0 };
            let elements =
                reach(operand_of(tensor.slot)) + by_packs + to_last_offset + 1 + tensor.trailing.max(3);
            // The start is rounded down to the alignment, and the end up to a word.
            elements * tensor.dtype.size() as u64 + BINDING_ALIGNMENT + 4 <= bytes
        })
    }

    /// The bytes of a buffer to bind.
    pub fn bytes_of(&self, tensor: &Tensor) -> Range<u64> {
        let (mut low, mut high) = self.offsets(operand_of(tensor.slot)).into_inner();
        if let Some(stride) = tensor.pack_stride {
            let (first_channel, last_channel) = self.offsets(Operand::Coordinate).into_inner();
            low += first_channel / 4 * stride;
            high += last_channel / 4 * stride;
        }
        if tensor.slot == Slot::Offsets {
            // A sequence ends where the next starts.
            (low, high) = (low + tensor.strides[0].min(0), high + tensor.strides[0].max(0));
        }
        // A ragged vector reaches past either end of the tensor, with components that are never written nor used.
        let (base, size) = (tensor.offset as i64, tensor.dtype.size() as u64);
        let start = (base + low).max(0) as u64 * size;
        let end = (base + high + tensor.trailing as i64 + 1) as u64 * size;
        start / BINDING_ALIGNMENT * BINDING_ALIGNMENT..end.next_multiple_of(4).min(tensor.bytes())
    }
}
