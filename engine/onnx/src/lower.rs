//! One ONNX node as a descriptor, by the rules of its opset.

use std::cell::RefCell;

use vkreduce_api::{Descriptor, Operator, Result, Slot, View};
use vkreduce_tensor::invalid;

use crate::proto::{Attribute, Node};
use vkreduce_tensor::files::tensor_proto;

/// Operators that take their attributes and inputs in the same way.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Reduce,
    Arg,
    Pool,
    Softmax,
    Trailing,
    ByChannel,
    MeanVariance,
    LpNormalization,
}

fn classify(op_type: &str) -> Option<(Family, Operator)> {
    Some(match op_type {
        "ReduceSum" => (Family::Reduce, Operator::Sum),
        "ReduceMean" => (Family::Reduce, Operator::Average),
        "ReduceMax" => (Family::Reduce, Operator::Max),
        "ReduceMin" => (Family::Reduce, Operator::Min),
        "ReduceProd" => (Family::Reduce, Operator::Prod),
        "ReduceL1" => (Family::Reduce, Operator::L1),
        "ReduceL2" => (Family::Reduce, Operator::L2),
        "ReduceLogSum" => (Family::Reduce, Operator::LogSum),
        "ReduceLogSumExp" => (Family::Reduce, Operator::LogSumExp),
        "ReduceSumSquare" => (Family::Reduce, Operator::SumSquare),
        "ArgMax" => (Family::Arg, Operator::ArgMax),
        "ArgMin" => (Family::Arg, Operator::ArgMin),
        "GlobalAveragePool" => (Family::Pool, Operator::Average),
        "GlobalMaxPool" => (Family::Pool, Operator::Max),
        "GlobalLpPool" => (Family::Pool, Operator::Lp),
        "Softmax" => (Family::Softmax, Operator::Softmax),
        "LogSoftmax" => (Family::Softmax, Operator::LogSoftmax),
        "Hardmax" => (Family::Softmax, Operator::Hardmax),
        "LayerNormalization" => (Family::Trailing, Operator::LayerNormalization),
        "RMSNormalization" => (Family::Trailing, Operator::RMSNormalization),
        "InstanceNormalization" => (Family::ByChannel, Operator::InstanceNormalization),
        "GroupNormalization" => (Family::ByChannel, Operator::GroupNormalization),
        "MeanVarianceNormalization" => (Family::MeanVariance, Operator::MeanVarianceNormalization),
        "LpNormalization" => (Family::LpNormalization, Operator::LpNormalization),
        _ => return None,
    })
}

/// What a node computes, if [`lower`] takes it.
pub fn operator_of(op_type: &str) -> Option<Operator> {
    classify(op_type).map(|(_, operator)| operator)
}

/// The name of the input that holds a node's axes, if it has one. Its value is needed on the host.
pub fn axes_input(node: &Node) -> Option<&String> {
    node.input
        .get(1)
        .filter(|name| !name.is_empty() && matches!(classify(&node.op_type), Some((Family::Reduce, _))))
}

/// A descriptor, and the graph's name for what is in each of its slots.
pub struct Lowered<'a> {
    /// With dense views, but for a broadcast input.
    pub descriptor: Descriptor,
    /// An output that the graph leaves out has an empty name.
    pub names: Vec<(Slot, &'a str)>,
}

/// A node's attributes. Those that nothing has asked for remain, to be refused.
struct Attributes<'a>(RefCell<Vec<&'a Attribute>>);

impl Attributes<'_> {
    fn take(&self, name: &str) -> Option<&Attribute> {
        let mut remaining = self.0.borrow_mut();
        let index = remaining.iter().position(|attribute| attribute.name == name)?;
        Some(remaining.remove(index))
    }

    fn int(&self, name: &str, default: i64) -> Result<i64> {
        match self.take(name) {
            Some(attribute) if attribute.f.is_some() || !attribute.ints.is_empty() => {
                invalid!("the attribute `{name}` must be one integer")
            }
            attribute => Ok(attribute.map_or(default, |attribute| attribute.i.unwrap_or(0))),
        }
    }

    fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.take(name).map(|attribute| attribute.ints.iter().copied().chain(attribute.i).collect())
    }

    fn real(&self, name: &str, default: f32) -> f64 {
        self.take(name).map_or(default.into(), |attribute| {
            attribute.f.map_or(attribute.i.unwrap_or(0) as f64, f64::from)
        })
    }
}

/// `axis` and all after it. One that is out of range is left for the plugin to refuse.
fn from_axis(axis: i64, rank: i64) -> Vec<i64> {
    if (-rank..rank).contains(&axis) { (axis.rem_euclid(rank)..rank).collect() } else { vec![axis] }
}

