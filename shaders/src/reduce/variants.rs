//! The modules of the reduce family: one for each kernel and accumulator.

use vkreduce_api::Operator;

use crate::declare::Recipe;

/// The type that a kernel computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Accumulator {
    /// For float32 and the two-byte floats.
    Float32,
    /// Where any tensor is float64.
    Float64,
    /// Pairs of words, for every integer type and for booleans.
    Integer,
}

/// A kind of state. Each has a file of its name in `glsl/reduce/operators`, and a twin for the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum State {
    Extreme,
    Ends,
    Arg,
    Integer,
    Sum,
    Squares,
    Powers,
    Product,
    Exponentials,
    Moments,
}

macro_rules! kernels {
    ($($name:ident,)*) => {
        /// An operator that has code of its own. The others run on one of these, as And does on Min.
        ///
        /// [`Operator`] is public, so a match on it needs a wildcard. A match on this one needs none, and the compiler
        /// finds each that a new kernel is missing from.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Kernel { $($name,)* }

        impl Kernel {
            const ALL: &[Self] = &[$(Self::$name,)*];

            /// The operator of its name, whose number is its REDUCE_OPERATOR_TYPE.
            pub fn operator(self) -> Operator {
                match self { $(Self::$name => Operator::$name,)* }
            }
        }
    };
}

kernels! {
    Average, L1, L2, LogSumExp, Max, Min, Prod, Sum, SumExp, AverageInvStdDev, SumSquare, LogSum, ArgMax, ArgMin, Lp,
    Softmax, LogSoftmax, Hardmax, LayerNormalization, RMSNormalization, MeanVarianceNormalization, LpNormalization,
    MinMax,
}

impl Kernel {
    /// Its state for floats, and for integers if it takes those.
    fn states(self) -> (State, Option<State>) {
        use Kernel::*;
        match self {
            Max | Min => (State::Extreme, Some(State::Extreme)),
            MinMax => (State::Ends, Some(State::Ends)),
            ArgMax | ArgMin => (State::Arg, Some(State::Arg)),
            Hardmax => (State::Arg, None),
            Sum | Average | L1 | SumSquare => (State::Sum, Some(State::Integer)),
            LogSum => (State::Sum, None),
            L2 => (State::Squares, Some(State::Integer)),
            RMSNormalization | LpNormalization => (State::Squares, None),
            Lp => (State::Powers, None),
            Prod => (State::Product, Some(State::Integer)),
            LogSumExp | SumExp | Softmax | LogSoftmax => (State::Exponentials, None),
            AverageInvStdDev | LayerNormalization | MeanVarianceNormalization => (State::Moments, None),
        }
    }
}

/// One SPIR-V module: a kernel, compiled for an accumulator that it has a state for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    kernel: Kernel,
    accumulator: Accumulator,
}

impl Variant {
    /// `None` where the kernel does not take the accumulator.
    pub fn new(kernel: Kernel, accumulator: Accumulator) -> Option<Self> {
        let (_, for_integers) = kernel.states();
        (accumulator != Accumulator::Integer || for_integers.is_some())
            .then_some(Self { kernel, accumulator })
    }

    /// Every variant.
    pub fn all() -> impl Iterator<Item = Self> {
        let accumulators = [Accumulator::Float32, Accumulator::Float64, Accumulator::Integer];
        Kernel::ALL
            .iter()
            .flat_map(move |&kernel| accumulators.map(|accumulator| Self::new(kernel, accumulator)))
            .flatten()
    }

    /// What it computes.
    pub fn kernel(self) -> Kernel {
        self.kernel
    }

    /// What it computes in.
    pub fn accumulator(self) -> Accumulator {
        self.accumulator
    }

    /// Its kind of state.
    pub fn state(self) -> State {
        match self.kernel.states() {
            (_, Some(for_integers)) if self.accumulator == Accumulator::Integer => for_integers,
            (for_floats, _) => for_floats,
        }
    }

    /// The words of its state, which docs/partials.md lists field by field.
    pub fn state_words(self) -> u32 {
        let value = if self.accumulator == Accumulator::Float32 { 1 } else { 2 };
        let is_mean = self.kernel == Kernel::Average;
        match self.state() {
            State::Extreme => value,
            State::Ends => 2 * value,
            State::Arg => value + 2,
            State::Integer if is_mean => 3 * value,
            State::Integer => value,
            State::Sum if is_mean => 4 * value,
            State::Sum | State::Powers | State::Exponentials => 2 * value,
            State::Squares => 3 * value,
            State::Product => value + 1,
            State::Moments => 5 * value,
        }
    }

    pub(crate) fn recipe(self) -> Recipe {
        let operator = self.kernel.operator();
        Recipe {
            file: if operator.normalizes() { "normalize.comp" } else { "reduce.comp" },
            defines: vec![
                ("REDUCE_OPERATOR_TYPE", operator as u32),
                ("NORMALIZES", operator.normalizes().into()),
                ("STATE_WORDS", self.state_words()),
                ("FLOAT64", (self.accumulator == Accumulator::Float64).into()),
                ("INTEGER", (self.accumulator == Accumulator::Integer).into()),
            ],
            renamed_include: Some(("THE_STATE", format!("{:?}", self.state()).to_lowercase())),
        }
    }
}
