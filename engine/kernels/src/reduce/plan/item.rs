//! One batch item, which is all that the order of operations may go by. What lies between reduced elements is judged by
//! their stride, since the batch may lie there too.

use vkreduce_shaders::reduce::{Accumulator, Operand, State};

use super::device::{Device, LARGEST_WORKGROUP};
use super::space::Space;
use super::vectors::Widths;
use crate::reduce::axes::positions;
use crate::reduce::problem::Problem;
use crate::reduce::tuning::{MOST_TILE_ELEMENTS, Tuning};

pub struct Item<'a> {
    pub problem: &'a Problem,
    pub space: &'a Space,
    pub tuning: &'a Tuning,
    pub normalizes: bool,
    /// Steps in one reduction.
    pub steps: u64,
    /// The components of a vector, as the stride has it: the space's own count can follow the batch.
    pub width: u64,
    pub ragged: bool,
    /// Vectors from one step to the next: 1 for rows.
    pub pitch: u64,
    pub largest_workgroup: u64,
}

impl<'a> Item<'a> {
    pub fn new(problem: &'a Problem, space: &'a Space, device: Device<'a>, widths: &Widths) -> Self {
        let stride = space.axes.distance(&space.axes.reduced[0]).unwrap_or(1);
        let (width, pitch, ragged) = match space.elements_per_step() {
            1 => {
                let width = if problem.input().pack_stride.is_some() { 4 } else { widths.of_columns(stride) };
                (width, stride.div_ceil(width), !stride.is_multiple_of(width))
            }
            width => (width, (stride / space.vector_span()).max(1), space.ragged.is_some()),
        };
        Self {
            problem,
            space,
            tuning: device.tuning,
            normalizes: problem.operator.normalizes(),
            steps: positions(&space.axes.reduced),
            width,
            ragged,
            pitch,
            largest_workgroup: device.workgroup_for(problem.state_bytes(), LARGEST_WORKGROUP),
        }
    }

    pub fn is_row(&self) -> bool {
        self.pitch == 1
    }

    pub fn vector_bytes(&self) -> u64 {
        self.width * self.problem.element_bytes()
    }

    /// Whether a load moves at least two words.
    pub fn has_wide_loads(&self) -> bool {
        self.vector_bytes() >= 8
    }

    pub fn results_per_segment(&self) -> u64 {
        self.width / self.space.elements_per_step()
    }

    /// Whether a segment has one result, and its elements lie along one axis.
    pub fn is_plain(&self) -> bool {
        self.results_per_segment() == 1 && !self.space.is_scattered()
    }

    /// Whether the state is a mean and a variance, which cost the most to merge.
    pub fn has_moments(&self) -> bool {
        self.problem.state() == State::Moments
    }

    /// Whether a scale or a bias has other values for neighbours in a row.
    pub fn is_affine_by_element(&self) -> bool {
        let innermost = if self.width > 1 { &self.space.vector } else { &self.space.axes.reduced[0] };
        self.problem.is_affine()
            && [Operand::Scale, Operand::Bias].iter().any(|&operand| innermost.strides[operand] != 0)
    }

    /// The most invocations that are spent on keeping a normalisation's row on chip. A larger workgroup has fewer registers each.
    pub fn row_chip_workgroup(&self) -> u64 {
        let (tuning, is_affine) = (self.tuning, self.is_affine_by_element());
        let is_crowded =
            self.problem.element_bytes() == 2 && (self.ragged || self.has_moments() && is_affine);
        match () {
            _ if is_affine && self.width == 1 => tuning.single_affine_chip_workgroup,
            _ if is_crowded => tuning.crowded_chip_workgroup,
            _ => tuning.chip_workgroup,
        }
    }

    /// The most steps in a tile: as many as a lane can have in flight, without taking the registers that others need.
    pub fn most_tile_steps(&self) -> u64 {
        let elements = match self.problem.accumulator() {
            Accumulator::Float32 if self.normalizes => self.elements_to_normalize(),
            Accumulator::Float32 => self.elements_to_reduce(),
            // Each takes two registers.
            Accumulator::Float64 | Accumulator::Integer => self.tuning.tile_elements / 2,
        };
        (elements.min(MOST_TILE_ELEMENTS) / self.width).max(1)
    }

    fn elements_to_normalize(&self) -> u64 {
        let (tuning, count) = (self.tuning, self.problem.count);
        let stays_on_chip = |elements: u64| count <= elements * self.row_chip_workgroup();
        let fewer_lose_nothing = stays_on_chip(tuning.single_elements) == stays_on_chip(tuning.tile_elements);
        if self.is_row() && self.width == 1 && fewer_lose_nothing {
            return tuning.single_elements;
        }
        let has_wide_words = self.space.elements_per_step() == 4 && self.problem.element_bytes() == 4;
        let is_short_row = self.is_row() && tuning.short_row / 2 < count && count <= tuning.short_row;
        let has_wide_halves = self.space.elements_per_step() == 8 && !self.ragged;
        let is_short_half_row = self.is_row() && count == tuning.short_half_row && !self.has_moments();
        if has_wide_words && is_short_row || has_wide_halves && is_short_half_row {
            return tuning.tile_elements / 2;
        }
        let grown = tuning.tile_elements * tuning.odd_row_tile_percent / 100;
        let is_realigned_row = self.is_row() && self.width == 8 && self.ragged;
        // A scale and a bias leave no registers for a larger tile.
        let may_grow =
            is_realigned_row && !self.problem.is_affine() && tuning.chip_workgroup > tuning.workgroup;
        let growing_spares_a_larger_workgroup =
            count > tuning.tile_elements * tuning.workgroup && count <= grown * tuning.workgroup;
        if may_grow && growing_spares_a_larger_workgroup { grown } else { tuning.tile_elements }
    }

    fn elements_to_reduce(&self) -> u64 {
        let (problem, tuning) = (self.problem, self.tuning);
        let is_light_in_one_stretch = problem.is_light() && !self.space.is_scattered();
        let has_spare_registers = problem.has_indices() || self.has_moments() || is_light_in_one_stretch;
        let has_ragged_moments = self.ragged && self.has_moments() && self.is_plain();
        let row_elements = tuning.tile_bytes / problem.element_bytes();
        match (self.is_row(), self.has_wide_loads()) {
            (true, true) if has_ragged_moments => tuning.ragged_moment_elements,
            _ if self.ragged => tuning.tile_elements,
            (true, false) => tuning.narrow_elements,
            (true, true) if has_spare_registers => row_elements,
            (true, true) => row_elements.min(tuning.crowded_elements),
            (false, true) if problem.is_light() => tuning.column_tile_bytes / problem.element_bytes(),
            (false, _) => tuning.tile_elements,
        }
    }
}
