//! The operators whose results are exact: indices, integers and booleans.

use std::cmp::Ordering;

use vkreduce_api::{Operator, Slot, Type};
use vkreduce_tensor::Number;

use crate::expected::Expected;
use crate::oracle::Oracle;
use crate::rules::Reduction;

/// The least and the greatest value of bool or an integer type.
pub fn range_of(dtype: Type) -> (i128, i128) {
    let bits = if dtype == Type::Bool { 1 } else { 8 * dtype.size() as u32 - u32::from(dtype.is_signed()) };
    (if dtype.is_signed() { -(1 << bits) } else { 0 }, (1 << bits) - 1)
}

fn exactly(index: usize, value: Number) -> Expected {
    Expected::exactly(Slot::Output, index, value)
}

/// The index of the greatest element, or of the least. NaN beats all.
fn winner<T: PartialOrd>(elements: &[T], least: bool, last: bool) -> usize {
    let is_nan = |element: &T| element.partial_cmp(element).is_none();
    (0..elements.len()).fold(0, |best, index| {
        let (new, old) = (&elements[index], &elements[best]);
        let order = if least { old.partial_cmp(new) } else { new.partial_cmp(old) };
        match order.unwrap_or_else(|| is_nan(new).cmp(&is_nan(old))) {
            Ordering::Greater => index,
            Ordering::Equal if last => index,
            _ => best,
        }
    })
}

/// What every element of a type beats or equals.
pub fn worst_of(dtype: Type, least_wins: bool) -> Number {
    if dtype.is_float() {
        return Number::Real(if least_wins { f64::INFINITY } else { f64::NEG_INFINITY });
    }
    let (lowest, highest) = range_of(dtype);
    Number::Integer(if least_wins { highest } else { lowest })
}

pub fn arg(oracle: &Oracle, reduction: usize) -> Vec<Expected> {
    let (operator, last) = (oracle.descriptor.operator, oracle.descriptor.select_last_index);
    let least = operator == Operator::ArgMin;
    let dtype = oracle.arrays[&Slot::Input].dtype();
    let live = oracle.gather_live(Slot::Input, reduction, |element| element).unwrap_or_default();
    let elements = live.iter().map(|(_, element)| *element);
    let best = match dtype.is_float() {
        true => winner(&Vec::from_iter(elements.map(Number::real)), least, last),
        false => winner(&Vec::from_iter(elements.map(Number::integer)), least, last),
    };
    if operator != Operator::Hardmax {
        let (index, value) = match live.get(best) {
            Some(&(at, value)) => ((oracle.walk.start_of(reduction) + at) as i128, value),
            None => (-1, worst_of(dtype, least)),
        };
        let value = oracle
            .descriptor
            .views
            .contains_key(&Slot::Value)
            .then(|| Expected::exactly(Slot::Value, reduction, value));
        return [exactly(reduction, Number::Integer(index))].into_iter().chain(value).collect();
    }
    let indices = oracle.walk.gather(Slot::Input, &[], reduction, |index| index);
    indices
        .into_iter()
        .enumerate()
        .map(|(at, index)| exactly(index, Number::Real((at == best).into())))
        .collect()
}

pub fn reduce(oracle: &Oracle, rule: Reduction, reduction: usize) -> Expected {
    let dtype = oracle.arrays[&Slot::Input].dtype();
    let mut elements = oracle.gather_terms(Slot::Input, reduction, Number::integer).unwrap_or_default();
    let weights = oracle.gather_terms(Slot::Weights, reduction, Number::integer);
    for (element, &weight) in elements.iter_mut().zip(weights.iter().flatten()) {
        *element = element.wrapping_mul(weight);
    }
    let total =
        |term: fn(i128) -> i128| elements.iter().fold(0i128, |sum, &element| sum.wrapping_add(term(element)));
    let square = |element: i128| element.wrapping_mul(element);
    let (lowest, highest) = range_of(dtype);
    let result = match rule {
        Reduction::Sum => total(|element| element),
        Reduction::L1 => total(i128::abs),
        Reduction::SumSquare => total(square),
        Reduction::L2 => (total(square) as u64).isqrt().into(),
        Reduction::Prod => elements.iter().fold(1i128, |product, &element| product.wrapping_mul(element)),
        Reduction::Max => elements.iter().copied().max().unwrap_or(lowest),
        Reduction::Min => elements.iter().copied().min().unwrap_or(highest),
        Reduction::SumExp | Reduction::LogSum | Reduction::LogSumExp | Reduction::Lp => {
            unreachable!("{rule:?} takes no integers")
        }
        Reduction::Average => {
            let weights_are_signed =
                oracle.arrays.get(&Slot::Weights).is_some_and(|array| array.dtype().is_signed());
            let in_64_bits = |value: i128| {
                if weights_are_signed { i128::from(value as i64) } else { i128::from(value as u64) }
            };
            let divisor = weights.map_or(elements.len() as i128, |weights| in_64_bits(weights.iter().sum()));
            match total(|element| element) {
                _ if divisor == 0 => 0,
                sum if dtype.is_signed() || weights_are_signed => sum.wrapping_div(divisor),
                sum => (sum as u128 / divisor as u128) as i128,
            }
        }
    };
    let scaled = result.wrapping_mul(oracle.scale().map_or(1, Number::integer));
    exactly(
        reduction,
        Number::Integer(scaled.wrapping_add(oracle.previous(reduction).map_or(0, Number::integer))),
    )
}
