//! Elementwise work on the loads and the results of reductions and products: on Vulkan it makes no step of its own.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::plain::Plain;
use crate::harness::model::{Sketch, int};
use crate::harness::{Suite, on_cpu};

/// Short and long rows, ragged ones, and columns.
const SHAPES: [([i64; 2], usize); 5] =
    [([9, 6], 1), ([3, 1023], 1), ([2, 70_001], 1), ([3000, 12], 0), ([5, 64], 0)];

struct Case {
    sketch: Sketch,
    random: Pcg64,
    dtype: Type,
    shape: [i64; 2],
    axis: usize,
}

impl Case {
    fn input(&mut self, shape: &[i64]) -> (String, Plain) {
        let plain = Plain::random(&mut self.random, shape);
        (self.sketch.input(plain.array(self.dtype)), plain)
    }

    fn whole_input(&mut self) -> (String, Plain) {
        self.input(&self.shape.clone())
    }

    fn reduce(&mut self, op_type: &str, name: &str) -> String {
        let axes = self.sketch.list(&[self.axis as i64]);
        self.sketch.op(op_type, &[name, &axes])
    }

    /// Tanh(sqrt(mean((a - b)^2)) * c).
    fn distance(&mut self) -> (String, Plain) {
        let ((a_name, a), (b_name, b)) = (self.whole_input(), self.whole_input());
        let (c_name, c) = self.input(&a.shape_with(self.axis, 1));
        let gap = self.sketch.op("Sub", &[&a_name, &b_name]);
        let square = self.sketch.op("Mul", &[&gap, &gap]);
        let mean = self.reduce("ReduceMean", &square);
        let root = self.sketch.op("Sqrt", &[&mean]);
        let scaled = self.sketch.op("Mul", &[&c_name, &root]);
        let mean = a.zip(&b, |a, b| (a - b) * (a - b)).mean(self.axis);
        (self.sketch.op("Tanh", &[&scaled]), mean.zip(&c, |mean, c| (mean.sqrt() * c).tanh()))
    }

    /// The mean of cosines, with a bool mask that puts -x in their place. Padding must not count as cos 0.
    fn masked(&mut self) -> (String, Plain) {
        let ((name, x), keep) = (
            self.whole_input(),
            Plain::random(&mut self.random, &self.shape[1..]).map(|x| f64::from(x > 0.0)),
        );
        let mask = self.sketch.input(keep.array(Type::Bool));
        let (cosine, negated) = (self.sketch.op("Cos", &[&name]), self.sketch.op("Neg", &[&name]));
        let chosen = self.sketch.op("Where", &[&mask, &cosine, &negated]);
        (
            self.reduce("ReduceMean", &chosen),
            x.zip(&keep, |x, keep| if keep == 1.0 { x.cos() } else { -x }).mean(self.axis),
        )
    }

    /// Softmax(Tanh(x)) - b.
    fn capped_softmax(&mut self) -> (String, Plain) {
        let ((name, x), (b_name, b)) = (self.whole_input(), self.input(&[self.shape[1]]));
        let capped = self.sketch.op("Tanh", &[&name]);
        let shares = self.sketch.with("Softmax", &[&capped], vec![int("axis", self.axis as i64)]);
        let (terms, count) = (x.map(|x| x.tanh().exp()), self.shape[self.axis] as f64);
        let expected = terms.zip(&terms.mean(self.axis), |term, mean| term / mean / count);
        (self.sketch.op("Sub", &[&shares, &b_name]), expected.zip(&b, |share, b| share - b))
    }

    /// Sigmoid(LayerNormalization(x * y)), with a scale and a bias.
    fn gated_norm(&mut self) -> (String, Plain) {
        let ((x_name, x), (y_name, y)) = (self.whole_input(), self.whole_input());
        let [(scale_name, scale), (bias_name, bias)] = [(); 2].map(|()| self.input(&[self.shape[1]]));
        let product = self.sketch.op("Mul", &[&x_name, &y_name]);
        let norm = self.sketch.with(
            "LayerNormalization",
            &[&product, &scale_name, &bias_name],
            vec![int("epsilon", 1)],
        );
        let product = x.zip(&y, |x, y| x * y);
        let centred = product.zip(&product.mean(1), |x, mean| x - mean);
        let normal = centred.zip(&centred.map(|x| x * x).mean(1), |x, variance| x / (variance + 1.0).sqrt());
        let expected =
            normal.zip(&scale, |x, scale| x * scale).zip(&bias, |x, bias| 1.0 / (1.0 + (-x - bias).exp()));
        (self.sketch.op("Sigmoid", &[&norm]), expected)
    }

