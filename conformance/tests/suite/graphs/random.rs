//! Seeded random graphs: fused and unfused they give the same values, and those agree with float64. The scratch holds NaN.

use anyhow::{Context, Result};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;
use vkreduce_tensor::Array;

use super::plain::Plain;
use crate::harness::model::{Sketch, int, ints, lend, text};
use crate::harness::{Suite, context};
use crate::models::Tolerance;
use crate::properties::rounds;

const MOST_ELEMENTS: usize = 20_000;

/// A value's name, and what it must be.
type Value = (String, Plain);

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

struct Grower {
    random: Pcg64,
    sketch: Sketch,
    values: Vec<Value>,
}

impl Grower {
    /// An input or a weight.
    fn fresh(&mut self, shape: &[i64]) -> Value {
        let plain = Plain::random(&mut self.random, shape);
        let array = plain.array(Type::Float32);
        (if self.random.random() { self.sketch.input(array) } else { self.sketch.constant(&array) }, plain)
    }

    /// Something that broadcasts to a shape: often an earlier value, so that the graph has diamonds.
    fn partner(&mut self, shape: &[i64]) -> Value {
        let fitting: Vec<_> = self.values.iter().filter(|(_, plain)| plain.shape == shape).cloned().collect();
        let narrow: Vec<_> = shape[self.random.random_range(0..=shape.len())..]
            .iter()
            .map(|&extent| if self.random.random() { extent } else { 1 })
            .collect();
        if self.random.random() {
            fitting.choose(&mut self.random).unwrap().clone()
        } else {
            self.fresh(&narrow)
        }
    }

    fn elementwise(&mut self, (name, x): &Value) -> Value {
        let unary: [(&str, Unary); 4] =
            [("Tanh", f64::tanh), ("Neg", |x| -x), ("Relu", |x| x.max(0.0)), ("Sin", f64::sin)];
        let binary: [(&str, Binary); 4] =
            [("Add", |a, b| a + b), ("Add", |a, b| a + b), ("Mul", |a, b| a * b), ("Max", f64::max)];
        if self.random.random_ratio(1, 3) {
            let (op_type, function) = *unary.choose(&mut self.random).unwrap();
            return (self.sketch.op(op_type, &[name]), x.map(function));
        }
        let ((op_type, function), (other, y)) =
            (*binary.choose(&mut self.random).unwrap(), self.partner(&x.shape));
        let mut inputs = [name.as_str(), &other];
        inputs.shuffle(&mut self.random);
        (self.sketch.op(op_type, &inputs), x.zip(&y, function))
    }

    fn rearranged(&mut self, (name, x): &Value, axis: usize) -> Value {
        let (extent, axes) = (x.shape[axis], self.sketch.list(&[axis as i64]));
        match self.random.random_range(0..7) {
            0 | 1 => {
                let mut order = Vec::from_iter(0..x.shape.len() as i64);
                order.shuffle(&mut self.random);
                (self.sketch.with("Transpose", &[name], vec![ints("perm", &order)]), x.transposed(&order))
            }
            2 => {
                let mut shape = x.shape.clone();
                shape.shuffle(&mut self.random);
                let joined = shape[0] * shape[1];
                shape.splice(
                    0..2,
                    if joined % 2 == 0 && shape.len() < 4 { vec![joined / 2, 1, 2] } else { vec![1, joined] },
                );
                let target = self.sketch.list(&shape);
                (self.sketch.op("Reshape", &[name, &target]), Plain { shape, values: x.values.clone() })
            }
            3 => {
                let (first, step) =
                    (self.random.random_range(0..extent), *[1i64, 2, -1].choose(&mut self.random).unwrap());
                let count = if step < 0 { first + 1 } else { (extent - first + step - 1) / step };
                let [starts, ends, steps] =
                    [first, step * 1_000_000, step].map(|number| self.sketch.list(&[number]));
                let sliced = Plain::new(&x.shape_with(axis, count), |index| {
                    x.at_with(index, axis, first + step * index[axis])
                });
                (self.sketch.op("Slice", &[name, &starts, &ends, &axes, &steps]), sliced)
            }
            4 => {
                let fitting: Vec<_> =
                    self.values.iter().filter(|(_, other)| other.shape == x.shape).collect();
                let (other, y) = fitting.choose(&mut self.random).unwrap();
                let joined = Plain::new(&x.shape_with(axis, 2 * extent), |index| {
                    if index[axis] < extent { x } else { y }.at(index)
                });
                (self.sketch.with("Concat", &[name, other], vec![int("axis", axis as i64)]), joined)
            }
            5 => {
                let picks = Plain::new(&[5], |_| self.random.random_range(-extent..extent) as f64);
                let indices = self.sketch.input(picks.array(Type::Int32));
                let picked = Plain::new(&x.shape_with(axis, 5), |index| {
                    x.at_with(index, axis, picks.values[index[axis] as usize] as i64 + extent)
                });
                (self.sketch.with("Gather", &[name, &indices], vec![int("axis", axis as i64)]), picked)
            }
            _ => {
                let (pads, wraps) = (self.sketch.list(&[3, 1]), self.random.random());
                let is_inside = |index: &[i64]| wraps || (3..3 + extent).contains(&index[axis]);
                let at = |index: &[i64]| {
                    if is_inside(index) {
                        x.at_with(index, axis, (index[axis] - 3).rem_euclid(extent))
                    } else {
                        0.0
                    }
                };
                let mode = text("mode", if wraps { "wrap" } else { "constant" });
                (
                    self.sketch.with("Pad", &[name, &pads, "", &axes], vec![mode]),
                    Plain::new(&x.shape_with(axis, extent + 4), at),
                )
            }
        }
    }

