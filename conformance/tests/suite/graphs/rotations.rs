//! A rotary embedding as exporters spell it out is one step.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use crate::harness::Suite;
use crate::harness::model::{Sketch, int, ints};

const WIDTH: i64 = 12;

/// x cos + turned(x) sin, where the two elements of a pair adjoin or are half a head apart. With a sign of -1 it turns the
/// other way.
fn check(is_interleaved: bool, sign: f64, dtype: Type) -> Result<()> {
    let (random, mut sketch) = (&mut Pcg64::seed_from_u64(1), Sketch::default());
    let [stored, cosines, sines] =
        [&[2, 5, 3, WIDTH][..], &[5, WIDTH], &[5, WIDTH]].map(|shape| Plain::random(random, shape));
    let [input, cos, sin] = [&stored, &cosines, &sines].map(|plain| sketch.input(plain.array(dtype)));
    let x = sketch.with("Transpose", &[&input], vec![ints("perm", &[0, 2, 1, 3])]);
    let mut half = |start: i64, end: i64| {
        let [starts, ends, axes, steps] =
            [start, end, 3, 1 + i64::from(is_interleaved)].map(|number| sketch.list(&[number]));
        let (half, last) = (sketch.op("Slice", &[&x, &starts, &ends, &axes, &steps]), sketch.list(&[4]));
        if is_interleaved { sketch.op("Unsqueeze", &[&half, &last]) } else { half }
    };
    let (first, second) = if is_interleaved {
        (half(0, WIDTH), half(1, WIDTH))
    } else {
        (half(0, WIDTH / 2), half(WIDTH / 2, WIDTH))
    };
    let parts = if sign > 0.0 {
        [sketch.op("Neg", &[&second]), first]
    } else {
        [second, sketch.op("Neg", &[&first])]
    };
    let (joined, shape) = (
        sketch.with("Concat", &[&parts[0], &parts[1]], vec![int("axis", -1)]),
        sketch.list(&[2, 3, 5, WIDTH]),
    );
    let turned = sketch.op("Reshape", &[&joined, &shape]);
    let (kept, swapped) = (sketch.op("Mul", &[&x, &cos]), sketch.op("Mul", &[&turned, &sin]));
    let result = sketch.op("Add", &[&kept, &swapped]);

    let (x, apart) = (stored.transposed(&[0, 2, 1, 3]), if is_interleaved { 1 } else { WIDTH / 2 });
    let expected = Plain::new(&x.shape, |index| {
        let is_first = index[3] / apart % 2 == 0;
        let partner = if is_first {
            -x.at_with(index, 3, index[3] + apart)
        } else {
            x.at_with(index, 3, index[3] - apart)
        };
        x.at(index) * cosines.at(index) + sign * partner * sines.at(index)
    });
    expected.compare(&sketch.output(&result).run()?[0], 1e-3)?;
    let steps = sketch.steps()?;
    ensure!(steps.len() == 1, "{}", steps.join("\n"));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for (name, is_interleaved) in [("halves", false), ("interleaved", true)] {
        for (sign, dtype) in [(1.0, Type::Float32), (-1.0, Type::Float16)] {
            suite.add(format!("graphs/rotations/{name}/{dtype}"), move || check(is_interleaved, sign, dtype));
        }
    }
}
