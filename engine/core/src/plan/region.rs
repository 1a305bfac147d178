//! Boxes of the index space that are small enough for one dispatch, and the memory that each touches.

use std::ops::Range;

use vkreduce_shaders::interface::{CHANNEL, OPERANDS};

use super::space::{Space, positions};
use crate::problem::{Axis, Problem, Tensor, operand_of};

/// Binding windows start on a multiple of this, the most that a device may ask.
const WINDOW_ALIGNMENT: u64 = 256;

/// A box of the kept or of the reduced axes.
#[derive(Clone, Debug)]
pub struct Region {
    /// The axes, with the box's own extents.
    pub axes: Vec<Axis>,
    /// Each operand's offset at the box's first position.
    pub origin: [i64; OPERANDS],
    /// The number of its first position among all. The others follow it only in a box of reduced axes.
    pub first: u64,
}

impl Region {
    /// A single position.
    pub fn point(axes: &[Axis]) -> Self {
        Self {
            axes: axes.iter().map(|&axis| Axis { extent: 1, ..axis }).collect(),
            origin: [0; OPERANDS],
            first: 0,
        }
    }

    pub fn positions(&self) -> u64 {
        positions(&self.axes)
    }

    /// Cuts `axes` into the largest boxes that fit. A box of reduced axes is a run of consecutive positions. A cut of the
    /// innermost axis falls on a multiple of `grain` if it can. Gives `None` for more than `most` boxes.
    pub fn cut(axes: &[Axis], grain: u64, most: u64, fits: impl Fn(&Self) -> bool) -> Option<Vec<Self>> {
        let mut shape = Self::point(axes);
        for (index, axis) in axes.iter().enumerate() {
            let mut fits_with = |extent| {
                shape.axes[index].extent = extent;
                fits(&shape)
            };
            if fits_with(axis.extent) {
                continue;
            }
            let (mut good, mut bad) = (1, axis.extent);
            while bad - good > 1 {
                let middle = good + (bad - good) / 2;
                *(if fits_with(middle) { &mut good } else { &mut bad }) = middle;
            }
            let grain = if index == 0 && good >= grain { grain } else { 1 };
            let pieces = axis.extent.div_ceil(good / grain * grain);
            shape.axes[index].extent = axis.extent.div_ceil(pieces).next_multiple_of(grain);
            // An outer kept axis may still fit, where a tensor is laid out otherwise than the input.
            if axis.reduced {
                break;
            }
        }
        let pieces = |index: usize| axes[index].extent.div_ceil(shape.axes[index].extent.max(1)).max(1);
        let count: u64 = (0..axes.len()).map(pieces).product();
        let nth = |mut number: u64| {
            let (mut region, mut inside) = (shape.clone(), 1);
            for (index, axis) in axes.iter().enumerate() {
                let start = number % pieces(index) * shape.axes[index].extent;
                number /= pieces(index);
                region.axes[index].extent = shape.axes[index].extent.min(axis.extent - start);
                region
                    .origin
                    .iter_mut()
                    .zip(axis.strides)
                    .for_each(|(origin, stride)| *origin += stride * start as i64);
                region.first += start * inside;
                inside *= axis.extent;
            }
            region
        };
        (count <= most).then(|| (0..count).map(nth).collect())
    }
}

/// The work of one dispatch: a box of slots and a box of steps.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub space: &'a Space,
    pub kept: &'a Region,
    pub reduced: &'a Region,
}

impl Piece<'_> {
    /// An operand's offset at the first position.
    pub fn origin(&self, operand: usize) -> i64 {
        self.kept.origin[operand] + self.reduced.origin[operand]
    }

    /// The lowest and the highest of an operand's offsets.
    fn bounds(&self, operand: usize) -> [i64; 2] {
        let axes = self.kept.axes.iter().chain(&self.reduced.axes).chain([&self.space.vector]);
        let reaches = axes.map(|axis| axis.strides[operand] * axis.extent.saturating_sub(1) as i64);
        reaches
            .fold([self.origin(operand); 2], |[low, high], reach| [low + reach.min(0), high + reach.max(0)])
    }

    /// Whether every buffer's part fits in `bytes`, wherever a piece of this shape lies.
    pub fn fits(&self, problem: &Problem, bytes: u64) -> bool {
        let extent = |operand| {
            let [low, high] = self.bounds(operand);
            high.abs_diff(low)
        };
        let channels = extent(CHANNEL as usize);
        let packs = if self.space.vectors_are_packs() { channels / 4 } else { channels.div_ceil(4) };
        problem.tensors.iter().filter(|tensor| !tensor.is_image()).all(|tensor| {
            let elements = extent(operand_of(tensor.slot))
                + packs * tensor.pack_stride.unwrap_or(0) as u64
                + tensor.trailing.max(3)
                + 1;
            elements * tensor.dtype.size() as u64 + WINDOW_ALIGNMENT + 4 <= bytes
        })
    }

    /// The bytes of a buffer to bind.
    pub fn window(&self, tensor: &Tensor) -> Range<u64> {
        let [mut low, mut high] = self.bounds(operand_of(tensor.slot));
        if let Some(stride) = tensor.pack_stride {
            let [first, last] = self.bounds(CHANNEL as usize);
            low += first / 4 * stride;
            high += last / 4 * stride;
        }
        high += tensor.trailing as i64;
        // A ragged vector reaches past either end of the tensor, with lanes that are never written nor used.
        let size = tensor.dtype.size() as u64;
        let (start, end) = (
            (tensor.offset as i64 + low).max(0) as u64 * size,
            (tensor.offset as i64 + high + 1) as u64 * size,
        );
        start / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT..end.next_multiple_of(4).min(tensor.bytes())
    }
}
