//! Picks the twin of a problem's kernel, and compiles it for an instruction set.

use fearless_simd::f32x4;
use fearless_simd::prelude::*;
use vkreduce_api::Slot;
use vkreduce_shaders::reduce::{Accumulator, Kernel, State};

use super::operators::arg::Arg;
use super::operators::ends::Ends;
use super::operators::exponentials::{Exponentials, Form};
use super::operators::extreme::Extreme;
use super::operators::integer::{Formula, Integer};
use super::operators::keys::Ranking;
use super::operators::moments::Moments;
use super::operators::powers::Powers;
use super::operators::product::Product;
use super::operators::squares::Squares;
use super::operators::sum::{Finish, Sum, Term, WeightedMean};
use super::reducer::{Reducer, compile};
use crate::cpu::simd::{Baseline, Level, Vector, baseline};
use crate::reduce::problem::{Options, Problem};

/// A reducer for the accumulator that a problem needs. Integers travel as the bits of a float64.
pub enum AnyReducer {
    Single(Box<dyn Reducer<f32>>),
    Double(Box<dyn Reducer<f64>>),
}

/// Evaluates `body` with `reducer` as the one inside an [`AnyReducer`].
macro_rules! with_reducer {
    ($any:expr, $reducer:ident => $body:expr) => {
        match $any {
            AnyReducer::Single($reducer) => $body,
            AnyReducer::Double($reducer) => $body,
        }
    };
}
pub(super) use with_reducer;

type Doubles = <Baseline as Simd>::f64s;

impl AnyReducer {
    /// Float32 has a reducer for each level. The wider accumulators have only the baseline's.
    pub fn new(problem: &Problem, level: Level) -> Self {
        match (problem.accumulator(), level) {
            _ if problem.state() == State::Integer => {
                let is_signed =
                    |slot| problem.descriptor.views.get(&slot).is_some_and(|view| view.dtype.is_signed());
                let twin = Integer {
                    formula: formula_of(problem),
                    is_signed: is_signed(Slot::Input),
                    weights_are_signed: is_signed(Slot::Weights),
                };
                Self::Double(compile::<Doubles, _, 3>(baseline(), twin))
            }
            (Accumulator::Float64 | Accumulator::Integer, _) => {
                Self::Double(reducer_of::<Doubles>(baseline(), problem))
            }
            (Accumulator::Float32, Level::Baseline(simd)) => {
                Self::Single(reducer_of::<f32x4<_>>(simd, problem))
            }
            // Two registers to a vector keep two chains of operations in flight.
            #[cfg(target_arch = "x86_64")]
            (Accumulator::Float32, Level::Avx2(simd)) => {
                Self::Single(reducer_of::<fearless_simd::f32x16<_>>(simd, problem))
            }
            #[cfg(target_arch = "x86_64")]
            (Accumulator::Float32, Level::Avx512(simd)) => {
                Self::Single(reducer_of::<fearless_simd::f32x16<_>>(simd, problem))
            }
        }
    }
}

/// For any state but [`State::Integer`].
fn reducer_of<V: Vector>(simd: V::Simd, problem: &Problem) -> Box<dyn Reducer<V::Scalar>> {
    let (Options { epsilon_or_p: epsilon, select_last, first_power, wide_range, zero_empty_rows, .. }, count) =
        (problem.options, problem.count);
    let ranking = |least_wins| Ranking { input: problem.input().dtype, least_wins };
    let extreme = |least_wins| compile::<V, _, 1>(simd, Extreme(ranking(least_wins)));
    let arg = |least_wins| compile::<V, _, 3>(simd, Arg { ranking: ranking(least_wins), select_last });
    let sum = |term, finish| compile::<V, _, 2>(simd, Sum(term, finish));
    let squares =
        |mean_over| compile::<V, _, 3>(simd, Squares { first_power, mean_over, epsilon, wide_range });
    let exponentials =
        |form| compile::<V, _, 2>(simd, Exponentials { form, unit: problem.logit_unit(), zero_empty_rows });
    let moments =
        |epsilon_is_outside| compile::<V, _, 5>(simd, Moments { epsilon, epsilon_is_outside, wide_range });
    match problem.kernel() {
        Kernel::Max => extreme(false),
        Kernel::Min => extreme(true),
        Kernel::MinMax => compile::<V, _, 2>(
            simd,
            Ends { least: Extreme(ranking(true)), greatest: Extreme(ranking(false)) },
        ),
        Kernel::ArgMax | Kernel::Hardmax => arg(false),
        Kernel::ArgMin => arg(true),
        Kernel::Sum => sum(Term::Element, Finish::Nothing),
        Kernel::L1 => sum(Term::Magnitude, Finish::Nothing),
        Kernel::SumSquare => sum(Term::Square, Finish::Nothing),
        Kernel::LogSum => sum(Term::Element, Finish::Logarithm),
        Kernel::Average if problem.keeps_divisor() => compile::<V, _, 4>(simd, WeightedMean { epsilon }),
        Kernel::Average => sum(Term::Element, Finish::Mean { count }),
        Kernel::L2 | Kernel::LpNormalization => squares(None),
        Kernel::RMSNormalization => squares(Some(count)),
        Kernel::Lp => compile::<V, _, 2>(simd, Powers { p: problem.options.epsilon_or_p }),
        Kernel::Prod => compile::<V, _, 2>(simd, Product),
        Kernel::LogSumExp => exponentials(Form::LogSumExp),
        Kernel::SumExp => exponentials(Form::SumExp),
        Kernel::Softmax => exponentials(Form::Softmax),
        Kernel::LogSoftmax => exponentials(Form::LogSoftmax),
        Kernel::AverageInvStdDev | Kernel::LayerNormalization => moments(false),
        Kernel::MeanVarianceNormalization => moments(true),
    }
}

/// For [`State::Integer`].
fn formula_of(problem: &Problem) -> Formula {
    use Kernel::*;
    match problem.kernel() {
        Kernel::Sum => Formula::Sum,
        L1 => Formula::L1,
        L2 => Formula::L2,
        SumSquare => Formula::SumSquare,
        Prod => Formula::Prod,
        Average => Formula::Average { count: (!problem.keeps_divisor()).then_some(problem.count) },
        kernel @ (Max
        | Min
        | MinMax
        | ArgMax
        | ArgMin
        | LogSum
        | Lp
        | LogSumExp
        | SumExp
        | AverageInvStdDev
        | Softmax
        | LogSoftmax
        | Hardmax
        | LayerNormalization
        | RMSNormalization
        | MeanVarianceNormalization
        | LpNormalization) => {
            unreachable!("{kernel:?} has no integer state")
        }
    }
}
