//! The operators and their numbers.

use strum::{Display, FromRepr, IntoStaticStr, VariantArray};

/// What to compute. Values 0 to 9 are those of Unreal's NNE.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, FromRepr, IntoStaticStr, VariantArray)]
#[non_exhaustive]
pub enum Operator {
    /// The mean. With weights: sum(w * x) / sum(w), the divisor raised to `epsilon` if that is positive.
    /// That of integers is truncated, unless the Output is of a float type.
    Average = 0,
    /// sum(|x|).
    L1 = 1,
    /// sqrt(sum(x^2)).
    L2 = 2,
    /// log(sum(exp(x))).
    LogSumExp = 3,
    /// The largest element.
    Max = 4,
    /// The smallest element.
    Min = 5,
    /// The product.
    Prod = 6,
    /// The sum. With weights: sum(w * x).
    Sum = 7,
    /// sum(exp(x)).
    SumExp = 8,
    /// Two outputs: the mean, and 1 / sqrt(population variance + `epsilon`) in the InvStdDev slot.
    AverageInvStdDev = 9,
    /// sum(x^2).
    SumSquare = 10,
    /// log(sum(x)). With weights: log(sum(w * x)).
    LogSum = 11,
    /// Where the largest element is, counted row-major over the reduced axes.
    ArgMax = 12,
    /// Where the smallest element is, counted row-major over the reduced axes.
    ArgMin = 13,
    /// Whether all are true.
    And = 14,
    /// Whether any is true.
    Or = 15,
    /// sum(|x|^p)^(1/p).
    Lp = 16,
    /// exp(x) / sum(exp(x)), where x = input * `scale` + mask.
    Softmax = 17,
    /// The logarithm of Softmax.
    LogSoftmax = 18,
    /// 1 at ArgMax and 0 elsewhere.
    Hardmax = 19,
    /// (x - mean) / sqrt(variance + `epsilon`) * scale + bias, where x = input + residual.
    LayerNormalization = 20,
    /// x / sqrt(mean(x^2) + `epsilon`) * scale + bias, where x = input + residual.
    RMSNormalization = 21,
    /// LayerNormalization of each channel of [N, C, ...], with a scale and a bias of shape `[C]`. Takes no axes.
    InstanceNormalization = 22,
    /// LayerNormalization of each of `groups` groups of channels of [N, C, ...], with a scale and a bias of
    /// shape `[C]` or `[groups]`. Takes no axes.
    GroupNormalization = 23,
    /// (x - mean) / (sqrt(variance) + `epsilon`).
    MeanVarianceNormalization = 24,
    /// x / Lp(x) for `p` 1 or 2, the divisor raised to `epsilon`; zeros where the divisor is 0.
    LpNormalization = 25,
    /// The `k` greatest elements along one axis, best first, and in the Indices slot where they are. NaN is the greatest,
    /// and the lower index wins a tie.
    TopK = 26,
    /// The running sum along one axis.
    CumSum = 27,
    /// The running product along one axis.
    CumProd = 28,
    /// The indices along one axis at which the input is not zero, in order. The Output has the input's shape. The Count
    /// slot says how much of each row was written, and the rest of the row is left as it is.
    Compaction = 29,
    /// How many elements fall in each of `bins` even bins from `low` to `high`. The Output has the kept axes and then one
    /// of bins. A bin holds its lower edge, and the last one `high` too. NaN and all else are not counted.
    Histogram = 30,
    /// Two outputs from one read: the smallest element, and the largest in the Maximum slot.
    MinMax = 31,
}

impl Operator {
    /// Every operator, in the order of its number.
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// Whether it is a softmax or a normalisation, whose output has the input's shape.
    pub fn normalizes(self) -> bool {
        use Operator::*;
        match self {
            Average | L1 | L2 | LogSumExp | Max | Min | Prod | Sum | SumExp | AverageInvStdDev
            | SumSquare | LogSum | ArgMax | ArgMin | And | Or | Lp | MinMax => false,
            TopK | CumSum | CumProd | Compaction | Histogram => false,
            Softmax
            | LogSoftmax
            | Hardmax
            | LayerNormalization
            | RMSNormalization
            | InstanceNormalization
            | GroupNormalization
            | MeanVarianceNormalization
            | LpNormalization => true,
        }
    }

    /// Whether it takes no axes, and normalises the channels of [N, C, ...] alone or in groups.
    pub fn is_by_channel(self) -> bool {
        matches!(self, Self::InstanceNormalization | Self::GroupNormalization)
    }

    /// Whether the output holds indices.
    pub fn is_arg(self) -> bool {
        matches!(self, Self::ArgMax | Self::ArgMin)
    }
}
