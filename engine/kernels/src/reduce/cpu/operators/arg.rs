//! ArgMax, ArgMin and Hardmax: the best key, and among equals the lowest priority number, as two words. That is
//! the index, inverted when the last one is wanted.

use fearless_simd::prelude::*;

use super::keys::{Keys, Ranking};
use super::twin::{Index, Twin};
use crate::cpu::simd::{Vector, inlined, select_bits};
use crate::reduce::cpu::tile::Strip;

const WORD: u64 = u32::MAX as u64;

pub struct Arg {
    pub ranking: Ranking,
    pub select_last: bool,
}

impl Arg {
    /// One word of an index as that of a priority, and the reverse.
    #[inline(always)]
    fn inverted<V: Vector>(&self, word: V) -> V {
        V::from_bits(word.to_bits() ^ word.words(if self.select_last { WORD } else { 0 }))
    }

    /// The priority of the index `first + low + (high << 32)`.
    #[inline(always)]
    fn priority<V: Vector>(&self, like: V, first: u64, low: V::Bits, high: V::Bits) -> [V; 2] {
        let sum = (low + like.words(first & WORD)) & like.words(WORD);
        let carry = select_bits::<V>(sum.simd_lt(low), like.words(1), like.words(0));
        [
            self.inverted(V::from_bits(sum)),
            self.inverted(V::from_bits(high + like.words(first >> 32) + carry)),
        ]
    }

    /// Each live element is a state of its own.
    #[inline(always)]
    fn accumulate_live<V: Vector>(&self, x: Strip<V>, mask: Strip<V>, index: Index<V>) -> [V; 3] {
        let (keys, mut state) = (Keys::new(x.like, self.ranking), self.identity(x.like));
        for step in 0..x.count() {
            let first = index.first + step as u64 * index.stride;
            let [low, high] = self.priority(x.like, first, index.lanes, x.like.words(0));
            let merged =
                self.merge(state, [V::from_bits(keys.canonical(x.prefetching().get(step))), low, high]);
            let is_live = mask.is_true(step);
            state = [
                is_live.select(merged[0], state[0]),
                is_live.select(merged[1], state[1]),
                is_live.select(merged[2], state[2]),
            ];
        }
        state
    }
}

impl<V: Vector> Twin<V, 3> for Arg {
    const NARROW_FIELDS: u32 = 0b110;
    const WEIGHTED: bool = true;
    const NORMALIZES: bool = true;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 3] {
        let last = V::from_bits(like.words(WORD));
        [V::from_bits(Keys::new(like, self.ranking).lowest()), last, last]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, mask: Option<Strip<V>>, index: Index<V>) -> [V; 3] {
        if let Some(mask) = mask {
            return self.accumulate_live(x, mask, index);
        }
        let (keys, zero, last) = (Keys::new(x.like, self.ranking), x.like.words(0), self.select_last);
        let (mut best, mut at) = (zero, zero);
        // Whichever is visited later wins a tie.
        for visit in 0..x.count() {
            let step = if last { visit } else { x.count() - 1 - visit };
            let key = keys.canonical(x.prefetching().get(step));
            best = best.max(key);
            at = select_bits::<V>(best.simd_eq(key), x.like.words(step as u64 * index.stride), at);
        }
        let [low, high] = self.priority(x.like, index.first, at + index.lanes, zero);
        [V::from_bits(best), low, high]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 3], b: [V; 3]) -> [V; 3] {
        let (less, same) = (
            inlined!(|a: V, b: V| a.to_bits().simd_lt(b.to_bits())),
            inlined!(|a: V, b: V| a.to_bits().simd_eq(b.to_bits())),
        );
        let earlier = less(b[2], a[2]) | (same(b[2], a[2]) & less(b[1], a[1]));
        let wins = less(a[0], b[0]) | (same(a[0], b[0]) & earlier);
        [wins.select(b[0], a[0]), wins.select(b[1], a[1]), wins.select(b[2], a[2])]
    }

    #[inline(always)]
    fn finish(&self, state: [V; 3]) -> V {
        self.inverted(state[1])
    }

    #[inline(always)]
    fn second(&self, state: [V; 3]) -> V {
        self.inverted(state[2])
    }

    #[inline(always)]
    fn value(&self, [key, ..]: [V; 3]) -> V {
        Keys::new(key, self.ranking).value_of_canonical(key.to_bits())
    }

    #[inline(always)]
    fn shifted(&self, state: [V; 3], offset: u64) -> [V; 3] {
        let [low, high] =
            self.priority(state[0], offset, self.finish(state).to_bits(), self.second(state).to_bits());
        [state[0], low, high]
    }

    #[inline(always)]
    fn rewrite(&self, state: [V; 3], x: V, index: Index<V>) -> V {
        let [low, high] = self.priority(x, index.first, index.lanes, x.words(0));
        let here = low.to_bits().simd_eq(state[1].to_bits()) & high.to_bits().simd_eq(state[2].to_bits());
        here.select(x.real(1.0), x.real(0.0))
    }
}
