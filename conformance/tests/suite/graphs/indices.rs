//! Gathers and scatters: indices that are out of range or repeat, and tensors that are larger than one binding.

use anyhow::{Result, ensure};
use vkreduce_api::{Context, Type};
use vkreduce_tensor::Array;

use super::plain::Plain;
use crate::harness::model::{Sketch, int, integers, ints, lend, text};
use crate::harness::{Suite, context, need_type, on_cpu, options, plugin, refused};

const FAR: [i128; 4] = [4, -5, i64::MAX as i128, (1 << 32) + 1];

/// Runs with the data and the output among other bytes. Gives the output, whose neighbours must not have changed.
fn among_other_bytes(sketch: &Sketch, op_type: &str) -> Result<Vec<u8>> {
    const MARGIN: usize = 4096;
    let model = context().load_model(&sketch.bytes(), None)?;
    let prepared = model.prepare(&lend(&model, &sketch.inputs))?;
    let padded = |data: &[u8]| context().upload(&[data, &[0x5a; MARGIN]].concat());
    let inputs = sketch.inputs.iter().map(|array| padded(array.bytes())).collect::<Result<Vec<_>, _>>()?;
    let output = padded(&vec![0x5a; prepared.outputs()[0].bytes() as usize])?;
    let binding = prepared.bind(&Vec::from_iter(&inputs), &[&output])?;
    refused(context().run(&[&binding]), &[&format!("the {op_type} node"), "an index is out of range"])?;
    let mut bytes = output.download()?;
    ensure!(bytes.split_off(bytes.len() - MARGIN) == [0x5a; MARGIN], "it wrote past its output");
    // The report is not left over for the next run.
    inputs[1].write(0, &vec![0; sketch.inputs[1].bytes().len()])?;
    context().run(&[&binding])?;
    Ok(bytes)
}

fn out_of_range(op_type: &'static str) -> Result<()> {
    let data = integers(Type::Int32, &[4], [10, 11, 12, 13]);
    let shape: &[i64] = if op_type.ends_with("ND") { &[5, 1] } else { &[5] };
    let mut inputs = vec![data, integers(Type::Int64, shape, [-3].into_iter().chain(FAR))];
    let scatters = op_type.starts_with("Scatter");
    inputs.extend(scatters.then(|| integers(Type::Int32, &[5], 1..6)));
    let expected: &[i32] = if scatters { &[10, 1, 12, 13] } else { &[11, 0, 0, 0, 0] };
    ensure!(
        among_other_bytes(&Sketch::single(op_type, &inputs, Vec::new()), op_type)?
            == bytemuck::cast_slice::<_, u8>(expected)
    );
    Ok(())
}

/// More updates than one dispatch combines, and in narrow types several results in one word.
fn repeated_indices(dtype: Type) -> Result<()> {
    need_type(dtype)?;
    const UPDATES: i64 = 70_000;
    let indices = Plain::new(&[UPDATES, 3], |index| ((index[0] * 7 + index[1]) % 5) as f64);
    let updates = Plain::new(&[UPDATES, 3], |index| f64::from(index[0] % 1001 == 0));
    let mut expected = Plain::new(&[5, 3], |index| index[0] as f64);
    let inputs = [expected.array(dtype), indices.array(Type::Int32), updates.array(dtype)];
    (0..indices.values.len())
        .for_each(|at| expected.values[indices.values[at] as usize * 3 + at % 3] += updates.values[at]);
    expected
        .compare(&Sketch::single("ScatterElements", &inputs, vec![text("reduction", "add")]).run()?[0], 0.0)
}

/// A mask that is put together from constants, as Swin's is, costs no step of its own.
fn a_scatter_of_constants_is_folded() -> Result<()> {
    const SIDE: i64 = 56;
    let (mut sketch, x) = (Sketch::default(), Plain::new(&[SIDE, SIDE], |at| (at[0] - at[1]) as f64));
    let mut filled = |value: f64, rows: i64| {
        let (one, shape) = (Plain::new(&[1], |_| value).array(Type::Float32), sketch.list(&[rows, SIDE]));
        let one = sketch.constant(&one);
        sketch.op("Expand", &[&one, &shape])
    };
    let (zeros, sevens) = (filled(0.0, SIDE), filled(7.0, 49));
    let rows = sketch.constant(&integers(Type::Int64, &[49, 1], 3..52));
    let (mask, input) =
        (sketch.op("ScatterND", &[&zeros, &rows, &sevens]), sketch.input(x.array(Type::Float32)));
    let sum = sketch.op("Add", &[&input, &mask]);
    let expected = Plain::new(&x.shape, |at| x.at(at) + if (3..52).contains(&at[0]) { 7.0 } else { 0.0 });
    expected.compare(&sketch.output(&sum).run()?[0], 0.0)?;
    let steps = sketch.steps()?;
    ensure!(steps.len() == 1, "{}", steps.join("\n"));
    Ok(())
}

