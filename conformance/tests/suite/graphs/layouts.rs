//! Networks of convolutions: what is fused, and where the layout is converted.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use super::windows::{Axis, Window};
use crate::harness::model::{Sketch, int, ints, real, text};
use crate::harness::{Suite, context, on_cpu, options_with, plugin};

/// A value's name, and what it should hold.
type Value = (String, Plain);

struct Network {
    sketch: Sketch,
    random: Pcg64,
}

impl Network {
    fn starting_with(shape: &[i64]) -> (Self, Value) {
        let (mut sketch, mut random) = (Sketch::default(), Pcg64::seed_from_u64(3));
        let x = Plain::random(&mut random, shape);
        let name = sketch.input(x.array(Type::Float32));
        (Self { sketch, random }, (name, x))
    }

    fn constant(&mut self, shape: &[i64], function: impl Fn(f64) -> f64) -> Value {
        let plain = Plain::random(&mut self.random, shape).map(function);
        (self.sketch.constant(&plain.array(Type::Float32)), plain)
    }

    fn convolution(&mut self, (name, x): &Value, filters: i64, axis: Axis, groups: i64) -> Value {
        let (window, weights) = (
            Window(vec![axis; 2]),
            self.constant(&[filters, x.shape[1] / groups, axis.taps, axis.taps], |value| value / 8.0),
        );
        let attributes = [window.attributes(), vec![int("group", groups)]].concat();
        (self.sketch.with("Conv", &[name, &weights.0], attributes), window.convolve(x, &weights.1))
    }

    fn batch_norm(&mut self, (name, x): &Value) -> Value {
        let [scale, bias, mean, variance] = [(); 4].map(|()| self.constant(&x.shape[1..2], f64::abs));
        let result = self.sketch.with(
            "BatchNormalization",
            &[name, &scale.0, &bias.0, &mean.0, &variance.0],
            vec![real("epsilon", 0.5)],
        );
        let normalised = |index: &[i64]| {
            let [scale, bias, mean, variance] =
                [&scale, &bias, &mean, &variance].map(|(_, own)| own.at(&index[1..2]));
            (x.at(index) - mean) / (variance + 0.5).sqrt() * scale + bias
        };
        (result, Plain::new(&x.shape, normalised))
    }

    fn relu(&mut self, (name, x): &Value) -> Value {
        (self.sketch.op("Relu", &[name]), x.map(|value| value.max(0.0)))
    }

    fn add(&mut self, a: &Value, b: &Value) -> Value {
        (self.sketch.op("Add", &[&a.0, &b.0]), a.1.zip(&b.1, |a, b| a + b))
    }

    fn doubled(&mut self, (name, x): &Value) -> Value {
        let shape = [x.shape[0], x.shape[1], 2 * x.shape[2], 2 * x.shape[3]];
        let sizes = self.sketch.list(&shape);
        (
            self.sketch.op("Resize", &[name, "", "", &sizes]),
            Plain::new(&shape, |at| x.at(&[at[0], at[1], at[2] / 2, at[3] / 2])),
        )
    }

    fn joined(&mut self, (first, a): &Value, (second, b): &Value) -> Value {
        let of = |index: &[i64]| {
            if index[1] < a.shape[1] { a.at(index) } else { b.at_with(index, 1, index[1] - a.shape[1]) }
        };
        (
            self.sketch.with("Concat", &[first, second], vec![int("axis", 1)]),
            Plain::new(&a.shape_with(1, a.shape[1] + b.shape[1]), of),
        )
    }

    fn reflected(&mut self, (name, x): &Value) -> Value {
        let (pads, [batch, channels, height, width]) =
            (self.sketch.list(&[0, 0, 1, 1, 0, 0, 1, 1]), [0, 1, 2, 3].map(|axis| x.shape[axis]));
        let inside = |place: i64, extent: i64| extent - 1 - (extent - 1 - (place - 1).abs()).abs();
        let padded = Plain::new(&[batch, channels, height + 2, width + 2], |at| {
            x.at(&[at[0], at[1], inside(at[2], height), inside(at[3], width)])
        });
        (self.sketch.with("Pad", &[name, &pads], vec![text("mode", "reflect")]), padded)
    }

