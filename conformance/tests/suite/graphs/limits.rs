//! Small files that ask for too much. Each is refused by name, under a cap on memory and on time.

use anyhow::{Result, ensure};
use vkreduce_api::{Context, ModelInput, Type};
use vkreduce_onnx::proto::{self, Attribute};

use super::importing::{floats, function};
use crate::harness::model::{Sketch, int, integers, ints, lend, node, tensor, text, untyped};
use crate::harness::{Skip, Suite, context, on_cpu, options_with, plugin, process, refused};

const HOST_WORK: &str = "2^27 elements";

/// For the types and shapes of its inputs, which need no data.
fn prepare_on(context: &Context, sketch: &Sketch, inputs: &[(Type, &[i64])]) -> vkreduce_api::Result<()> {
    let model = sketch.load(context, "")?;
    let ports = model.inputs().iter().zip(inputs);
    let lent = Vec::from_iter(ports.map(|(port, &(dtype, shape))| ModelInput::new(&port.name, dtype, shape)));
    model.prepare(&lent).map(drop)
}

/// The same for one input of float32, on the shared context.
fn prepare(sketch: &Sketch, shape: &[i64]) -> vkreduce_api::Result<()> {
    prepare_on(context(), sketch, &[(Type::Float32, shape)])
}

fn endless_functions_are_refused() -> Result<()> {
    let mut sketch = Sketch::single("F0", &[floats(&[1.0])], Vec::new());
    sketch.functions = vec![function("F0", vec![node("F0", &["a"], "b", Vec::new())])];
    refused(sketch.run(), &["calls itself"])?;
    let doubling = |level: u32| {
        let next = if level == 29 { "Neg".into() } else { format!("F{}", level + 1) };
        function(
            &format!("F{level}"),
            vec![node(&next, &["a"], "t", Vec::new()), node(&next, &["t"], "b", Vec::new())],
        )
    };
    sketch.functions = (0..30).map(doubling).collect();
    refused(sketch.run(), &["more than 1048576 nodes"])
}

fn branches_in_branches() -> Result<()> {
    let nested = |depth: usize| {
        let mut inner = node("Neg", &["x0"], "r0", Vec::new());
        for level in 0..depth {
            let branch = |name: &str, node: proto::Node| {
                let graph = proto::Graph {
                    output: vec![untyped(&node.output[0])],
                    node: vec![node],
                    ..Default::default()
                };
                Attribute { name: name.into(), g: Some(Box::new(graph)), ..Default::default() }
            };
            let branches = vec![
                branch("then_branch", inner),
                branch("else_branch", node("Abs", &["x0"], "a", Vec::new())),
            ];
            inner = node("If", &["c0"], &format!("r{}", level + 1), branches);
        }
        let mut sketch = Sketch::default();
        sketch.input(floats(&[1.0]));
        sketch.constant(&integers(Type::Bool, &[], [1]));
        sketch.graph.node.push(inner);
        sketch.output(&format!("r{depth}")).run()
    };
    ensure!(nested(30)? == [floats(&[-1.0])]);
    [33, 200].into_iter().try_for_each(|depth| refused(nested(depth), &["nest"]))
}

/// The sum of 2^45 ones. As a result it is left to the device, and as a shape it is refused.
fn a_long_fold() -> Result<()> {
    let mut sketch = Sketch::default();
    let (x, one, extent) = (sketch.input(floats(&[0.0])), sketch.list(&[1]), sketch.list(&[1 << 45]));
    let ones = sketch.op("Expand", &[&one, &extent]);
    let count = sketch.op("ReduceSum", &[&ones]);
    let mut plain = sketch.clone();
    let model = plain.output(&count).load(context(), "")?;
    // A device may refuse so much, but never for the host's sake.
    ensure!(
        !model.prepare(&lend(&model, &plain.inputs)).is_err_and(|error| error.message.contains(HOST_WORK))
    );
    let expanded = sketch.op("Expand", &[&x, &count]);
    refused(prepare(sketch.output(&expanded), &[1]), &["the ReduceSum node", HOST_WORK])
}

