//! Max and Min, and so Or and And: the greatest key.

use fearless_simd::prelude::*;

use super::keys::{Keys, Ranking};
use super::twin::{Index, Twin};
use crate::cpu::simd::{Vector, inlined};
use crate::reduce::cpu::tile::Strip;

pub struct Extreme(pub Ranking);

impl<V: Vector> Twin<V, 1> for Extreme {
    #[inline(always)]
    fn identity(&self, like: V) -> [V; 1] {
        [V::from_bits(Keys::new(like, self.0).lowest())]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, _: Option<Strip<V>>, _: Index<V>) -> [V; 1] {
        let (keys, larger) = (Keys::new(x.like, self.0), inlined!(|a: V::Bits, b: V::Bits| a.max(b)));
        [V::from_bits(x.prefetching().fold(x.like.words(0), inlined!(|x: V| keys.exact(x)), larger, larger))]
    }

    #[inline(always)]
    fn merge(&self, [a]: [V; 1], [b]: [V; 1]) -> [V; 1] {
        [V::from_bits(a.to_bits().max(b.to_bits()))]
    }

    #[inline(always)]
    fn finish(&self, [key]: [V; 1]) -> V {
        Keys::new(key, self.0).value(key.to_bits())
    }
}
