//! What one thread does with one band of segments: reduces it, and stores its results or normalises it.

use std::ops::Range;

use vkreduce_api::Slot;
use vkreduce_shaders::reduce::Kernel;

use super::accessor::Accessor;
use super::elementwise::{combine, log_add, wrapping_add, wrapping_mul};
use super::plan::{Band, Plan};
use super::reducer::{Outcome, Placed, Reducer};
use super::sizes::{BAND_LANES, FIELDS};
use super::states;
use super::tile::{Lines, Tile};
use super::tiling::Tiling;
use super::walk::{Block, Location};
use crate::cpu::convert::Converter;
use crate::cpu::simd::{Scalar, WIDEST};

/// A plan with its reducer and its memory.
pub struct Job<'a, T> {
    pub plan: &'a Plan,
    pub reducer: &'a dyn Reducer<T>,
    pub converter: Converter,
    pub operands: [Option<Accessor<'a>>; Slot::ALL.len()],
}

/// A thread's buffers for tiles other than the input's.
pub struct Buffers<'a, T> {
    /// As large as two tiles.
    pub other: &'a mut [T],
    pub result: &'a mut [T],
    pub raw: &'a mut [u8],
}

/// A thread's part of the scratch.
pub struct Room<'a, T> {
    pub total: &'a mut [T],
    pub chunk: &'a mut [T],
    input: &'a mut [T],
    pub buffers: Buffers<'a, T>,
}

impl<'a, T: Scalar> Room<'a, T> {
    pub fn new(plan: &Plan, mut scratch: &'a mut [T]) -> Self {
        let Tiling { input_elements, other_elements, .. } = plan.tiling;
        let [total, chunk, input, other, result] =
            [FIELDS * BAND_LANES, FIELDS * BAND_LANES, input_elements, 2 * other_elements, other_elements]
                .map(|length| scratch.split_off_mut(..length).unwrap_or_default());
        Self {
            total,
            chunk,
            input,
            buffers: Buffers { other, result, raw: bytemuck::cast_slice_mut(scratch) },
        }
    }
}

