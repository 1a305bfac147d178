//! What each operator provides.

use crate::cpu::simd::Vector;
use crate::reduce::cpu::tile::{Strip, Tile};

/// The index of lane L of a strip's vector N is `first + lanes[L] + N * stride`.
#[derive(Clone, Copy)]
pub struct Index<V: Vector> {
    pub first: u64,
    pub lanes: V::Bits,
    pub stride: u64,
}

/// The twin of a file in `glsl/reduce/operators`, on vectors of states of `K` fields. Every method must be `#[inline(always)]`.
pub trait Twin<V: Vector, const K: usize>: Send + Sync + 'static {
    /// The fields that are 32 bits wide in any accumulator, one bit each.
    const NARROW_FIELDS: u32 = 0;
    /// Whether `accumulate` looks at the weights, which its elements, unless they are integers, have been multiplied by.
    /// For any operator but Average, they are a mask.
    const WEIGHTED: bool = false;
    /// Whether it has `factors` and `rewrite`.
    const NORMALIZES: bool = false;

    fn identity(&self, like: V) -> [V; K];
    fn accumulate(&self, x: Strip<V>, weights: Option<Strip<V>>, index: Index<V>) -> [V; K];
    fn merge(&self, a: [V; K], b: [V; K]) -> [V; K];
    fn finish(&self, state: [V; K]) -> V;

    #[inline(always)]
    fn second(&self, state: [V; K]) -> V {
        state[0]
    }

    /// The element at the index that `finish` and `second` give.
    #[inline(always)]
    fn value(&self, state: [V; K]) -> V {
        state[0]
    }

    /// The state with `offset` added to any index in it.
    #[inline(always)]
    fn shifted(&self, state: [V; K], _offset: u64) -> [V; K] {
        state
    }

    #[inline(always)]
    fn factors(&self, state: [V; K]) -> [V; K] {
        state
    }

    #[inline(always)]
    fn rewrite(&self, _factors: [V; K], x: V, _index: Index<V>) -> V {
        x
    }

    /// For Softmax: normalises lines that are whole rows.
    #[inline(always)]
    fn whole_rows(&self, _like: V, _x: Tile<V::Scalar>, _results: &mut [V::Scalar]) {}
}
