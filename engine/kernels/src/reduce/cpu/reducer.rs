//! The layer above an operator: runs it over tiles and over arrays of states, for one instruction set.
//!
//! An array of states holds, for each vector of segments, one vector of each field. While rows are being folded,
//! each row has a whole vector of states, which `merge_lanes` then packs.

use fearless_simd::prelude::*;

use super::lanes::{Pair, each_pair};
use super::operators::twin::{Index, Twin};
use super::tile::{Lines, Tile};
use crate::cpu::simd::{Scalar, Vector, inlined, vectorized};

/// A tile and where it is.
#[derive(Clone, Copy)]
pub struct Placed<'a, T> {
    pub tile: Tile<'a, T>,
    pub lines: Lines,
    /// Its first segment, among those of the array of states.
    pub segment: usize,
    /// The index of its first step.
    pub step: u64,
}

/// What to take from a state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The result, or the low word of an index.
    First,
    /// The inverse standard deviation, MinMax's maximum, or the high word of an index.
    Second,
    /// The element at an index.
    Value,
}

pub trait Reducer<T>: Send + Sync {
    fn lanes(&self) -> usize;
    fn fields(&self) -> usize;
    /// The fields that are 32 bits wide in any accumulator, one bit each.
    fn narrow_fields(&self) -> u32;
    fn clear(&self, states: &mut [T]);
    fn result_of_nothing(&self) -> T;
    /// Merges a tile into the states of its segments or, if it is their `first`, replaces them.
    fn fold(&self, states: &mut [T], x: Placed<T>, weights: Option<Tile<T>>, first: bool);
    fn merge_lanes(&self, states: &mut [T], rows: usize);
    /// Merges in states whose indices count from `offset`.
    fn merge(&self, states: &mut [T], later: &[T], offset: u64);
    fn finish(&self, states: &[T], outcome: Outcome, results: &mut [T]);
    /// Turns states into what `rewrite` needs.
    fn to_factors(&self, states: &mut [T]);
    /// Normalises a tile into lines without gaps.
    fn rewrite(&self, factors: &[T], x: Placed<T>, results: &mut [T]);
    /// The same without states, for a Softmax whose lines are whole rows.
    fn whole_rows(&self, x: Tile<T>, results: &mut [T]);
}

struct Compiled<V: Vector, O, const K: usize> {
    simd: V::Simd,
    operator: O,
}

pub fn compile<V: Vector, O: Twin<V, K>, const K: usize>(
    simd: V::Simd,
    operator: O,
) -> Box<dyn Reducer<V::Scalar>> {
    Box::new(Compiled::<V, O, K> { simd, operator })
}

/// A state whose every field is `body` of the field's number.
macro_rules! each_field {
    ($like:expr, $field:ident => $body:expr) => {{
        let mut state = [$like; K];
        for ($field, place) in state.iter_mut().enumerate() {
            *place = $body;
        }
        state
    }};
}

impl<V: Vector, O: Twin<V, K>, const K: usize> Compiled<V, O, K> {
    const STATE: usize = K * V::LEN;

    #[inline(always)]
    fn zero(&self) -> V {
        V::splat(self.simd, Scalar::of(0.0))
    }

    #[inline(always)]
    fn get(&self, states: &[V::Scalar], index: usize) -> [V; K] {
        let fields = &states[index * Self::STATE..][..Self::STATE];
        each_field!(self.zero(), field => V::from_slice(self.simd, &fields[field * V::LEN..][..V::LEN]))
    }

    #[inline(always)]
    fn set(&self, states: &mut [V::Scalar], index: usize, state: [V; K]) {
        let fields = &mut states[index * Self::STATE..][..Self::STATE];
        for (field, value) in state.iter().enumerate() {
            value.store_slice(&mut fields[field * V::LEN..][..V::LEN]);
        }
    }

    #[inline(always)]
    fn fold_rows(
        &self,
        states: &mut [V::Scalar],
        x: Placed<V::Scalar>,
        weights: Option<Tile<V::Scalar>>,
        first: bool,
    ) {
        let (zero, lanes, length) = (self.zero(), self.zero().lane_numbers(), x.tile.length());
        // The last vector ends with the line, and only its lanes that no other had are live.
        let (vectors, spare) = (length / V::LEN, length % V::LEN);
        let live = zero.last_lanes(spare);
        let identity = self.operator.identity(zero);
        for line in 0..x.tile.lines() {
            let mut state = self.get(states, x.segment + line);
            for part in 0..1 + usize::from(spare > 0) {
                let (at, count) = if part == 0 { (0, vectors) } else { (length - V::LEN, 1) };
                let index = Index { first: x.step + at as u64, lanes, stride: V::LEN as u64 };
                let weights = weights.map(|weights| weights.along(zero, line, at, count));
                let mut own = self.operator.accumulate(x.tile.along(zero, line, at, count), weights, index);
                if part == 1 {
                    own = each_field!(zero, field => live.select(own[field], identity[field]));
                }
                state = if first && part == 0 { own } else { self.operator.merge(state, own) };
            }
            self.set(states, x.segment + line, state);
        }
    }

    #[inline(always)]
    fn fold_columns(
        &self,
        states: &mut [V::Scalar],
        x: Placed<V::Scalar>,
        weights: Option<Tile<V::Scalar>>,
        first: bool,
    ) {
        let zero = self.zero();
        let index = Index { first: x.step, lanes: zero.words(0), stride: 1 };
        for vector in 0..x.tile.length() / V::LEN {
            let (at, place) = (vector * V::LEN, x.segment / V::LEN + vector);
            let weights = weights.map(|weights| weights.across(zero, at));
            let own = self.operator.accumulate(x.tile.across(zero, at), weights, index);
            let state = if first { own } else { self.operator.merge(self.get(states, place), own) };
            self.set(states, place, state);
        }
    }

