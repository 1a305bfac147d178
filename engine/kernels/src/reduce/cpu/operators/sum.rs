//! Sum, Average, L1, SumSquare and LogSum: small trees, and compensated addition above them.

use fearless_simd::prelude::*;

use super::sums::{add, compensated_sum, rounded};
use super::twin::{Index, Twin};
use crate::cpu::simd::{Scalar, Vector, inlined};
use crate::reduce::cpu::tile::Strip;

/// What is added for each element.
pub enum Term {
    Element,
    Magnitude,
    Square,
}

/// What is made of the sum.
pub enum Finish {
    Nothing,
    Logarithm,
    Mean { count: u64 },
}

pub struct Sum(pub Term, pub Finish);

impl<V: Vector> Twin<V, 2> for Sum {
    #[inline(always)]
    fn identity(&self, like: V) -> [V; 2] {
        [like.real(0.0); 2]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, _: Option<Strip<V>>, _: Index<V>) -> [V; 2] {
        match self.0 {
            Term::Magnitude => compensated_sum(x, inlined!(|x: V| x.abs())),
            Term::Square => compensated_sum(x, inlined!(|x: V| x * x)),
            Term::Element => compensated_sum(x, inlined!(|x: V| x)),
        }
    }

    #[inline(always)]
    fn merge(&self, a: [V; 2], b: [V; 2]) -> [V; 2] {
        add(a, b)
    }

    #[inline(always)]
    fn finish(&self, state: [V; 2]) -> V {
        let sum = rounded(state);
        match self.1 {
            Finish::Logarithm => sum.map(sum, |sum, _| sum.real().ln()),
            Finish::Mean { count } => sum / sum.real(count as f64),
            Finish::Nothing => sum,
        }
    }
}

/// The sum of the weighted elements, and that of the weights.
pub struct WeightedMean {
    /// If it is above 0, the sum of the weights is raised to it.
    pub epsilon: f64,
}

impl<V: Vector> Twin<V, 4> for WeightedMean {
    const WEIGHTED: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 4] {
        [like.real(0.0); 4]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, weights: Option<Strip<V>>, _: Index<V>) -> [V; 4] {
        let sum = compensated_sum(x, inlined!(|x: V| x));
        let weight = compensated_sum(weights.unwrap_or(x), inlined!(|x: V| x));
        [sum[0], sum[1], weight[0], weight[1]]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 4], b: [V; 4]) -> [V; 4] {
        let (sum, weight) = (add([a[0], a[1]], [b[0], b[1]]), add([a[2], a[3]], [b[2], b[3]]));
        [sum[0], sum[1], weight[0], weight[1]]
    }

    #[inline(always)]
    fn finish(&self, state: [V; 4]) -> V {
        let (sum, weight) = (rounded([state[0], state[1]]), rounded([state[2], state[3]]));
        let least = sum.real(if self.epsilon > 0.0 { self.epsilon } else { f64::NEG_INFINITY });
        // Weights whose sum has overflowed would give a mean of 0.
        weight.is_finite().select(sum / weight.simd_lt(least).select(least, weight), sum.real(f64::NAN))
    }
}
