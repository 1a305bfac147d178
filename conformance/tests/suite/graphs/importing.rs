//! What a model can hold beside plain nodes, what is wrong in one, and faults that fusion has had.

use anyhow::{Result, ensure};
use vkreduce_api::{ModelInput, Type};
use vkreduce_onnx::proto::{self, Attribute, Message};
use vkreduce_tensor::Array;

use super::plain::Plain;
use crate::harness::model::{Sketch, int, integers, lend, node, run, tensor, untyped};
use crate::harness::{Suite, context, cpu, refused};

fn list(values: &[f64]) -> Plain {
    Plain { shape: vec![values.len() as i64], values: values.to_vec() }
}

pub fn floats(values: &[f64]) -> Array {
    list(values).array(Type::Float32)
}

pub fn function(name: &str, node: Vec<proto::Node>) -> proto::Function {
    proto::Function {
        name: name.into(),
        input: vec!["a".into()],
        output: vec!["b".into()],
        node,
        ..Default::default()
    }
}

fn functions_are_inlined() -> Result<()> {
    let passed = |name: &str, own: &str| Attribute {
        name: name.into(),
        ref_attr_name: own.into(),
        ..Default::default()
    };
    let mut leak = function("Leak", vec![node("LeakyRelu", &["a"], "b", vec![passed("alpha", "slope")])]);
    leak.attribute_proto.push(int("slope", 2));
    let twice = function(
        "Twice",
        vec![
            node("Leak", &["a"], "t", vec![passed("slope", "first")]),
            node("Leak", &["t"], "b", Vec::new()),
        ],
    );
    let mut sketch = Sketch::single("Twice", &[floats(&[-1.0, 4.0])], vec![int("first", 5)]);
    sketch.functions = vec![twice, leak];
    list(&[-10.0, 4.0]).compare(&sketch.run()?[0], 0.0)
}

fn an_if_follows_the_shapes() -> Result<()> {
    let branch = |name: &str, op_type: &str| {
        let graph = proto::Graph {
            node: vec![node(op_type, &["x0"], "r", Vec::new())],
            output: vec![untyped("r")],
            ..Default::default()
        };
        Attribute { name: name.into(), g: Some(Box::new(graph)), ..Default::default() }
    };
    let mut sketch = Sketch::default();
    let (x, two) = (sketch.input(floats(&[1.0])), sketch.list(&[2]));
    let shape = sketch.op("Shape", &[&x]);
    let is_short = sketch.op("Less", &[&shape, &two]);
    let result =
        sketch.with("If", &[&is_short], vec![branch("then_branch", "Neg"), branch("else_branch", "Unheard")]);
    let model = context().load_model(&sketch.output(&result).bytes(), None)?;
    list(&[-1.0]).compare(&run(&model, &sketch.inputs)?[0], 0.0)?;
    refused(run(&model, &[floats(&[1.0, 2.0])]), &["the Unheard node", "not supported"])
}

fn shapes_that_depend_on_data() -> Result<()> {
    let mut sketch = Sketch::default();
    let x = sketch.input(integers(Type::Int64, &[3], [1, 4, 2]));
    let most = sketch.op("ReduceMax", &[&x]);
    let zeros = sketch.op("ConstantOfShape", &[&most]);
    let model = context().load_model(&sketch.output(&zeros).bytes(), None)?;
    ensure!(model.inputs()[0].decides_shapes);
    list(&[0.0; 4]).compare(&run(&model, &sketch.inputs)?[0], 0.0)?;
    list(&[0.0; 2]).compare(&run(&model, &[integers(Type::Int64, &[3], [1, 0, 2])])?[0], 0.0)?;
    refused(model.prepare(&[ModelInput::new("x0", Type::Int64, &[3])]), &["`x0` decides shapes"])?;
    // So large an input stays on the device, and the model then runs in stages.
    refused(
        model.prepare(&[ModelInput::new("x0", Type::Int64, &[5000])]),
        &["the ConstantOfShape node", "depends on data"],
    )?;
    list(&[0.0; 3]).compare(&run(&model, &[integers(Type::Int64, &[5000], [3; 5000])])?[0], 0.0)
}

