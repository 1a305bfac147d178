//! Products of constant weights: those that are packed when a model is loaded, joined, or of a few bits.

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use crate::harness::model::{Sketch, int, ints, lend};
use crate::harness::{Suite, context, need_cooperative_matrices, on_cpu};

/// From -2 to 2, so that every order of a product's sums is exact.
fn whole(random: &mut Pcg64, shape: &[i64]) -> Plain {
    Plain::random(random, shape).map(f64::round)
}

/// The weights are too large to stay on the host, and their lines are no whole vectors. A Gather reads them too.
fn packed_at_load(dtype: Type, rows: i64, forced: &str) -> Result<()> {
    let random = &mut Pcg64::seed_from_u64(rows as u64);
    let (x, weights) = (whole(random, &[rows, 77]), whole(random, &[77, 67]));
    let mut sketch = Sketch::default();
    let (input, constant, indices) = (
        sketch.input(x.array(dtype)),
        sketch.constant(&weights.array(dtype)),
        Plain::new(&[2], |index| 66.0 * index[0] as f64),
    );
    let (product, indices) =
        (sketch.op("MatMul", &[&input, &constant]), sketch.input(indices.array(Type::Int64)));
    let turned = sketch.with("Transpose", &[&constant], vec![ints("perm", &[1, 0])]);
    let columns = sketch.op("Gather", &[&turned, &indices]);
    let actual = sketch.output(&product).output(&columns).run_on(context(), forced)?;
    x.times(&weights).compare(&actual[0], 0.0)?;
    Plain::new(&[2, 77], |index| weights.at(&[index[1], 66 * index[0]])).compare(&actual[1], 0.0)?;
    ensure!(sketch.steps()?.len() == 2, "the table is copied: {:#?}", sketch.steps()?);
    Ok(())
}

/// Three products of one input, of which the second has no bias.
fn siblings(op_type: &str) -> Result<()> {
    let (random, mut sketch) = (&mut Pcg64::seed_from_u64(1), Sketch::default());
    let x = whole(random, &[5, 40]);
    let (input, mut expected) = (sketch.input(x.array(Type::Float32)), Vec::new());
    for (columns, has_a_bias) in [(120, true), (9, false), (30, true)] {
        let (weights, bias) = (
            whole(random, &[40, columns]),
            whole(random, &[columns]).map(|value| if has_a_bias { value } else { 0.0 }),
        );
        let added = if has_a_bias { sketch.constant(&bias.array(Type::Float32)) } else { String::new() };
        let result = if op_type == "Gemm" {
            let constant = sketch.constant(&weights.transposed(&[1, 0]).array(Type::Float32));
            sketch.with("Gemm", &[&input, &constant, &added], vec![int("transB", 1)])
        } else {
            let constant = sketch.constant(&weights.array(Type::Float32));
            let product = sketch.op("MatMul", &[&input, &constant]);
            if has_a_bias { sketch.op("Add", &[&added, &product]) } else { product }
        };
        sketch.output(&result);
        expected.push(x.times(&weights).zip(&bias, |product, bias| product + bias));
    }
    expected.iter().zip(sketch.run()?).try_for_each(|(expected, actual)| expected.compare(&actual, 0.0))?;
    let products = sketch.steps()?.iter().filter(|step| step.contains("Product")).count();
    ensure!(products == 1, "{:#?}", sketch.steps()?);
    Ok(())
}

/// Numbers of so many bits, packed along the last axis of a matrix.
fn bytes_of(numbers: &Plain, bits: i64) -> Plain {
    let (count, in_a_byte) = (numbers.shape[1], 8 / bits);
    Plain::new(&[numbers.shape[0], (count + in_a_byte - 1) / in_a_byte], |index| {
        let places = (0..in_a_byte).filter(|place| index[1] * in_a_byte + place < count);
        places
            .map(|place| {
                numbers.at(&[index[0], index[1] * in_a_byte + place]) * f64::from(1 << (place * bits))
            })
            .sum()
    })
}

