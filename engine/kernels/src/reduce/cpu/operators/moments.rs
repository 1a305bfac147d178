//! AverageInvStdDev, LayerNormalization and MeanVarianceNormalization: a count, the mean as a pivot and an offset,
//! the sum of squared deviations, and their unit.

use fearless_simd::prelude::*;

use super::sums::{add_term, plain_sum, rounded, two_sum, unit_of};
use super::twin::{Index, Twin};
use crate::cpu::simd::{Vector, inlined};
use crate::reduce::cpu::tile::Strip;

pub struct Moments {
    pub epsilon: f64,
    /// Whether epsilon is added to the standard deviation, not to the variance.
    pub epsilon_is_outside: bool,
    pub wide_range: bool,
}

#[inline(always)]
fn rescale<V: Vector>([count, pivot, offset, squares, own]: [V; 5], unit: V) -> [V; 5] {
    let ratio = own * unit.inverse_of_unit();
    [count, pivot * ratio, offset * ratio, squares * ratio * ratio, unit]
}

/// The same steps as `accumulate`, for elements of which those that are masked have been made 0.
#[inline(always)]
fn accumulate_live<V: Vector>(x: Strip<V>, mask: Strip<V>, unit: V) -> [V; 5] {
    let (zero, inverse, count) =
        (x.like.real(0.0), unit.inverse_of_unit(), plain_sum(mask, inlined!(|mark: V| mark)));
    let divisor = count.max(zero.real(1.0));
    let deviation =
        inlined!(|step: usize, from: V| mask.is_true(step).select(x.get(step).mul_sub(inverse, from), zero));
    let (mut first, mut rough_sum) = (zero, zero);
    for step in (0..x.count()).rev() {
        first = (mask.is_true(step) & x.get(step).is_finite()).select(x.get(step) * inverse, first);
    }
    for step in 0..x.count() {
        rough_sum += deviation(step, first);
    }
    let estimate = first + rough_sum / divisor;
    let (pivot, mut sum, mut squares) = (estimate.is_finite().select(estimate, zero), zero, [zero; 2]);
    for step in 0..x.count() {
        let deviation = deviation(step, pivot);
        (sum, squares) = (sum + deviation, add_term(squares, deviation * deviation));
    }
    let offset = sum / divisor;
    let squares = rounded(squares) - sum * offset;
    [count, pivot, offset, squares.simd_lt(zero).select(zero, squares), unit]
}

impl<V: Vector> Twin<V, 5> for Moments {
    const WEIGHTED: bool = true;
    const NORMALIZES: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 5] {
        let zero = like.real(0.0);
        [zero, zero, zero, zero, zero.unit()]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, mask: Option<Strip<V>>, _: Index<V>) -> [V; 5] {
        if let Some(mask) = mask {
            return accumulate_live(x, mask, unit_of(x, self.wide_range));
        }
        let (unit, first, count) = (unit_of(x, self.wide_range), x.get(0), x.like.real(x.count() as f64));
        let inverse = unit.inverse_of_unit();
        let zero = first.real(0.0);
        let first = first.is_finite().select(first * inverse, zero);
        // The pivot is an estimate of the mean: the first element alone could be an outlier.
        let estimate = first + plain_sum(x, inlined!(|x: V| x.mul_sub(inverse, first))) / count;
        let pivot = estimate.is_finite().select(estimate, zero);
        let powers = inlined!(|x: V| {
            let deviation = x.mul_sub(inverse, pivot);
            [deviation, deviation * deviation]
        });
        let plus = inlined!(|a: [V; 2], b: [V; 2]| [a[0] + b[0], a[1] + b[1]]);
        let step =
            inlined!(|(sum, squares): (V, [V; 2]), tree: [V; 2]| (sum + tree[0], add_term(squares, tree[1])));
        let (sum, squares) = x.prefetching().fold((zero, [zero; 2]), powers, plus, step);
        let offset = sum / count;
        let squares = rounded(squares) - sum * offset;
        [count, pivot, offset, squares.simd_lt(zero).select(zero, squares), unit]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 5], b: [V; 5]) -> [V; 5] {
        let (unit, count, zero) = (a[4].max(b[4]), a[0] + b[0], a[0].real(0.0));
        let ([a_count, a_pivot, a_offset, a_squares, _], [b_count, b_pivot, b_offset, b_squares, _]) =
            (rescale(a, unit), rescale(b, unit));
        let share = b_count / count.max(count.real(1.0));
        let a_pivot = a_count.simd_eq(zero).select(b_pivot, a_pivot);
        let gap = (b_pivot - a_pivot) + (b_offset - a_offset);
        let [pivot, offset] = two_sum(a_pivot, gap.mul_add(share, a_offset));
        // An infinite mean stays infinite.
        let finite = gap.is_finite();
        let squares = (gap * gap).mul_add(a_count * share, a_squares + b_squares);
        [count, finite.select(pivot, zero), finite.select(offset, a_offset + b_offset), squares, unit]
    }

    #[inline(always)]
    fn finish(&self, [count, pivot, offset, _, unit]: [V; 5]) -> V {
        count.simd_eq(count.real(0.0)).select(count.real(f64::NAN), (pivot + offset) * unit)
    }

    #[inline(always)]
    fn second(&self, state: [V; 5]) -> V {
        let [inverse, _, _, factor, _] = self.factors(state);
        factor * inverse
    }

    /// The inverse of the unit, the pivot, the offset and the factor.
    #[inline(always)]
    fn factors(&self, state: [V; 5]) -> [V; 5] {
        let (like, epsilon, outside) = (state[0], self.epsilon, self.epsilon_is_outside);
        // Epsilon must keep its weight in the unit: it is all there is when the elements are equal.
        let equal = state[3].simd_eq(like.real(0.0)) & state[4].simd_gt(like.real(1.0));
        let least = like.real(if outside { epsilon } else { epsilon.sqrt() }).unit();
        let [count, pivot, offset, squares, unit] =
            rescale(state, equal.select(like.real(1.0), state[4].max(least)));
        let (inverse, variance) = (unit.inverse_of_unit(), squares / count);
        let epsilon = like.real(epsilon) * inverse;
        let divisor = if outside { variance.sqrt() + epsilon } else { (variance + epsilon * inverse).sqrt() };
        [inverse, pivot, offset, divisor.recip(), unit]
    }

    #[inline(always)]
    fn rewrite(&self, [inverse, pivot, offset, factor, _]: [V; 5], x: V, _: Index<V>) -> V {
        (x.mul_sub(inverse, pivot) - offset) * factor
    }
}
