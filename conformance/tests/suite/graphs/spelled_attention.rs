//! Attention as exporters spell it out. Each form becomes one step, and agrees with float64.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::Type;

use super::attention::tolerance;
use super::plain::Plain;
use crate::harness::model::{Sketch, int, ints};
use crate::harness::{Suite, on_cpu};

const BATCH: i64 = 2;
const HEADS: i64 = 4;
const QUERIES: i64 = 11;
const KEYS: i64 = 19;
const WIDTH: i64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// The product is scaled, and a mask added.
    Eager,
    /// Both factors are scaled, and NaN weights become zeros.
    ScaledFactors,
    /// The heads join the batch for both products.
    JoinedBatch,
    /// Half as many heads of keys and values are expanded and reshaped.
    RepeatedKeys,
    /// A Where puts the least float in the place of hidden scores.
    FilledScores,
    SoftCapped,
    /// float16, with the softmax between casts.
    WideSoftmax,
    /// The weights are an output too, so they must be in memory.
    WeightsHandedOut,
}

struct Writer {
    sketch: Sketch,
    dtype: Type,
}

impl Writer {
    fn with_number(&mut self, op_type: &str, x: &str, number: f64) -> String {
        let number = self.sketch.constant(&Plain::new(&[], |_| number).array(self.dtype));
        self.sketch.op(op_type, &[x, &number])
    }

    fn shaped(&mut self, op_type: &str, x: &str, shape: &[i64]) -> String {
        let shape = self.sketch.list(shape);
        self.sketch.op(op_type, &[x, &shape])
    }

    fn transposed(&mut self, x: &str, order: &[i64]) -> String {
        self.sketch.with("Transpose", &[x], vec![ints("perm", order)])
    }

    /// An input that is stored as a product gives it, with its heads innermost, and repeated up to all the heads.
    fn heads(&mut self, plain: &Plain) -> String {
        let stored = self.sketch.input(plain.transposed(&[0, 2, 1, 3]).array(self.dtype));
        let (apart, [_, heads, positions, _]) =
            (self.transposed(&stored, &[0, 2, 1, 3]), plain.shape[..].try_into().unwrap());
        if heads == HEADS {
            return apart;
        }
        let spaced = self.shaped("Unsqueeze", &apart, &[2]);
        let repeated = self.shaped("Expand", &spaced, &[BATCH, heads, HEADS / heads, positions, WIDTH]);
        self.shaped("Reshape", &repeated, &[BATCH, HEADS, positions, WIDTH])
    }

    fn product(
        &mut self,
        left: &str,
        right: &str,
        joins_the_batch: bool,
        [rows, depth, columns]: [i64; 3],
    ) -> String {
        if !joins_the_batch {
            return self.sketch.op("MatMul", &[left, right]);
        }
        let (left, right) = (
            self.shaped("Reshape", left, &[-1, rows, depth]),
            self.shaped("Reshape", right, &[-1, depth, columns]),
        );
        let product = self.sketch.op("MatMul", &[&left, &right]);
        self.shaped("Reshape", &product, &[BATCH, HEADS, rows, columns])
    }

    fn softmax(&mut self, scores: &str, form: Form) -> String {
        if form == Form::WideSoftmax {
            let wide = self.sketch.with("Cast", &[scores], vec![int("to", Type::Float32 as i64)]);
            let weights = self.sketch.op("Softmax", &[&wide]);
            return self.sketch.with("Cast", &[&weights], vec![int("to", self.dtype as i64)]);
        }
        let weights = self.sketch.op("Softmax", &[scores]);
        if form != Form::ScaledFactors {
            return weights;
        }
        let (is_nan, zero) = (
            self.sketch.op("IsNaN", &[&weights]),
            self.sketch.constant(&Plain::new(&[], |_| 0.0).array(self.dtype)),
        );
        self.sketch.op("Where", &[&is_nan, &zero, &weights])
    }
}

