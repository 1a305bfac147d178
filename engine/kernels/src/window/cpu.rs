//! A window on the CPU. It sums in float64, a run along axis 0 at a time.

use std::ops::Range;

use vkreduce_api::{Result, Type};
use vkreduce_shaders::window::Combination;

use super::problem::{FIRST_LIST, Window};
use crate::cpu::Threads;
use crate::cpu::simd::with_widest_vectors;
use crate::expression::cpu::{BLOCK, Evaluator, Registers, real};
use crate::expression::space::{FIRST_COORDINATE, Space};
use crate::slide::{BySlide, INPUT, Tap, WEIGHTS, all_taps, corner_at};

/// The results of a task: enough to be worth waking a thread for.
const TASK: u64 = 1 << 12;

/// In place of a tap's number, where every tap so far has been padding.
const NO_WINNER: i64 = -1;

/// Whether an element takes the place of the greatest so far. The first NaN is the greatest of all.
/// It has `|` and `&`, since a loop with branches would get no vectors.
#[inline(always)]
fn is_greater(element: f64, greatest: f64) -> bool {
    (element > greatest) | (element.is_nan() & !greatest.is_nan())
}

#[inline(always)]
fn register_of(dtype: Type, number: f64) -> u64 {
    if dtype == Type::Float64 { number.to_bits() } else { (number as f32).to_bits().into() }
}

/// A window that is prepared for the CPU.
pub struct Twin {
    window: Window,
    space: Space,
    taps: Vec<Tap>,
}

impl Twin {
    /// Plans it.
    pub fn new(window: Window) -> Self {
        Self { space: window.space(), taps: all_taps(&window.slides), window }
    }

