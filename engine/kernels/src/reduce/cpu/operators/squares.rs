//! L2, RMSNormalization and LpNormalization: a compensated sum of squares (or of magnitudes), and its unit.

use fearless_simd::prelude::*;

use super::sums::{add, compensated_sum, rounded, unit_of};
use super::twin::{Index, Twin};
use crate::cpu::simd::{Vector, inlined};
use crate::reduce::cpu::tile::Strip;

pub struct Squares {
    /// Whether it sums magnitudes.
    pub first_power: bool,
    /// For RMSNormalization: the count that the sum is divided by.
    pub mean_over: Option<u64>,
    pub epsilon: f64,
    pub wide_range: bool,
}

impl Squares {
    /// The sum in a unit that is at least its own.
    #[inline(always)]
    fn rescale<V: Vector>(&self, [high, low, own]: [V; 3], unit: V) -> [V; 2] {
        let ratio = own * unit.inverse_of_unit();
        let factor = if self.first_power { ratio } else { ratio * ratio };
        [high * factor, low * factor]
    }
}

impl<V: Vector> Twin<V, 3> for Squares {
    const NORMALIZES: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 3] {
        [like.real(0.0), like.real(0.0), like.real(0.0).unit()]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, _: Option<Strip<V>>, _: Index<V>) -> [V; 3] {
        let unit = unit_of(x, self.wide_range);
        let inverse = unit.inverse_of_unit();
        let [high, low] = match self.first_power {
            true => compensated_sum(x, inlined!(|x: V| (x * inverse).abs())),
            false => compensated_sum(x, inlined!(|x: V| (x * inverse) * (x * inverse))),
        };
        [high, low, unit]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 3], b: [V; 3]) -> [V; 3] {
        let unit = a[2].max(b[2]);
        let [high, low] = add(self.rescale(a, unit), self.rescale(b, unit));
        [high, low, unit]
    }

    #[inline(always)]
    fn finish(&self, [high, low, unit]: [V; 3]) -> V {
        rounded([high, low]).sqrt() * unit
    }

    /// The inverse of the unit, and the factor.
    #[inline(always)]
    fn factors(&self, state: [V; 3]) -> [V; 3] {
        let (like, epsilon, rms) = (state[0], self.epsilon, self.mean_over.is_some());
        let unit = state[2].max(like.real(if rms { epsilon.sqrt() } else { epsilon }).unit());
        let (sum, inverse) = (rounded(self.rescale(state, unit)), unit.inverse_of_unit());
        let (epsilon, zero) = (like.real(epsilon) * inverse, like.real(0.0));
        if let Some(count) = self.mean_over {
            return [inverse, (sum / like.real(count as f64) + epsilon * inverse).sqrt().recip(), zero];
        }
        let norm = if self.first_power { sum } else { sum.sqrt() };
        let norm = norm.simd_lt(epsilon).select(epsilon, norm);
        [inverse, norm.simd_eq(zero).select(zero, norm.recip()), zero]
    }

    #[inline(always)]
    fn rewrite(&self, [inverse, factor, _]: [V; 3], x: V, _: Index<V>) -> V {
        x * inverse * factor
    }
}
