//! The operators of the reduce family.

use vkreduce_api::Operator::{self as Kind, *};
use vkreduce_api::{Result, Slot, Type};
use vkreduce_graph::{Reduction, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::views::without;
use crate::call::{Call, axis_in};

const fn reducing(name: &'static str, build: fn(&mut Call) -> Result<Tensor>) -> Operator {
    operator(name, 2, "axes keepdims noop_with_empty_axes", build).with_inputs_on_host(&[1])
}

pub const ALL: &[Operator] = &[
    reducing("ReduceSum", |call| reduce(call, Sum)),
    reducing("ReduceMean", |call| reduce(call, Average)),
    reducing("ReduceMax", |call| reduce(call, Max)),
    reducing("ReduceMin", |call| reduce(call, Min)),
    reducing("ReduceProd", |call| reduce(call, Prod)),
    reducing("ReduceL1", |call| reduce(call, L1)),
    reducing("ReduceL2", |call| reduce(call, L2)),
    reducing("ReduceLogSum", |call| reduce(call, LogSum)),
    reducing("ReduceLogSumExp", |call| reduce(call, LogSumExp)),
    reducing("ReduceSumSquare", |call| reduce(call, SumSquare)),
    operator("ArgMax", 1, "axis keepdims select_last_index", |call| index_of(call, ArgMax)),
    operator("ArgMin", 1, "axis keepdims select_last_index", |call| index_of(call, ArgMin)),
    operator("GlobalAveragePool", 1, "", |call| pool(call, Average)),
    operator("GlobalMaxPool", 1, "", |call| pool(call, Max)),
    operator("GlobalLpPool", 1, "p", |call| pool(call, Lp)),
    operator("Softmax", 1, "axis", |call| softmax(call, Softmax)),
    operator("LogSoftmax", 1, "axis", |call| softmax(call, LogSoftmax)),
    operator("Hardmax", 1, "axis", |call| softmax(call, Hardmax)),
    operator("LayerNormalization", 3, "axis epsilon stash_type", |call| {
        trailing_norm(call, LayerNormalization)
    }),
    operator("RMSNormalization", 2, "axis epsilon stash_type", |call| trailing_norm(call, RMSNormalization)),
    operator("InstanceNormalization", 3, "epsilon", |call| {
        channel_norm(call, Reduction::new(InstanceNormalization, []))
    }),
    operator("GroupNormalization", 3, "epsilon num_groups stash_type", group_norm),
    operator("MeanVarianceNormalization", 1, "axes epsilon", mean_variance_norm),
    operator("LpNormalization", 1, "axis p", lp_norm),
];

/// With the node's inputs in the slots Input, Scale and Bias, as far as `inputs` counts them.
fn apply(
    call: &mut Call,
    reduction: Reduction,
    inputs: usize,
    outputs: &[(Slot, Type)],
) -> Result<Vec<Tensor>> {
    let slots = [Slot::Input, Slot::Scale, Slot::Bias].into_iter().take(inputs);
    let given: Vec<_> =
        slots.zip(&call.inputs).filter_map(|(slot, tensor)| Some((slot, tensor.as_ref()?))).collect();
    call.builder.reduce(reduction, &given, outputs)
}

/// One output, of the input's type.
fn plain(call: &mut Call, reduction: Reduction, inputs: usize) -> Result<Tensor> {
    let dtype = if reduction.operator.is_arg() { Type::Int64 } else { call.input(0)?.dtype };
    Ok(apply(call, reduction, inputs, &[(Slot::Output, dtype)])?.remove(0))
}

fn with_keepdims(call: &mut Call, reduction: Reduction) -> Result<Tensor> {
    let (axes, result) = (reduction.axes.clone(), plain(call, reduction, 1)?);
    if call.flag("keepdims", true)? {
        Ok(result)
    } else {
        call.reshape(&result, &without(result.shape(), &axes))
    }
}

/// No axes stand for all of them, unless `none_means_none`.
fn axes_of(x: &Tensor, axes: &[i64], none_means_none: bool) -> Result<Vec<usize>> {
    if axes.is_empty() && !none_means_none {
        Ok((0..x.rank()).collect())
    } else {
        axes.iter().map(|&axis| axis_in(axis, x.shape(), 0)).collect()
    }
}

fn reduce(call: &mut Call, kind: Kind) -> Result<Tensor> {
    let (x, axes) = (call.input(0)?, call.list("axes", 1)?.unwrap_or_default());
    let axes = axes_of(&x, &axes, call.flag("noop_with_empty_axes", false)?)?;
    with_keepdims(call, Reduction::new(kind, axes))
}

fn index_of(call: &mut Call, kind: Kind) -> Result<Tensor> {
    let mut reduction = Reduction::new(kind, [call.axis(&call.input(0)?, 0)?]);
    reduction.select_last_index = call.flag("select_last_index", false)?;
    with_keepdims(call, reduction)
}

fn pool(call: &mut Call, kind: Kind) -> Result<Tensor> {
    let x = call.input(0)?;
    if x.rank() < 2 {
        invalid!("it needs a shape [N, C, ...], not {:?}", x.shape());
    }
    let mut reduction = Reduction::new(kind, 2..x.rank());
    reduction.p = call.real("p", 2.0);
    plain(call, reduction, 1)
}

/// Before opset 13 it covers its axis and all after it.
fn softmax(call: &mut Call, kind: Kind) -> Result<Tensor> {
    let (x, is_old) = (call.input(0)?, call.opset < 13);
    let axis = call.axis(&x, if is_old { 1 } else { -1 })?;
    plain(call, Reduction::new(kind, axis..if is_old { x.rank() } else { axis + 1 }), 1)
}

fn trailing_norm(call: &mut Call, kind: Kind) -> Result<Tensor> {
    let x = call.input(0)?;
    let mut reduction = Reduction::new(kind, call.axis(&x, -1)?..x.rank());
    reduction.epsilon = call.real("epsilon", 1e-5);
    // Before opset 17 a LayerNormalization is ONNX Runtime's own, which has the scale's type as RMSNormalization does.
    let scale = call.optional(1).filter(|_| kind == RMSNormalization || call.opset < 17);
    let (mut outputs, stash) =
        (vec![(Slot::Output, scale.map_or(x.dtype, |scale| scale.dtype))], call.dtype("stash_type")?);
    let last_used = call.is_used.iter().rposition(|&is_used| is_used).unwrap_or(0);
    outputs.extend(
        [Slot::Mean, Slot::InvStdDev]
            .into_iter()
            .take(last_used)
            .map(|slot| (slot, stash.unwrap_or(Type::Float32))),
    );
    call.further_outputs = apply(call, reduction, 3, &outputs)?;
    Ok(call.further_outputs.remove(0))
}

fn channel_norm(call: &mut Call, mut reduction: Reduction) -> Result<Tensor> {
    reduction.epsilon = call.real("epsilon", 1e-5);
    plain(call, reduction, 3)
}

/// The scale and the bias are for each group before opset 21, and for each channel since.
fn group_norm(call: &mut Call) -> Result<Tensor> {
    let (x, groups, opset) = (call.input(0)?, call.int("num_groups", 0)?, call.opset);
    let mut reduction = Reduction::new(GroupNormalization, []);
    let Ok(count @ 1..) = u32::try_from(groups) else {
        invalid!("num_groups is {groups}: it must be at least 1")
    };
    reduction.groups = count;
    let length = if opset < 21 { Some(count.into()) } else { x.shape().get(1).copied() };
    for (slot, tensor) in [Slot::Scale, Slot::Bias].iter().zip(call.inputs.iter().skip(1).flatten()) {
        if let Some(length) = length.filter(|&length| tensor.shape() != [length]) {
            invalid!("{slot} has shape {:?}, but at opset {opset} it must be [{length}]", tensor.shape());
        }
    }
    channel_norm(call, reduction)
}

fn mean_variance_norm(call: &mut Call) -> Result<Tensor> {
    let axes = axes_of(&call.input(0)?, &call.ints("axes").unwrap_or(vec![0, 2, 3]), false)?;
    let mut reduction = Reduction::new(MeanVarianceNormalization, axes);
    reduction.epsilon = call.real("epsilon", 1e-9);
    plain(call, reduction, 1)
}

fn lp_norm(call: &mut Call) -> Result<Tensor> {
    let mut reduction = Reduction::new(LpNormalization, [call.axis(&call.input(0)?, -1)?]);
    reduction.p = call.real("p", 2.0);
    plain(call, reduction, 1)
}
