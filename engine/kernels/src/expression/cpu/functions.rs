//! The functions of one or two arguments, on blocks of registers. Beyond arithmetic, floats are computed in float64 and then rounded.

use half::{bf16, f16};
use vkreduce_api::Type;
use vkreduce_shaders::expression::Function;
use vkreduce_tensor::round_to_odd;

type Arguments<'a> = [&'a [u64]; 2];

#[inline(always)]
fn each([a, b]: Arguments, out: &mut [u64], function: impl Fn(u64, u64) -> u64) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = function(a, b));
}

/// The number in a register of a float type.
#[inline(always)]
pub fn real(dtype: Type, bits: u64) -> f64 {
    if dtype == Type::Float64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
}

fn integer(dtype: Type, bits: u64) -> i128 {
    if dtype.is_signed() { (bits as i64).into() } else { bits.into() }
}

/// Cuts integers down to their type's width, and extends them again.
#[inline(always)]
pub fn wrap(dtype: Type, block: &mut [u64]) {
    let spare = 64 - 8 * dtype.size();
    if dtype.is_signed() && spare > 0 {
        block.iter_mut().for_each(|bits| *bits = ((*bits << spare) as i64 >> spare) as u64);
    } else if !dtype.is_float() && spare > 0 {
        block.iter_mut().for_each(|bits| *bits &= u64::MAX >> spare);
    }
}

/// A function of two floats that needs no wider type. The compiler makes vectors of it.
macro_rules! in_their_own_type {
    ($dtype:expr, $arguments:expr, $out:expr, |$a:ident, $b:ident| $result:expr) => {
        if $dtype == Type::Float64 {
            on_reals($dtype, $arguments, $out, |$a, $b| $result)
        } else {
            each($arguments, $out, |a, b| {
                let ($a, $b) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
                f32::to_bits($result).into()
            })
        }
    };
}

/// `from` is the type of the arguments, and `to` that of the results. Arithmetic on floats is most of the work, and is compiled
/// into the caller, for its vectors.
#[inline(always)]
pub fn apply(function: Function, from: Type, to: Type, arguments: Arguments, out: &mut [u64]) {
    match function {
        _ if !from.is_float() => one_by_one(function, from, to, arguments, out),
        Function::Add => in_their_own_type!(from, arguments, out, |a, b| a + b),
        Function::Subtract => in_their_own_type!(from, arguments, out, |a, b| a - b),
        Function::Multiply => in_their_own_type!(from, arguments, out, |a, b| a * b),
        Function::Divide => in_their_own_type!(from, arguments, out, |a, b| a / b),
        Function::Min => {
            in_their_own_type!(from, arguments, out, |a, b| if a.is_nan() | (a < b) { a } else { b })
        }
        Function::Max => {
            in_their_own_type!(from, arguments, out, |a, b| if a.is_nan() | (a > b) { a } else { b })
        }
        _ => one_by_one(function, from, to, arguments, out),
    }
}

/// All other functions. Wider vectors would gain them little, so they are compiled once, and not for each level.
#[inline(never)]
fn one_by_one(function: Function, from: Type, to: Type, arguments: Arguments, out: &mut [u64]) {
    let mut test =
        |test: fn(f64, f64) -> bool| each(arguments, out, |a, b| test(real(from, a), real(from, b)).into());
    match function {
        Function::Cast => each(arguments, out, |a, _| cast(from, to, a)),
        _ if !from.is_float() => each(arguments, out, |a, b| {
            of_integers(function, from, integer(from, a), integer(from, b)) as u64
        }),
        Function::IsNan => test(|a, _| a.is_nan()),
        Function::Equal => test(|a, b| a == b),
        Function::Less => test(|a, b| a < b),
        Function::LessOrEqual => test(|a, b| a <= b),
        _ => on_reals(from, arguments, out, of_reals(function)),
    }
}

#[inline(always)]
fn on_reals(dtype: Type, arguments: Arguments, out: &mut [u64], function: impl Fn(f64, f64) -> f64) {
    if dtype == Type::Float64 {
        return each(arguments, out, |a, b| function(f64::from_bits(a), f64::from_bits(b)).to_bits());
    }
    each(arguments, out, |a, b| {
        (function(real(Type::Float32, a), real(Type::Float32, b)) as f32).to_bits().into()
    });
}

