//! Conv and ConvTranspose of awkward sizes, with every tile.

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use super::products::{COOPERATIVE, MOST_TILES, PLAIN};
use super::windows::{Axis, Ends, Window, is_inside, whole};
use crate::harness::model::{Sketch, int, ints};
use crate::harness::{Suite, context, need_cooperative_matrices, need_type, on_cpu};
use crate::properties::rounds;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Dense,
    Grouped,
    Depthwise,
}

/// Each element of the input is spread over the output.
fn spread(window: &Window, x: &Plain, weights: &Plain, groups: i64, added: &[i64]) -> Plain {
    let extent = |(number, axis): (usize, &Axis)| {
        (x.shape[2 + number] - 1) * axis.stride + axis.reach() + added[number] - axis.pads[0] - axis.pads[1]
    };
    let (filters, extents) = (weights.shape[1], Vec::from_iter(window.0.iter().enumerate().map(extent)));
    let mut result = Plain::new(&[&[x.shape[0], groups * filters], &extents[..]].concat(), |_| 0.0);
    Plain::new(&x.shape, |index| {
        let first_filter = index[1] / (x.shape[1] / groups) * filters;
        for (tap, at) in window.taps_at(&index[2..]).into_iter().filter(|(_, at)| is_inside(at, &extents)) {
            for filter in 0..filters {
                let place = result.position(&[&[index[0], first_filter + filter], &at[..]].concat());
                result.values[place] += x.at(index) * weights.at(&[&[index[1], filter], &tap[..]].concat());
            }
        }
        0.0
    });
    result
}

/// With a bias, a residual and an activation.
fn one(random: &mut Pcg64, dtype: Type, kind: Kind, is_transposed: bool, forced: &str) -> Result<()> {
    let ((mut window, mut extents), ends) = (Window::random(random), Ends::random(random));
    let mut pick = |choices: &[i64]| *choices.choose(random).unwrap();
    let (batch, [groups, channels, filters]) = (
        pick(&[1, 1, 3]),
        match kind {
            Kind::Dense => [1, pick(&[1, 3, 4, 8, 13, 24]), pick(&[2, 3, 8, 17, 36])],
            Kind::Grouped => [pick(&[2, 3]), pick(&[1, 2, 5, 8]), pick(&[2, 4, 7])],
            Kind::Depthwise => [pick(&[1, 3, 4, 8, 13, 24]), 1, 1],
        },
    );
    if is_transposed {
        extents.iter_mut().for_each(|extent| *extent = (*extent + 1) / 2);
        window.0.iter_mut().for_each(|axis| axis.pads = axis.pads.map(|pad| pad / 2));
    }
    let x = whole(random, &[&[batch, groups * channels], &extents[..]].concat());
    let leading = if is_transposed { [groups * channels, filters] } else { [groups * filters, channels] };
    let (weights, mut attributes) =
        (whole(random, &[&leading[..], &window.shape()].concat()), window.attributes());
    attributes.push(int("group", groups));
    let sums = if is_transposed {
        let added = Vec::from_iter(window.0.iter().map(|axis| random.random_range(0..axis.stride)));
        attributes.push(ints("output_padding", &added));
        spread(&window, &x, &weights, groups, &added)
    } else {
        window.convolve(&x, &weights)
    };
    let (bias, residual) = (whole(random, &sums.shape[1..2]), whole(random, &sums.shape));
    let expected = Plain::new(&sums.shape, |index| {
        (sums.at(index) + bias.at(&index[1..2]) + residual.at(index)).max(0.0)
    });

    let mut sketch = Sketch::default();
    let input = ends.input(&mut sketch, &x, dtype);
    let filter = if random.random_bool(0.7) {
        sketch.constant(&weights.array(dtype))
    } else {
        sketch.input(weights.array(dtype))
    };
    let (added, other) = (sketch.constant(&bias.array(dtype)), ends.input(&mut sketch, &residual, dtype));
    let result = sketch.with(
        if is_transposed { "ConvTranspose" } else { "Conv" },
        &[&input, &filter, &added],
        attributes,
    );
    let result = sketch.op("Add", &[&result, &other]);
    let result = sketch.op("Relu", &[&result]);
    let expected = ends.output(&mut sketch, &result, &expected);
    // Where the channels are converted after the sums, those are rounded twice.
    let share = if dtype == Type::Bfloat16 { 1e-2 } else { 0.0 };
    let case = format!("{:?} by {:?} in {groups} groups, {window:?}, {ends:?}", x.shape, weights.shape);
    expected.compare(&sketch.run_on(context(), forced).context(case.clone())?[0], share).context(case)
}