fn pads_longer_than_the_axis() -> Result<()> {
    let inputs = [integers(Type::Int8, &[4], 1..5), integers(Type::Int64, &[2], [7, -1])];
    let expectations = [
        ("reflect", [2, 3, 2, 1, 2, 3, 2, 1, 2, 3]),
        ("wrap", [3, 1, 2, 3, 1, 2, 3, 1, 2, 3]),
        ("edge", [1, 1, 1, 1, 1, 1, 1, 1, 2, 3]),
    ];
    for (mode, expected) in expectations {
        ensure!(
            Sketch::single("Pad", &inputs, vec![text("mode", mode)]).run()?[0]
                == integers(Type::Int8, &[10], expected),
            "{mode}"
        );
    }
    Ok(())
}

fn with_small_bindings() -> Result<Context> {
    let mut options = options();
    options.restrict =
        Some(options.restrict.map_or("least_limits=1".into(), |others| format!("{others},least_limits=1")));
    Ok(plugin().create_context(options)?)
}

/// A table of 160 MiB, where a binding has 128.
fn larger_than_a_binding() -> Result<()> {
    const ROWS: i64 = 10_240;
    const COLUMNS: i64 = 4096;
    let element = |row: i64, column: i64| ((row * 3 + column) % 11) as f32;
    let elements: Vec<_> =
        (0..ROWS * COLUMNS).map(|index| element(index / COLUMNS, index % COLUMNS)).collect();
    let (mut sketch, picks) = (Sketch::default(), [0, 8191, 8192, ROWS - 1]);
    let table = sketch.input(Array::new(
        Type::Float32,
        vec![ROWS, COLUMNS],
        bytemuck::cast_slice(&elements).to_vec(),
    )?);
    let rows = sketch.input(integers(Type::Int64, &[4], picks.map(i128::from)));
    let ones = sketch.input(Plain::new(&[1, ROWS], |_| 1.0).array(Type::Float32));
    let (gathered, sums) = (sketch.op("Gather", &[&table, &rows]), sketch.op("MatMul", &[&ones, &table]));
    let (negated, tuples) =
        (sketch.op("Neg", &[&gathered]), sketch.input(integers(Type::Int64, &[4, 1], picks.map(i128::from))));
    let scattered = sketch.op("ScatterND", &[&table, &tuples, &negated]);
    let turned = sketch.with("Transpose", &[&scattered], vec![ints("perm", &[1, 0])]);
    let again = sketch.with("Gather", &[&turned, &rows], vec![int("axis", 1)]);
    let actual = sketch.output(&gathered).output(&sums).output(&again).run_on(&with_small_bindings()?, "")?;
    let picked = Plain::new(&[4, COLUMNS], |index| element(picks[index[0] as usize], index[1]).into());
    picked.compare(&actual[0], 0.0)?;
    Plain::new(&[1, COLUMNS], |index| (0..ROWS).map(|row| f64::from(element(row, index[1]))).sum())
        .compare(&actual[1], 0.0)?;
    picked.map(|value| -value).transposed(&[1, 0]).compare(&actual[2], 0.0)
}

pub fn add(suite: &mut Suite) {
    if !on_cpu() {
        suite.add("graphs/indices/larger_than_a_binding", larger_than_a_binding);
    }
    for op_type in ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"] {
        suite.add(format!("graphs/indices/out_of_range/{op_type}"), move || out_of_range(op_type));
    }
    for dtype in [Type::Float32, Type::Float16, Type::Float64, Type::Uint8, Type::Int64] {
        suite.add(format!("graphs/indices/repeated/{dtype}"), move || repeated_indices(dtype));
    }
    suite.add("graphs/indices/a_scatter_of_constants_is_folded", a_scatter_of_constants_is_folded);
    suite.add("graphs/indices/pads_longer_than_the_axis", pads_longer_than_the_axis);
}