    /// (x + 1) times weights that are stored as int8. Terms past a tile's end must not count as 1.
    fn product(&mut self) -> (String, Plain) {
        let depth = self.shape[1].min(1023);
        let ((name, x), weights) = (
            self.input(&[self.shape[0], depth]),
            Plain::random(&mut self.random, &[depth, 20]).map(f64::round),
        );
        let (one, stored) = (
            self.sketch.constant(&Plain::new(&[], |_| 1.0).array(self.dtype)),
            self.sketch.input(weights.array(Type::Int8)),
        );
        let (left, right) = (
            self.sketch.op("Add", &[&name, &one]),
            self.sketch.with("Cast", &[&stored], vec![int("to", self.dtype as i64)]),
        );
        (self.sketch.op("MatMul", &[&left, &right]), x.map(|x| x + 1.0).times(&weights))
    }
}

type Build = fn(&mut Case) -> (String, Plain);

fn check(build: Build, dtype: Type, (shape, axis): ([i64; 2], usize)) -> Result<()> {
    let mut case = Case { sketch: Sketch::default(), random: Pcg64::seed_from_u64(5), dtype, shape, axis };
    let (name, expected) = build(&mut case);
    let sketch = case.sketch.output(&name);
    expected.compare(&sketch.run()?[0], if dtype == Type::Float16 { 2e-3 } else { 2e-6 })?;
    let steps = sketch.steps()?;
    ensure!(on_cpu() || steps.len() == 1, "{steps:#?}");
    Ok(())
}

/// The results of the row differ by less than the narrow type can tell.
fn a_cast_after_a_normalisation_rounds(op_type: &str, follower: &str) -> Result<()> {
    let (mut sketch, to) = (Sketch::default(), |dtype: Type| vec![int("to", dtype as i64)]);
    let x = sketch.input(Plain::new(&[1, 4], |index| 1.0 + 1e-4 * index[1] as f64).array(Type::Float32));
    let ones = sketch.constant(&Plain::new(&[4], |_| 1.0).array(Type::Float32));
    let (inputs, rounded) = if op_type == "Softmax" { (vec![&*x], 0.25) } else { (vec![&*x, &*ones], 1.0) };
    let wide = sketch.op(op_type, &inputs);
    let narrow = sketch.with("Cast", &[&wide], to(Type::Bfloat16));
    let operand = sketch.input(Plain::new(&[4], |_| -rounded).array(Type::Bfloat16));
    let (result, expected) = match follower {
        "Cast" => (sketch.with("Cast", &[&narrow], to(Type::Float32)), rounded),
        _ => (sketch.op("Add", &[&narrow, &operand]), 0.0),
    };
    Plain::new(&[1, 4], |_| expected).compare(&sketch.output(&result).run()?[0], 0.0)
}

pub fn add(suite: &mut Suite) {
    for (op_type, follower) in
        [("RMSNormalization", "Cast"), ("RMSNormalization", "Add"), ("Softmax", "Cast")]
    {
        suite.add(format!("graphs/formulas/a_cast_rounds/{op_type}/{follower}"), move || {
            a_cast_after_a_normalisation_rounds(op_type, follower)
        });
    }
    let builds: [(&str, Build); 5] = [
        ("distance", Case::distance),
        ("masked", Case::masked),
        ("capped_softmax", Case::capped_softmax),
        ("gated_norm", Case::gated_norm),
        ("product", Case::product),
    ];
    for (name, build) in builds {
        for (dtype, shape) in
            [Type::Float32, Type::Float16].into_iter().flat_map(|dtype| SHAPES.map(|shape| (dtype, shape)))
        {
            suite.add(format!("graphs/formulas/{name}/{dtype}/{}x{}", shape.0[0], shape.0[1]), move || {
                check(build, dtype, shape)
            });
        }
    }
}