    /// Does the work.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        // SAFETY: by the caller's promise, and each task has its own positions.
        let (evaluator, total) = (
            unsafe { Evaluator::new(&self.window.work, &self.space, addresses, threads.level()) },
            self.space.elements(),
        );
        threads.share(total.div_ceil(TASK), Registers::new, |task, registers| {
            for first in (task * TASK..total.min((task + 1) * TASK)).step_by(BLOCK) {
                let given = &mut [0; BLOCK][..(total - first).min(BLOCK as u64) as usize];
                evaluator.each_run(INPUT, first, given.len(), |run, offset, _| {
                    let (position, results) = (first + run.start as u64, &mut given[run]);
                    match self.window.has_lists {
                        true => self.listed(&evaluator, position, offset, results),
                        false => with_widest_vectors!(
                            evaluator.level,
                            self.sliding(&evaluator, position, offset, results)
                        ),
                    }
                });
                evaluator.finish(first, given.len(), given, registers);
            }
        })
    }

    fn dtype(&self) -> Type {
        self.window.work.operands[INPUT].dtype
    }

    /// The results of a run for which a tap is no padding.
    fn inside(&self, tap: &Tap, corner: &BySlide, results: usize) -> Range<usize> {
        self.window.slides.iter().enumerate().fold(0..results, |inside, (number, slide)| {
            let (first, step) = (
                corner[number] + tap.distances[number],
                self.space.axes[0].strides[FIRST_COORDINATE + number],
            );
            let results_before = |coordinate: i64| match (coordinate - first, step) {
                (..=0, _) => 0,
                (_, 0) => results,
                (distance, step) => (distance as usize).div_ceil(step as usize),
            };
            inside.start.max(results_before(0))..inside.end.min(results_before(slide.extent as i64))
        })
    }

    /// Loads the elements or the weights of one tap, for some results of a run.
    #[inline(always)]
    fn load(
        &self,
        evaluator: &Evaluator,
        operand: usize,
        first: i64,
        inside: &Range<usize>,
        registers: &mut [u64],
    ) {
        let stride = self.space.axes[0].strides[operand];
        let offset = first + inside.start as i64 * stride;
        // SAFETY: what is no padding is inside the input, and every tap has its weights.
        unsafe { evaluator.memory(operand).read(offset, stride, &mut registers[inside.clone()]) }
    }

    /// A run that starts at a position, where the input has this offset.
    #[inline(always)]
    fn sliding(&self, evaluator: &Evaluator, position: u64, offset: i64, results: &mut [u64]) {
        let is_a_sum = matches!(self.window.combination, Combination::Sum | Combination::WeightedSum);
        let mut totals = [if is_a_sum { 0.0 } else { f64::NEG_INFINITY }; BLOCK];
        // The number of the first tap that has the greatest element.
        let mut winners = [NO_WINNER; BLOCK];
        let (corner, first_weight) = (corner_at(evaluator, position), evaluator.offset_at(WEIGHTS, position));
        let (mut elements, mut weights, dtype) = ([0; BLOCK], [0; BLOCK], self.dtype());
        for tap in &self.taps {
            let inside = self.inside(tap, &corner, results.len());
            if inside.is_empty() {
                continue;
            }
            self.load(evaluator, INPUT, offset + tap.input_offset, &inside, &mut elements);
            if self.window.has_weights() {
                self.load(evaluator, WEIGHTS, first_weight + tap.weight_offset, &inside, &mut weights);
            }
            let elements = elements[inside.clone()].iter().map(|&element| real(dtype, element));
            let own = totals[inside.clone()].iter_mut().zip(elements);
            match self.window.combination {
                Combination::Sum => {
                    for (total, element) in own {
                        *total += element;
                    }
                }
                Combination::WeightedSum => {
                    for ((total, element), &weight) in own.zip(&weights[inside]) {
                        *total += element * real(dtype, weight);
                    }
                }
                _ => {
                    for ((total, element), winner) in own.zip(&mut winners[inside]) {
                        let wins = is_greater(element, *total) | (*winner == NO_WINNER);
                        *total = if wins { element } else { *total };
                        *winner = if wins { tap.weight_offset } else { *winner };
                    }
                }
            }
        }
        for ((result, total), winner) in results.iter_mut().zip(totals).zip(winners) {
            *result = match self.window.combination {
                Combination::ArgMax => winner as u64,
                _ => register_of(dtype, total),
            };
        }
    }

    /// As `sliding`.
    fn listed(&self, evaluator: &Evaluator, position: u64, offset: i64, results: &mut [u64]) {
        let (count, strides) = (results.len(), &self.space.axes[0].strides);
        let line_of = |slide: usize, line: i64| {
            let (list, mut entries) = (FIRST_LIST + slide, [0; BLOCK]);
            let first = evaluator.offset_at(list, position) + line * self.window.slides[slide].weight_stride;
            // SAFETY: a list has an entry for each position in each of its lines.
            unsafe { evaluator.memory(list).read(first, strides[list], &mut entries[..count]) };
            entries
        };
        let mut totals = [0.0; BLOCK];
        for tap in &self.taps {
            let mut offsets: [i64; BLOCK] = std::array::from_fn(|own| offset + own as i64 * strides[INPUT]);
            let mut weights = [1.0; BLOCK];
            for (number, slide) in self.window.slides.iter().enumerate() {
                for (offset, corner) in offsets.iter_mut().zip(line_of(number, 0)) {
                    *offset += (corner as i64 + tap.distances[number]).clamp(0, slide.extent as i64 - 1)
                        * slide.input_stride;
                }
                if self.window.has_weights() {
                    weights
                        .iter_mut()
                        .zip(line_of(number, 1 + tap.distances[number]))
                        .for_each(|(weight, own)| *weight *= real(self.dtype(), own));
                }
            }
            for own in 0..count {
                // SAFETY: each coordinate has been held inside the input.
                unsafe { evaluator.memory(INPUT).read(offsets[own], 0, &mut results[own..=own]) };
                totals[own] += real(self.dtype(), results[own]) * weights[own];
            }
        }
        if self.window.has_weights() {
            results
                .iter_mut()
                .zip(totals)
                .for_each(|(result, total)| *result = register_of(self.dtype(), total));
        }
    }
}
