//! Sum, Average, L1, L2, SumSquare and Prod of integers: a total that wraps at 64 bits, the high half that Average
//! carries into, and the sum of the weights.

use fearless_simd::prelude::*;

use super::twin::{Index, Twin};
use crate::cpu::simd::{Scalar, Vector, inlined, select_bits};
use crate::reduce::cpu::tile::Strip;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Formula {
    Sum,
    L1,
    L2,
    SumSquare,
    Prod,
    /// Over this count, or else over the sum of the weights.
    Average {
        count: Option<u64>,
    },
}

pub struct Integer {
    pub formula: Formula,
    pub is_signed: bool,
    pub weights_are_signed: bool,
}

fn widened(word: u64, is_signed: bool) -> i128 {
    if is_signed { (word as i64).into() } else { word.into() }
}

impl Integer {
    /// All ones for a negative element.
    #[inline(always)]
    fn sign<V: Vector>(&self, x: V) -> V::Bits {
        select_bits::<V>(x.is_sign_negative(), x.words(if self.is_signed { !0 } else { 0 }), x.words(0))
    }

    #[inline(always)]
    fn total<V: Vector>(x: Strip<V>, term: impl Fn(V) -> V::Bits) -> V {
        let plus = inlined!(|a: V::Bits, b: V::Bits| a + b);
        V::from_bits(x.fold(x.like.words(0), term, plus, plus))
    }

    /// The state of one element of a weighted mean.
    #[inline(always)]
    fn weighted<V: Vector>(&self, x: V, weight: V) -> [V; 3] {
        let product = |lane: usize| {
            widened(x[lane].word(), self.is_signed)
                .wrapping_mul(widened(weight[lane].word(), self.weights_are_signed))
        };
        let half =
            |shift: u32| V::from_fn(x.token(), |lane| Scalar::from_word((product(lane) >> shift) as u64));
        [half(0), half(64), weight]
    }

    /// Truncates toward zero, and is 0 for a divisor of 0.
    fn mean(&self, [low, high, weight]: [u64; 3], count: Option<u64>) -> u64 {
        let sum = u128::from(high) << 64 | u128::from(low);
        let divisor = count.map_or(widened(weight, self.weights_are_signed), i128::from);
        match self.is_signed || self.weights_are_signed {
            _ if divisor == 0 => 0,
            true => (sum as i128).wrapping_div(divisor) as u64,
            false => (sum / divisor as u128) as u64,
        }
    }
}

impl<V: Vector> Twin<V, 3> for Integer {
    const WEIGHTED: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 3] {
        [V::from_bits(like.words((self.formula == Formula::Prod).into())), like.real(0.0), like.real(0.0)]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, weights: Option<Strip<V>>, _: Index<V>) -> [V; 3] {
        let (zero, bits) = (x.like.real(0.0), inlined!(|x: V| x.to_bits()));
        let low = match self.formula {
            Formula::Sum => Self::total(x, bits),
            Formula::L1 => Self::total(x, inlined!(|x: V| (x.to_bits() ^ self.sign(x)) - self.sign(x))),
            Formula::L2 | Formula::SumSquare => Self::total(x, inlined!(|x: V| x.to_bits() * x.to_bits())),
            Formula::Prod | Formula::Average { .. } => {
                let merge = inlined!(|a: [V; 3], b: [V; 3]| self.merge(a, b));
                if let Some(weights) = weights {
                    let terms = (0..x.count()).map(|step| self.weighted(x.get(step), weights.get(step)));
                    return terms.fold(self.identity(zero), merge);
                }
                let one = inlined!(|x: V| [x, V::from_bits(self.sign(x)), zero]);
                return x.fold(self.identity(zero), one, merge, merge);
            }
        };
        [low, zero, zero]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 3], b: [V; 3]) -> [V; 3] {
        let (like, [a_low, a_high, a_weight], [b_low, b_high, b_weight]) =
            (a[0], a.map(V::to_bits), b.map(V::to_bits));
        let low = if self.formula == Formula::Prod { a_low * b_low } else { a_low + b_low };
        let carry = select_bits::<V>(low.simd_lt(a_low), like.words(1), like.words(0));
        [low, a_high + b_high + carry, a_weight + b_weight].map(V::from_bits)
    }

    #[inline(always)]
    fn finish(&self, state: [V; 3]) -> V {
        V::from_fn(state[0].token(), |lane| {
            let words = state.map(|field| field[lane].word());
            Scalar::from_word(match self.formula {
                Formula::L2 => words[0].isqrt(),
                Formula::Average { count } => self.mean(words, count),
                Formula::Sum | Formula::L1 | Formula::SumSquare | Formula::Prod => words[0],
            })
        })
    }
}
