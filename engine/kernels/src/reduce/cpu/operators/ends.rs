//! MinMax: the states of Min and of Max, side by side.

use fearless_simd::prelude::*;

use super::extreme::Extreme;
use super::keys::Keys;
use super::twin::{Index, Twin};
use crate::cpu::simd::{Vector, select_bits};
use crate::reduce::cpu::tile::Strip;

pub struct Ends {
    pub least: Extreme,
    pub greatest: Extreme,
}

impl<V: Vector> Twin<V, 2> for Ends {
    const WEIGHTED: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 2] {
        [self.least.identity(like)[0], self.greatest.identity(like)[0]]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, mask: Option<Strip<V>>, index: Index<V>) -> [V; 2] {
        let Some(mask) = mask else {
            return [self.least.accumulate(x, None, index)[0], self.greatest.accumulate(x, None, index)[0]];
        };
        let (for_least, for_greatest) = (Keys::new(x.like, self.least.0), Keys::new(x.like, self.greatest.0));
        let (mut least, mut greatest) = (for_least.lowest(), for_greatest.lowest());
        for step in 0..x.count() {
            let (element, is_live) = (x.prefetching().get(step), mask.is_true(step));
            least = select_bits::<V>(is_live, least.max(for_least.exact(element)), least);
            greatest = select_bits::<V>(is_live, greatest.max(for_greatest.exact(element)), greatest);
        }
        [V::from_bits(least), V::from_bits(greatest)]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 2], b: [V; 2]) -> [V; 2] {
        [self.least.merge([a[0]], [b[0]])[0], self.greatest.merge([a[1]], [b[1]])[0]]
    }

    #[inline(always)]
    fn finish(&self, [least, _]: [V; 2]) -> V {
        self.least.finish([least])
    }

    #[inline(always)]
    fn second(&self, [_, greatest]: [V; 2]) -> V {
        self.greatest.finish([greatest])
    }
}
