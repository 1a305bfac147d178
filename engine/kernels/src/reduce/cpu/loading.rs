//! From a block of the input to the terms that a reducer sees: scaled, weighted, masked, or with a residual.

use vkreduce_api::{Slot, Type};
use vkreduce_shaders::reduce::{Kernel, State};

use super::accessor::Accessor;
use super::elementwise::{combine, wrapping_mul};
use super::plan::Part;
use super::reducer::Placed;
use super::task::{Buffers, Job};
use super::tile::{Ahead, Lines, Tile};
use super::walk::Block;
use crate::cpu::machine;
use crate::cpu::simd::Scalar;
use crate::descriptor::is_a_softmax;

fn tile_in<'a, T>(buffer: &'a [T], block: &Block) -> Tile<'a, T> {
    Tile::new(buffer, block.length, block.outer.len(), block.length)
}

/// For an element of a boolean tensor, in any accumulator.
fn is_true<T: Scalar>(mark: T) -> bool {
    mark.word() != 0
}

impl<T: Scalar> Job<'_, T> {
    /// The terms of a tile, and their weights where the reducer needs those. A mask is the weights 0 and 1.
    pub fn load<'b, 'c>(
        &'b self,
        part: &Part,
        buffer: &'b mut [T],
        buffers: &'c mut Buffers<T>,
    ) -> (Placed<'b, T>, Option<Tile<'c, T>>)
    where
        'b: 'c,
    {
        let (problem, input, block) =
            (&self.plan.problem, self.operand(Slot::Input).expect("every problem has an input"), &part.block);
        let has = |slot| self.operand(slot).is_some();
        let is_scaled = problem.options.scale.is_some() || has(Slot::Scale);
        let (tile, weights) = if is_a_softmax(problem.operator) && (is_scaled || has(Slot::Mask)) {
            self.make_logits(
                input.load(block, buffers.result, buffers.raw),
                block,
                buffer,
                buffers.other,
                buffers.raw,
            );
            (tile_in(buffer, block), None)
        } else if has(Slot::Weights) || has(Slot::Residual) || has(Slot::Mask) {
            let weights = self.make_terms(block, buffer, buffers);
            (tile_in(buffer, block), weights)
        } else {
            let x = input.load(block, buffer, buffers.raw);
            (x, problem.keeps_divisor().then(|| self.ones(block, buffers.other)))
        };
        let ahead = self.ahead(input, part).unwrap_or(Ahead::nothing());
        let step = part.step + self.first_index();
        (Placed { tile: tile.before(ahead), lines: part.lines, segment: part.segment, step }, weights)
    }

    /// What to prefetch during a tile. That is the next one, unless the kernel does little but read.
    fn ahead(&self, input: &Accessor, part: &Part) -> Option<Ahead> {
        if self.plan.tiling.is_plain_sum && part.lines == Lines::Rows {
            let bytes = machine::near_prefetch_bytes(self.converter.level);
            return Some(input.ahead(&part.block, part.lines)?.later_by(bytes));
        }
        input.ahead(part.next.as_ref()?, part.lines)
    }

    fn ones<'c>(&self, block: &Block, buffer: &'c mut [T]) -> Tile<'c, T> {
        buffer[..block.length].fill(self.one());
        Tile::new(buffer, 0, block.outer.len(), block.length)
    }

    fn one(&self) -> T {
        if self.converter.integer { T::from_word(1) } else { T::of(1.0) }
    }

    /// The twin of the shaders' `makeLogits`.
    fn make_logits(&self, x: Tile<T>, block: &Block, logits: &mut [T], other: &mut [T], raw: &mut [u8]) {
        let (level, unit) = (self.converter.level, self.plan.problem.logit_unit());
        let (scale, inverse_unit) =
            (T::of(self.plan.problem.options.scale.unwrap_or(1.0) / unit), T::of(1.0 / unit));
        let (for_mask, for_scaled) = other.split_at_mut(self.plan.tiling.other_elements);
        // With a scale for each row, the elements are in that unit from here on.
        let (x, scale) = match self.operand(Slot::Scale) {
            Some(scales) => {
                combine(level, for_scaled, x, scales.load(block, for_mask, raw), |_, x, scale| {
                    if scale.real().abs() < 1.0 {
                        x * scale * inverse_unit
                    } else {
                        x * (scale * inverse_unit)
                    }
                });
                (tile_in(for_scaled, block), T::of(1.0))
            }
            None => (x, scale),
        };
        match self.operand(Slot::Mask).map(|mask| (mask.tensor.dtype, mask.load(block, for_mask, raw))) {
            Some((Type::Bool, mask)) => combine(level, logits, x, mask, |_, x, mark| {
                if is_true(mark) { x * scale } else { T::of(f64::NEG_INFINITY) }
            }),
            Some((_, added)) => {
                combine(level, logits, x, added, |_, x, added| x * scale + added * inverse_unit)
            }
            None => combine(level, logits, x, x, |_, x, _| x * scale),
        }
    }

    /// For any other operator, which has weights, a residual or a mask. It gives the weights that the reducer needs.
    fn make_terms<'c>(
        &'c self,
        block: &Block,
        terms: &mut [T],
        Buffers { other, result, raw }: &'c mut Buffers<T>,
    ) -> Option<Tile<'c, T>> {
        let (problem, level) = (&self.plan.problem, self.converter.level);
        let (for_extra, for_mask) = other.split_at_mut(self.plan.tiling.other_elements);
        let x = self.operand(Slot::Input).expect("every problem has an input").load(block, result, raw);
        let extra = self.operand(Slot::Weights).or(self.operand(Slot::Residual));
        let extra = extra.map(|extra| extra.load(block, for_extra, raw));
        // The products of a mean of integers have 128 bits, so its twin makes them.
        let twin_multiplies = self.converter.integer && problem.kernel() == Kernel::Average;
        match extra.filter(|_| !twin_multiplies) {
            Some(residual) if problem.operator.normalizes() => {
                combine(level, terms, x, residual, |_, x, added| x + added)
            }
            Some(weights) if self.converter.integer => {
                combine(level, terms, x, weights, |_, x, weight| wrapping_mul(x, weight))
            }
            Some(weights) => combine(level, terms, x, weights, |_, x, weight| x * weight),
            None => combine(level, terms, x, x, |_, x, _| x),
        }
        let Some(mask) = self.operand(Slot::Mask).map(|mask| mask.load(block, for_mask, raw)) else {
            return extra.filter(|_| problem.keeps_divisor());
        };
        let stand_in = self.stand_in();
        combine(level, terms, mask, mask, |term, mark, _| if is_true(mark) { term } else { stand_in });
        if let Some(weights) = extra.filter(|_| problem.keeps_divisor()) {
            combine(
                level,
                result,
                weights,
                mask,
                |_, weight, mark| if is_true(mark) { weight } else { T::of(0.0) },
            );
            return Some(tile_in(result, block));
        }
        let needs_mask =
            problem.keeps_divisor() || matches!(problem.state(), State::Arg | State::Ends | State::Moments);
        needs_mask.then_some(mask)
    }

    /// What takes the place of a masked element. It changes no result, unless the reducer is given the mask too.
    fn stand_in(&self) -> T {
        match self.plan.problem.state() {
            State::Extreme => self.reducer.result_of_nothing(),
            State::Exponentials => T::of(f64::NEG_INFINITY),
            _ if self.plan.problem.kernel() == Kernel::Prod => self.one(),
            _ => T::of(0.0),
        }
    }
}