fn cast(from: Type, to: Type, bits: u64) -> u64 {
    let x = if from.is_float() { real(from, bits) } else { integer(from, bits) as f64 };
    let single = |x: f32| u64::from(x.to_bits());
    match to {
        Type::Bool => (x != 0.0).into(),
        Type::Float64 => x.to_bits(),
        Type::Float32 if from.is_float() => single(x as f32),
        // Through float64 it would be rounded twice.
        Type::Float32 => single(integer(from, bits) as f32),
        Type::Float16 => single(f16::from_f32(round_to_odd(x)).to_f32()),
        Type::Bfloat16 => single(bf16::from_f32(round_to_odd(x)).to_f32()),
        _ if !from.is_float() => bits,
        Type::Uint64 if x > 0.0 => x as u64,
        _ => x as i64 as u64,
    }
}

fn of_reals(function: Function) -> fn(f64, f64) -> f64 {
    use Function::*;
    match function {
        Negate => |a, _| -a,
        Abs => |a, _| a.abs(),
        Sign => |a, _| if a == 0.0 { a } else { a.signum() },
        Floor => |a, _| a.floor(),
        Ceil => |a, _| a.ceil(),
        Round => |a, _| a.round_ties_even(),
        Sqrt => |a, _| a.sqrt(),
        Exp => |a, _| a.exp(),
        ExpMinusOne => |a, _| a.exp_m1(),
        Log => |a, _| a.ln(),
        LogOnePlus => |a, _| a.ln_1p(),
        Sin => |a, _| a.sin(),
        Cos => |a, _| a.cos(),
        Tan => |a, _| a.tan(),
        Asin => |a, _| a.asin(),
        Acos => |a, _| a.acos(),
        Atan => |a, _| a.atan(),
        Sinh => |a, _| a.sinh(),
        Cosh => |a, _| a.cosh(),
        Tanh => |a, _| a.tanh(),
        Asinh => |a, _| libm::asinh(a),
        Acosh => |a, _| if a < 1.0 { f64::NAN } else { libm::acosh(a) },
        Atanh => |a, _| libm::atanh(a),
        Erf => |a, _| libm::erf(a),
        Sigmoid => |a, _| 1.0 / (1.0 + (-a).exp()),
        NormalCdf => |a, _| 0.5 * libm::erfc(-a * std::f64::consts::FRAC_1_SQRT_2),
        Power => f64::powf,
        Remainder => |a, b| a % b,
        Modulo => |a, b| match a % b {
            0.0 => 0f64.copysign(b),
            rest if (rest < 0.0) != (b < 0.0) => rest + b,
            rest => rest,
        },
        _ => unreachable!("the graph lets {function:?} take no floats"),
    }
}

fn power(base: i128, exponent: i128) -> i128 {
    let square_and_multiply = |result: i128, bit: u32| {
        result.wrapping_mul(result).wrapping_mul(if exponent.abs() >> bit & 1 == 1 { base } else { 1 })
    };
    let bits = i128::BITS - exponent.abs().leading_zeros();
    if exponent < 0 && base.abs() != 1 { 0 } else { (0..bits).rev().fold(1, square_and_multiply) }
}

#[inline]
fn of_integers(function: Function, dtype: Type, a: i128, b: i128) -> i128 {
    use Function::*;
    let count = || if (0..8 * dtype.size() as i128).contains(&b) { b } else { 64 };
    match function {
        Negate => -a,
        Abs => a.abs(),
        Sign => a.signum(),
        Equal => (a == b).into(),
        Less => (a < b).into(),
        LessOrEqual => (a <= b).into(),
        Add => a + b,
        Subtract => a - b,
        Multiply => a.wrapping_mul(b),
        Divide => a.checked_div(b).unwrap_or(0),
        Power => power(a, b),
        Min => a.min(b),
        Max => a.max(b),
        Remainder => a.checked_rem(b).unwrap_or(0),
        Modulo if b == 0 => 0,
        Modulo => num_integer::mod_floor(a, b),
        Not if dtype == Type::Bool => a ^ 1,
        Not => !a,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a << count(),
        ShiftRight => a >> count(),
        _ => unreachable!("the graph lets {function:?} take no integers"),
    }
}