    fn instance_norm(&mut self, (name, x): &Value) -> Value {
        let [scale, bias] = [1.0, 0.0].map(|number| self.constant(&x.shape[1..2], |_| number).0);
        let centred = x.zip(&x.mean(2).mean(3), |value, mean| value - mean);
        let normalised = centred
            .zip(&centred.map(|value| value * value).mean(2).mean(3), |value, variance| {
                value / (variance + 1e-5).sqrt()
            });
        (self.sketch.op("InstanceNormalization", &[name, &scale, &bias]), normalised)
    }

    fn transposed(&mut self, (name, x): &Value, order: &[i64]) -> Value {
        (self.sketch.with("Transpose", &[name], vec![ints("perm", order)]), x.transposed(order))
    }

    /// Along the last axis.
    fn layer_norm(&mut self, (name, x): &Value) -> Value {
        let (last, scale) = (x.shape.len() - 1, self.constant(&x.shape[x.shape.len() - 1..], |_| 1.0).0);
        let centred = x.zip(&x.mean(last), |value, mean| value - mean);
        let variance = centred.map(|value| value * value).mean(last);
        let normalised = centred.zip(&variance, |value, variance| value / (variance + 1e-5).sqrt());
        (self.sketch.op("LayerNormalization", &[name, &scale]), normalised)
    }

    fn dense(&mut self, (name, x): &Value, columns: i64) -> Value {
        let (depth, shape) = (x.shape[x.shape.len() - 1], x.shape_with(x.shape.len() - 1, columns));
        let weights = self.constant(&[depth, columns], |value| value / 8.0);
        let rows = Plain { shape: vec![x.values.len() as i64 / depth, depth], values: x.values.clone() };
        (self.sketch.op("MatMul", &[name, &weights.0]), Plain { shape, ..rows.times(&weights.1) })
    }

    /// Holds it to its result, with and without the passes, and to the kinds of its steps.
    fn check(mut self, (name, expected): &Value, kinds: &str) -> Result<()> {
        self.sketch.output(name);
        ["", "fuse=0"]
            .into_iter()
            .try_for_each(|forced| expected.compare(&self.sketch.run_on(context(), forced)?[0], 1e-5))?;
        let steps = self.sketch.steps()?;
        let actual = Vec::from_iter(steps.iter().filter_map(|step| step.split([' ', '(']).nth(2)));
        ensure!(actual.join(" ") == kinds, "{}", steps.join("\n"));
        Ok(())
    }
}

/// Each convolution takes its batch norm, its residual and its activation. Only the input is converted by a step of its own.
fn residual_blocks() -> Result<()> {
    let (mut network, x) = Network::starting_with(&[2, 8, 9, 7]);
    let mut y = network.convolution(&x, 12, Axis::padded(3, 2), 1);
    y = network.relu(&y);
    for (taps, groups) in [(1, 1), (3, 12), (3, 2)] {
        let branch = network.convolution(&y, 12, Axis::padded(taps, 1), groups);
        let branch = network.batch_norm(&branch);
        let sum = network.add(&branch, &y);
        y = network.relu(&sum);
    }
    let y = network.convolution(&y, 3, Axis::padded(1, 1), 1);
    network.check(&y, "Copy Convolution Convolution WindowWeightedSum Convolution Convolution")
}

