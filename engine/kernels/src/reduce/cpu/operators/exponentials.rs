//! LogSumExp, SumExp, Softmax and LogSoftmax: a peak and a rest, where sum(exp(x)) is exp(peak) * (1 + rest).

use fearless_simd::prelude::*;

use super::sums::{compensated_sum, plain_sum, rounded};
use super::twin::{Index, Twin};
use super::whole_rows;
use crate::cpu::simd::{Scalar, Vector, inlined};
use crate::reduce::cpu::tile::{Strip, Tile};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    LogSumExp,
    SumExp,
    Softmax,
    LogSoftmax,
}

pub struct Exponentials {
    pub form: Form,
    /// What the elements are counted in.
    pub unit: f64,
    /// Whether a Softmax gives zeros for a row that is all minus infinity.
    pub zero_empty_rows: bool,
}

impl Exponentials {
    /// The true size of `x - peak`.
    #[inline(always)]
    fn gap<V: Vector>(&self, x: V, peak: V) -> V {
        (x - peak) * x.real(self.unit)
    }
}

impl<V: Vector> Twin<V, 2> for Exponentials {
    const NORMALIZES: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 2] {
        [like.real(f64::NEG_INFINITY), like.real(0.0)]
    }

    /// Whatever `max` makes of a NaN, its own term carries it into the rest.
    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, _: Option<Strip<V>>, _: Index<V>) -> [V; 2] {
        let (zero, one, larger) = (x.like.real(0.0), x.like.real(1.0), inlined!(|a: V, b: V| a.max(b)));
        let peak = x.fold(zero.real(f64::NEG_INFINITY), inlined!(|x: V| x), larger, larger);
        if self.form == Form::Softmax {
            let shift = peak.is_finite().select(peak, zero);
            return [peak, rounded(compensated_sum(x, inlined!(|x: V| self.gap(x, shift).decay()))) - one];
        }
        let ties = plain_sum(x, inlined!(|x: V| x.simd_eq(peak).select(one, zero)));
        let term = inlined!(|x: V| x.simd_eq(peak).select(zero, self.gap(x, peak).decay()));
        [peak, rounded(compensated_sum(x, term)) + (ties - one)]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 2], b: [V; 2]) -> [V; 2] {
        let ordered = a[0].simd_ge(b[0]);
        let (peak, rest) = (ordered.select(a[0], b[0]), ordered.select(a[1], b[1]));
        let (low_peak, low_rest) = (ordered.select(b[0], a[0]), ordered.select(b[1], a[1]));
        let factor = low_peak.simd_eq(peak).select(peak.real(1.0), self.gap(low_peak, peak).decay());
        [peak, rest + low_rest.mul_add(factor, factor)]
    }

    #[inline(always)]
    fn finish(&self, [peak, rest]: [V; 2]) -> V {
        match self.form {
            Form::SumExp => peak.map(rest, |peak, rest| peak.real().exp() * (1.0 + rest.real())),
            Form::LogSumExp | Form::Softmax | Form::LogSoftmax => {
                peak.map(rest, |peak, rest| peak.real() + rest.real().ln_1p())
            }
        }
    }

    #[inline(always)]
    fn factors(&self, [peak, rest]: [V; 2]) -> [V; 2] {
        let total = match self.form {
            Form::Softmax => (rest + rest.real(1.0)).recip(),
            Form::LogSoftmax | Form::LogSumExp | Form::SumExp => {
                rest.map(rest, |rest, _| rest.real().ln_1p())
            }
        };
        let (zero, total) = (peak.real(0.0), peak.is_finite().select(total, total.real(f64::NAN)));
        if !self.zero_empty_rows {
            return [peak, total];
        }
        let is_empty = peak.simd_eq(peak.real(f64::NEG_INFINITY)) & rest.is_finite();
        [is_empty.select(zero, peak), is_empty.select(zero, total)]
    }

    #[inline(always)]
    fn rewrite(&self, [peak, total]: [V; 2], x: V, _: Index<V>) -> V {
        if self.form == Form::Softmax { self.gap(x, peak).decay() * total } else { self.gap(x, peak) - total }
    }

    #[inline(always)]
    fn whole_rows(&self, like: V, tile: Tile<V::Scalar>, results: &mut [V::Scalar]) {
        whole_rows::softmax(tile, like.real(self.unit), self.zero_empty_rows, results)
    }
}
