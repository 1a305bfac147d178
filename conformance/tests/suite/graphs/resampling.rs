//! Resize and GridSample of awkward sizes, and the exactness of their coordinates. The official cases have every mode.

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use super::windows::{Ends, whole};
use crate::harness::model::{Sketch, int, integers, text};
use crate::harness::{Suite, context, need_type};
use crate::properties::rounds;

fn triangle(distance: f64) -> f64 {
    (1.0 - distance).max(0.0)
}

/// Keys's kernel, with a = -0.75.
fn cubic(distance: f64) -> f64 {
    match distance {
        ..=1.0 => 1.25 * distance.powi(3) - 2.25 * distance.powi(2) + 1.0,
        ..2.0 => -0.75 * distance.powi(3) + 3.75 * distance.powi(2) - 6.0 * distance + 3.0,
        _ => 0.0,
    }
}

/// One axis, with half-pixel coordinates.
fn resized(x: &Plain, axis: usize, results: i64, mode: &str, antialiases: bool) -> Plain {
    let extent = x.shape[axis];
    Plain::new(&x.shape_with(axis, results), |index| {
        // The centre of a result, in halves of a result's share of an element.
        let centre = (2 * index[axis] + 1) * extent;
        if mode == "nearest" {
            return x.at_with(index, axis, (centre - 1) / (2 * results));
        }
        let (kernel, coordinate) =
            (if mode == "linear" { triangle } else { cubic }, centre as f64 / (2 * results) as f64 - 0.5);
        let narrowing = if antialiases { (results as f64 / extent as f64).min(1.0) } else { 1.0 };
        let taps = (-2 * extent - 2..3 * extent + 2)
            .map(|place| (place, kernel((place as f64 - coordinate).abs() * narrowing)));
        let taps = taps.filter(|&(_, weight)| weight != 0.0);
        let sum: f64 = taps
            .clone()
            .map(|(place, weight)| weight * x.at_with(index, axis, place.clamp(0, extent - 1)))
            .sum();
        sum / taps.map(|(_, weight)| weight).sum::<f64>()
    })
}

fn one(random: &mut Pcg64, dtype: Type, mode: &str, forced: &str) -> Result<()> {
    let (count, ends, antialiases) =
        (*[1, 2, 2, 3].choose(random).unwrap(), Ends::random(random), random.random());
    let sizes: &[i64] = if count == 3 { &[1, 3, 4, 8] } else { &[1, 2, 7, 8, 16, 21, 32] };
    let leading = [*[1, 2].choose(random).unwrap(), *[1, 3, 4, 8, 13].choose(random).unwrap()];
    let [from, to] = [(); 2].map(|()| {
        Vec::from_iter(leading.into_iter().chain((0..count).map(|_| *sizes.choose(random).unwrap())))
    });
    let (x, mut sketch) = (whole(random, &from), Sketch::default());
    let (input, sizes) = (ends.input(&mut sketch, &x, dtype), sketch.list(&to));
    let result = sketch.with(
        "Resize",
        &[&input, "", "", &sizes],
        vec![text("mode", mode), int("antialias", i64::from(antialiases))],
    );
    let result = sketch.op("Neg", &[&result]);
    let expected =
        (2..to.len()).fold(x, |x, axis| resized(&x, axis, to[axis], mode, antialiases)).map(|value| -value);
    let (expected, case) = (
        ends.output(&mut sketch, &result, &expected),
        format!("{from:?} to {to:?}, {ends:?}, antialias {antialiases}"),
    );
    let share = match dtype {
        Type::Float16 => 1e-3,
        Type::Float32 => 1e-6,
        _ => 1e-14,
    };
    expected.compare(&sketch.run_on(context(), forced).context(case.clone())?[0], share).context(case)
}

/// Planes whose rows have corners that repeat every four results.
fn by_simple_factors(dtype: Type) -> Result<()> {
    let x = whole(&mut Pcg64::seed_from_u64(1), &[1, 3, 5, 24]);
    for (mode, width) in [("linear", 48), ("cubic", 96), ("nearest", 32), ("linear", 12)] {
        let mut sketch = Sketch::default();
        let (input, sizes) = (sketch.input(x.array(dtype)), sketch.list(&[1, 3, 10, width]));
        let result = sketch.with("Resize", &[&input, "", "", &sizes], vec![text("mode", mode)]);
        let actual = sketch.output(&result).run_on(context(), "window_blocks=1")?;
        resized(&resized(&x, 2, 10, mode, false), 3, width, mode, false)
            .compare(&actual[0], 1e-3)
            .context(width)?;
    }
    Ok(())
}

/// In float32, both the scale and the coordinates past 2^24 would pick neighbours.
fn the_nearest_element_is_exact() -> Result<()> {
    for (extent, results) in [(14, 46), (26, 22), (99_991, 300_007)] {
        let mut sketch = Sketch::default();
        let (input, sizes) =
            (sketch.input(integers(Type::Int32, &[extent], 0..extent.into())), sketch.list(&[results]));
        let attributes =
            vec![text("coordinate_transformation_mode", "asymmetric"), text("nearest_mode", "floor")];
        let result = sketch.with("Resize", &[&input, "", "", &sizes], attributes);
        let expected =
            integers(Type::Int32, &[results], (0..results).map(|result| (result * extent / results).into()));
        ensure!(sketch.output(&result).run()?[0] == expected, "{extent} to {results}");
    }
    Ok(())
}

