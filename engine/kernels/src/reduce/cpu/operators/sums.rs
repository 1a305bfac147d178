//! The sums and the units that several operators are made of.

use fearless_simd::prelude::*;

use crate::cpu::simd::{Vector, inlined};
use crate::reduce::cpu::tile::Strip;

/// A sum, and what its rounding lost.
#[inline(always)]
pub fn two_sum<V: Vector>(a: V, b: V) -> [V; 2] {
    let sum = a + b;
    let from_b = sum - a;
    [sum, (a - (sum - from_b)) + (b - from_b)]
}

#[inline(always)]
pub fn add<V: Vector>(a: [V; 2], b: [V; 2]) -> [V; 2] {
    let [high, low] = two_sum(a[0], b[0]);
    [high, (a[1] + b[1]) + low]
}

#[inline(always)]
pub fn rounded<V: Vector>([high, low]: [V; 2]) -> V {
    low.is_finite().select(high + low, high)
}

#[inline(always)]
pub fn add_term<V: Vector>([high, low]: [V; 2], term: V) -> [V; 2] {
    let [high, lost] = two_sum(high, term);
    [high, low + lost]
}

#[inline(always)]
pub fn compensated_sum<V: Vector>(x: Strip<V>, term: impl Fn(V) -> V) -> [V; 2] {
    x.prefetching().fold(
        [x.like.real(0.0); 2],
        term,
        inlined!(|a: V, b: V| a + b),
        inlined!(|sum, tree| add_term(sum, tree)),
    )
}

/// For a count or an estimate.
#[inline(always)]
pub fn plain_sum<V: Vector>(x: Strip<V>, term: impl Fn(V) -> V) -> V {
    let plus = inlined!(|a: V, b: V| a + b);
    x.fold(x.like.real(0.0), term, plus, plus)
}

/// By the bits, so that a NaN is the largest.
#[inline(always)]
pub fn largest_magnitude<V: Vector>(x: Strip<V>) -> V {
    let larger = inlined!(|a: V::Bits, b: V::Bits| a.max(b));
    V::from_bits(x.fold(x.like.words(0), inlined!(|x: V| x.abs().to_bits()), larger, larger))
}

/// The unit that a strip is counted in. It is 1 unless the elements have a wide range.
#[inline(always)]
pub fn unit_of<V: Vector>(x: Strip<V>, wide_range: bool) -> V {
    if wide_range { largest_magnitude(x).unit() } else { x.like.real(1.0) }
}