/// Each link has 8 MiB, and a shape depends on the last.
fn many_large_folds() -> Result<()> {
    let mut sketch = Sketch::default();
    let x = sketch.input(floats(&[0.0]));
    let [start, end, step] =
        [0, 1 << 20, 1].map(|number| sketch.constant(&integers(Type::Int64, &[], [number])));
    let mut value = sketch.op("Range", &[&start, &end, &step]);
    for _ in 0..2000 {
        value = sketch.op("Neg", &[&value]);
    }
    let extent = sketch.op("ReduceMax", &[&value]);
    let expanded = sketch.op("Expand", &[&x, &extent]);
    refused(prepare(sketch.output(&expanded), &[1]), &["the Neg node", HOST_WORK])
}

fn many_sparse_constants() -> Result<()> {
    let mut sketch = Sketch::default();
    let mut sum = sketch.input(floats(&[0.0]));
    for name in (0..100).map(|number| format!("s{number}")) {
        let (values, indices) =
            (tensor(&name, &floats(&[1.0])), tensor("", &integers(Type::Int64, &[1], [0])));
        let sparse =
            proto::SparseTensor { values: Some(values), indices: Some(indices), dims: vec![1 << 28] };
        sketch.graph.sparse_initializer.push(sparse);
        sum = sketch.op("Add", &[&sum, &name]);
    }
    refused(prepare(sketch.output(&sum), &[1]), &["sparse", "the most is 2147483648"])
}

/// The host lists the taps of each result along an axis.
fn long_lists() -> Result<()> {
    let window = vec![ints("kernel_shape", &[3]), ints("pads", &[1, 1]), int("count_include_pad", 0)];
    refused(
        prepare(&Sketch::single("AveragePool", &[floats(&[0.0])], window), &[1, 1, 1 << 29]),
        &[HOST_WORK],
    )?;
    let mut sketch = Sketch::default();
    let (x, sizes) = (sketch.input(floats(&[0.0])), sketch.list(&[1 << 40]));
    let resized = sketch.with("Resize", &[&x, "", "", &sizes], vec![text("mode", "linear")]);
    refused(prepare(sketch.output(&resized), &[4]), &["the Resize node"])
}

/// A node whose inputs have these types and shapes, and no data.
fn prepare_node(context: &Context, op_type: &str, inputs: &[(Type, &[i64])]) -> vkreduce_api::Result<()> {
    let stand_ins = Vec::from_iter(inputs.iter().map(|&(dtype, _)| integers(dtype, &[1], [0])));
    prepare_on(context, &Sketch::single(op_type, &stand_ins, Vec::new()), inputs)
}

/// These are built a part at a time, and their shapes say how many parts there are.
fn endless_parts() -> Result<()> {
    let (table, channels) = ((Type::Float32, &[1 << 47][..]), (Type::Float32, &[1, 1 << 40, 1][..]));
    refused(
        prepare_node(context(), "Gather", &[table, (Type::Int64, &[1])]),
        &["the Gather node", "bindings of a table are too many"],
    )?;
    refused(
        prepare_node(context(), "Conv", &[channels, channels]),
        &["the Conv node", "parts of its channels are too many"],
    )
}

/// Every binding of the table meets every binding of the indices.
fn endless_dispatches() -> Result<()> {
    if on_cpu() {
        return Err(Skip("the CPU has no dispatches".into()).into());
    }
    // The least that a device binds, so that the counts are the same on all.
    let context = plugin().create_context(options_with("binding_bytes=134217728"))?;
    process::cap(4, 300)?;
    let (table, indices) = ((Type::Float32, &[1 << 38][..]), (Type::Int64, &[1 << 38][..]));
    refused(
        prepare_node(&context, "Gather", &[table, indices]),
        &["the Gather node", "more than 2^20 dispatches"],
    )?;
    refused(
        prepare_node(&context, "ScatterElements", &[table, indices, table]),
        &["the ScatterElements node", "more than 65536 dispatches"],
    )
}

pub fn add(suite: &mut Suite) {
    suite.add_alone("limits/under_a_cap", || {
        process::cap(3, 120)?;
        endless_functions_are_refused()?;
        branches_in_branches()?;
        a_long_fold()?;
        many_large_folds()?;
        many_sparse_constants()?;
        long_lists()?;
        endless_parts()
    });
    suite.add_alone("limits/dispatches", endless_dispatches);
}