/// The one copy is of the value that skips the lower level, into the Concat.
fn a_level_of_a_u_net() -> Result<()> {
    let (mut network, x) = Network::starting_with(&[1, 3, 8, 10]);
    let skipped = network.convolution(&x, 8, Axis::padded(3, 1), 1);
    let lower = network.convolution(&skipped, 12, Axis::padded(3, 2), 1);
    let upper = network.doubled(&lower);
    let joined = network.joined(&upper, &skipped);
    let y = network.convolution(&joined, 2, Axis::padded(3, 1), 1);
    network.check(&y, "Convolution Convolution Resample Assemble Convolution")
}

fn a_layer_of_style_transfer() -> Result<()> {
    let (mut network, x) = Network::starting_with(&[2, 3, 6, 5]);
    let y = network.convolution(&x, 8, Axis::padded(3, 1), 1);
    let y = network.instance_norm(&y);
    let y = network.reflected(&y);
    let y = network.convolution(&y, 3, Axis { pads: [0; 2], ..Axis::padded(3, 1) }, 1);
    network.check(&y, "Convolution InstanceNormalization Resample Convolution")
}

/// A Flatten cannot follow the channels, so the activation before it converts them.
fn a_classifier() -> Result<()> {
    let (mut network, x) = Network::starting_with(&[2, 3, 6, 5]);
    let y = network.convolution(&x, 8, Axis::padded(3, 1), 1);
    let (y, weights) = (network.relu(&y), network.constant(&[240, 10], |value| value));
    let flat = network.sketch.op("Flatten", &[&y.0]);
    let result = (
        network.sketch.op("MatMul", &[&flat, &weights.0]),
        Plain { shape: vec![2, 240], ..y.1 }.times(&weights.1),
    );
    network.check(&result, "Convolution Map Product")
}

/// As in ConvNeXt, products and norms work between Transposes. Each residual stays in the product's layout, and so fuses.
fn blocks_between_transposes() -> Result<()> {
    let (to_pixels, to_planes) = ([0, 2, 3, 1], [0, 3, 1, 2]);
    let (mut network, pixels) = Network::starting_with(&[2, 6, 5, 12]);
    let mut y = network.transposed(&pixels, &to_planes);
    for _ in 0..2 {
        let branch = network.convolution(&y, 12, Axis::padded(3, 1), 12);
        let branch = network.transposed(&branch, &to_pixels);
        let branch = network.layer_norm(&branch);
        let branch = network.dense(&branch, 12);
        let branch = network.transposed(&branch, &to_planes);
        y = network.add(&branch, &y);
    }
    let y = network.convolution(&y, 3, Axis::padded(1, 1), 1);
    let block = "WindowWeightedSum LayerNormalization Product";
    network.check(&y, &format!("{block} {block} Convolution"))
}

/// Every step is cut into several dispatches, as that of a large frame is on a small device.
fn in_portions(restriction: &str) -> Result<()> {
    let (mut network, x) = Network::starting_with(&[2, 8, 37, 12]);
    let y = network.reflected(&x);
    let y = network.convolution(&y, 8, Axis::padded(3, 1), 1);
    let y = network.doubled(&y);
    let y = network.convolution(&y, 8, Axis::padded(3, 2), 8);
    let (name, expected) = network.convolution(&y, 6, Axis::padded(5, 2), 2);
    let context = plugin().create_context(options_with(restriction))?;
    expected.compare(&network.sketch.output(&name).run_on(&context, "")?[0], 1e-5)
}

pub fn add(suite: &mut Suite) {
    if !on_cpu() {
        suite.add("graphs/layouts/in_small_bindings", || in_portions("binding_bytes=8192"));
        suite.add("graphs/layouts/in_short_legs", || in_portions("leg_effort=200000"));
    }
    suite.add("graphs/layouts/residual_blocks", residual_blocks);
    suite.add("graphs/layouts/a_level_of_a_u_net", a_level_of_a_u_net);
    suite.add("graphs/layouts/a_layer_of_style_transfer", a_layer_of_style_transfer);
    suite.add("graphs/layouts/blocks_between_transposes", blocks_between_transposes);
    suite.add("graphs/layouts/a_classifier", a_classifier);
}