    fn summed(&mut self, (name, x): &Value, axis: usize) -> Value {
        let last = x.shape.len() - 1;
        match self.random.random_range(0..5) {
            0 => {
                let axes = self.sketch.list(&[axis as i64]);
                (self.sketch.op("ReduceMean", &[name, &axes]), x.mean(axis))
            }
            1 => {
                let terms = x.map(f64::exp);
                let shares = terms.zip(&terms.mean(axis), |term, mean| term / mean / x.shape[axis] as f64);
                (self.sketch.with("Softmax", &[name], vec![int("axis", axis as i64)]), shares)
            }
            2 => {
                let ((scale, weights), centred) =
                    (self.fresh(&x.shape[last..]), x.zip(&x.mean(last), |x, mean| x - mean));
                let normal = centred
                    .zip(&centred.map(|x| x * x).mean(last), |x, variance| x / (variance + 1.0).sqrt());
                (
                    self.sketch.with("LayerNormalization", &[name, &scale], vec![int("epsilon", 1)]),
                    normal.zip(&weights, |x, weight| x * weight),
                )
            }
            _ => {
                let columns = *[1, 5, 16].choose(&mut self.random).unwrap();
                let (right, weights) = self.fresh(&[x.shape[last], columns]);
                (self.sketch.op("MatMul", &[name, &right]), x.times(&weights))
            }
        }
    }

    fn grow(&mut self) {
        let back =
            if self.random.random_ratio(3, 4) { 0 } else { self.random.random_range(0..self.values.len()) };
        let value = self.values[self.values.len() - 1 - back].clone();
        let axis = self.random.random_range(0..value.1.shape.len());
        let grown = match self.random.random_range(0..4) {
            0 => self.rearranged(&value, axis),
            1 => self.summed(&value, axis),
            _ => self.elementwise(&value),
        };
        // What is left out stays as a dead node.
        if grown.1.values.len() <= MOST_ELEMENTS && grown.1.values.iter().all(|value| value.abs() < 30.0) {
            self.values.push(grown);
        }
    }
}

fn run_in_poisoned_memory(sketch: &Sketch, forced: &str) -> Result<Vec<Array>> {
    let model = sketch.load(context(), forced)?;
    let (prepared, poisoned) = (model.prepare(&lend(&model, &sketch.inputs))?, |bytes: u64| {
        context().upload(&vec![0xff; bytes as usize])
    });
    let inputs =
        sketch.inputs.iter().map(|array| context().upload(array.bytes())).collect::<Result<Vec<_>, _>>()?;
    let outputs =
        prepared.outputs().iter().map(|output| poisoned(output.bytes())).collect::<Result<Vec<_>, _>>()?;
    let scratch = poisoned(prepared.scratch_bytes())?;
    let [read, written] = [&inputs, &outputs]
        .map(|buffers| Vec::from_iter(buffers.iter().map(|buffer| buffer.host_memory().unwrap())));
    // SAFETY: the buffers are the context's, and outlive the run.
    context().run(&[&unsafe { prepared.bind_host(&read, &written, Some(scratch.host_memory()?)) }?])?;
    prepared
        .outputs()
        .iter()
        .zip(outputs)
        .map(|(info, buffer)| Ok(Array::new(info.dtype, info.shape.clone(), buffer.download()?)?))
        .collect()
}

fn one_graph(seed: u64) -> Result<()> {
    let mut grower =
        Grower { random: Pcg64::seed_from_u64(seed), sketch: Sketch::default(), values: Vec::new() };
    let shape: Vec<_> =
        (0..2 + seed % 2).map(|_| *[1, 3, 4, 8, 17, 24].choose(&mut grower.random).unwrap()).collect();
    let first = Plain::random(&mut grower.random, &shape);
    grower.values.push((grower.sketch.input(first.array(Type::Float32)), first));
    (0..14).for_each(|_| grower.grow());
    let Grower { mut random, mut sketch, values } = grower;
    let handed_out =
        [values.last(), values.choose(&mut random), values.choose(&mut random)].map(Option::unwrap);
    handed_out.iter().for_each(|(name, _)| _ = sketch.output(name));
    let (fused, unfused) = (run_in_poisoned_memory(&sketch, "")?, run_in_poisoned_memory(&sketch, "fuse=0")?);
    // A reduction's order of operations follows the layout and the slots that fusion gives it. All else has the same bits.
    let has_sums = sketch
        .graph
        .node
        .iter()
        .any(|node| ["ReduceMean", "Softmax", "LayerNormalization", "MatMul"].contains(&&*node.op_type));
    let likeness = if has_sums { Tolerance { rtol: 1e-5, atol: 2e-5 } } else { Tolerance::EXACT };
    for (((name, expected), fused), unfused) in handed_out.into_iter().zip(&fused).zip(&unfused) {
        expected.compare(fused, 2e-5).with_context(|| format!("{name}, fused"))?;
        expected.compare(unfused, 2e-5).with_context(|| format!("{name}, unfused"))?;
        likeness.compare(fused, unfused).with_context(|| format!("{name}, fused against unfused"))?;
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for seed in 0..60 * rounds() {
        suite.add(format!("graphs/random/{seed}"), move || one_graph(seed));
    }
}
