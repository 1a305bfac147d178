//! What one thread does with one group of slots: reduces it, and stores its results or normalises it.

use std::ops::Range;

use vkreduce_api::{Operator, Slot, Type};
use vkreduce_shaders::interface::{SCALED, TO_STATES, UPDATE};

use super::convert::Converter;
use super::kernel::{Kernel, Lines, Outcome, Placed};
use super::operand::Operand;
use super::plan::{FIELDS, GROUP, Part, Plan};
use super::simd::{Level, Scalar, WIDEST, vectorized, with_token};
use super::states;
use super::tile::{Ahead, Tile};
use super::walk::{Block, Place};

/// A plan with its kernel and its memory.
pub struct Job<'a, T> {
    pub plan: &'a Plan,
    pub kernel: &'a dyn Kernel<T>,
    pub converter: Converter,
    pub operands: [Option<Operand<'a>>; Slot::ALL.len()],
}

/// A thread's buffers for tiles.
pub struct Buffers<'a, T> {
    input: &'a mut [T],
    other: &'a mut [T],
    result: &'a mut [T],
    raw: &'a mut [u8],
}

/// A thread's part of the scratch.
pub struct Room<'a, T> {
    pub total: &'a mut [T],
    pub chunk: &'a mut [T],
    pub buffers: Buffers<'a, T>,
}

impl<'a, T: Scalar> Room<'a, T> {
    pub fn new(plan: &Plan, mut scratch: &'a mut [T]) -> Self {
        let [total, chunk, input, other, result] =
            [FIELDS * GROUP, FIELDS * GROUP, plan.tile, plan.tile, plan.tile]
                .map(|length| scratch.split_off_mut(..length).unwrap_or_default());
        Self {
            total,
            chunk,
            buffers: Buffers { input, other, result, raw: bytemuck::cast_slice_mut(scratch) },
        }
    }
}

/// Replaces each element of `values`, a tile without gaps, by `change` of it and of its like in `other`.
#[inline(always)]
fn combine<T: Scalar>(level: Level, values: &mut [T], other: Tile<T>, change: impl Fn(T, T) -> T + Copy) {
    with_token!(level, simd => vectorized!(simd, {
        for (line, values) in values.chunks_exact_mut(other.length()).take(other.lines()).enumerate() {
            for (value, &other) in values.iter_mut().zip(other.line(line)) {
                *value = change(*value, other);
            }
        }
    }))
}

fn scale_and_shift<T: Scalar>(level: Level, values: &mut [T], scale: Tile<T>, bias: Tile<T>) {
    with_token!(level, simd => vectorized!(simd, {
        for (line, values) in values.chunks_exact_mut(scale.length()).take(scale.lines()).enumerate() {
            for ((value, &scale), &bias) in values.iter_mut().zip(scale.line(line)).zip(bias.line(line)) {
                *value = *value * scale + bias;
            }
        }
    }))
}