fn several(seed: u64, dtype: Type, kind: Kind, forced: &str) -> Result<()> {
    need_type(dtype)?;
    if forced.contains(COOPERATIVE) {
        need_cooperative_matrices()?;
    }
    let random = &mut Pcg64::seed_from_u64(seed);
    (0..4 * rounds()).try_for_each(|round| one(random, dtype, kind, round % 4 == 3, forced))
}

/// More terms than one workgroup takes.
fn long_sums() -> Result<()> {
    let (random, window) = (&mut Pcg64::seed_from_u64(1), Window(vec![Axis::padded(3, 1)]));
    let (x, weights) = (whole(random, &[1, 22_001, 2]), whole(random, &[2, 22_001, 3]));
    let sketch =
        Sketch::single("Conv", &[x.array(Type::Float32), weights.array(Type::Float32)], window.attributes());
    window.convolve(&x, &weights).compare(&sketch.run()?[0], 0.0)
}

/// A convolution with enough terms for several subtotals in every slice of any tile.
fn subtotals(tile: u64) -> Result<()> {
    let (random, window) = (&mut Pcg64::seed_from_u64(tile), Window(vec![Axis::padded(3, 1)]));
    let (shape, filter_shape) = ([1, 4100, 5], [3, 4100, 3]);
    let check = |x: &Plain, weights: &Plain, share: f64| {
        let inputs = [x.array(Type::Float32), weights.array(Type::Float32)];
        let sketch = Sketch::single("Conv", &inputs, window.attributes());
        window
            .convolve(x, weights)
            .compare(&sketch.run_on(context(), &format!("{PLAIN},tile={tile}"))?[0], share)
    };
    check(&whole(random, &shape), &whole(random, &filter_shape), 0.0)?;

    // Adding 1 to this changes nothing in float32, so a single sum would lose every later term.
    let large = f64::from(1 << 24);
    let weights = Plain::new(&filter_shape, |index| if index[1..] == [0, 0] { large } else { 1.0 });
    // Only the rest of its own subtotal of 64 may be lost, and a little as the subtotals are added.
    let most_lost = 100.0;
    check(&Plain::new(&shape, |_| 1.0), &weights, most_lost / large)
}

/// On the CPU: two tiles each way, panels of every width, and runs of the sums that end inside a tap's channels.
fn across_tiles_and_runs(dtype: Type) -> Result<()> {
    need_type(dtype)?;
    let (random, window) = (&mut Pcg64::seed_from_u64(2), Window(vec![Axis::padded(3, 1)]));
    let (x, weights) = (whole(random, &[1, 101, 259]), whole(random, &[128 + 35, 101, 3]));
    let mut sketch = Sketch::default();
    let (input, filters) = (sketch.input(x.array(dtype)), sketch.constant(&weights.array(dtype)));
    let result = sketch.with("Conv", &[&input, &filters], window.attributes());
    sketch.output(&result);
    window.convolve(&x, &weights).compare(&sketch.run()?[0], 0.0)
}

