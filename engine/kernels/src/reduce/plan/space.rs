//! The index space as the shaders walk it: the arranged axes, with one of them cut into vectors.

use vkreduce_api::Slot;
use vkreduce_shaders::reduce::Operand;

use super::vectors::Widths;
use crate::reduce::axes::{Axes, Axis, operand_of};
use crate::reduce::problem::Problem;

#[derive(Clone, Debug)]
pub struct Space {
    /// A position of the kept axes is a segment, and one of the reduced axes a step.
    pub axes: Axes,
    /// The components of one vector. The axis that it was cut from counts whole vectors.
    pub vector: Axis,
    /// The extent of that axis, if its last vector may run past its end or its rows are one run each.
    pub ragged: Option<u64>,
    /// Whether each reduction is a short stretch of the input, which one lane reads as one run.
    pub one_run: bool,
}

/// An axis to cut into vectors.
#[derive(Clone, Copy)]
struct Cut {
    axis: Axis,
    /// Its place in its list.
    index: usize,
    width: u64,
}

impl Space {
    pub fn new(problem: &Problem, widths: &Widths, binding_bytes: u64) -> Self {
        let axes = problem.arranged_axes();
        let one_run = matches!(axes.reduced[..], [row] if row.strides[Operand::Input] == 1 && widths.is_one_run(row.extent));
        let mut space = Self { axes, vector: Axis::still(1, true), ragged: None, one_run };
        let cut = space.cut_into_packs(problem).or_else(|| space.cut_along_memory(widths));
        if let Some(cut) = cut.filter(|cut| space.fits(problem, cut, binding_bytes)) {
            space.apply(cut, problem);
        }
        space
    }

    /// Whether vectors of four along `axis` are the packs of the packed tensors, and are worth having.
    fn has_packs_along(&self, problem: &Problem, axis: &Axis) -> bool {
        let counts_channels = axis.strides[Operand::Coordinate] == 1;
        // A group of GroupNormalization can end inside a pack.
        let starts_on_packs = || axis.extent.is_multiple_of(4) || axis.extent == problem.input().shape[1];
        let moves_wide =
            self.axes.pack_stride != 0 || axis.strides[Operand::Input] == 1 || problem.output().is_image();
        let would_disorder_indices = axis.reduced && problem.has_indices() && self.axes.reduced.len() > 1;
        counts_channels && starts_on_packs() && moves_wide && !would_disorder_indices
    }

    fn cut_into_packs(&self, problem: &Problem) -> Option<Cut> {
        [&self.axes.reduced, &self.axes.kept].into_iter().find_map(|axes| {
            let index = axes.iter().position(|axis| self.has_packs_along(problem, axis))?;
            Some(Cut { axis: axes[index], index, width: 4 })
        })
    }

    fn cut_along_memory(&self, widths: &Widths) -> Option<Cut> {
        let innermost = [self.axes.reduced[0], self.axes.kept[0]];
        let axis = innermost.into_iter().find(|axis| axis.strides[Operand::Input] == 1)?;
        let width = match axis.reduced {
            // The components of a vector share their steps.
            false if axis.changes_stretch() => 1,
            true if self.axes.reduced.len() == 1 => widths.of_row(axis.extent),
            true => widths.of_scattered_row(axis.extent),
            false => widths.of_columns(axis.extent),
        };
        (width > 1).then_some(Cut { axis, index: 0, width })
    }

    /// Whether one vector spans only a small part of a binding, in every tensor.
    fn fits(&self, problem: &Problem, Cut { axis, width, .. }: &Cut, binding_bytes: u64) -> bool {
        let stays_in_one_pack = *width == 4 && self.has_packs_along(problem, axis);
        problem.tensors.iter().filter(|tensor| !tensor.is_image()).all(|tensor| {
            let pack_stride = tensor.pack_stride.filter(|_| !stays_in_one_pack).unwrap_or(0);
            let stride = axis.strides[operand_of(tensor.slot)].unsigned_abs()
                + (axis.strides[Operand::Coordinate] * pack_stride).unsigned_abs();
            stride * width * tensor.dtype.size() as u64 <= binding_bytes / 4
        })
    }

    fn apply(&mut self, Cut { mut axis, index, width }: Cut, problem: &Problem) {
        let ends_at_a_length = axis.reduced && problem.tensor(Slot::Lengths).is_some();
        // Rows of one run share pipelines, whether or not their vectors come out even.
        self.ragged =
            Some(axis.extent).filter(|extent| extent % width != 0 || self.one_run || ends_at_a_length);
        if self.ragged.is_some() {
            axis.strides[Operand::Coordinate] = 1;
        }
        self.vector = Axis { extent: width, ..axis };
        let list = if axis.reduced { &mut self.axes.reduced } else { &mut self.axes.kept };
        list[index] =
            Axis { extent: axis.extent.div_ceil(width), strides: axis.strides.times(width), ..axis };
        if list[index].extent == 1 && list.len() > 1 {
            list.remove(index);
        }
    }

    /// With its vectors, which run along a kept axis, as the outermost kept axis.
    pub fn without_vectors(&self) -> Self {
        let mut space = Self { vector: Axis::still(1, true), ..self.clone() };
        space.axes.kept.push(self.vector);
        space
    }

    /// Whether more than one reduced axis is left after merging.
    pub fn is_scattered(&self) -> bool {
        self.axes.reduced.len() > 1
    }

    /// Whether each vector is one pack of the packed tensors.
    pub fn vectors_are_packs(&self) -> bool {
        let mut others = self.axes.kept.iter().chain(&self.axes.reduced);
        self.vector.extent == 4
            && self.vector.strides[Operand::Coordinate] == 1
            && others.all(|axis| axis.strides[Operand::Coordinate] % 4 == 0)
    }

    /// The elements that a vector takes up: fewer than it has, if it is ragged and alone on an axis without padding.
    pub fn vector_span(&self) -> u64 {
        let unpadded_extent = self.ragged.filter(|_| self.axes.pack_stride == 0);
        unpadded_extent.map_or(self.vector.extent, |extent| extent.min(self.vector.extent))
    }

    pub fn results_per_segment(&self) -> u64 {
        if self.vector.reduced { 1 } else { self.vector.extent }
    }

    /// The elements that one step adds to a result.
    pub fn elements_per_step(&self) -> u64 {
        self.vector.extent / self.results_per_segment()
    }
}
