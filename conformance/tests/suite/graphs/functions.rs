//! The float functions over their whole range, against C's in float64.

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::Type;
use vkreduce_onnx::proto::Attribute;
use vkreduce_tensor::{Array, Number};

use crate::harness::model::{Sketch, int, text};
use crate::harness::{Suite, need_type};

const SPECIAL: [f64; 14] =
    [0.0, 1.0, 0.5, 2.0, 3.0, 2.5, 31.0, 33.0, 88.7, 89.4, 1e-30, 3e38, f64::INFINITY, f64::NAN];

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

type Unary = (&'static str, fn(f64) -> f64);

const UNARY: [Unary; 32] = [
    ("Abs", f64::abs),
    ("Neg", |x| -x),
    ("Sign", |x| if x == 0.0 { x } else { x.signum() }),
    ("Ceil", f64::ceil),
    ("Floor", f64::floor),
    ("Round", f64::round_ties_even),
    ("Sqrt", f64::sqrt),
    ("Reciprocal", f64::recip),
    ("Exp", f64::exp),
    ("Log", f64::ln),
    ("Sin", f64::sin),
    ("Cos", f64::cos),
    ("Tan", f64::tan),
    ("Asin", f64::asin),
    ("Acos", f64::acos),
    ("Atan", f64::atan),
    ("Sinh", f64::sinh),
    ("Cosh", f64::cosh),
    ("Tanh", f64::tanh),
    ("Asinh", libm::asinh),
    ("Acosh", |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    ("Atanh", libm::atanh),
    ("Erf", libm::erf),
    ("Sigmoid", |x| (-softplus(-x)).exp()),
    ("Softplus", softplus),
    ("Softsign", |x| x / (1.0 + x.abs())),
    ("Mish", |x| x * softplus(x).tanh()),
    ("Elu", |x| if x < 0.0 { x.exp_m1() } else { x }),
    ("Relu", |x| if x < 0.0 { 0.0 } else { x }),
    ("HardSwish", |x| x * ((x + 3.0) / 6.0).clamp(0.0, 1.0)),
    ("Swish", |x| x * (-softplus(-x)).exp()),
    ("Gelu", |x| x * (0.5 * libm::erfc(-x / 2f64.sqrt()))),
];

/// Every size that the type has, the range where functions bend, and the neighbourhood of 1. None is subnormal.
fn samples(random: &mut Pcg64, dtype: Type, count: usize) -> Vec<f64> {
    let twos = if dtype == Type::Float64 { 1020.0 } else { 125.0 };
    let sample = |index: usize| match index % 4 {
        0 => random.random_range(-twos..twos),
        1 => random.random_range(-4.0..17.0),
        2 => random.random_range(-3.0..4.0),
        _ => random.random_range(-1.0..1.0) * 2f64.powi(-random.random_range(0..22)),
    };
    (0..count).map(sample).map(f64::exp2).collect()
}

fn list(dtype: Type, values: &[f64]) -> Array {
    Array::from_numbers(dtype, vec![values.len() as i64], values.iter().map(|&value| Number::Real(value)))
        .unwrap()
}

fn with_both_signs(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    values.into_iter().flat_map(|value| [value, -value]).collect()
}

/// `expected` is for the elements at one index. What is nearly subnormal in float32 may have been flushed on its way.
fn check(sketch: &Sketch, expected: impl Fn(&[f64]) -> f64) -> Result<()> {
    let (dtype, results) = (sketch.inputs[0].dtype(), sketch.run()?.remove(0));
    let (share, least) = match dtype {
        Type::Float64 => (1e-12, 1e-300),
        Type::Float32 => (1e-5, 2e-36),
        Type::Float16 => (1e-3, 6e-8),
        _ => (8e-3, 2e-36),
    };
    for (index, actual) in results.numbers().map(Number::real).enumerate() {
        let arguments: Vec<_> = sketch.inputs.iter().map(|input| input.get(index).real()).collect();
        let exact = expected(&arguments);
        let rounded = list(dtype, &[exact]).get(0).real();
        let is_right = match exact {
            _ if exact.is_nan() => actual.is_nan(),
            _ if exact.is_infinite() => actual == exact,
            _ => actual == rounded || (actual - exact).abs() <= (share * exact.abs()).max(least),
        };
        ensure!(is_right, "for {arguments:?} it gives {actual:e}, and {exact:e} is expected");
    }
    Ok(())
}

fn unary(name: &str, attributes: Vec<Attribute>, dtype: Type, expected: fn(f64) -> f64) -> Result<()> {
    need_type(dtype)?;
    let values =
        with_both_signs(samples(&mut Pcg64::seed_from_u64(1), dtype, 8000).into_iter().chain(SPECIAL));
    check(&Sketch::single(name, &[list(dtype, &values)], attributes), |x| {
        if x[0].is_nan() { f64::NAN } else { expected(x[0]) }
    })
}

fn binary(name: &str, attributes: Vec<Attribute>, dtype: Type, expected: fn(f64, f64) -> f64) -> Result<()> {
    need_type(dtype)?;
    let (random, special) = (&mut Pcg64::seed_from_u64(2), with_both_signs(SPECIAL));
    let mut pairs: Vec<_> = special.iter().flat_map(|&a| special.iter().map(move |&b| (a, b))).collect();
    let (firsts, seconds) =
        (with_both_signs(samples(random, dtype, 2001)), with_both_signs(samples(random, dtype, 2000)));
    pairs.extend(firsts.iter().copied().zip(seconds.iter().copied().skip(3)));
    // Powers all over the range.
    pairs.extend(firsts.iter().map(|&base| (base, random.random_range(-120.0..120.0) / base.abs().log2())));
    let (a, b): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    check(&Sketch::single(name, &[list(dtype, &a), list(dtype, &b)], attributes), |x| expected(x[0], x[1]))
}

fn floored_remainder(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

/// A quotient or a power that is a small whole number must be just that, since a Floor or a Cast may follow.
fn whole_results_are_exact() -> Result<()> {
    let pairs = || (1..200).flat_map(|a| (1..200).map(move |b| (f64::from(a), f64::from(b))));
    let (products, divisors): (Vec<_>, Vec<_>) = pairs().map(|(a, b)| (a * b, b)).unzip();
    let quotients =
        Sketch::single("Div", &[list(Type::Float32, &products), list(Type::Float32, &divisors)], Vec::new())
            .run()?;
    ensure!(quotients[0] == list(Type::Float32, &Vec::from_iter(pairs().map(|(a, _)| a))));
    let powers = Sketch::single(
        "Pow",
        &[list(Type::Float32, &[2.0, -3.0, 10.0]), list(Type::Float32, &[20.0, 7.0, 5.0])],
        Vec::new(),
    );
    ensure!(powers.run()?[0] == list(Type::Float32, &[1_048_576.0, -2187.0, 1e5]));
    let roots = Sketch::single(
        "Pow",
        &[list(Type::Int32, &[4.0, 49.0, 10_000.0, 8.0]), list(Type::Float32, &[0.5; 4])],
        Vec::new(),
    );
    ensure!(roots.run()?[0] == list(Type::Int32, &[2.0, 7.0, 100.0, 2.0]));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("graphs/functions/whole_results_are_exact", whole_results_are_exact);
    for dtype in [Type::Float32, Type::Float64, Type::Float16] {
        for (name, expected) in UNARY {
            suite.add(format!("graphs/functions/{name}/{dtype}"), move || {
                unary(name, Vec::new(), dtype, expected)
            });
        }
        type Binary = (&'static str, Vec<Attribute>, fn(f64, f64) -> f64);
        let binaries: [Binary; 6] = [
            ("Pow", Vec::new(), f64::powf),
            ("Div", Vec::new(), |a, b| a / b),
            ("Mod", vec![int("fmod", 1)], |a, b| a % b),
            ("Mod", Vec::new(), floored_remainder),
            ("Min", Vec::new(), |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { a.min(b) }),
            ("Max", Vec::new(), |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) }),
        ];
        for (name, attributes, expected) in binaries {
            let option = attributes.first().map_or(String::new(), |attribute| format!("_{}", attribute.name));
            suite.add(format!("graphs/functions/{name}{option}/{dtype}"), move || {
                binary(name, attributes, dtype, expected)
            });
        }
    }
    suite.add("graphs/functions/Gelu_tanh/float16", || {
        let gelu = |x: f64| {
            x / (1.0 + (-2.0 * (2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).exp())
        };
        unary("Gelu", vec![text("approximate", "tanh")], Type::Float16, gelu)
    });
    suite.add("graphs/functions/Tanh/bfloat16", || unary("Tanh", Vec::new(), Type::Bfloat16, f64::tanh));
}