    #[inline(always)]
    fn rewrite_rows(&self, factors: &[V::Scalar], x: Placed<V::Scalar>, results: &mut [V::Scalar]) {
        let (lanes, length) = (self.zero().lane_numbers(), x.tile.length());
        for (line, results) in results.chunks_exact_mut(length).take(x.tile.lines()).enumerate() {
            let (segment, elements) = (x.segment + line, x.tile.line(line));
            let own = &factors[segment / V::LEN * Self::STATE + segment % V::LEN..];
            let factors = each_field!(self.zero(), field => V::splat(self.simd, own[field * V::LEN]));
            let strip = x.tile.along(self.zero(), line, 0, length / V::LEN).prefetching();
            for (step, to) in results.chunks_exact_mut(V::LEN).enumerate() {
                let index = Index { first: x.step + (step * V::LEN) as u64, lanes, stride: 0 };
                self.operator.rewrite(factors, strip.get(step), index).store_slice(to);
            }
            let last = length - V::LEN;
            let index = Index { first: x.step + last as u64, lanes, stride: 0 };
            self.operator
                .rewrite(factors, V::from_slice(self.simd, &elements[last..]), index)
                .store_slice(&mut results[last..]);
        }
    }

    #[inline(always)]
    fn rewrite_columns(&self, factors: &[V::Scalar], x: Placed<V::Scalar>, results: &mut [V::Scalar]) {
        for (line, results) in results.chunks_exact_mut(x.tile.length()).take(x.tile.lines()).enumerate() {
            let index = Index { first: x.step + line as u64, lanes: self.zero().words(0), stride: 0 };
            let vectors = x.tile.line(line).chunks_exact(V::LEN).zip(results.chunks_exact_mut(V::LEN));
            for (place, (from, to)) in (x.segment / V::LEN..).zip(vectors) {
                self.operator
                    .rewrite(self.get(factors, place), V::from_slice(self.simd, from), index)
                    .store_slice(to);
            }
        }
    }
}

impl<V: Vector, O: Twin<V, K>, const K: usize> Reducer<V::Scalar> for Compiled<V, O, K> {
    fn lanes(&self) -> usize {
        V::LEN
    }

    fn fields(&self) -> usize {
        K
    }

    fn narrow_fields(&self) -> u32 {
        O::NARROW_FIELDS
    }

    fn clear(&self, states: &mut [V::Scalar]) {
        vectorized!(
            self.simd,
            for index in 0..states.len() / Self::STATE {
                self.set(states, index, self.operator.identity(self.zero()));
            }
        )
    }

    fn result_of_nothing(&self) -> V::Scalar {
        vectorized!(self.simd, self.operator.finish(self.operator.identity(self.zero()))[0])
    }

    fn fold(
        &self,
        states: &mut [V::Scalar],
        x: Placed<V::Scalar>,
        weights: Option<Tile<V::Scalar>>,
        first: bool,
    ) {
        let weights = weights.filter(|_| O::WEIGHTED);
        match x.lines {
            Lines::Rows => vectorized!(self.simd, self.fold_rows(states, x, weights, first)),
            Lines::Columns => vectorized!(self.simd, self.fold_columns(states, x, weights, first)),
        }
    }

    fn merge_lanes(&self, states: &mut [V::Scalar], rows: usize) {
        vectorized!(
            self.simd,
            each_pair::<V>(
                rows,
                inlined!(|Pair { from: [a, b], to }| {
                    let (a, b) = (self.get(states, a), self.get(states, b));
                    let even = each_field!(a[0], field => a[field].unzip_low(b[field]));
                    let odd = each_field!(a[0], field => a[field].unzip_high(b[field]));
                    self.set(states, to, self.operator.merge(even, odd));
                })
            )
        )
    }

    fn merge(&self, states: &mut [V::Scalar], later: &[V::Scalar], offset: u64) {
        vectorized!(
            self.simd,
            for index in 0..states.len() / Self::STATE {
                let later = self.operator.shifted(self.get(later, index), offset);
                let state = self.operator.merge(self.get(states, index), later);
                self.set(states, index, state);
            }
        )
    }

    fn finish(&self, states: &[V::Scalar], outcome: Outcome, results: &mut [V::Scalar]) {
        vectorized!(
            self.simd,
            for index in 0..states.len() / Self::STATE {
                let result = match outcome {
                    Outcome::First => self.operator.finish(self.get(states, index)),
                    Outcome::Second => self.operator.second(self.get(states, index)),
                    Outcome::Value => self.operator.value(self.get(states, index)),
                };
                result.store_slice(&mut results[index * V::LEN..][..V::LEN]);
            }
        )
    }

    fn whole_rows(&self, x: Tile<V::Scalar>, results: &mut [V::Scalar]) {
        vectorized!(self.simd, self.operator.whole_rows(self.zero(), x, results))
    }

    fn to_factors(&self, states: &mut [V::Scalar]) {
        vectorized!(
            self.simd,
            for index in 0..states.len() / Self::STATE {
                let factors = self.operator.factors(self.get(states, index));
                self.set(states, index, factors);
            }
        )
    }

    fn rewrite(&self, factors: &[V::Scalar], x: Placed<V::Scalar>, results: &mut [V::Scalar]) {
        match x.lines {
            _ if !O::NORMALIZES => {}
            Lines::Rows => vectorized!(self.simd, self.rewrite_rows(factors, x, results)),
            Lines::Columns => vectorized!(self.simd, self.rewrite_columns(factors, x, results)),
        }
    }
}
