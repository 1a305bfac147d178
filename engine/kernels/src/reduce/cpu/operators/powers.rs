//! Lp for any p: the largest magnitude, and the sum of the powers of the elements over it.

use super::sums::{compensated_sum, largest_magnitude, rounded};
use super::twin::{Index, Twin};
use crate::cpu::simd::{Scalar, Vector, inlined};
use crate::reduce::cpu::tile::Strip;

pub struct Powers {
    pub p: f64,
}

impl Powers {
    /// (size / peak)^p, for size at most peak.
    #[inline(always)]
    fn of_ratio<V: Vector>(&self, size: V, peak: V) -> V {
        size.map(peak, |size, peak| if size == peak { 1.0 } else { (size.real() / peak.real()).powf(self.p) })
    }
}

impl<V: Vector> Twin<V, 2> for Powers {
    #[inline(always)]
    fn identity(&self, like: V) -> [V; 2] {
        [like.real(0.0); 2]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, _: Option<Strip<V>>, _: Index<V>) -> [V; 2] {
        let peak = largest_magnitude(x);
        [peak, rounded(compensated_sum(x, inlined!(|x: V| self.of_ratio(x.abs(), peak))))]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 2], b: [V; 2]) -> [V; 2] {
        let peak = a[0].max(b[0]);
        [peak, a[1] * self.of_ratio(a[0], peak) + b[1] * self.of_ratio(b[0], peak)]
    }

    #[inline(always)]
    fn finish(&self, [peak, sum]: [V; 2]) -> V {
        peak.map(sum, |peak, sum| peak.real() * sum.real().powf(self.p.recip()))
    }
}