fn initializers_of_every_form() -> Result<()> {
    let mut sketch = Sketch::default();
    let x = sketch.input(Plain::new(&[2, 2], |_| 1.0).array(Type::Float32));
    for (name, indices) in [
        ("flat", integers(Type::Int64, &[2], [1, 2])),
        ("pairs", integers(Type::Int64, &[2, 2], [0, 0, 1, 0])),
    ] {
        let (values, indices) = (Some(tensor(name, &floats(&[10.0, 20.0]))), Some(tensor("", &indices)));
        sketch.graph.sparse_initializer.push(proto::SparseTensor { values, indices, dims: vec![2, 2] });
    }
    sketch.graph.initializer.push(proto::Tensor {
        name: "unused strings".into(),
        data_type: 8,
        ..Default::default()
    });
    let default = sketch.constant(&floats(&[100.0, 200.0]));
    sketch.graph.input.push(untyped(&default));
    let sum = sketch.op("Sum", &[&x, "flat", "pairs", &default]);
    sketch.op("Unheard", &[&x]);
    let model = context().load_model(&sketch.output(&sum).bytes(), None)?;
    Plain { shape: vec![2, 2], values: vec![111.0, 211.0, 141.0, 201.0] }
        .compare(&run(&model, &sketch.inputs)?[0], 0.0)?;
    let (mut inputs, zero) = (lend(&model, &sketch.inputs), floats(&[0.0]));
    inputs.push(ModelInput::new(&default, Type::Float32, &[1]).with_data(zero.bytes()));
    ensure!(model.run(&inputs)?[0].1 == floats(&[11.0, 11.0, 41.0, 1.0]).bytes());
    Ok(())
}

fn the_highest_import_counts() -> Result<()> {
    let sketch =
        Sketch::single("Softmax", &[Plain::new(&[1, 2, 2], |_| 0.0).array(Type::Float32)], Vec::new());
    let mut model = proto::Model::decode(&sketch.bytes()[..])?;
    model.opset_import.insert(0, proto::OperatorSet { domain: "ai.onnx".into(), version: 11 });
    Plain::new(&[1, 2, 2], |_| 0.5)
        .compare(&run(&context().load_model(&model.encode_to_vec(), None)?, &sketch.inputs)?[0], 1e-6)
}

fn an_old_axis_of_broadcasting() -> Result<()> {
    let inputs = [Plain::new(&[2, 2], |_| 1.0).array(Type::Float32), floats(&[10.0, 20.0])];
    let sketch = Sketch {
        opset: Some(6),
        ..Sketch::single("Add", &inputs, vec![int("broadcast", 1), int("axis", 0)])
    };
    Plain::new(&[2, 2], |index| 11.0 + 10.0 * index[0] as f64).compare(&sketch.run()?[0], 0.0)
}

fn faults_name_their_node() -> Result<()> {
    let (three, two) = (floats(&[1.0; 3]), floats(&[1.0; 2]));
    let single = |op_type, inputs: &[Array]| Sketch::single(op_type, inputs, Vec::new()).run();
    refused(single("Add", &[three.clone(), two.clone()]), &["the Add node that gives `v0`", "[3] and [2]"])?;
    refused(
        single("Add", &[two.clone(), integers(Type::Int32, &[2], [1, 2])]),
        &["the Add node", "float32 and int32"],
    )?;
    refused(single("Sqrt", &[integers(Type::Int32, &[1], [4])]), &["the Sqrt node", "does not take int32"])?;
    refused(single("MatMul", &[three.clone(), two.clone()]), &["the MatMul node", "3 is not 2"])?;
    refused(
        single("Reshape", &[three.clone(), integers(Type::Int64, &[2], [2, -1])]),
        &["the Reshape node", "cannot become"],
    )?;
    refused(
        single("Expand", &[three.clone(), integers(Type::Int64, &[2], [1 << 60, 1])]),
        &["the Expand node", "too large"],
    )?;
    let mut sketch = Sketch::single("Det", &[three], Vec::new());
    let (again, last) = (sketch.op("Det", &["v0"]), sketch.op("STFT", &["v1"]));
    refused(sketch.output(&again).output(&last).run(), &["2 Det: the operator is not supported", "1 STFT"])?;
    sketch.graph.node[0].input[0] = last;
    refused(sketch.run(), &["the Det node", "`v2`, which nothing before it gives"])
}

