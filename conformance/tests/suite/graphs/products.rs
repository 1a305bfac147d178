//! Matrix products of awkward sizes, with every tile and every way for the factors to lie.

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::abi::VKR_FEATURE_BFLOAT16_MATRIX;
use vkreduce_api::{Precision, Type};

use super::plain::Plain;
use crate::harness::model::{Sketch, ints};
use crate::harness::{Suite, context, need_cooperative_matrices, need_feature, need_type, on_cpu};

/// As many as any device has for one kernel.
pub const MOST_TILES: u64 = 14;

pub const PLAIN: &str = "kernel=1";
pub const COOPERATIVE: &str = "kernel=2";
const FEW_ROWS: &str = "kernel=3";

/// A factor that half of the time is stored transposed.
fn factor(sketch: &mut Sketch, random: &mut Pcg64, plain: &Plain, dtype: Type) -> String {
    if random.random() {
        return sketch.input(plain.array(dtype));
    }
    let mut order = Vec::from_iter(0..plain.shape.len() as i64);
    order.swap(plain.shape.len() - 2, plain.shape.len() - 1);
    let stored = sketch.input(plain.transposed(&order).array(dtype));
    sketch.with("Transpose", &[&stored], vec![ints("perm", &order)])
}

/// The factors are whole, so that every order of the sums is exact.
fn one(random: &mut Pcg64, dtype: Type, forced: &str) -> Result<()> {
    let sizes: [&[i64]; 3] = [&[8, 16, 40, 64, 136, 264], &[4, 16, 36, 64, 132], &[1, 2, 3, 8, 33, 70, 129]];
    let sizes = sizes.choose(random).unwrap();
    let [rows, depth, columns] = [(); 3].map(|()| *sizes.choose(random).unwrap());
    let batches: [(&[i64], &[i64]); 4] = [(&[], &[]), (&[3], &[]), (&[2], &[2]), (&[2, 3], &[2, 1])];
    let (left_batch, right_batch) = *batches.choose(random).unwrap();
    let mut whole = |shape: &[i64]| {
        Plain::random(random, shape)
            .map(|value| if dtype.is_float() || dtype.is_signed() { value } else { value.abs() }.round())
    };
    let (left, right, bias) = (
        whole(&[left_batch, &[rows, depth]].concat()),
        whole(&[right_batch, &[depth, columns]].concat()),
        whole(&[columns]),
    );
    let mut sketch = Sketch::default();
    let (a, b) = (factor(&mut sketch, random, &left, dtype), factor(&mut sketch, random, &right, dtype));
    let (product, added) = (sketch.op("MatMul", &[&a, &b]), sketch.constant(&bias.array(dtype)));
    let biased = sketch.op("Add", &[&product, &added]);
    let result = sketch.op("Relu", &[&biased]);
    sketch.precision = if forced.contains(COOPERATIVE) { Precision::Half } else { Precision::Full };
    let actual = sketch.output(&result).run_on(context(), forced)?;
    let expected = left.times(&right).zip(&bias, |product, bias| (product + bias).max(0.0));
    ensure!(actual[0] == expected.array(dtype), "{:?} times {:?}", left.shape, right.shape);
    Ok(())
}

fn several(seed: u64, dtype: Type, forced: &str) -> Result<()> {
    need_type(dtype)?;
    if forced.contains(COOPERATIVE) {
        need_cooperative_matrices()?;
    }
    let random = &mut Pcg64::seed_from_u64(seed);
    (0..5).try_for_each(|_| one(random, dtype, forced))
}

/// More terms than one workgroup takes. In float16 the running sum passes 65504, and the result does not.
fn long_sums(dtype: Type) -> Result<()> {
    const DEPTH: i64 = 140_001;
    let left = Plain::new(
        &[2, DEPTH],
        |index| if index[1] <= DEPTH / 2 { 1.0 } else { -1.0 } * (index[0] + 1) as f64,
    );
    let right = Plain::new(&[DEPTH, 3], |index| (index[1] + 1) as f64);
    let actual = Sketch::single("MatMul", &[left.array(dtype), right.array(dtype)], Vec::new()).run()?;
    left.times(&right).compare(&actual[0], 0.0)
}

