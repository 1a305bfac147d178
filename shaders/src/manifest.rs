//! The one list of shader variants, shared by the build and by the look-up at run time.

use vkreduce_api::Operator;

use crate::interface::{BIAS, EXTRA, INPUT, INV_STD_DEV, MEAN, OUTPUT, SCALE, SCRATCH, SUM};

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

/// A kind of partial state. Each has a file of its name in `glsl/operators`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum State {
    Extreme,
    Arg,
    Integer,
    Sum,
    Squares,
    Powers,
    Product,
    Exponentials,
    Moments,
}

/// An operator compiled for one accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// Its REDUCE_OPERATOR_TYPE.
    pub operator: Operator,
    /// What it computes in.
    pub accumulator: Accumulator,
}

impl Kernel {
    /// The operator's kind of partial state, and the words in it.
    /// `None` where there is no such kernel: the planner lowers the operator to another, or refuses the type.
    pub fn state(self) -> Option<(State, u32)> {
        use Operator::*;
        let real = match self.accumulator {
            Accumulator::Float32 => 1,
            Accumulator::Float64 | Accumulator::Integer => 2,
        };
        Some(match (self.operator, self.accumulator) {
            (Max | Min, _) => (State::Extreme, real),
            (ArgMax | ArgMin, _) => (State::Arg, real + 2),
            (Average, Accumulator::Integer) => (State::Integer, 6),
            (Sum | L1 | L2 | SumSquare | Prod, Accumulator::Integer) => (State::Integer, 2),
            (_, Accumulator::Integer) | (And | Or | InstanceNormalization | GroupNormalization, _) => {
                return None;
            }
            (Hardmax, _) => (State::Arg, real + 2),
            (Average, _) => (State::Sum, 4 * real),
            (Sum | L1 | SumSquare | LogSum, _) => (State::Sum, 2 * real),
            (L2 | RMSNormalization | LpNormalization, _) => (State::Squares, 3 * real),
            (Lp, _) => (State::Powers, 2 * real),
            (Prod, _) => (State::Product, real + 1),
            (LogSumExp | SumExp | Softmax | LogSoftmax, _) => (State::Exponentials, 2 * real),
            (AverageInvStdDev | LayerNormalization | MeanVarianceNormalization, _) => {
                (State::Moments, 5 * real)
            }
            _ => return None,
        })
    }

    /// The bindings that it declares, one bit each, beside the uniform buffer.
    pub fn bindings(self) -> u32 {
        use Operator::*;
        let own: &[u32] = match self.operator {
            Sum | Average => &[EXTRA, SCALE],
            AverageInvStdDev => &[INV_STD_DEV],
            Softmax | LogSoftmax => &[EXTRA],
            LayerNormalization => &[EXTRA, SCALE, BIAS, SUM, MEAN, INV_STD_DEV],
            RMSNormalization => &[EXTRA, SCALE, BIAS, SUM],
            operator if operator.is_arg() || operator.normalizes() => &[],
            _ => &[SCALE],
        };
        own.iter().chain(&[INPUT, OUTPUT, SCRATCH]).fold(0, |bits, binding| bits | 1 << binding)
    }

    /// Every kernel.
    pub fn all() -> impl Iterator<Item = Self> {
        let accumulators = [Accumulator::Float32, Accumulator::Float64, Accumulator::Integer];
        Operator::ALL
            .iter()
            .flat_map(move |&operator| accumulators.map(|accumulator| Self { operator, accumulator }))
            .filter(|kernel| kernel.state().is_some())
    }
}

/// What a module needs of the device or of its bindings, which specialization cannot take away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// Subgroup shuffles.
    pub subgroups: bool,
    /// 16-bit storage; only for Float32 kernels on buffers.
    pub storage_16bit: bool,
    /// The input is a sampled image; only for Float32 kernels.
    pub input_image: bool,
    /// The output is a storage image; only for Float32 kernels.
    pub output_image: bool,
}

/// One SPIR-V module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    /// `reduce.comp` or `normalize.comp`.
    Kernel(Kernel, Needs),
    /// `probe.comp`, which measures the device.
    Probe,
}

impl Variant {
    /// Every variant, in groups that are alike and so are compressed together.
    pub fn groups() -> Vec<Vec<Self>> {
        let group = |kernel: Kernel| {
            (0..16)
                .map(|bits| Needs {
                    subgroups: bits & 1 != 0,
                    storage_16bit: bits & 2 != 0,
                    input_image: bits & 4 != 0,
                    output_image: bits & 8 != 0,
                })
                .filter(|needs| {
                    let image = needs.input_image || needs.output_image;
                    match kernel.accumulator {
                        Accumulator::Float32 => {
                            !(image && needs.storage_16bit || needs.output_image && kernel.operator.is_arg())
                        }
                        _ => !image && !needs.storage_16bit,
                    }
                })
                .map(|needs| Self::Kernel(kernel, needs))
                .collect()
        };
        Kernel::all().map(group).chain([vec![Self::Probe]]).collect()
    }

    /// The bindings that it declares, one bit each, beside the uniform buffer.
    pub fn bindings(self) -> u32 {
        match self {
            Self::Kernel(kernel, _) => kernel.bindings(),
            Self::Probe => 1 << INPUT | 1 << OUTPUT,
        }
    }

    /// What it needs.
    pub fn needs(self) -> Needs {
        match self {
            Self::Kernel(_, needs) => needs,
            Self::Probe => Needs::default(),
        }
    }
}
