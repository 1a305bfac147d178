//! The operators, a file for each group. Each is a few calls of the graph's builder, by the rules of its opset.

mod activations;
mod arithmetic;
mod attention;
mod convolutions;
mod einsum;
mod entry;
mod gathers;
mod grid;
mod grouped;
mod heads;
mod inference;
mod logic;
mod matrices;
mod nonzero;
mod packed;
mod padding;
mod pools;
mod quantized;
mod random;
mod recurrent;
mod reductions;
mod resize;
mod rotary;
mod scans;
mod scatters;
mod skip_norms;
mod sources;
mod sweeps;
mod top;
mod views;

pub use entry::{Need, Operator};
use vkreduce_api::Result;
use vkreduce_tensor::{invalid, unsupported};

use crate::proto::Attribute;

const GROUPS: &[&[Operator]] = &[
    convolutions::ALL,
    pools::ALL,
    resize::ALL,
    grid::ALL,
    nonzero::ALL,
    random::ALL,
    scans::ALL,
    top::ALL,
    attention::ALL,
    grouped::ALL,
    packed::ALL,
    quantized::ALL,
    rotary::ALL,
    skip_norms::ALL,
    activations::ALL,
    inference::ALL,
    arithmetic::ALL,
    gathers::ALL,
    padding::ALL,
    scatters::ALL,
    logic::ALL,
    matrices::ALL,
    einsum::ALL,
    recurrent::ALL,
    reductions::ALL,
    sources::ALL,
    views::ALL,
];

/// The operator of a node with so many inputs and these attributes.
pub fn find(op_type: &str, inputs: usize, attributes: &[Attribute]) -> Result<&'static Operator> {
    let Some(operator) = GROUPS.iter().copied().flatten().find(|operator| operator.name == op_type) else {
        unsupported!("the operator is not supported");
    };
    // The first opsets let any operator say which inputs it may overwrite.
    let is_known = |name: &str| {
        name == "consumed_inputs" || operator.attributes.split_whitespace().any(|own| own == name)
    };
    if let Some(attribute) = attributes.iter().find(|attribute| !is_known(&attribute.name)) {
        unsupported!("the attribute `{}` is not one that it takes", attribute.name);
    }
    if inputs > operator.most_inputs {
        invalid!("it has more inputs than the operator takes");
    }
    Ok(operator)
}

/// All that a model may have. A Constant never becomes a node.
pub fn operator_names() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().copied().flatten().map(|operator| operator.name).chain(["Constant"])
}

/// Whether an operator is one of the reduce family's.
pub fn is_a_reduction(op_type: &str) -> bool {
    reductions::ALL.iter().any(|operator| operator.name == op_type)
}
