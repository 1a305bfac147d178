//! Models whose shapes depend on data.

use anyhow::{Error, Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::{Model, Type};
use vkreduce_onnx::proto::{Attribute, Graph};
use vkreduce_tensor::Array;

use super::plain::Plain;
use crate::harness::model::{Sketch, int, integers, ints, lend, node, run, untyped};
use crate::harness::{Suite, context, host, on_cpu, refused};

fn places_of_nonzeros(x: &Plain) -> Plain {
    let mut found = Vec::new();
    Plain::new(&x.shape, |index| {
        found.extend((x.at(index) != 0.0).then(|| index.to_vec()));
        0.0
    });
    Plain::new(&[x.shape.len() as i64, found.len() as i64], |at| found[at[1] as usize][at[0] as usize] as f64)
}

/// One model sees many counts, among them none and all.
fn nonzero(dtype: Type) -> Result<()> {
    let (random, blank) = (&mut Pcg64::seed_from_u64(1), integers(dtype, &[1], [0]));
    let model = Sketch::single("NonZero", &[blank], Vec::new()).load(context(), "")?;
    let shapes: [&[i64]; 6] = [&[], &[0, 3], &[7], &[3, 1, 11], &[32, 32], &[5, 67, 131]];
    for (shape, share) in
        shapes.into_iter().flat_map(|shape| [0.0, 0.3, 0.3, 1.0].map(|share| (shape, share)))
    {
        let x = Plain::new(shape, |_| random.random_bool(share).into());
        ensure!(run(&model, &[x.array(dtype)])?[0] == places_of_nonzeros(&x).array(Type::Int64), "{shape:?}");
    }
    Ok(())
}

fn nan_is_not_zero() -> Result<()> {
    let x = Plain { shape: vec![4], values: vec![-0.0, f64::NAN, 0.0, -0.5] };
    ensure!(
        Sketch::single("NonZero", &[x.array(Type::Float32)], Vec::new()).run()?[0]
            == integers(Type::Int64, &[1, 2], [1, 3])
    );
    Ok(())
}

/// As a speech model: a convolution gives durations, their sum is a Range's limit, and a NonZero picks from that. The durations
/// are an output too, and are read again in the last stage.
fn three_stages() -> Result<Model> {
    let mut sketch = Sketch::default();
    let (x, weights) = (
        sketch.input(integers(Type::Float32, &[1], [0])),
        sketch.constant(&integers(Type::Float32, &[1, 1, 1], [2])),
    );
    let durations = sketch.op("Conv", &[&x, &weights]);
    let total = sketch.with("ReduceSum", &[&durations], vec![int("keepdims", 0)]);
    let [zero, one, three] = [0, 1, 3].map(|number| sketch.constant(&integers(Type::Float32, &[], [number])));
    let times = sketch.op("Range", &[&zero, &total, &one]);
    let rests = sketch.with("Mod", &[&times, &three], vec![int("fmod", 1)]);
    let (places, longest) =
        (sketch.op("NonZero", &[&rests]), sketch.with("ReduceMax", &[&durations], vec![int("keepdims", 0)]));
    let picked = sketch.op("Gather", &[&times, &places]);
    let result = sketch.op("Add", &[&picked, &longest]);
    Ok(sketch.output(&result).output(&durations).load(context(), "")?)
}

fn each_run_has_its_own_shapes() -> Result<()> {
    let model = three_stages()?;
    ensure!(!model.inputs()[0].decides_shapes, "the convolution would run on the host");
    for halves in [[1, 2, 4], [0, 0, 0], [4, 2, 1], [900, 3000, 7], [1, 2, 4]] {
        let (total, longest) = (2 * halves.iter().sum::<i128>(), 2 * halves.iter().max().unwrap());
        let expected = Vec::from_iter((0..total).filter(|time| time % 3 != 0).map(|time| time + longest));
        let actual = run(&model, &[integers(Type::Float32, &[1, 1, 3], halves)])?;
        ensure!(actual[0] == integers(Type::Float32, &[1, expected.len() as i64], expected), "{halves:?}");
        ensure!(actual[1] == integers(Type::Float32, &[1, 1, 3], halves.map(|half| 2 * half)));
    }
    Ok(())
}

fn a_binding_outlives_its_stages() -> Result<()> {
    let (model, x) = (three_stages()?, [integers(Type::Float32, &[1, 1, 1], [2])]);
    let (input, outputs) =
        (context().upload(x[0].bytes())?, [context().allocate(8)?, context().allocate(4)?]);
    let binding = model
        .prepare_in_stages(&lend(&model, &x), &[&input])?
        .bind(&[&input], &[&outputs[0], &outputs[1]])?;
    drop(model);
    context().run(&[&binding])?;
    ensure!(outputs[0].download()? == integers(Type::Float32, &[2], [5, 6]).bytes());
    Ok(())
}

/// The condition is data, and so is a shape in one branch.
fn branches() -> Result<()> {
    let branch = |name: &str, nodes, output: &str| Attribute {
        name: name.into(),
        g: Some(Box::new(Graph { node: nodes, output: vec![untyped(output)], ..Graph::default() })),
        ..Attribute::default()
    };
    let mut sketch = Sketch::default();
    let x = sketch.input(integers(Type::Float32, &[1], [0]));
    let pooled = sketch.with("MaxPool", &[&x], vec![ints("kernel_shape", &[3])]);
    let condition = sketch.with("Cast", &[&pooled], vec![int("to", Type::Bool as i64)]);
    let then =
        vec![node("Relu", &[&x], "kept", Vec::new()), node("NonZero", &["kept"], "places", Vec::new())];
    let otherwise = vec![node("Shape", &[&x], "shape", Vec::new())];
    let result = sketch.with(
        "If",
        &[&condition],
        vec![branch("then_branch", then, "places"), branch("else_branch", otherwise, "shape")],
    );
    let model = sketch.output(&result).load(context(), "")?;
    let of = |values: [i128; 3]| run(&model, &[integers(Type::Float32, &[1, 1, 3], values)]);
    ensure!(of([5, -1, 2])? == [integers(Type::Int64, &[3, 2], [0, 0, 0, 0, 0, 2])]);
    ensure!(of([0, -1, 0])? == [integers(Type::Int64, &[3], [1, 1, 3])]);
    Ok(())
}

fn recording_is_refused_with_the_node_named() -> Result<()> {
    let x: [Array; 1] = [integers(Type::Float32, &[3], [1, 0, 2])];
    let (sketch, device) =
        (Sketch::single("NonZero", &x, Vec::new()), if on_cpu() { context() } else { host::context() });
    let model = sketch.load(device, "")?;
    refused(
        model.prepare(&lend(&model, &x)),
        &["the NonZero node", "depends on data", "cannot be recorded"],
    )?;
    if !on_cpu() {
        let buffer = host::gpu().buffer(12).map_err(Error::from_boxed)?;
        // SAFETY: the buffer is of that device.
        let outcome = unsafe { model.prepare_in_stages_with(&lend(&model, &x), &[host::whole(&buffer)]) };
        refused(outcome, &["the plugin's own device"])?;
    }
    Ok(())
}

/// Older exporters write a range so.
fn a_nonzero_of_a_shape_needs_no_stage() -> Result<()> {
    let mut sketch = Sketch::default();
    let x = sketch.input(integers(Type::Float32, &[5000], 0..5000));
    let (shape, one) = (sketch.op("Shape", &[&x]), sketch.list(&[1]));
    let ones = sketch.op("Expand", &[&one, &shape]);
    let places = sketch.op("NonZero", &[&ones]);
    sketch.output(&places).steps()?;
    ensure!(sketch.run()?[0] == integers(Type::Int64, &[1, 5000], 0..5000));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for dtype in [Type::Bool, Type::Float16, Type::Int64] {
        suite.add(format!("graphs/stages/nonzero/{dtype}"), move || nonzero(dtype));
    }
    suite.add("graphs/stages/nan_is_not_zero", nan_is_not_zero);
    suite.add("graphs/stages/each_run_has_its_own_shapes", each_run_has_its_own_shapes);
    suite.add("graphs/stages/a_binding_outlives_its_stages", a_binding_outlives_its_stages);
    suite.add("graphs/stages/branches", branches);
    suite.add(
        "graphs/stages/recording_is_refused_with_the_node_named",
        recording_is_refused_with_the_node_named,
    );
    suite.add("graphs/stages/a_nonzero_of_a_shape_needs_no_stage", a_nonzero_of_a_shape_needs_no_stage);
}
