//! The operators that give random numbers.

use anyhow::{Result, ensure};
use vkreduce_api::Type;
use vkreduce_onnx::proto::Attribute;
use vkreduce_tensor::Array;

use super::plain::Plain;
use crate::harness::Suite;
use crate::harness::model::{Sketch, int, ints, real};

const COUNT: i64 = 100_000;

fn reals(array: &Array) -> Vec<f64> {
    array.numbers().map(|number| number.real()).collect()
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    values.sum::<f64>() / COUNT as f64
}

/// From two nodes with the same attributes.
fn two_draws(op_type: &str, attributes: Vec<Attribute>) -> Result<[Vec<f64>; 2]> {
    let mut sketch = Sketch::default();
    let like = sketch.input(Plain::new(&[100, COUNT / 100], |_| 0.0).array(Type::Float16));
    for _ in 0..2 {
        let result = sketch.with(
            op_type,
            &[&like],
            [attributes.clone(), vec![int("dtype", Type::Float32 as i64)]].concat(),
        );
        sketch.output(&result);
    }
    // As in two calls of one function.
    sketch.graph.node.iter_mut().for_each(|node| node.name = "noise".into());
    let results = sketch.run()?;
    ensure!(results == sketch.run()?, "a second run gave other numbers");
    Ok([reals(&results[0]), reals(&results[1])])
}

/// The seed 0 is SplitMix64's state 0, whose first outputs are published.
fn the_generator_is_splitmix64() -> Result<()> {
    let actual = Sketch::single("RandomUniform", &[], vec![ints("shape", &[3]), real("seed", 0.0)]).run()?;
    let expected = [0xe220_a839_7b1d_cdafu64, 0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f]
        .map(|bits| (bits >> 40) as f64 / 16_777_216.0);
    ensure!(reals(&actual[0]) == expected, "{:?}", reals(&actual[0]));
    Ok(())
}

/// Each bound is five standard errors.
fn uniform() -> Result<()> {
    let [first, second] =
        two_draws("RandomUniformLike", vec![real("low", -3.0), real("high", 7.0), real("seed", 5.0)])?;
    ensure!(first == second && first.iter().all(|value| (-3.0..=7.0).contains(value)));
    for tenth in -3..7 {
        let share = mean(first.iter().map(|value| f64::from(value.floor() == f64::from(tenth))));
        ensure!((share - 0.1).abs() < 0.005, "{share} are from {tenth} on");
    }
    Ok(())
}

/// As above. Nodes without a seed are independent, and so are neighbours.
fn normal() -> Result<()> {
    let draws = two_draws("RandomNormalLike", vec![real("mean", 2.0), real("scale", 3.0)])?;
    let [first, second] = draws.map(|draw| Vec::from_iter(draw.into_iter().map(|value| (value - 2.0) / 3.0)));
    let moment = |power: i32| mean(first.iter().map(|value| value.powi(power)));
    let with = |other: &[f64]| mean(first.iter().zip(other).map(|(a, b)| a * b));
    let errors = [
        (moment(1), 0.016),
        (moment(2) - 1.0, 0.023),
        (moment(4) - 3.0, 0.16),
        (with(&second), 0.016),
        (with(&first[1..]), 0.016),
    ];
    ensure!(errors.iter().all(|(error, bound)| error.abs() < *bound), "{errors:?}");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("graphs/noise/the_generator_is_splitmix64", the_generator_is_splitmix64);
    suite.add("graphs/noise/uniform", uniform);
    suite.add("graphs/noise/normal", normal);
}
