//! L2, RMSNormalization and LpNormalization: a compensated sum of squares (or of magnitudes), and its unit.

use vkreduce_shaders::interface::FIRST_POWER;

use super::*;

pub struct Squares(pub(super) Settings);

impl Squares {
    /// The sum in a unit that is at least its own.
    #[inline(always)]
    fn rescale<V: Vector>(&self, [high, low, own]: [V; 3], unit: V) -> [V; 2] {
        let ratio = own * unit.inverse_of_unit();
        let factor = if self.0.has(FIRST_POWER) { ratio } else { ratio * ratio };
        [high * factor, low * factor]
    }
}

impl<V: Vector> Operator<V, 3> for Squares {
    const NORMALIZES: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 3] {
        [like.real(0.0), like.real(0.0), like.real(0.0).unit()]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, _: Option<Strip<V>>, _: Index<V>) -> [V; 3] {
        let unit = self.0.unit_of(x);
        let inverse = unit.inverse_of_unit();
        let [high, low] = match self.0.has(FIRST_POWER) {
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
        let (like, epsilon, rms) = (state[0], self.0.constant, self.0.name == Name::RMSNormalization);
        let unit = state[2].max(like.real(if rms { epsilon.sqrt() } else { epsilon }).unit());
        let (sum, inverse) = (rounded(self.rescale(state, unit)), unit.inverse_of_unit());
        let (epsilon, zero) = (like.real(epsilon) * inverse, like.real(0.0));
        if rms {
            return [
                inverse,
                (sum / like.real(self.0.count as f64) + epsilon * inverse).sqrt().recip(),
                zero,
            ];
        }
        let norm = if self.0.has(FIRST_POWER) { sum } else { sum.sqrt() };
        let norm = norm.simd_lt(epsilon).select(epsilon, norm);
        [inverse, norm.simd_eq(zero).select(zero, norm.recip()), zero]
    }

    #[inline(always)]
    fn rewrite(&self, [inverse, factor, _]: [V; 3], x: V, _: Index<V>) -> V {
        x * inverse * factor
    }
}