/// `view_of` describes any value but the input by its name, and `axes` is the value of the node's [`axes_input`].
pub fn lower<'a>(
    node: &'a Node,
    opset: i64,
    input: View,
    view_of: impl Fn(&str) -> Option<View>,
    axes: Option<Vec<i64>>,
) -> Result<Lowered<'a>> {
    let Some((family, operator)) = classify(&node.op_type) else { invalid!("the operator is not supported") };
    let (inputs, outputs): (&[Slot], &[Slot]) = match operator {
        Operator::LayerNormalization => {
            (&[Slot::Input, Slot::Scale, Slot::Bias], &[Slot::Output, Slot::Mean, Slot::InvStdDev])
        }
        Operator::RMSNormalization => (&[Slot::Input, Slot::Scale], &[Slot::Output]),
        _ if family == Family::ByChannel => (&[Slot::Input, Slot::Scale, Slot::Bias], &[Slot::Output]),
        _ => (&[Slot::Input], &[Slot::Output]),
    };
    if node.input.len() > inputs.len() + usize::from(family == Family::Reduce)
        || node.output.len() > outputs.len()
    {
        invalid!("it has more inputs or outputs than the operator takes");
    }
    let named = |slots: &[Slot], names: &'a [String]| {
        slots.iter().copied().zip(names.iter().map(String::as_str)).collect::<Vec<_>>()
    };
    let mut names = [named(inputs, &node.input), named(outputs, &node.output)].concat();
    names.retain(|&(slot, name)| !name.is_empty() || slot == Slot::Output);

    let shape = input.shape.clone().unwrap_or_default();
    let (rank, mut descriptor) = (shape.len() as i64, Descriptor::new(operator, input, &[]));
    descriptor.views.extend(
        names
            .iter()
            .filter(|&&(slot, _)| !slot.is_written() && slot != Slot::Input)
            .filter_map(|&(slot, name)| Some((slot, view_of(name)?))),
    );

    let attributes = Attributes(RefCell::new(node.attribute.iter().collect()));
    let all_if_empty = |axes: Vec<i64>| if axes.is_empty() { (0..rank).collect() } else { axes };
    match family {
        Family::Reduce => {
            let axes = axes.or_else(|| attributes.ints("axes")).unwrap_or_default();
            descriptor.axes =
                if attributes.int("noop_with_empty_axes", 0)? != 0 { axes } else { all_if_empty(axes) };
            descriptor.keep_dims = attributes.int("keepdims", 1)? != 0;
        }
        Family::Arg => {
            descriptor.axes = vec![attributes.int("axis", 0)?];
            descriptor.keep_dims = attributes.int("keepdims", 1)? != 0;
            descriptor.select_last_index = attributes.int("select_last_index", 0)? != 0;
        }
        Family::Pool if rank < 2 => invalid!("it needs a shape [N, C, ...], not {shape:?}"),
        Family::Pool => {
            (descriptor.axes, descriptor.keep_dims, descriptor.p) =
                ((2..rank).collect(), true, attributes.real("p", 2.0))
        }
        Family::Softmax if opset < 13 => descriptor.axes = from_axis(attributes.int("axis", 1)?, rank),
        Family::Softmax => descriptor.axes = vec![attributes.int("axis", -1)?],
        Family::Trailing => {
            descriptor.axes = from_axis(attributes.int("axis", -1)?, rank);
            descriptor.epsilon = attributes.real("epsilon", 1e-5);
            let stash = View::inferred(tensor_proto::dtype(attributes.int("stash_type", 1)? as i32)?);
            descriptor.views.extend(
                names
                    .iter()
                    .filter(|(slot, _)| [Slot::Mean, Slot::InvStdDev].contains(slot))
                    .map(|&(slot, _)| (slot, stash.clone())),
            );
            if let Some(scale) =
                descriptor.views.get(&Slot::Scale).filter(|_| operator == Operator::RMSNormalization)
            {
                descriptor.views.insert(Slot::Output, View::inferred(scale.dtype));
            }
        }
        Family::ByChannel => {
            descriptor.epsilon = attributes.real("epsilon", 1e-5);
            // Neither changes a result here: the statistics are never narrower than float32.
            attributes.take("consumed_inputs").or(attributes.take("stash_type"));
            if operator == Operator::GroupNormalization {
                set_groups(&mut descriptor, attributes.int("num_groups", 0)?, shape.get(1).copied(), opset)?;
            }
        }
        Family::MeanVariance => {
            descriptor.axes = all_if_empty(attributes.ints("axes").unwrap_or(vec![0, 2, 3]));
            descriptor.epsilon = attributes.real("epsilon", 1e-9);
        }
        Family::LpNormalization => {
            (descriptor.axes, descriptor.p) = (vec![attributes.int("axis", -1)?], attributes.real("p", 2.0))
        }
    }
    if let Some(attribute) = attributes.0.borrow().first() {
        invalid!("the attribute `{}` is not one that it takes", attribute.name);
    }
    Ok(Lowered { descriptor, names })
}

/// The scale and the bias are for each group before opset 21, and for each channel since.
fn set_groups(descriptor: &mut Descriptor, groups: i64, channels: Option<i64>, opset: i64) -> Result<()> {
    let Ok(count @ 1..) = u32::try_from(groups) else {
        invalid!("num_groups is {groups}: it must be at least 1")
    };
    descriptor.groups = count;
    let Some(length) = (if opset < 21 { Some(groups) } else { channels }) else { return Ok(()) };
    for slot in [Slot::Scale, Slot::Bias] {
        if let Some(shape) = descriptor
            .views
            .get(&slot)
            .and_then(|view| view.shape.as_ref())
            .filter(|shape| **shape != [length])
        {
            invalid!("{slot} has shape {shape:?}, but at opset {opset} it must be [{length}]");
        }
    }
    Ok(())
}
