//! Weights on integers, against values that were worked out by hand.

use anyhow::{Result, ensure};
use vkreduce_api::{Descriptor, Operator, Slot, Type, View};
use vkreduce_tensor::{Array, Number};

use crate::harness::{Case, Suite, context, plugin, refused};

/// A type, and values that are repeated along a row.
type Row = (Type, &'static [i128]);

const MAX: i128 = i64::MAX as i128;
const MIN: i128 = i64::MIN as i128;
const UNSIGNED_MAX: i128 = u64::MAX as i128;

const MEANS: [(&str, Row, Row, i128); 6] = [
    ("greatest", (Type::Int64, &[MAX; 3]), (Type::Int64, &[2; 3]), MAX),
    ("least", (Type::Int64, &[MIN, MIN + 8]), (Type::Uint8, &[3, 1]), MIN + 2),
    ("unsigned", (Type::Uint64, &[UNSIGNED_MAX, 3]), (Type::Uint32, &[1 << 31, 1 << 31]), (1 << 63) + 1),
    ("both_negative", (Type::Int64, &[MIN, -2]), (Type::Int32, &[-7, -7]), -(1 << 62) - 1),
    ("negative_on_unsigned", (Type::Uint8, &[10, 20]), (Type::Int8, &[-1, -3]), 17),
    ("signed_on_unsigned", (Type::Uint64, &[UNSIGNED_MAX; 2]), (Type::Int16, &[5, -2]), UNSIGNED_MAX),
];

fn mean(input: Row, weights: Row, expected: i128) -> Result<()> {
    for repeats in [1, 5000] {
        let array = |(dtype, values): Row| {
            let numbers = values.repeat(repeats).into_iter().map(Number::Integer);
            Array::from_numbers(dtype, vec![numbers.len() as i64], numbers)
        };
        let case = Case::new(Operator::Average, array(input)?, &[0]).with(Slot::Weights, array(weights)?);
        let outputs = case.run()?;
        ensure!(outputs[&Slot::Output].get(0).integer() == expected, "{:?}", outputs[&Slot::Output].get(0));
        case.compare(&outputs)?;
    }
    Ok(())
}

fn with_float_weights(operator: Operator) -> Descriptor {
    Descriptor::new(operator, View::dense(Type::Int32, &[2]), &[0])
        .with(Slot::Weights, View::dense(Type::Float32, &[2]))
}

/// The state that release 0.1.0 gave for [10, 20] with the weights [1.0, 3.0].
fn stored_states_are_still_read() -> Result<()> {
    let (whole, state, mut mean) = (with_float_weights(Operator::Average), [70u64, 0, 4], [0; 4]);
    plugin().finish_states(&whole, bytemuck::cast_slice(&state), &[], &mut [(Slot::Output, &mut mean)])?;
    ensure!(i32::from_le_bytes(mean) == 17);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for (name, input, weights, expected) in MEANS {
        suite.add(format!("weights/mean/{name}"), move || mean(input, weights, expected));
    }
    suite.add("weights/floats_on_integers/refused", || {
        [Operator::Average, Operator::Sum].into_iter().try_for_each(|operator| {
            refused(
                context().prepare(&with_float_weights(operator)),
                &["int32", "float32 as Weights", "convert"],
            )
        })
    });
    suite.add("weights/floats_on_integers/stored_states_are_still_read", stored_states_are_still_read);
}