fn check(form: Form) -> Result<()> {
    let (random, key_heads) =
        (&mut Pcg64::seed_from_u64(form as u64), if form == Form::RepeatedKeys { HEADS / 2 } else { HEADS });
    let [q, k, v] = [(HEADS, QUERIES), (key_heads, KEYS), (key_heads, KEYS)]
        .map(|(heads, length)| Plain::random(random, &[BATCH, heads, length, WIDTH]));
    let hidden = if form == Form::FilledScores { f32::MIN.into() } else { f64::NEG_INFINITY };
    // Only two of the forms say what becomes of a query that sees no key.
    let blind_query = if matches!(form, Form::ScaledFactors | Form::FilledScores) { 3 } else { -1 };
    let is_seen = |index: &[i64]| index[3] <= index[2] + 5 * index[0] && index[2] != blind_query;
    let mask = Plain::new(&[BATCH, 1, QUERIES, KEYS], |index| if is_seen(index) { 0.0 } else { hidden });

    let dtype = if form == Form::WideSoftmax { Type::Float16 } else { Type::Float32 };
    let mut writer = Writer { sketch: Sketch::default(), dtype };
    let [mut queries, keys, values] = [&q, &k, &v].map(|plain| writer.heads(plain));
    let mut keys = writer.transposed(&keys, &[0, 1, 3, 2]);
    if form == Form::ScaledFactors {
        (queries, keys) = (writer.with_number("Mul", &queries, 0.5), writer.with_number("Mul", &keys, 0.5));
    }
    let mut scores = writer.product(&queries, &keys, form == Form::JoinedBatch, [QUERIES, WIDTH, KEYS]);
    if form != Form::ScaledFactors {
        scores = writer.with_number("Div", &scores, 4.0);
    }
    if form == Form::SoftCapped {
        let capped = writer.sketch.op("Tanh", &[&scores]);
        scores = writer.with_number("Mul", &capped, 3.0);
    }
    scores = if form == Form::FilledScores {
        let (is_seen, least) =
            (mask.map(|value| f64::from(u8::from(value == 0.0))), Plain::new(&[], |_| hidden));
        let (is_seen, least) =
            (writer.sketch.input(is_seen.array(Type::Bool)), writer.sketch.constant(&least.array(dtype)));
        writer.sketch.op("Where", &[&is_seen, &scores, &least])
    } else {
        let mask = writer.sketch.input(mask.array(dtype));
        writer.sketch.op("Add", &[&mask, &scores])
    };
    let weights = writer.softmax(&scores, form);
    let result = writer.product(&weights, &values, form == Form::JoinedBatch, [QUERIES, KEYS, WIDTH]);
    let result = writer.transposed(&result, &[0, 2, 1, 3]);
    writer.sketch.output(&result);
    if form == Form::WeightsHandedOut {
        writer.sketch.output(&weights);
    }

    let products = q.times(&k.repeated_heads(HEADS / key_heads).transposed(&[0, 1, 3, 2]));
    let score =
        |product: f64| if form == Form::SoftCapped { 3.0 * (product / 4.0).tanh() } else { product / 4.0 };
    let weights =
        products.zip(&mask, |product, mask| if mask == 0.0 { score(product) } else { mask }).softmax();
    let expected = weights.times(&v.repeated_heads(HEADS / key_heads)).transposed(&[0, 2, 1, 3]);
    // The CPU has float16 scores in memory, as the graph says.
    expected.compare(
        &writer.sketch.run()?[0],
        tolerance(dtype) * if on_cpu() && dtype == Type::Float16 { 4.0 } else { 1.0 },
    )?;
    let steps = writer.sketch.steps()?;
    let is_one_step = steps.len() == 1 && steps[0].contains("Attention(");
    ensure!(is_one_step == (!on_cpu() && form != Form::WeightsHandedOut), "{steps:#?}");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    use Form::*;
    for form in [
        Eager,
        ScaledFactors,
        JoinedBatch,
        RepeatedKeys,
        FilledScores,
        SoftCapped,
        WideSoftmax,
        WeightsHandedOut,
    ] {
        suite.add(format!("graphs/spelled_attention/{form:?}"), move || check(form));
    }
}
