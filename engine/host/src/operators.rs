//! Operators and layouts by the names that people use.

use std::str::FromStr;

use vkreduce_api::{Descriptor, Layout, Operator, Slot, Type, View};

/// The short name of each operator that has one besides its own.
const SHORT_NAMES: [(&str, Operator); 12] = [
    ("compact", Operator::Compaction),
    ("mean", Operator::Average),
    ("meaninvstddev", Operator::AverageInvStdDev),
    ("all", Operator::And),
    ("any", Operator::Or),
    ("layernorm", Operator::LayerNormalization),
    ("rmsnorm", Operator::RMSNormalization),
    ("instancenorm", Operator::InstanceNormalization),
    ("groupnorm", Operator::GroupNormalization),
    ("mvn", Operator::MeanVarianceNormalization),
    ("lpnorm", Operator::LpNormalization),
    ("product", Operator::Prod),
];

/// Whether it is a scan or a top-k, whose output keeps the one axis that it goes along.
pub fn takes_one_axis(operator: Operator) -> bool {
    matches!(operator, Operator::TopK | Operator::CumSum | Operator::CumProd | Operator::Compaction)
}

/// Whether it writes about as much as it reads, so that a copy is its limit.
pub fn writes_each_element(operator: Operator) -> bool {
    operator.normalizes() || matches!(operator, Operator::CumSum | Operator::CumProd | Operator::Compaction)
}

/// An operator as it was named. A global pool is a reduction whose axes and `keep_dims` follow from its name.
#[derive(Clone, Copy)]
pub struct Named {
    pub operator: Operator,
    pool: bool,
}

impl FromStr for Named {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let own_names = Operator::ALL.iter().map(|&operator| (operator.to_string().to_lowercase(), operator));
        let names: Vec<_> =
            own_names.chain(SHORT_NAMES.map(|(name, operator)| (name.to_owned(), operator))).collect();
        let plain = text.to_lowercase().replace(['_', '-'], "");
        let pooled = ["average", "max", "lp"].into_iter().find(|name| plain == format!("global{name}pool"));
        let wanted = pooled.or(plain.strip_prefix("reduce")).unwrap_or(&plain);
        match names.iter().find(|(name, _)| name == wanted) {
            Some(&(_, operator)) => Ok(Self { operator, pool: pooled.is_some() }),
            None => Err(format!(
                "`{text}` is no operator: use {}, or an ONNX name",
                names.into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(", ")
            )),
        }
    }
}

impl Named {
    /// A descriptor with ONNX's default epsilon. Without `axes`, all that the operator can reduce are reduced, and one that
    /// takes a single axis gets the last.
    pub fn descriptor(self, dtype: Type, shape: &[i64], axes: Option<&[i64]>) -> Descriptor {
        let own_axes: Vec<i64> = match self.operator {
            Operator::InstanceNormalization | Operator::GroupNormalization => Vec::new(),
            operator if takes_one_axis(operator) => vec![-1],
            _ => (if self.pool { 2 } else { 0 }..shape.len() as i64).collect(),
        };
        let mut descriptor =
            Descriptor::new(self.operator, View::dense(dtype, shape), axes.unwrap_or(&own_axes));
        descriptor.keep_dims = self.pool;
        descriptor.with_epsilon(match self.operator {
            Operator::MeanVarianceNormalization => 1e-9,
            Operator::Average | Operator::LpNormalization => 0.0,
            _ => 1e-5,
        })
    }
}

/// The memory layout of a tensor whose shape is [N, C, ...].
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LayoutName {
    #[default]
    Nchw,
    Nhwc,
    Nc4hw4,
}

impl LayoutName {
    /// Puts the input and the output in this layout.
    pub fn apply(self, descriptor: &mut Descriptor) {
        let layout = match self {
            Self::Nchw => return,
            Self::Nhwc => Layout::NHWC,
            Self::Nc4hw4 => Layout::NC4HW4,
        };
        let dtype =
            if descriptor.operator.is_arg() { Type::Int64 } else { descriptor.views[&Slot::Input].dtype };
        descriptor.keep_dims = !descriptor.operator.normalizes();
        for slot in [Slot::Input, Slot::Output] {
            descriptor.views.entry(slot).or_insert(View::inferred(dtype)).layout = layout;
        }
    }
}
