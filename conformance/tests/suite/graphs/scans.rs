//! CumSum and CumProd.

use anyhow::{Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;
use vkreduce_tensor::Array;

use super::plain::Plain;
use super::windows::whole;
use crate::harness::model::{Sketch, int, integers};
use crate::harness::{Suite, context, need_type};
use crate::properties::rounds;

#[derive(Clone, Copy, Debug, Default)]
struct Scan {
    axis: usize,
    multiplies: bool,
    is_exclusive: bool,
    is_reversed: bool,
}

impl Scan {
    fn run(self, x: Array, forced: &str) -> Result<Array> {
        let attributes =
            vec![int("exclusive", self.is_exclusive.into()), int("reverse", self.is_reversed.into())];
        let inputs = [x, integers(Type::Int32, &[], [self.axis as i128])];
        Ok(Sketch::single(if self.multiplies { "CumProd" } else { "CumSum" }, &inputs, attributes)
            .run_on(context(), forced)?
            .remove(0))
    }

    fn expected(self, x: &Plain) -> Plain {
        let (mut result, length) = (x.clone(), x.shape[self.axis]);
        Plain::new(&x.shape_with(self.axis, 1), |start| {
            let (mut index, mut total) = (start.to_vec(), f64::from(self.multiplies));
            for step in 0..length {
                index[self.axis] = if self.is_reversed { length - 1 - step } else { step };
                let next = if self.multiplies { total * x.at(&index) } else { total + x.at(&index) };
                (result.values[x.position(&index)], total) =
                    (if self.is_exclusive { total } else { next }, next);
            }
            0.0
        });
        result
    }
}

/// Whole terms and factors of 1 and -1 are exact in any order.
fn one(random: &mut Pcg64, dtype: Type, forced: &str) -> Result<()> {
    let mut shape =
        Vec::from_iter((0..random.random_range(1..=3)).map(|_| *[1, 2, 5, 37].choose(random).unwrap()));
    let scan = Scan {
        axis: random.random_range(0..shape.len()),
        multiplies: random.random(),
        is_exclusive: random.random(),
        is_reversed: random.random(),
    };
    shape[scan.axis] = 1;
    let lengths: &[i64] =
        if shape.iter().product::<i64>() > 40 { &[1, 8, 77] } else { &[0, 7, 64, 1031, 9000] };
    shape[scan.axis] = *lengths.choose(random).unwrap();
    let x = whole(random, &shape).map(|value| if scan.multiplies { 1f64.copysign(value) } else { value });
    scan.expected(&x)
        .compare(&scan.run(x.array(dtype), forced)?, 0.0)
        .map_err(|error| error.context(format!("{scan:?}")))
}

/// A plain sum of these stalls or drifts. Each result is within one unit of its last place.
fn long_sums_keep_their_digits() -> Result<()> {
    let x = Plain::new(&[1_000_003], |index| if index[0] == 0 { 1e7 } else { 0.1f32.into() });
    let (actual, expected) = (Scan::default().run(x.array(Type::Float32), "")?, Scan::default().expected(&x));
    ensure!(
        actual
            .numbers()
            .zip(expected.values)
            .all(|(actual, expected)| (actual.real() - expected).abs() <= 1.0)
    );
    Ok(())
}

fn hard_values() -> Result<()> {
    let of = |multiplies, values: &[f64]| {
        let x = Plain { shape: vec![values.len() as i64], values: values.to_vec() }.array(Type::Float32);
        anyhow::Ok(Vec::from_iter(
            Scan { multiplies, ..Scan::default() }.run(x, "")?.numbers().map(|number| number.real()),
        ))
    };
    let sums = format!("{:?}", of(false, &[1.0, f64::INFINITY, 2.0, f64::NEG_INFINITY, 3.0])?);
    ensure!(sums == "[1.0, inf, inf, NaN, NaN]", "{sums}");
    // The last three are another invocation's, and their own product is past float32.
    let factors = [[1.0; 7].as_slice(), &[-120, 100, 100, 3].map(|twos| 2f64.powi(twos))].concat();
    ensure!(of(true, &factors)?[7..] == [-120, -20, 80, 83].map(|twos| 2f64.powi(twos)));
    let wrapped = Scan::default().run(integers(Type::Int32, &[2], [i32::MAX.into(), 1]), "")?;
    ensure!(wrapped == integers(Type::Int32, &[2], [i32::MAX.into(), i32::MIN.into()]));
    Ok(())
}

fn a_row_has_the_same_bits_in_any_batch() -> Result<()> {
    for (length, multiplies) in [(100, false), (20_001, false), (20_001, true)] {
        let rows = Plain::new(&[5, length], |index| {
            1.0 + ((index[0] * length + index[1]) as f64).sin() / 7.0 + 0.005
        });
        let (scan, last) = (
            Scan { axis: 1, multiplies, ..Scan::default() },
            Plain::new(&[1, length], |index| rows.at(&[4, index[1]])),
        );
        let (all, alone) =
            (scan.run(rows.array(Type::Float32), "")?, scan.run(last.array(Type::Float32), "")?);
        ensure!(all.bytes().ends_with(alone.bytes()), "{length}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for dtype in [Type::Float32, Type::Float16, Type::Float64, Type::Int32, Type::Int64] {
        suite.add(format!("graphs/scans/{dtype}"), move || {
            need_type(dtype)?;
            let random = &mut Pcg64::seed_from_u64(dtype as u64);
            ["", "scan_whole=1"]
                .into_iter()
                .cycle()
                .take(8 * rounds() as usize)
                .try_for_each(|forced| one(random, dtype, forced))
        });
    }
    suite.add("graphs/scans/long_sums_keep_their_digits", long_sums_keep_their_digits);
    suite.add("graphs/scans/hard_values", hard_values);
    suite.add("graphs/scans/a_row_has_the_same_bits_in_any_batch", a_row_has_the_same_bits_in_any_batch);
}