/// The terms that fill a tile up are zeros, and never a neighbour's infinity times zero.
fn an_infinity_stays_in_its_row(forced: &str) -> Result<()> {
    let left = Plain::new(&[3, 5], |index| if index == [1, 4] { f64::INFINITY } else { 1.0 });
    let right = Plain::new(&[5, 2], |_| 2.0);
    let sketch =
        Sketch::single("MatMul", &[left.array(Type::Float16), right.array(Type::Float16)], Vec::new());
    ensure!(sketch.run_on(context(), forced)?[0] == left.times(&right).array(Type::Float16));
    Ok(())
}

/// 2049 is the first whole number that float16 lacks.
fn float32_is_rounded_only_on_request() -> Result<()> {
    let (left, right) = (Plain::new(&[32, 16], |_| 2049.0), Plain::new(&[16, 32], |_| 1.0));
    let mut sketch =
        Sketch::single("MatMul", &[left.array(Type::Float32), right.array(Type::Float32)], Vec::new());
    left.times(&right).compare(&sketch.run()?[0], 0.0)?;
    sketch.precision = Precision::Half;
    let term = if need_cooperative_matrices().is_ok() { 2048.0 } else { 2049.0 };
    Plain::new(&[32, 32], |_| 16.0 * term).compare(&sketch.run()?[0], 0.0)
}

fn no_terms_give_zeros() -> Result<()> {
    let [left, right, zeros] = [[2, 0], [0, 3], [2, 3]].map(|shape| Plain::new(&shape, |_| 0.0));
    zeros
        .compare(
            &Sketch::single("MatMul", &[left.array(Type::Float32), right.array(Type::Float32)], Vec::new())
                .run()?[0],
            0.0,
        )
        .context("zeros")
}

pub fn add(suite: &mut Suite) {
    for tile in (1..=MOST_TILES).filter(|_| !on_cpu()) {
        let (either, slices) = ([Type::Float16, Type::Float32][tile as usize % 2], 1 << (tile % 9));
        let kernels = [
            ("plain", Type::Float32, format!("{PLAIN},tile={tile}")),
            ("cooperative", Type::Float16, format!("{COOPERATIVE},tile={tile}")),
            ("few_rows", either, format!("{FEW_ROWS},slices={slices}")),
        ];
        for (name, dtype, forced) in kernels {
            suite.add(format!("graphs/products/{name}/{tile}"), move || several(tile, dtype, &forced));
        }
    }
    suite.add("graphs/products/cooperative/rounded", || several(99, Type::Float32, COOPERATIVE));
    for tile in [1, 3] {
        suite.add(format!("graphs/products/cooperative/bfloat16/{tile}"), move || {
            need_feature(VKR_FEATURE_BFLOAT16_MATRIX, "bfloat16 matrices")?;
            several(tile, Type::Bfloat16, &format!("{COOPERATIVE},tile={tile}"))
        });
    }
    suite.add("graphs/products/float32_is_rounded_only_on_request", float32_is_rounded_only_on_request);
    for dtype in [
        Type::Float32,
        Type::Float16,
        Type::Bfloat16,
        Type::Float64,
        Type::Int32,
        Type::Uint32,
        Type::Int64,
        Type::Uint64,
    ] {
        suite.add(format!("graphs/products/{dtype}"), move || several(100 + dtype as u64, dtype, ""));
    }
    for dtype in [Type::Float16, Type::Int32] {
        suite.add(format!("graphs/products/long_sums/{dtype}"), move || long_sums(dtype));
    }
    for forced in [PLAIN, COOPERATIVE, FEW_ROWS] {
        suite.add(format!("graphs/products/an_infinity_stays_in_its_row/{forced}"), || {
            an_infinity_stays_in_its_row(forced)
        });
    }
    suite.add("graphs/products/no_terms_give_zeros", no_terms_give_zeros);
}