impl<T: Scalar> Job<'_, T> {
    pub fn operand(&self, slot: Slot) -> Option<&Accessor<'_>> {
        self.operands[slot as usize].as_ref()
    }

    /// The elements of the packed states of some segments.
    pub fn states_of(&self, segments: &Range<u64>) -> usize {
        ((segments.end - segments.start) as usize).next_multiple_of(WIDEST) * self.reducer.fields()
    }

    /// Sets each value to `real` or, for integers, to `wrapping` of it and of its like in `other`.
    fn apply(
        &self,
        values: &mut [T],
        other: Tile<T>,
        real: impl Fn(T, T) -> T + Copy,
        wrapping: impl Fn(T, T) -> T,
    ) {
        match self.converter.integer {
            true => values
                .iter_mut()
                .zip(other.line(0))
                .for_each(|(value, &other)| *value = wrapping(*value, other)),
            false => {
                combine(self.converter.level, values, other, other, move |value, other, _| real(value, other))
            }
        }
    }

    fn times(&self, values: &mut [T], other: Tile<T>) {
        self.apply(values, other, T::mul, wrapping_mul)
    }

    fn plus(&self, values: &mut [T], other: Tile<T>) {
        self.apply(values, other, T::add, wrapping_add)
    }

    /// Leaves the packed states of one chunk at the start of the room's `chunk`.
    pub fn fold_chunk(&self, band: &Band, number: u64, Room { chunk, input, buffers, .. }: &mut Room<T>) {
        if band.steps.is_empty() {
            return self.reducer.clear(&mut chunk[..self.states_of(&band.segments)]);
        }
        self.plan.each_tile(band, number, |part| {
            let (x, weights) = self.load(part, input, buffers);
            self.reducer.fold(chunk, x, weights, part.first);
        });
        if band.lines == Lines::Rows {
            self.reducer.merge_lanes(chunk, band.segment_count());
        }
    }

    /// Stores all that there is one of for each segment. A normalisation's states become its factors.
    pub fn conclude(&self, segments: &Range<u64>, states: &mut [T], buffers: &mut Buffers<T>) {
        let (problem, block) = (&self.plan.problem, self.plan.line_of(segments));
        let (output, count) =
            (self.operand(Slot::Output).expect("every problem has an output"), block.length);
        if problem.options.gives_states {
            return states::store(self.reducer, states, output, &block.inner);
        }
        let first = match problem.operator {
            operator if operator.normalizes() => Some(Slot::Mean),
            operator if operator.is_arg() => None,
            _ => Some(Slot::Output),
        };
        if problem.operator.is_arg() {
            self.store_indices(&block, states, output, buffers);
        }
        let others = [
            (Slot::InvStdDev, Outcome::Second),
            (Slot::Maximum, Outcome::Second),
            (Slot::Value, Outcome::Value),
        ];
        for (slot, outcome) in first.map(|slot| (slot, Outcome::First)).into_iter().chain(others) {
            if let Some(operand) = self.operand(slot) {
                self.reducer.finish(states, outcome, buffers.result);
                if slot == Slot::Output {
                    self.apply_options(&block, operand, buffers);
                }
                operand.store(&block, Tile::new(buffers.result, count, 1, count), buffers.raw);
            }
        }
        if problem.operator.normalizes() {
            self.reducer.to_factors(states);
        }
    }

    fn store_indices(&self, block: &Block, states: &[T], output: &Accessor, buffers: &mut Buffers<T>) {
        self.reducer.finish(states, Outcome::First, buffers.result);
        self.reducer.finish(states, Outcome::Second, buffers.other);
        let first = self.first_index();
        let words = buffers.result.iter().zip(&*buffers.other).take(block.length);
        let indices = words.map(|(low, high)| (low.word() | high.word() << 32).wrapping_sub(first));
        if output.tensor.dtype.size() == 8 {
            indices.zip(buffers.raw.as_chunks_mut().0).for_each(|(index, to)| *to = index.to_le_bytes());
        } else {
            indices
                .zip(buffers.raw.as_chunks_mut().0)
                .for_each(|(index, to)| *to = (index as u32).to_le_bytes());
        }
        output.scatter(Location::default(), &block.inner, buffers.raw);
    }

    /// What states count indices from: the twin of the shaders' `FIRST_INDEX`. With it, the identity's index is -1.
    pub fn first_index(&self) -> u64 {
        let options = &self.plan.problem.options;
        (options.select_last && options.leaves_out).into()
    }

    /// Applies the scale and the update to a reduction's results.
    fn apply_options(
        &self,
        block: &Block,
        output: &Accessor,
        Buffers { other, result, raw, .. }: &mut Buffers<T>,
    ) {
        let problem = &self.plan.problem;
        let logarithmic = problem.kernel() == Kernel::LogSumExp;
        let scale = match self.operand(Slot::Scale) {
            Some(scale) => Some(scale.load(block, other, raw)),
            None => problem.options.scale.map(|scale| {
                let scale =
                    if self.converter.integer { T::from_word(scale as i64 as u64) } else { T::of(scale) };
                other[..block.length].fill(scale);
                Tile::new(other, 0, 1, block.length)
            }),
        };
        match scale {
            Some(scale) if logarithmic => self.plus(result, scale),
            Some(scale) => self.times(result, scale),
            None => {}
        }
        match problem.options.update.then(|| output.load(block, other, raw)) {
            Some(old) if logarithmic => {
                result.iter_mut().zip(old.line(0)).for_each(|(new, &old)| *new = log_add(*new, old))
            }
            Some(old) => self.plus(result, old),
            None => {}
        }
    }

    /// Normalises one chunk, by these factors or else by the room's `total`.
    pub fn rewrite_chunk(
        &self,
        band: &Band,
        number: u64,
        factors: Option<&[T]>,
        Room { total, input, buffers, .. }: &mut Room<T>,
    ) {
        self.plan.each_tile(band, number, |part| {
            let (x, _) = self.load(part, input, buffers);
            self.rewrite(&part.block, x, Some(factors.unwrap_or(total)), buffers);
        })
    }

    /// Normalises rows that are each a line of a tile, and so are loaded once.
    pub fn normalize_whole_rows(&self, band: &Band, Room { total, input, buffers, .. }: &mut Room<T>) {
        let needs_factors = self.plan.problem.kernel() != Kernel::Softmax;
        self.plan.each_tile(band, 0, |part| {
            let (x, rows) = (Placed { segment: 0, ..self.load(part, input, buffers).0 }, &part.block.outer);
            if needs_factors {
                self.reducer.fold(total, x, None, true);
                self.reducer.merge_lanes(total, rows.len());
                self.conclude(&rows.range, &mut total[..self.states_of(&rows.range)], buffers);
            }
            self.rewrite(&part.block, x, needs_factors.then_some(total), buffers);
        })
    }

    /// Only the whole rows of a Softmax have no factors.
    fn rewrite(
        &self,
        block: &Block,
        x: Placed<T>,
        factors: Option<&[T]>,
        Buffers { other, result, raw }: &mut Buffers<T>,
    ) {
        let [input, output] =
            [Slot::Input, Slot::Output].map(|slot| self.operand(slot).expect("every problem has both"));
        self.operand(Slot::Sum).inspect(|sum| sum.store(block, x.tile, raw));
        // SAFETY: the block is this task's, and no tile of the output is borrowed.
        let mut in_place =
            (!output.shares_memory(input)).then(|| unsafe { output.room_for(block) }).flatten();
        let values = in_place.as_deref_mut().unwrap_or(result);
        match factors {
            Some(factors) => self.reducer.rewrite(factors, x, values),
            None => self.reducer.whole_rows(x.tile, values),
        }
        let (for_scale, for_bias) = other.split_at_mut(self.plan.tiling.other_elements);
        let scale = self.operand(Slot::Scale).filter(|_| !self.plan.problem.scales_each_row());
        let scale = scale.map(|scale| scale.load(block, for_scale, raw));
        match (scale, self.operand(Slot::Bias).map(|bias| bias.load(block, for_bias, raw))) {
            (Some(scale), Some(bias)) => {
                combine(self.converter.level, values, scale, bias, |value, scale, bias| value * scale + bias)
            }
            (Some(scale), None) => self.times(values, scale),
            (None, Some(bias)) => self.plus(values, bias),
            (None, None) => {}
        }
        if in_place.is_none() {
            output.store(block, Tile::new(result, block.length, block.outer.len(), block.length), raw);
        }
    }
}
