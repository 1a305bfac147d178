//! Integer arithmetic, casts and copies, in every type.

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64;
use vkreduce_api::Type;
use vkreduce_onnx::proto::Attribute;
use vkreduce_tensor::{Array, Number};

use super::plain::Plain;
use crate::harness::model::{Sketch, int, integers, ints, text};
use crate::harness::{Suite, has_type, need_type};
use crate::models::Tolerance;

/// Small numbers, and those around each type's ends and around where floats round.
fn edges() -> Vec<i128> {
    let around = [7, 8, 15, 16, 24, 31, 32, 53, 63]
        .into_iter()
        .flat_map(|twos| [-1, 0, 1].map(|offset| (1 << twos) + offset));
    (0..6)
        .chain([31, 33, 64, 1000, (1 << 40) + (1 << 16) + 1, 0x1234_5678_9abc_def1])
        .chain(around)
        .flat_map(|one| [one, -one])
        .collect()
}

fn power(base: i128, exponent: i128) -> i128 {
    let (mut result, mut square, mut left) = (1i128, base, exponent.unsigned_abs());
    while left > 0 {
        result = if left % 2 == 1 { result.wrapping_mul(square) } else { result };
        (square, left) = (square.wrapping_mul(square), left / 2);
    }
    if exponent < 0 && base.abs() != 1 { 0 } else { result }
}

type Binary<'a> = &'a dyn Fn(i128, i128) -> i128;

fn integer_arithmetic(dtype: Type) -> Result<()> {
    let (edges, bits) = (edges(), 8 * dtype.size() as i128);
    let count = [(edges.len() * edges.len()) as i64];
    let a = integers(dtype, &count, edges.iter().flat_map(|&a| edges.iter().map(move |_| a)));
    let b = integers(dtype, &count, edges.iter().flat_map(|_| edges.iter().copied()));
    let shift = move |b: i128| if (0..bits).contains(&b) { b as u32 } else { 64 };
    let (left, right) = (|a: i128, b| a << shift(b), |a: i128, b| a >> shift(b));
    let cases: [(&str, Vec<Attribute>, Binary); 14] = [
        ("Add", vec![], &|a, b| a + b),
        ("Sub", vec![], &|a, b| a - b),
        ("Mul", vec![], &|a, b| a.wrapping_mul(b)),
        ("Div", vec![], &|a, b| a.checked_div(b).unwrap_or(0)),
        ("Mod", vec![int("fmod", 1)], &|a, b| a.checked_rem(b).unwrap_or(0)),
        ("Mod", vec![], &|a, b| if b == 0 { 0 } else { (a % b + b) % b }),
        ("Min", vec![], &i128::min),
        ("Max", vec![], &i128::max),
        ("Less", vec![], &|a, b| (a < b).into()),
        ("GreaterOrEqual", vec![], &|a, b| (a >= b).into()),
        ("BitwiseXor", vec![], &|a, b| a ^ b),
        ("BitShift", vec![text("direction", "LEFT")], &left),
        ("BitShift", vec![text("direction", "RIGHT")], &right),
        ("Pow", vec![], &power),
    ];
    // ONNX raises only signed integers to powers.
    for (name, attributes, expected) in
        cases.into_iter().filter(|(name, ..)| *name != "Pow" || dtype.is_signed())
    {
        let actual = Sketch::single(name, &[a.clone(), b.clone()], attributes).run()?.remove(0);
        let expected = a.numbers().zip(b.numbers()).map(|(a, b)| expected(a.integer(), b.integer()));
        Tolerance::EXACT.compare(&actual, &integers(actual.dtype(), &count, expected)).context(name)?;
    }
    let unary: [(&str, &dyn Fn(i128) -> i128); 4] =
        [("Abs", &i128::abs), ("Neg", &|a| -a), ("Sign", &i128::signum), ("BitwiseNot", &|a| !a)];
    for (name, expected) in unary {
        let actual = Sketch::single(name, std::slice::from_ref(&a), Vec::new()).run()?.remove(0);
        Tolerance::EXACT
            .compare(&actual, &integers(dtype, &count, a.numbers().map(|a| expected(a.integer()))))
            .context(name)?;
    }
    Ok(())
}

