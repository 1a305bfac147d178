//! ONNX Runtime's own norms, most of which add a residual first.

use vkreduce_api::Operator::{self as Kind, LayerNormalization, RMSNormalization};
use vkreduce_api::{Result, Slot};
use vkreduce_graph::Function::Add;
use vkreduce_graph::{Reduction, Tensor};
use vkreduce_tensor::{invalid, unsupported};

use super::entry::{Operator, operator};
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator("SimplifiedLayerNormalization", 2, "axis epsilon stash_type", simplified),
    operator("com.microsoft.SkipLayerNormalization", 5, "epsilon", |call| skipping(call, LayerNormalization)),
    operator("com.microsoft.SkipSimplifiedLayerNormalization", 4, "epsilon", |call| {
        skipping(call, RMSNormalization)
    }),
];

fn refuse_statistics(call: &Call) -> Result<()> {
    if call.uses_output(1) || call.uses_output(2) {
        unsupported!("its outputs of statistics are for training, and only inference is supported");
    }
    Ok(())
}

fn simplified(call: &mut Call) -> Result<Tensor> {
    refuse_statistics(call)?;
    let [x, scale] = call.first_inputs()?;
    let mut reduction = Reduction::new(RMSNormalization, call.axis(&x, -1)?..x.rank());
    reduction.epsilon = call.real("epsilon", 1e-5);
    Ok(call
        .reduce(reduction, &[(Slot::Input, &x), (Slot::Scale, &scale)], &[(Slot::Output, scale.dtype)])?
        .remove(0))
}

/// A pass puts the addition into the norm.
fn skipping(call: &mut Call, kind: Kind) -> Result<Tensor> {
    refuse_statistics(call)?;
    let [mut x, skip, scale] = call.first_inputs()?;
    let Some(last) = x.rank().checked_sub(1) else { invalid!("its input must have an axis") };
    let (shift, bias) = if kind == LayerNormalization {
        (call.optional(3), call.optional(4))
    } else {
        (None, call.optional(3))
    };
    // The bias comes first, so that the product before it can take it in.
    for term in bias.iter().chain([&skip]) {
        let term = call.broadcast(term, x.shape())?;
        x = call.apply(Add, &[&x, &term])?;
    }
    let mut reduction = Reduction::new(kind, [last]);
    reduction.epsilon = call.real("epsilon", 1e-12);
    let mut inputs = vec![(Slot::Input, &x), (Slot::Scale, &scale)];
    inputs.extend(shift.as_ref().map(|shift| (Slot::Bias, shift)));
    let result = call.reduce(reduction, &inputs, &[(Slot::Output, x.dtype)])?.remove(0);
    call.further_outputs = vec![x; 3];
    Ok(result)
}
