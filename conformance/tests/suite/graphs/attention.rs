//! The Attention operator on awkward shapes, with every kernel and tile.

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::{Precision, Type};

use super::plain::Plain;
use crate::harness::model::{Sketch, int, real};
use crate::harness::{
    Suite, context, need_cooperative_matrices, need_type, on_a_gpu, on_cpu, options_with, plugin, refused,
};

const PLAIN: &str = "attention=1";
const COOPERATIVE: &str = "attention=2";
const FEW_ROWS: &str = "attention=3";

/// Weights and results are rounded to the type, and a value is up to 2.
pub fn tolerance(dtype: Type) -> f64 {
    match dtype {
        Type::Float16 => 1.5e-3,
        Type::Bfloat16 => 8e-3,
        _ => 5e-6,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mask {
    None,
    Added,
    Boolean,
}

#[derive(Clone, Debug)]
struct Shape {
    batch: i64,
    key_heads: i64,
    group: i64,
    queries: i64,
    keys: i64,
    width: i64,
    value_width: i64,
    is_causal: bool,
    before: i64,
    softcap: f32,
    scale: f32,
    mask: Mask,
    has_lengths: bool,
}

impl Shape {
    /// `widths` are those to choose from.
    fn random(random: &mut Pcg64, widths: &[i64]) -> Self {
        let mut among = |choices: &[i64]| *choices.choose(random).unwrap();
        let width = among(widths);
        Self {
            batch: among(&[1, 2]),
            key_heads: among(&[1, 2]),
            group: among(&[1, 1, 2, 3]),
            queries: among(&[1, 2, 17, 40, 131]),
            keys: among(&[1, 5, 64, 77, 300]),
            width,
            value_width: if among(&[0, 0, 1]) == 0 { width } else { among(widths) },
            is_causal: among(&[0, 1]) == 1,
            before: among(&[-1, -1, 0, 20]),
            softcap: among(&[0, 0, 3]) as f32,
            // With the larger one, a row's greatest score keeps rising past its headroom.
            scale: among(&[1, 16]) as f32 / 8.0,
            mask: [Mask::None, Mask::None, Mask::Added, Mask::Boolean][among(&[0, 1, 2, 3]) as usize],
            has_lengths: among(&[0, 0, 1]) == 1,
        }
    }

    fn check(&self, random: &mut Pcg64, dtype: Type, forced: &str) -> Result<()> {
        self.check_on(context(), random, dtype, forced)
    }

    fn check_on(
        &self,
        context: &vkreduce_api::Context,
        random: &mut Pcg64,
        dtype: Type,
        forced: &str,
    ) -> Result<()> {
        let Self { batch, key_heads, group, queries, keys, width, value_width, .. } = *self;
        let [q, k, v] =
            [[key_heads * group, queries, width], [key_heads, keys, width], [key_heads, keys, value_width]]
                .map(|shape| Plain::random(random, &[&[batch][..], &shape].concat()));
        let lengths = Plain::new(
            &[batch],
            |_| if self.has_lengths { random.random_range(0..=keys) } else { keys } as f64,
        );
        let mask_shape =
            [vec![queries, keys], vec![batch, 1, 1, keys], vec![key_heads * group, queries, keys]];
        let mask_shape = mask_shape.choose(random).unwrap();
        let mask = Plain::random(random, mask_shape).map(|value| match self.mask {
            Mask::Added | Mask::Boolean if value < -1.0 => f64::NEG_INFINITY,
            Mask::Added => value,
            _ => 0.0,
        });

        let products = q.times(&k.repeated_heads(group).transposed(&[0, 1, 3, 2]));
        let scores = Plain::new(&products.shape, |index| {
            let (length, key, cap) =
                (lengths.values[index[0] as usize] as i64, index[3], f64::from(self.softcap));
            let position = index[2] + if self.has_lengths { length - queries } else { 0 };
            let is_hidden = key >= length
                || self.is_causal && key > position
                || self.before >= 0 && key < position - self.before;
            let score = products.at(index) * f64::from(self.scale);
            if is_hidden {
                f64::NEG_INFINITY
            } else {
                mask.at(index) + if cap > 0.0 { cap * (score / cap).tanh() } else { score }
            }
        });

        // What is past a length must not reach a result.
        let poisoned = |lines: &Plain| {
            Plain::new(&lines.shape, |index| {
                if (index[2] as f64) < lengths.values[index[0] as usize] { lines.at(index) } else { f64::NAN }
            })
        };
        let mut sketch = Sketch { opset: Some(25), ..Sketch::default() };
        sketch.precision = if forced.contains(COOPERATIVE) { Precision::Half } else { Precision::Full };
        let mut inputs =
            Vec::from_iter([q, poisoned(&k), poisoned(&v)].map(|plain| sketch.input(plain.array(dtype))));
        inputs.push(match self.mask {
            Mask::None => String::new(),
            Mask::Added => sketch.input(mask.array(dtype)),
            Mask::Boolean => {
                sketch.input(mask.map(|value| f64::from(u8::from(value == 0.0))).array(Type::Bool))
            }
        });
        if self.has_lengths {
            inputs.extend([String::new(), String::new(), sketch.input(lengths.array(Type::Int64))]);
        }
        let attributes = vec![
            int("is_causal", self.is_causal.into()),
            int("left_window_size", self.before),
            real("softcap", self.softcap),
            real("scale", self.scale),
        ];
        let result = sketch.with("Attention", &Vec::from_iter(inputs.iter().map(String::as_str)), attributes);
        let actual = sketch.output(&result).run_on(context, forced)?;
        // A float32 score of some hundreds has an error that its exponential keeps.
        let share = tolerance(if sketch.precision == Precision::Half { Type::Float16 } else { dtype });
        let share = if self.scale > 1.0 { share.max(3e-5) } else { share };
        scores.softmax().times(&v.repeated_heads(group)).compare(&actual[0], share)
    }
}

fn several(seed: u64, dtype: Type, forced: &str) -> Result<()> {
    need_type(dtype)?;
    let is_cooperative = forced.contains(COOPERATIVE);
    if is_cooperative {
        need_cooperative_matrices()?;
    }
    // lavapipe's small fragments and subgroups leave wider heads to the plain kernel.
    let is_narrow = !on_a_gpu() && (is_cooperative || forced.contains(FEW_ROWS));
    let widths: &[i64] = if is_narrow { &[3, 8, 16, 20, 32] } else { &[3, 16, 20, 32, 64, 64, 80, 128, 256] };
    let random = &mut Pcg64::seed_from_u64(seed);
    (0..if on_a_gpu() { 6 } else { 3 }).try_for_each(|_| {
        let shape = Shape::random(random, widths);
        shape.check(random, dtype, forced).with_context(|| format!("{shape:?}"))
    })
}

/// It is cut along its queries and its heads, and each portion must still know which keys its queries see.
fn in_short_legs() -> Result<()> {
    let context = plugin().create_context(options_with("leg_effort=80000"))?;
    let causal = Shape { batch: 2, group: 3, is_causal: true, ..simple(21, 77, 16) };
    [Shape { before: 20, mask: Mask::Added, ..causal }, Shape { has_lengths: true, ..causal }]
        .iter()
        .try_for_each(|shape| shape.check_on(&context, &mut Pcg64::seed_from_u64(2), Type::Float32, ""))
}

fn simple(queries: i64, keys: i64, width: i64) -> Shape {
    let (batch, key_heads, group, value_width, mask) = (1, 1, 1, width, Mask::None);
    Shape {
        batch,
        key_heads,
        group,
        queries,
        keys,
        width,
        value_width,
        is_causal: false,
        before: -1,
        softcap: 0.0,
        scale: 0.125,
        mask,
        has_lengths: false,
    }
}

fn no_score_is_in_memory() -> Result<()> {
    let line = Plain::new(&[1, 1, 4096, 16], |_| 0.0).array(Type::Float32);
    let sketch = Sketch::single("Attention", &[line.clone(), line.clone(), line], vec![int("is_causal", 1)]);
    let model = sketch.load(context(), "")?;
    let scratch = model.prepare(&crate::harness::model::lend(&model, &sketch.inputs))?.scratch_bytes();
    ensure!(
        sketch.steps()?.len() == 1 && scratch < 4096 * 4096 / 4,
        "{scratch} bytes for {:?}",
        sketch.steps()?
    );
    Ok(())
}

fn a_nan_stays_in_its_row(forced: &str) -> Result<()> {
    let queries = Plain::new(&[1, 1, 3, 8], |index| if index == [0, 0, 1, 5] { f64::NAN } else { 1.0 });
    let [queries, ones] =
        [queries, Plain::new(&[1, 1, 40, 8], |_| 1.0)].map(|plain| plain.array(Type::Float16));
    let actual =
        Sketch::single("Attention", &[queries, ones.clone(), ones], Vec::new()).run_on(context(), forced)?;
    for (index, number) in actual[0].numbers().enumerate() {
        ensure!(
            if index / 8 == 1 { number.real().is_nan() } else { number.real() == 1.0 },
            "element {index} is {number:?}"
        );
    }
    Ok(())
}

fn wrong_shapes_are_named() -> Result<()> {
    let run = |shapes: [&[i64]; 3]| {
        Sketch::single(
            "Attention",
            &shapes.map(|shape| Plain::new(shape, |_| 0.0).array(Type::Float32)),
            Vec::new(),
        )
        .run()
    };
    refused(run([&[1, 3, 2, 8], &[1, 2, 2, 8], &[1, 2, 2, 8]]), &["Attention", "do not fit"])?;
    refused(run([&[1, 2, 2, 8], &[1, 2, 2, 4], &[1, 2, 2, 8]]), &["Attention", "do not fit"])?;
    refused(run([&[1, 2, 8], &[1, 2, 8], &[1, 2, 8]]), &["q_num_heads"])?;
    refused(run([&[2, 8], &[2, 8], &[2, 8]]), &["query", "4 axes"])
}

pub fn add(suite: &mut Suite) {
    // As many tiles as any device has for each kernel.
    for (name, kernel, tiles) in
        [("plain", PLAIN, 4), ("cooperative", COOPERATIVE, 5), ("few_rows", FEW_ROWS, 4)]
    {
        for tile in (1..=tiles).filter(|_| !on_cpu()) {
            let dtype = if tile % 3 == 0 || kernel != COOPERATIVE && tile % 2 == 0 {
                Type::Float32
            } else {
                Type::Float16
            };
            let forced = format!("{kernel},attention_tile={tile},parts={}", [1, 3, 1, 40][tile as usize % 4]);
            suite.add(format!("graphs/attention/{name}/{tile}"), move || {
                several(tile + tiles, dtype, &forced)
            });
        }
        suite.add(format!("graphs/attention/{name}/a_nan_stays_in_its_row"), || {
            a_nan_stays_in_its_row(kernel)
        });
    }
    for dtype in [Type::Float32, Type::Float16, Type::Bfloat16, Type::Float64] {
        suite.add(format!("graphs/attention/{dtype}"), move || several(100 + dtype as u64, dtype, ""));
    }
    let shapes = [
        ("long_cache", Shape { group: 4, ..simple(1, 5000, 32) }),
        ("widest_head", simple(9, 70, 256)),
        ("wider_head", simple(9, 70, 300)),
    ];
    for (name, shape) in shapes {
        suite.add(format!("graphs/attention/{name}"), move || {
            shape.check(&mut Pcg64::seed_from_u64(1), Type::Float32, "")
        });
    }
    if !on_cpu() {
        suite.add("graphs/attention/no_score_is_in_memory", no_score_is_in_memory);
        suite.add("graphs/attention/in_short_legs", in_short_legs);
    }
    suite.add("graphs/attention/wrong_shapes_are_named", wrong_shapes_are_named);
}