fn casts_from(from: Type) -> Result<()> {
    need_type(from)?;
    // Ties of float16 and of bfloat16, and what is just past one.
    let reals = [
        0.0,
        0.4,
        2.7,
        100.9,
        2049.0,
        2051.0,
        2_049.000_000_1,
        257.0,
        65519.0,
        65520.0,
        1e-7,
        3e9,
        1e15,
        1e39,
        f64::INFINITY,
    ];
    let numbers: Vec<_> = match from.is_float() {
        true => reals.into_iter().flat_map(|one| [one, -one]).chain([f64::NAN]).map(Number::Real).collect(),
        false => edges().into_iter().map(Number::Integer).collect(),
    };
    let x = Array::from_numbers(from, vec![numbers.len() as i64], numbers)?;
    for &to in Type::ALL.iter().filter(|&&to| has_type(to)) {
        let cast = |number| match (number, to) {
            (_, Type::Bool) => Number::Integer((number.real() != 0.0).into()),
            (Number::Integer(whole), Type::Float32) => Number::Real((whole as f32).into()),
            (Number::Real(real), Type::Uint64) if real > 0.0 => Number::Integer((real as u64).into()),
            _ => number,
        };
        let actual =
            Sketch::single("Cast", std::slice::from_ref(&x), vec![int("to", to as i64)]).run()?.remove(0);
        Tolerance::EXACT
            .compare(&actual, &Array::from_numbers(to, x.shape().to_vec(), x.numbers().map(cast))?)
            .context(to)?;
    }
    Ok(())
}

/// Extents that give each way to lay a map out: long and short, odd and even.
fn transposes(dtype: Type) -> Result<()> {
    need_type(dtype)?;
    let random = &mut Pcg64::seed_from_u64(dtype as u64);
    for round in 0..10 {
        let extents: &[i64] = if round % 2 == 0 { &[16, 20, 64, 72] } else { &[1, 3, 17, 18, 35, 48] };
        let shape: Vec<_> = (0..2 + round % 3 / 2).map(|_| *extents.choose(random).unwrap()).collect();
        let (mut order, x) = (
            Vec::from_iter(0..shape.len() as i64),
            Plain::random(random, &shape).map(|value| (value * 16.0).abs()),
        );
        order.shuffle(random);
        let actual = Sketch::single("Transpose", &[x.array(dtype)], vec![ints("perm", &order)]).run()?;
        ensure!(actual[0] == x.transposed(&order).array(dtype), "{shape:?} in the order {order:?}");
    }
    Ok(())
}

/// So long that an invocation has several blocks, and that the few after the last whole vector get their own dispatch.
fn a_long_odd_list() -> Result<()> {
    let x = integers(Type::Int16, &[(1 << 21) + 3], 0..(1 << 21) + 3);
    let doubled = integers(Type::Int16, x.shape(), (0..(1 << 21) + 3).map(|one| 2 * one));
    Tolerance::EXACT.compare(&Sketch::single("Add", &[x.clone(), x], Vec::new()).run()?[0], &doubled)
}

pub fn add(suite: &mut Suite) {
    suite.add("graphs/types/a_long_odd_list", a_long_odd_list);
    for &dtype in Type::ALL {
        suite.add(format!("graphs/types/casts_from/{dtype}"), move || casts_from(dtype));
        suite.add(format!("graphs/types/transposes/{dtype}"), move || transposes(dtype));
        if !dtype.is_float() && dtype != Type::Bool {
            suite.add(format!("graphs/types/integers/{dtype}"), move || integer_arithmetic(dtype));
        }
    }
}