/// The sum of the squares passes 65504, and its root does not.
fn half_precision_around_a_sum() -> Result<()> {
    let mut sketch = Sketch::default();
    let x = sketch.input(list(&[300.0, 400.0]).array(Type::Float16));
    let squares = sketch.op("Mul", &[&x, &x]);
    let sum = sketch.op("ReduceSum", &[&squares]);
    let root = sketch.op("Sqrt", &[&sum]);
    list(&[500.0]).compare(&sketch.output(&root).run()?[0], 0.0)
}

fn a_narrowing_cast_always_rounds() -> Result<()> {
    let mut sketch = Sketch::default();
    for value in [sketch.input(floats(&[2049.0])), sketch.constant(&floats(&[2049.0]))] {
        let narrow = sketch.with("Cast", &[&value], vec![int("to", Type::Float16 as i64)]);
        let wide = sketch.with("Cast", &[&narrow], vec![int("to", Type::Float32 as i64)]);
        let sum = sketch.op("ReduceSum", &[&wide]);
        sketch.output(&sum);
    }
    sketch.run()?.iter().try_for_each(|sum| list(&[2048.0]).compare(sum, 0.0))
}

/// Casts around a norm whose mean is read before the second of them. Before opset 17 the result has the scale's type.
fn a_norm_with_its_mean_and_other_types() -> Result<()> {
    let mut sketch = Sketch { opset: Some(14), ..Sketch::default() };
    let (x, scale) = (
        sketch.input(list(&[1.0, 3.0]).array(Type::Float16)),
        sketch.input(list(&[2.0, 2.0]).array(Type::Bfloat16)),
    );
    let wide = sketch.with("Cast", &[&x], vec![int("to", Type::Float32 as i64)]);
    let normal = sketch.op("LayerNormalization", &[&wide, &scale]);
    sketch.graph.node[1].output.push("mean".into());
    let negated = sketch.op("Neg", &["mean"]);
    let narrow = sketch.with("Cast", &[&normal], vec![int("to", Type::Float16 as i64)]);
    let actual = sketch.output(&negated).output(&narrow).output(&normal).run()?;
    ensure!(
        actual
            == [
                floats(&[-2.0]),
                list(&[-2.0, 2.0]).array(Type::Float16),
                list(&[-2.0, 2.0]).array(Type::Bfloat16)
            ]
    );
    Ok(())
}

/// A tenth of them are reductions, which do not fuse.
fn a_hundred_thousand_nodes() -> Result<()> {
    let mut sketch = Sketch::default();
    let (mut value, one) = (sketch.input(floats(&[0.0])), sketch.constant(&floats(&[1.0])));
    for number in 0..100_000 {
        value = if number % 10 == 0 {
            sketch.op("ReduceMax", &[&value])
        } else {
            sketch.op("Add", &[&value, &one])
        };
    }
    let model = cpu().load_model(&sketch.output(&value).bytes(), None)?;
    ensure!(
        model.prepare(&lend(&model, &sketch.inputs))?.scratch_bytes() < 1 << 20,
        "the scratch is not reused"
    );
    list(&[90_000.0]).compare(&run(&model, &sketch.inputs)?[0], 0.0)
}

pub fn add(suite: &mut Suite) {
    macro_rules! tests {
        ($($name:ident)*) => { $(suite.add(concat!("graphs/importing/", stringify!($name)), $name);)* };
    }
    tests! {
        a_hundred_thousand_nodes functions_are_inlined an_if_follows_the_shapes
        shapes_that_depend_on_data initializers_of_every_form the_highest_import_counts an_old_axis_of_broadcasting
        faults_name_their_node half_precision_around_a_sum a_narrowing_cast_always_rounds a_norm_with_its_mean_and_other_types
    }
}