fn log_add(a: f64, b: f64) -> f64 {
    if a == b { a + std::f64::consts::LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

impl<T: Scalar> Job<'_, T> {
    pub fn operand(&self, slot: Slot) -> Option<&Operand<'_>> {
        self.operands[slot as usize].as_ref()
    }

    /// The elements of the packed states of some slots.
    pub fn states_of(&self, slots: &Range<u64>) -> usize {
        ((slots.end - slots.start) as usize).next_multiple_of(WIDEST) * self.kernel.fields()
    }

    fn times(&self, values: &mut [T], other: Tile<T>) {
        match self.converter.integer {
            true => combine(self.converter.level, values, other, |a, b| {
                T::from_word(a.word().wrapping_mul(b.word()))
            }),
            false => combine(self.converter.level, values, other, |a, b| a * b),
        }
    }

    fn plus(&self, values: &mut [T], other: Tile<T>) {
        match self.converter.integer {
            true => combine(self.converter.level, values, other, |a, b| {
                T::from_word(a.word().wrapping_add(b.word()))
            }),
            false => combine(self.converter.level, values, other, |a, b| a + b),
        }
    }

    /// A block of the input with its scale, weights, mask or residual, and the tile of the last three.
    fn load<'b>(
        &'b self,
        Part { block, next, .. }: &Part,
        buffer: &'b mut [T],
        other: &'b mut [T],
        raw: &mut [u8],
    ) -> (Tile<'b, T>, Option<Tile<'b, T>>) {
        let (problem, input) =
            (&self.plan.problem, self.operand(Slot::Input).expect("every problem has an input"));
        let extra =
            [Slot::Weights, Slot::Mask, Slot::Residual].into_iter().find_map(|slot| self.operand(slot));
        let scaled = problem.options & SCALED != 0 && problem.operator.normalizes();
        let ahead =
            next.as_ref().and_then(|next| input.ahead(next, self.plan.lines)).unwrap_or(Ahead::nothing());
        if extra.is_none() && !scaled {
            return (input.load(block, buffer, raw).before(ahead), None);
        }
        let (level, scale) = (self.converter.level, T::of(problem.scale));
        match (scaled, input.load(block, other, raw)) {
            (true, x) => combine(level, buffer, x, |_, x| x * scale),
            (false, x) => combine(level, buffer, x, |_, x| x),
        }
        let extra = extra.map(|extra| (extra.tensor, extra.load(block, other, raw)));
        match extra {
            Some((tensor, weights)) if tensor.slot == Slot::Weights => self.times(buffer, weights),
            Some((tensor, mask)) if tensor.dtype == Type::Bool => {
                combine(
                    level,
                    buffer,
                    mask,
                    |x, mask| if mask == T::of(0.0) { T::of(f64::NEG_INFINITY) } else { x },
                )
            }
            Some((_, added)) => self.plus(buffer, added),
            None => {}
        }
        (
            Tile::new(buffer, block.length, block.outer.len(), block.length).before(ahead),
            extra.map(|(_, tile)| tile),
        )
    }

    /// Leaves the packed states of one chunk at the start of `states`.
    pub fn fold_chunk(&self, slots: &Range<u64>, chunk: u64, states: &mut [T], buffers: &mut Buffers<T>) {
        if self.plan.problem.count == 0 {
            return self.kernel.clear(&mut states[..self.states_of(slots)]);
        }
        self.plan.each_tile(slots, chunk, |part @ &Part { slot, step, first, .. }| {
            let (tile, weights) = self.load(part, buffers.input, buffers.other, buffers.raw);
            self.kernel.fold(states, Placed { tile, lines: self.plan.lines, slot, step }, weights, first);
        });
        if self.plan.lines == Lines::Rows {
            self.kernel.merge_lanes(states, (slots.end - slots.start) as usize);
        }
    }

    /// Stores all that there is one of for each slot. A normalisation's states become its factors.
    pub fn conclude(&self, slots: &Range<u64>, states: &mut [T], buffers: &mut Buffers<T>) {
        let (problem, block) = (&self.plan.problem, self.plan.line_of(slots));
        let (output, count) =
            (self.operand(Slot::Output).expect("every problem has an output"), block.length);
        if problem.options & TO_STATES != 0 {
            return states::store(self.kernel, states, output, &block.inner);
        }
        if problem.operator.is_arg() {
            self.kernel.finish(states, Outcome::First, buffers.result);
            self.kernel.finish(states, Outcome::Second, buffers.other);
            let words = buffers.result.iter().zip(&*buffers.other).take(count);
            if output.tensor.dtype.size() == 8 {
                words
                    .zip(buffers.raw.as_chunks_mut().0)
                    .for_each(|((low, high), index)| *index = (low.word() | high.word() << 32).to_le_bytes());
            } else {
                words
                    .zip(buffers.raw.as_chunks_mut().0)
                    .for_each(|((low, _), index)| *index = (low.word() as u32).to_le_bytes());
            }
            return output.scatter(Place::default(), &block.inner, buffers.raw);
        }
        let first = if problem.operator.normalizes() { Slot::Mean } else { Slot::Output };
        for (slot, outcome) in [(first, Outcome::First), (Slot::InvStdDev, Outcome::Second)] {
            if let Some(operand) = self.operand(slot) {
                self.kernel.finish(states, outcome, buffers.result);
                if slot == Slot::Output {
                    self.apply_options(&block, operand, buffers);
                }
                operand.store(&block, Tile::new(buffers.result, count, 1, count), buffers.raw);
            }
        }
        if problem.operator.normalizes() {
            self.kernel.to_factors(states);
        }
    }

    /// Applies the scale and the update to a reduction's results.
    fn apply_options(
        &self,
        block: &Block,
        output: &Operand,
        Buffers { other, result, raw, .. }: &mut Buffers<T>,
    ) {
        let problem = &self.plan.problem;
        let logarithmic = problem.operator == Operator::LogSumExp;
        let scale = match self.operand(Slot::Scale) {
            Some(scale) => Some(scale.load(block, other, raw)),
            None if problem.options & SCALED != 0 => {
                let scale = if self.converter.integer {
                    T::from_word(problem.scale as i64 as u64)
                } else {
                    T::of(problem.scale)
                };
                other[..block.length].fill(scale);
                Some(Tile::new(other, 0, 1, block.length))
            }
            None => None,
        };
        match scale {
            Some(scale) if logarithmic => self.plus(result, scale),
            Some(scale) => self.times(result, scale),
            None => {}
        }
        match (problem.options & UPDATE != 0).then(|| output.load(block, other, raw)) {
            Some(old) if logarithmic => result
                .iter_mut()
                .zip(old.line(0))
                .for_each(|(new, old)| *new = T::of(log_add(new.real(), old.real()))),
            Some(old) => self.plus(result, old),
            None => {}
        }
    }

    /// Normalises one chunk.
    pub fn rewrite_chunk(&self, slots: &Range<u64>, chunk: u64, factors: &[T], buffers: &mut Buffers<T>) {
        let Buffers { input, other, result, raw } = buffers;
        self.plan.each_tile(slots, chunk, |part @ &Part { ref block, slot, step, .. }| {
            let (tile, _) = self.load(part, input, other, raw);
            match self.plan.whole_rows {
                true => self.kernel.whole_rows(tile, result),
                false => {
                    self.kernel.rewrite(factors, Placed { tile, lines: self.plan.lines, slot, step }, result)
                }
            }
            self.operand(Slot::Sum).inspect(|sum| sum.store(block, tile, raw));
            let scale = self.operand(Slot::Scale).map(|scale| scale.load(block, other, raw));
            match (scale, self.operand(Slot::Bias).map(|bias| bias.load(block, input, raw))) {
                (Some(scale), Some(bias)) => scale_and_shift(self.converter.level, result, scale, bias),
                (Some(scale), None) => self.times(result, scale),
                (None, Some(bias)) => self.plus(result, bias),
                (None, None) => {}
            }
            let tile = Tile::new(result, block.length, block.outer.len(), block.length);
            self.operand(Slot::Output).inspect(|output| output.store(block, tile, raw));
        })
    }
}