/// No phase of a ConvTranspose multiplies by a weight that is not there.
fn an_infinity_reaches_only_its_taps() -> Result<()> {
    let x = Plain::new(&[1, 2, 4], |index| if index == [0, 1, 2] { f64::INFINITY } else { 1.0 });
    let (weights, window) = (
        Plain::new(&[2, 3, 3], |_| 2.0),
        Window(vec![Axis { taps: 3, stride: 2, dilation: 1, pads: [0; 2] }]),
    );
    let sketch = Sketch::single(
        "ConvTranspose",
        &[x.array(Type::Float16), weights.array(Type::Float16)],
        window.attributes(),
    );
    ensure!(sketch.run()?[0] == spread(&window, &x, &weights, 1, &[0]).array(Type::Float16));
    Ok(())
}

fn mistakes_are_named() -> Result<()> {
    let zeros = |shape: &[i64]| Plain::new(shape, |_| 0.0).array(Type::Float32);
    let cases = [
        (vec![4, 2, 3, 3], vec![], "do not fit an input of [1, 4, 5, 5]"),
        (vec![4, 4, 3, 3], vec![int("group", 0)], "in 0 groups"),
        (vec![4, 4, 3, 3], vec![ints("strides", &[1, 0])], "its strides [1, 0] must be"),
        (vec![4, 4, 3, 3], vec![ints("pads", &[1, 1])], "its pads [1, 1] must be 4 numbers"),
        (vec![4, 4, 3, 3], vec![ints("kernel_shape", &[2, 2])], "that of its weights is [3, 3]"),
        (vec![4, 4, 6, 3], vec![], "its window of 6 does not fit an axis of 5"),
        (vec![4, 4, 3, 3], vec![ints("pads", &[0, 0, 0, 1 << 30])], "the most is 2^30"),
    ];
    for (weights, attributes, cause) in cases {
        let outcome = Sketch::single("Conv", &[zeros(&[1, 4, 5, 5]), zeros(&weights)], attributes).run();
        ensure!(outcome.as_ref().is_err_and(|error| error.message.contains(cause)), "{cause}: {outcome:?}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for tile in (1..=MOST_TILES).filter(|_| !on_cpu()) {
        let kind = if tile % 3 == 0 { Kind::Grouped } else { Kind::Dense };
        for (name, dtype, kernel) in
            [("plain", Type::Float32, PLAIN), ("cooperative", Type::Float16, COOPERATIVE)]
        {
            suite.add(format!("graphs/convolutions/{name}/{tile}"), move || {
                several(tile, dtype, kind, &format!("{kernel},tile={tile}"))
            });
        }
        suite.add(format!("graphs/convolutions/subtotals/{tile}"), move || subtotals(tile));
    }
    for dtype in [Type::Float32, Type::Float16, Type::Bfloat16, Type::Float64] {
        for kind in [Kind::Dense, Kind::Grouped, Kind::Depthwise] {
            suite.add(format!("graphs/convolutions/{kind:?}/{dtype}"), move || {
                several(100 * dtype as u64 + kind as u64, dtype, kind, "")
            });
        }
    }
    // Small tensors would otherwise have blocks of one row.
    for rows in (2..=5).filter(|_| !on_cpu()) {
        let (dtype, forced) = (
            [Type::Float16, Type::Float32][rows as usize % 2],
            format!("window_blocks=1,window_rows={rows}"),
        );
        suite.add(format!("graphs/convolutions/Depthwise/rows/{rows}"), move || {
            several(rows, dtype, Kind::Depthwise, &forced)
        });
    }
    for dtype in [Type::Float32, Type::Float64] {
        suite.add(format!("graphs/convolutions/across_tiles_and_runs/{dtype}"), move || {
            across_tiles_and_runs(dtype)
        });
    }
    suite.add("graphs/convolutions/long_sums", long_sums);
    suite.add("graphs/convolutions/an_infinity_reaches_only_its_taps", an_infinity_reaches_only_its_taps);
    suite.add("graphs/convolutions/mistakes_are_named", mistakes_are_named);
}
