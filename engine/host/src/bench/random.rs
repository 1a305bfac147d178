//! Random workloads, which look for cliffs: rank 1 to 6, log-uniform extents of which half are odd, any axes that
//! the operator takes in ONNX, and each of the tuned float types.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::workload::Workload;

const LEAST_BYTES: f64 = (64 << 20) as f64;

#[derive(Clone, Copy)]
enum Axes {
    Any,
    One,
    Trailing,
}

const OPERATORS: [(&str, Axes); 16] = [
    ("ReduceSum", Axes::Any),
    ("ReduceMean", Axes::Any),
    ("ReduceMax", Axes::Any),
    ("ReduceMin", Axes::Any),
    ("ReduceProd", Axes::Any),
    ("ReduceL1", Axes::Any),
    ("ReduceL2", Axes::Any),
    ("ReduceSumSquare", Axes::Any),
    ("ReduceLogSumExp", Axes::Any),
    ("AverageInvStdDev", Axes::Any),
    ("ArgMax", Axes::One),
    ("ArgMin", Axes::One),
    ("Softmax", Axes::One),
    ("LogSoftmax", Axes::One),
    ("LayerNormalization", Axes::Trailing),
    ("RMSNormalization", Axes::Trailing),
];

/// Extents whose logarithms are uniform given their sum, with `elements` to four times that in all.
fn shape(random: &mut Pcg64, elements: f64) -> Vec<i64> {
    let rank = random.random_range(1..=6);
    loop {
        let total = (elements * 4f64.powf(random.random())).ln();
        let shares: Vec<f64> = (0..rank).map(|_| -(1.0 - random.random::<f64>()).ln()).collect();
        let extent = |share: &f64| {
            ((total * share / shares.iter().sum::<f64>()).exp() as i64 & !1).max(2)
                + random.random_range(0..2)
        };
        let shape: Vec<i64> = shares.iter().map(extent).collect();
        if (elements..=4.0 * elements).contains(&(shape.iter().product::<i64>() as f64)) {
            return shape;
        }
    }
}

pub fn workloads(count: usize, seed: u64) -> Vec<Workload> {
    let random = &mut Pcg64::seed_from_u64(seed);
    let one = |index| {
        let &(op, kind) = OPERATORS.choose(random)?;
        let &(dtype, size) = [("float32", 4.0), ("float16", 2.0), ("bfloat16", 2.0)].choose(random)?;
        let shape = shape(random, LEAST_BYTES / size);
        let rank = shape.len() as i64;
        let (set, axis) = (random.random_range(1..1 << rank), random.random_range(0..rank));
        let axes = match kind {
            Axes::Any => (0..rank).filter(|axis| set >> axis & 1 != 0).collect(),
            Axes::One => vec![axis],
            Axes::Trailing => (axis..rank).collect(),
        };
        let name = format!("random_{index}");
        Some(Workload {
            name,
            class: "random".into(),
            op: op.into(),
            dtype: dtype.into(),
            shape,
            axes: Some(axes),
            ..Default::default()
        })
    };
    (0..count).filter_map(one).collect()
}