/// None of these is a float32, and each is taken for the fraction that was meant.
fn a_scale_stands_for_its_fraction() -> Result<()> {
    for (above, below) in [(1, 3), (1, 5), (2, 3), (7, 10), (6, 5), (11, 10)] {
        let mut sketch = Sketch::default();
        let scales = Plain::new(&[1], |_| above as f64 / below as f64).array(Type::Float32);
        let (input, scales) = (sketch.input(integers(Type::Int32, &[30], 0..30)), sketch.constant(&scales));
        let attributes =
            vec![text("coordinate_transformation_mode", "asymmetric"), text("nearest_mode", "floor")];
        let (result, results) =
            (sketch.with("Resize", &[&input, "", &scales], attributes), 30 * above / below);
        let expected =
            integers(Type::Int32, &[results], (0..results).map(|result| (result * below / above).into()));
        ensure!(sketch.output(&result).run()?[0] == expected, "{above}/{below}");
    }
    Ok(())
}

fn integers_are_rounded_and_held_to_their_range() -> Result<()> {
    let (x, mut sketch) =
        (Plain { shape: vec![6], values: vec![0.0, 0.0, 255.0, 255.0, 0.0, 7.0] }, Sketch::default());
    let (input, sizes) = (sketch.input(x.array(Type::Uint8)), sketch.list(&[17]));
    let result = sketch.with("Resize", &[&input, "", "", &sizes], vec![text("mode", "cubic")]);
    resized(&x, 0, 17, "cubic", false)
        .map(|value| value.round().clamp(0.0, 255.0))
        .compare(&sketch.output(&result).run()?[0], 0.0)
}

/// So wide that a float32 coordinate would be off by a thousandth of an element. The grid goes far outside too.
fn grid_sample(mode: &str, padding: &str, aligns_corners: bool) -> Result<()> {
    const EXTENTS: [i64; 2] = [3, 30_011];
    let random = &mut Pcg64::seed_from_u64(7);
    let x = whole(random, &[2, 3, EXTENTS[0], EXTENTS[1]]);
    let grid = Plain::new(&[2, 5, 7, 2], |index| {
        (random.random_range(-1.2f32..1.2) * if index[1] == 0 { 30.0 } else { 1.0 }).into()
    });
    let taps = |value: f64, extent: i64| {
        let span = extent - i64::from(aligns_corners);
        let coordinate = (value * span as f64 + (extent - 1) as f64) / 2.0;
        (coordinate.floor() as i64 - 1..).take(4).filter_map(move |place| {
            let (weight, phase) = (
                if mode == "linear" { triangle } else { cubic }((place as f64 - coordinate).abs()),
                place.rem_euclid(2 * span),
            );
            match padding {
                "zeros" => (0..extent).contains(&place).then_some((place, weight)),
                "border" => Some((place.clamp(0, extent - 1), weight)),
                _ => Some((phase.min(2 * span - phase - i64::from(!aligns_corners)), weight)),
            }
        })
    };
    let expected = Plain::new(&[2, 3, 5, 7], |index| {
        let along =
            |axis: usize| taps(grid.at(&[index[0], index[2], index[3], 1 - axis as i64]), EXTENTS[axis]);
        along(0)
            .map(|(row, down)| {
                along(1)
                    .map(|(column, across)| down * across * x.at(&[index[0], index[1], row, column]))
                    .sum::<f64>()
            })
            .sum()
    });
    let attributes =
        vec![text("mode", mode), text("padding_mode", padding), int("align_corners", aligns_corners.into())];
    expected.compare(
        &Sketch::single("GridSample", &[x.array(Type::Float32), grid.array(Type::Float32)], attributes)
            .run()?[0],
        2e-6,
    )
}

pub fn add(suite: &mut Suite) {
    let floats = ["nearest", "linear", "cubic"]
        .into_iter()
        .flat_map(|mode| [Type::Float32, Type::Float16, Type::Float64].map(|dtype| (mode, dtype)));
    for (seed, (mode, dtype)) in (0..).zip(floats.chain([("nearest", Type::Int8), ("nearest", Type::Int64)]))
    {
        suite.add(format!("graphs/resize/{mode}/{dtype}"), move || {
            need_type(dtype)?;
            let random = &mut Pcg64::seed_from_u64(seed);
            // Small tensors would otherwise have blocks of one row.
            ["", "window_blocks=1"]
                .into_iter()
                .cycle()
                .take(6 * rounds() as usize)
                .try_for_each(|forced| one(random, dtype, mode, forced))
        });
    }
    for dtype in [Type::Float32, Type::Float16] {
        suite.add(format!("graphs/resize/by_simple_factors/{dtype}"), move || by_simple_factors(dtype));
    }
    suite.add("graphs/resize/a_scale_stands_for_its_fraction", a_scale_stands_for_its_fraction);
    suite.add("graphs/resize/the_nearest_element_is_exact", the_nearest_element_is_exact);
    suite.add(
        "graphs/resize/integers_are_rounded_and_held_to_their_range",
        integers_are_rounded_and_held_to_their_range,
    );
    for (mode, padding) in ["linear", "cubic"]
        .into_iter()
        .flat_map(|mode| ["zeros", "border", "reflection"].map(|padding| (mode, padding)))
    {
        suite.add(format!("graphs/grid_sample/{mode}/{padding}"), move || {
            [false, true].into_iter().try_for_each(|aligns| grid_sample(mode, padding, aligns))
        });
    }
}
