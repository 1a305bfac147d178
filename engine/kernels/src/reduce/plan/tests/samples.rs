//! Descriptors to plan: the benchmark's workloads, and seeded random ones.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use serde_json::Value;
use vkreduce_api::{Descriptor, Layout, Operator, Slot, Storage, Type, View};

use crate::descriptor::{Entry, is_a_softmax};

/// Those of the family that take axes.
pub fn operators() -> impl Iterator<Item = Operator> {
    let takes_axes = |operator: &Operator| Entry::of(*operator).is_a_reduction() && !operator.is_by_channel();
    Operator::ALL.iter().copied().filter(takes_axes)
}

/// Log-uniform extents, with up to 2^`most_bits` elements in all.
pub fn random_descriptor(
    random: &mut Pcg64,
    operators: impl Iterator<Item = Operator>,
    most_bits: f64,
) -> Descriptor {
    let operator = *operators.collect::<Vec<_>>().choose(random).unwrap();
    let narrow = |dtype: &Type| dtype.is_float() && dtype.size() <= 4;
    let (all, mut types): (bool, Vec<_>) = (random.random(), Entry::of(operator).types().collect());
    if !all && types.iter().any(narrow) {
        types.retain(narrow);
    }
    let (dtype, rank) = (*types.choose(random).unwrap(), random.random_range(1..=5));
    let mut bits = random.random_range(4.0..most_bits);
    let extent = |axis| {
        let own = if axis + 1 == rank { bits } else { bits * random.random::<f64>() };
        bits -= own;
        own.exp2() as i64
    };
    let mut shape: Vec<i64> = (0..rank).map(extent).collect();
    shape.rotate_left(random.random_range(0..rank) as usize);
    let axes: Vec<i64> = (0..rank).filter(|_| random.random()).collect();
    let mut input = View::dense(dtype, &shape);
    input.offset = random.random_range(0..2);
    if rank > 1 {
        input.layout = *[input.layout, input.layout, Layout::NHWC, Layout::NC4HW4].choose(random).unwrap();
    }
    let descriptor = Descriptor::new(operator, input, &axes);
    match operator {
        Operator::LayerNormalization if random.random() => {
            descriptor.with(Slot::Scale, View::dense(dtype, &shape[shape.len() - 1..]))
        }
        _ => descriptor,
    }
}

fn takes_bounds(Descriptor { axes, views, .. }: &Descriptor) -> bool {
    axes.len() == 1 && views[&Slot::Input].layout != Layout::NC4HW4 && !views.contains_key(&Slot::Lengths)
}

/// The same with any of the further tensors and options that the operator takes.
pub fn random_fused_descriptor(
    random: &mut Pcg64,
    operators: impl Iterator<Item = Operator>,
    most_bits: f64,
) -> Descriptor {
    let mut descriptor = random_descriptor(random, operators, most_bits);
    let (operator, input) = (descriptor.operator, descriptor.views[&Slot::Input].clone());
    let shape = input.shape.clone().unwrap();
    for slot in Entry::of(operator).slots().skip(2) {
        if !random.random_ratio(1, 3) || input.dtype == Type::Bool {
            continue;
        }
        let view = match slot {
            Slot::Sum if !descriptor.views.contains_key(&Slot::Residual) => continue,
            _ if slot.is_written() => View::inferred(input.dtype),
            Slot::Scale if !operator.normalizes() || is_a_softmax(operator) => View::dense(input.dtype, &[]),
            Slot::Mask if !operator.normalizes() => View::dense(Type::Bool, &shape),
            Slot::Lengths | Slot::Offsets if !takes_bounds(&descriptor) => continue,
            Slot::Lengths => View::dense(Type::Int32, &[]),
            Slot::Offsets => View::dense(Type::Int32, &[5]),
            _ => View::dense(input.dtype, &shape[random.random_range(0..shape.len())..]),
        };
        descriptor.views.insert(slot, view);
    }
    let leaves_out =
        [Slot::Mask, Slot::Lengths, Slot::Offsets].iter().any(|slot| descriptor.views.contains_key(slot));
    descriptor.partial = !operator.normalizes() && !leaves_out && random.random_ratio(1, 10);
    let could_be_image = input.layout == Layout::NC4HW4
        && shape.len() == 4
        && [Type::Float32, Type::Float16].contains(&input.dtype)
        && !operator.is_arg()
        && !descriptor.partial;
    if could_be_image {
        let image =
            View::dense(input.dtype, &shape).with_layout(Layout::NC4HW4).with_storage(Storage::ImageRGBA);
        let mut output = image.clone();
        output.shape = None;
        descriptor.keep_dims = !operator.normalizes();
        descriptor = descriptor.with(Slot::Input, image).with(Slot::Output, output);
    }
    descriptor
}

/// The standard and the fused workloads of `vkreduce bench`, by name.
pub fn workloads() -> Vec<(String, Descriptor)> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../host");
    let read = |file| {
        serde_json::from_str::<Vec<Value>>(&std::fs::read_to_string(format!("{folder}/{file}")).unwrap())
            .unwrap()
    };
    let all = ["workloads.json", "workloads-fused.json"].into_iter().flat_map(read);
    all.map(|workload| (workload["name"].as_str().unwrap().to_owned(), descriptor_of(&workload))).collect()
}

fn descriptor_of(workload: &Value) -> Descriptor {
    let list = |key: &str| serde_json::from_value::<Vec<i64>>(workload[key].clone()).unwrap();
    let name = match workload["op"].as_str().unwrap() {
        "ReduceMean" | "GlobalAveragePool" => "Average",
        name => name.trim_start_matches("Reduce"),
    };
    let operator = *Operator::ALL.iter().find(|operator| operator.to_string() == name).unwrap();
    let (dtype, shape) = (workload["dtype"].as_str().unwrap().parse().unwrap(), list("shape"));
    let layout = match workload["layout"].as_str() {
        Some("nhwc") => Layout::NHWC,
        Some(_) => Layout::NC4HW4,
        None => Layout::Strided,
    };
    let axes = if operator.is_by_channel() { Vec::new() } else { list("axes") };
    let mut descriptor = Descriptor::new(operator, View::dense(dtype, &shape).with_layout(layout), &axes);
    descriptor.groups = workload["groups"].as_u64().unwrap_or(0) as u32;
    if layout != Layout::Strided {
        descriptor.keep_dims = !operator.normalizes();
        descriptor = descriptor.with(Slot::Output, View::inferred(dtype).with_layout(layout));
    }
    let affine = View::dense(dtype, &[shape[if operator.is_by_channel() { 1 } else { shape.len() - 1 }]]);
    if operator.is_by_channel() || operator == Operator::LayerNormalization {
        descriptor = descriptor.with(Slot::Scale, affine.clone()).with(Slot::Bias, affine);
    } else if operator == Operator::RMSNormalization {
        descriptor = descriptor.with(Slot::Scale, affine);
    }
    if workload["residual"] == true {
        descriptor = descriptor
            .with(Slot::Residual, View::dense(dtype, &shape))
            .with(Slot::Sum, View::inferred(dtype));
    }
    if workload["mask"].is_array() {
        descriptor = descriptor.with(Slot::Mask, View::dense(dtype, &list("mask")));
        descriptor.scale = Some(0.125);
    }
    descriptor
}
