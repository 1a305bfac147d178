//! Which rule gives each operator's results. The other files match on these enums, with no wildcard.

use vkreduce_api::Operator;

#[derive(Clone, Copy)]
pub enum Rule {
    /// An index, or for Hardmax a one in its place.
    Arg,
    Reduction(Reduction),
    MinMax,
    Normalization(Normalization),
    TopK,
    /// A running sum or product.
    Scan(Reduction),
    Compaction,
    Histogram,
}

/// One result for each reduction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    L1,
    SumSquare,
    SumExp,
    Average,
    LogSum,
    LogSumExp,
    L2,
    Lp,
    Prod,
    Max,
    Min,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Normalization {
    Softmax,
    LogSoftmax,
    ByNorm,
    /// By a mean, a deviation, or both.
    ByMoments,
}

// `Operator` is `non_exhaustive`, so the compiler wants a wildcard. This lint finds an operator that would fall to it.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn rule_of(operator: Operator) -> Rule {
    match operator {
        Operator::ArgMax | Operator::ArgMin | Operator::Hardmax => Rule::Arg,
        Operator::Sum => Rule::Reduction(Reduction::Sum),
        Operator::L1 => Rule::Reduction(Reduction::L1),
        Operator::SumSquare => Rule::Reduction(Reduction::SumSquare),
        Operator::SumExp => Rule::Reduction(Reduction::SumExp),
        Operator::Average => Rule::Reduction(Reduction::Average),
        Operator::LogSum => Rule::Reduction(Reduction::LogSum),
        Operator::LogSumExp => Rule::Reduction(Reduction::LogSumExp),
        Operator::L2 => Rule::Reduction(Reduction::L2),
        Operator::Lp => Rule::Reduction(Reduction::Lp),
        Operator::Prod => Rule::Reduction(Reduction::Prod),
        Operator::Max | Operator::Or => Rule::Reduction(Reduction::Max),
        Operator::Min | Operator::And => Rule::Reduction(Reduction::Min),
        Operator::MinMax => Rule::MinMax,
        Operator::Softmax => Rule::Normalization(Normalization::Softmax),
        Operator::LogSoftmax => Rule::Normalization(Normalization::LogSoftmax),
        Operator::LpNormalization => Rule::Normalization(Normalization::ByNorm),
        Operator::AverageInvStdDev
        | Operator::LayerNormalization
        | Operator::RMSNormalization
        | Operator::InstanceNormalization
        | Operator::GroupNormalization
        | Operator::MeanVarianceNormalization => Rule::Normalization(Normalization::ByMoments),
        Operator::TopK => Rule::TopK,
        Operator::CumSum => Rule::Scan(Reduction::Sum),
        Operator::CumProd => Rule::Scan(Reduction::Prod),
        Operator::Compaction => Rule::Compaction,
        Operator::Histogram => Rule::Histogram,
        _ => unreachable!("the oracle has no rule for {operator}"),
    }
}
