//! Small products of few rows, which compute the RMS norm or the map that gives their left factor.

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use super::weights::add_packed;
use crate::harness::model::{Sketch, int, real};
use crate::harness::{Suite, context, on_cpu};

/// Large enough to change the results.
const EPSILON: f32 = 0.25;

#[derive(Clone, Copy, Debug)]
enum Left {
    Norm,
    Gate,
}

fn normalised(x: &Plain, scale: &Plain) -> Plain {
    let squares = x.map(|value| value * value).mean(x.shape.len() - 1);
    x.zip(&squares, |value, square| value / (square + f64::from(EPSILON)).sqrt())
        .zip(scale, |value, scale| value * scale)
}

/// Adds a left factor of some shape, and gives its name and its values.
fn add_left(
    sketch: &mut Sketch,
    random: &mut Pcg64,
    left: Left,
    dtype: Type,
    shape: &[i64],
) -> (String, Plain) {
    let x = Plain::random(random, shape);
    let input = sketch.input(x.array(dtype));
    match left {
        Left::Norm => {
            let scale = Plain::random(random, &shape[shape.len() - 1..]);
            let constant = sketch.constant(&scale.array(dtype));
            (
                sketch.with("RMSNormalization", &[&input, &constant], vec![real("epsilon", EPSILON)]),
                normalised(&x, &scale),
            )
        }
        Left::Gate => {
            let up = Plain::random(random, shape);
            let (other, active) = (sketch.input(up.array(dtype)), sketch.op("Swish", &[&input]));
            (sketch.op("Mul", &[&active, &other]), x.zip(&up, |gate, up| gate / (1.0 + (-gate).exp()) * up))
        }
    }
}

fn several(seed: u64, left: Left, forced: &str) -> Result<()> {
    let random = &mut Pcg64::seed_from_u64(seed);
    for (dtype, bits) in
        [(Type::Float16, None), (Type::Float32, None), (Type::Float16, Some(4)), (Type::Float32, Some(8))]
    {
        let mut among = |choices: &[i64]| *choices.choose(random).unwrap();
        let (batch, rows, depth, columns) =
            (among(&[1, 2]), among(&[1, 2]), among(&[75, 96, 576]), among(&[3, 22, 72]));
        let mut sketch = Sketch::default();
        let (name, values) = add_left(&mut sketch, random, left, dtype, &[batch, rows, depth]);
        let weights = match bits {
            Some(bits) => {
                add_packed(&mut sketch, random, &name, dtype, [depth, columns, bits, 32], bits == 8)
            }
            None => {
                let weights = Plain::random(random, &[depth, columns]);
                let constant = sketch.constant(&weights.array(dtype));
                let product = sketch.op("MatMul", &[&name, &constant]);
                sketch.output(&product);
                weights
            }
        };
        let share = if dtype == Type::Float16 { 2e-3 } else { 1e-5 };
        let actual = sketch.run_on(context(), forced)?;
        values
            .times(&weights)
            .compare(&actual[0], share)
            .with_context(|| format!("{dtype}, {bits:?} bits, depth {depth}"))?;
        let keeps_its_norm = matches!(left, Left::Norm) && dtype != Type::Float16;
        ensure!(
            on_cpu() || sketch.steps()?.len() == 1 + usize::from(keeps_its_norm),
            "{:#?}",
            sketch.steps()?
        );
    }
    Ok(())
}

/// A norm over more than a row, and one that is an output too, must stay as they are.
fn other_norms_stay() -> Result<()> {
    let random = &mut Pcg64::seed_from_u64(1);
    let (x, weights) = (Plain::random(random, &[2, 8]), Plain::random(random, &[8, 5]));
    let (ones, list) = (Plain::new(&[1], |_| 1.0), Plain { shape: vec![16], values: x.values.clone() });
    let over_both = Plain { shape: x.shape.clone(), values: normalised(&list, &ones).values };
    for (axis, expected) in [(0, over_both), (1, normalised(&x, &ones))] {
        let mut sketch = Sketch::default();
        let input = sketch.input(x.array(Type::Float16));
        let [scale, constant] =
            [&Plain::new(&[8], |_| 1.0), &weights].map(|one| sketch.constant(&one.array(Type::Float16)));
        let norm = sketch.with(
            "RMSNormalization",
            &[&input, &scale],
            vec![real("epsilon", EPSILON), int("axis", axis)],
        );
        let product = sketch.op("MatMul", &[&norm, &constant]);
        sketch.output(&product);
        if axis == 1 {
            expected.compare(&sketch.output(&norm).run()?[1], 2e-3)?;
        }
        expected.times(&weights).compare(&sketch.run()?[0], 2e-3)?;
    }
    Ok(())
}

fn a_norm_of_huge_elements(dtype: Type, element: f64) -> Result<()> {
    let (mut sketch, filled) =
        (Sketch::default(), |shape: &[i64], value| Plain::new(shape, |_| value).array(dtype));
    let (x, scale, weights) = (
        sketch.input(filled(&[1, 8], element)),
        sketch.constant(&filled(&[8], 1.0)),
        sketch.constant(&filled(&[8, 4], 1.0)),
    );
    let norm = sketch.op("RMSNormalization", &[&x, &scale]);
    let product = sketch.op("MatMul", &[&norm, &weights]);
    Plain::new(&[1, 4], |_| 8.0).compare(&sketch.output(&product).run()?[0], 1e-5)
}

pub fn add(suite: &mut Suite) {
    // The forced kernel cannot run these, and must give way.
    for (seed, forced) in (0..).zip(["", "slices=1", "slices=64", "lines=2", "kernel=1,across=2"]) {
        for left in [Left::Norm, Left::Gate] {
            suite.add(format!("graphs/few_rows/{left:?}/{forced}"), move || several(seed, left, forced));
        }
    }
    for (dtype, element) in [(Type::Float16, 65504.0), (Type::Float32, 1e19)] {
        suite.add(format!("graphs/few_rows/huge/{dtype}"), move || a_norm_of_huge_elements(dtype, element));
    }
    suite.add("graphs/few_rows/other_norms_stay", other_norms_stay);
}