/// Adds a MatMulNBits, and gives its real weights. The scales are powers of two, so those are exact in any type.
pub fn add_packed(
    sketch: &mut Sketch,
    random: &mut Pcg64,
    x: &str,
    dtype: Type,
    [depth, columns, bits, block]: [i64; 4],
    has_zero_points: bool,
) -> Plain {
    let (blocks, middle) = ((depth + block - 1) / block, f64::from(1 << (bits - 1)));
    let mut numbers = |shape: &[i64]| Plain::new(shape, |_| random.random_range(0..1 << bits).into());
    let (weights, zero_points) = (numbers(&[columns, blocks * block]), numbers(&[columns, blocks]));
    let scales = numbers(&[columns, blocks]).map(|number| (1.0 + number % 2.0) / middle);
    let mut stored = bytes_of(&weights, bits);
    stored.shape = vec![columns, blocks, block * bits / 8];
    let mut inputs =
        vec![x.into(), sketch.constant(&stored.array(Type::Uint8)), sketch.constant(&scales.array(dtype))];
    inputs.extend(has_zero_points.then(|| sketch.constant(&bytes_of(&zero_points, bits).array(Type::Uint8))));
    let attributes = vec![int("K", depth), int("N", columns), int("bits", bits), int("block_size", block)];
    let result = sketch.with(
        "com.microsoft.MatMulNBits",
        &Vec::from_iter(inputs.iter().map(String::as_str)),
        attributes,
    );
    sketch.output(&result);
    Plain::new(&[depth, columns], |index| {
        let group = [index[1], index[0] / block];
        (weights.at(&[index[1], index[0]]) - if has_zero_points { zero_points.at(&group) } else { middle })
            * scales.at(&group)
    })
}

/// Half of the time there are two products, which are joined.
fn few_bits(seed: u64, forced: &str) -> Result<()> {
    let (random, is_cooperative) = (&mut Pcg64::seed_from_u64(seed), forced == "kernel=2");
    if is_cooperative {
        need_cooperative_matrices()?;
    }
    for bits in [4, 8, 4, 2] {
        let mut among = |choices: &[i64]| *choices.choose(random).unwrap();
        let (rows, depth, columns, block) =
            (among(&[1, 3, 21]), among(&[32, 75, 192, 576]), among(&[1, 22, 72]), among(&[16, 32, 32, 128]));
        let (dtype, products) = (
            if is_cooperative || among(&[0, 1]) == 0 { Type::Float16 } else { Type::Float32 },
            among(&[1, 2]),
        );
        let (x, mut sketch, has_zero_points) =
            (whole(random, &[2, rows, depth]), Sketch::default(), random.random());
        let (input, sizes) = (sketch.input(x.array(dtype)), [depth, columns, bits, block]);
        let weights = Vec::from_iter(
            (0..products).map(|_| add_packed(&mut sketch, random, &input, dtype, sizes, has_zero_points)),
        );
        for (weights, actual) in weights.iter().zip(sketch.run_on(context(), forced)?) {
            ensure!(
                actual == x.times(weights).array(dtype),
                "{dtype}, {rows} rows, {sizes:?}, zero points: {has_zero_points}"
            );
        }
        let unpacking =
            sketch.steps().context("its steps")?.iter().filter(|step| step.contains("-bit weights")).count();
        ensure!(unpacking == usize::from(!on_cpu()), "{:#?}", sketch.steps()?);
    }
    Ok(())
}

/// It has more axes than the input, and is an output too. One other element makes it a weight.
fn a_mask_of_one_number_takes_no_memory() -> Result<()> {
    let x = whole(&mut Pcg64::seed_from_u64(1), &[70, 1]);
    for (last, is_a_weight) in [(3.0, false), (4.0, true)] {
        let mask = Plain::new(&[2, 70, 70], |index| if index == [1, 69, 69] { last } else { 3.0 });
        let mut sketch = Sketch::default();
        let (input, constant) =
            (sketch.input(x.array(Type::Float32)), sketch.constant(&mask.array(Type::Float32)));
        let sum = sketch.op("Add", &[&input, &constant]);
        let actual = sketch.output(&sum).output(&constant).run()?;
        mask.zip(&x, |mask, x| mask + x).compare(&actual[0], 0.0)?;
        mask.compare(&actual[1], 0.0)?;
        let model = sketch.load(context(), "")?;
        let plan = model.prepare(&lend(&model, &sketch.inputs))?.explain()?;
        ensure!(plan.contains("weights: 0 bytes") != is_a_weight, "{plan}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("graphs/weights/a_mask_of_one_number_takes_no_memory", a_mask_of_one_number_takes_no_memory);
    for (dtype, rows, lines) in [
        (Type::Float16, 1, 1),
        (Type::Float16, 3, 2),
        (Type::Float16, 40, 1),
        (Type::Float16, 41, 2),
        (Type::Float32, 42, 1),
        (Type::Float32, 43, 2),
    ] {
        suite.add(format!("graphs/weights/packed_at_load/{dtype}/{rows}"), move || {
            packed_at_load(dtype, rows, &format!("lines={lines}"))
        });
    }
    for op_type in ["MatMul", "Gemm"] {
        suite.add(format!("graphs/weights/siblings/{op_type}"), || siblings(op_type));
    }
    for (seed, forced) in (0..).zip(["", "kernel=1", "kernel=2", "kernel=3", "kernel=3,slices=2"]) {
        suite.add(format!("graphs/weights/few_bits/{forced}"), move || few_bits(seed, forced));
    }
}
