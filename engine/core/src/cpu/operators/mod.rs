//! The operators. Each file is the twin of the shader of its name, with the same state, field for field.

mod arg;
mod exponentials;
mod extreme;
mod integer;
mod keys;
mod moments;
mod powers;
mod product;
mod squares;
mod sum;

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use vkreduce_api::{Operator as Name, Slot, Type};
use vkreduce_shaders::{Accumulator, State};

use super::kernel::{Kernel, compile};
use super::simd::{Baseline, Level, Vector, baseline};
use super::tile::{Strip, Tile, inlined};
use crate::Problem;

/// The index of lane L of a strip's vector N is `first + lanes[L] + N * stride`.
#[derive(Clone, Copy)]
pub struct Index<V: Vector> {
    pub first: u64,
    pub lanes: V::Bits,
    pub stride: u64,
}

/// An operator on vectors of states of `K` fields. Every method must be `#[inline(always)]`.
pub trait Operator<V: Vector, const K: usize>: Send + Sync + 'static {
    /// As in [`Kernel::narrow_fields`].
    const NARROW_FIELDS: u32 = 0;
    /// Whether `accumulate` looks at the weights, which its elements have been multiplied by already.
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

/// What the shaders get as defines and constants.
#[derive(Clone, Copy)]
struct Settings {
    name: Name,
    input: Type,
    options: u32,
    count: u64,
    /// Epsilon or p.
    constant: f64,
    weighted: bool,
}

impl Settings {
    fn has(&self, option: u32) -> bool {
        self.options & option != 0
    }
}

/// A kernel for the accumulator that a problem needs.
pub enum AnyKernel {
    Single(Box<dyn Kernel<f32>>),
    Double(Box<dyn Kernel<f64>>),
}

impl AnyKernel {
    /// Float32 has a kernel for each level. The wider accumulators have only the baseline's.
    pub fn new(problem: &Problem, level: Level) -> Self {
        type Wide = <Baseline as Simd>::f64s;
        let settings = Settings {
            name: problem.kernel.operator,
            input: problem.input().dtype,
            options: problem.options,
            count: problem.count,
            constant: problem.constant,
            weighted: problem.tensor(Slot::Weights).is_some(),
        };
        match (problem.state(), problem.kernel.accumulator) {
            (Some(State::Integer), _) => {
                Self::Double(compile::<Wide, _, 3>(baseline(), integer::Integer(settings)))
            }
            (state, Accumulator::Float32) => Self::Single(match level {
                Level::Baseline(simd) => for_state::<f32x4<_>>(simd, state, settings),
                // Two registers to a vector keep two chains of operations in flight.
                #[cfg(target_arch = "x86_64")]
                Level::Avx2(simd) => for_state::<fearless_simd::f32x16<_>>(simd, state, settings),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512(simd) => for_state::<fearless_simd::f32x16<_>>(simd, state, settings),
            }),
            (state, _) => Self::Double(for_state::<Wide>(baseline(), state, settings)),
        }
    }
}

fn for_state<V: Vector>(
    simd: V::Simd,
    state: Option<State>,
    settings: Settings,
) -> Box<dyn Kernel<V::Scalar>> {
    match state {
        Some(State::Arg) => compile::<V, _, 3>(simd, arg::Arg(settings)),
        Some(State::Exponentials) => compile::<V, _, 2>(simd, exponentials::Exponentials(settings)),
        Some(State::Extreme) => compile::<V, _, 1>(simd, extreme::Extreme(settings)),
        Some(State::Moments) => compile::<V, _, 5>(simd, moments::Moments(settings)),
        Some(State::Powers) => compile::<V, _, 2>(simd, powers::Powers(settings)),
        Some(State::Product) => compile::<V, _, 2>(simd, product::Product),
        Some(State::Squares) => compile::<V, _, 3>(simd, squares::Squares(settings)),
        Some(State::Sum) if settings.weighted && settings.name == Name::Average => {
            compile::<V, _, 4>(simd, sum::WeightedMean(settings))
        }
        Some(State::Sum) => compile::<V, _, 2>(simd, sum::Sum(settings)),
        _ => unreachable!("the state {state:?} has no twin"),
    }
}

/// A sum, and what its rounding lost.
#[inline(always)]
fn two_sum<V: Vector>(a: V, b: V) -> [V; 2] {
    let sum = a + b;
    let from_b = sum - a;
    [sum, (a - (sum - from_b)) + (b - from_b)]
}

#[inline(always)]
fn add<V: Vector>(a: [V; 2], b: [V; 2]) -> [V; 2] {
    let [high, low] = two_sum(a[0], b[0]);
    [high, (a[1] + b[1]) + low]
}

#[inline(always)]
fn rounded<V: Vector>([high, low]: [V; 2]) -> V {
    low.is_finite().select(high + low, high)
}

#[inline(always)]
fn add_term<V: Vector>([high, low]: [V; 2], term: V) -> [V; 2] {
    let [high, lost] = two_sum(high, term);
    [high, low + lost]
}

#[inline(always)]
fn compensated_sum<V: Vector>(x: Strip<V>, term: impl Fn(V) -> V) -> [V; 2] {
    x.prefetching().fold(
        [x.like.real(0.0); 2],
        term,
        inlined!(|a: V, b: V| a + b),
        inlined!(|sum, tree| add_term(sum, tree)),
    )
}

/// For a count or an estimate.
#[inline(always)]
fn plain_sum<V: Vector>(x: Strip<V>, term: impl Fn(V) -> V) -> V {
    let plus = inlined!(|a: V, b: V| a + b);
    x.fold(x.like.real(0.0), term, plus, plus)
}

/// By the bits, so that a NaN is the largest.
#[inline(always)]
fn largest_magnitude<V: Vector>(x: Strip<V>) -> V {
    let larger = inlined!(|a: V::Bits, b: V::Bits| a.max(b));
    V::from_bits(x.fold(x.like.words(0), inlined!(|x: V| x.abs().to_bits()), larger, larger))
}

impl Settings {
    /// The unit that a strip is counted in.
    #[inline(always)]
    fn unit_of<V: Vector>(&self, x: Strip<V>) -> V {
        if self.has(vkreduce_shaders::interface::WIDE_RANGE) {
            largest_magnitude(x).unit()
        } else {
            x.like.real(1.0)
        }
    }
}
