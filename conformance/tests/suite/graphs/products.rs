//! Matrix products of awkward sizes, with every tile and every way for the factors to lie.

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use crate::harness::model::{Sketch, ints};
use crate::harness::{Skip, Suite, context, need_type, on_cpu};

/// As many as any device has.
const MOST_TILES: u64 = 14;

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
    let sizes: &[i64] = if random.random() { &[4, 16, 36, 64, 132] } else { &[1, 2, 3, 8, 33, 70, 129] };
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
    let actual = match sketch.output(&result).run_on(context(), forced) {
        Err(error) if error.message.contains("no such tile") => {
            return Err(Skip("the device has fewer tiles".into()).into());
        }
        outcome => outcome?,
    };
    let expected = left.times(&right).zip(&bias, |product, bias| (product + bias).max(0.0));
    ensure!(actual[0] == expected.array(dtype), "{:?} times {:?}", left.shape, right.shape);
    Ok(())
}

fn several(seed: u64, dtype: Type, forced: &str) -> Result<()> {
    need_type(dtype)?;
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
fn an_infinity_stays_in_its_row() -> Result<()> {
    let left = Plain::new(&[3, 5], |index| if index == [1, 4] { f64::INFINITY } else { 1.0 });
    let right = Plain::new(&[5, 2], |_| 2.0);
    let actual =
        Sketch::single("MatMul", &[left.array(Type::Float32), right.array(Type::Float32)], Vec::new())
            .run()?;
    ensure!(actual[0] == left.times(&right).array(Type::Float32));
    Ok(())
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
        suite.add(format!("graphs/products/tile_{tile}"), move || {
            several(tile, Type::Float32, &format!("tile={tile}"))
        });
    }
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
    suite.add("graphs/products/an_infinity_stays_in_its_row", an_infinity_stays_in_its_row);
    suite.add("graphs/products/no_terms_give_zeros", no_terms_give_zeros);
}
