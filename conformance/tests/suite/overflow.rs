//! Values near the end of the accumulator's range, against results that were worked out by hand.

use anyhow::{Result, ensure};
use vkreduce_api::{Operator, Slot, Type};
use vkreduce_tensor::Array;

use crate::harness::{Case, Suite, reals};

/// Near the greatest value of the type's accumulator, and exact in every type.
fn huge(dtype: Type) -> f64 {
    1.75 * 2f64.powi(if dtype == Type::Float64 { 1023 } else { 127 })
}

/// A row of `length` that starts with `first`, and goes on with `others`.
fn row(dtype: Type, length: i64, [first, others]: [f64; 2]) -> Array {
    reals(dtype, &[length], |index| if index == 0 { first } else { others })
}

/// The first element's logit is so far above the others' that it takes all.
fn first_takes_all(
    dtype: Type,
    elements: [f64; 2],
    scale: Option<f64>,
    mask: Option<[f64; 2]>,
) -> Result<()> {
    for length in [2, 70_001] {
        let mut case = Case::new(Operator::Softmax, row(dtype, length, elements), &[0]);
        case.descriptor.scale = scale;
        if let Some(mask) = mask {
            case = case.with(Slot::Mask, row(dtype, length, mask));
        }
        let output = &case.run()?[&Slot::Output];
        ensure!(
            *output == row(dtype, length, [1.0, 0.0]),
            "{elements:?}: {:?}, {:?}",
            output.get(0),
            output.get(1)
        );
    }
    Ok(())
}

fn softmax(dtype: Type) -> Result<()> {
    let huge = huge(dtype);
    first_takes_all(dtype, [huge, huge / 2.0], Some(2.0), None)?;
    first_takes_all(dtype, [huge / 2.0, huge], Some(-1000.0), None)?;
    first_takes_all(dtype, [huge, huge / 2.0], None, Some([huge, huge]))?;
    first_takes_all(dtype, [-huge / 2.0, -huge], Some(0.5), Some([-huge, -huge]))
}

fn log_softmax(dtype: Type) -> Result<()> {
    let huge = huge(dtype);
    let mut case = Case::new(Operator::LogSoftmax, row(dtype, 9, [huge, huge / 2.0]), &[0]);
    case.descriptor.scale = Some(2.0);
    let output = &case.run()?[&Slot::Output];
    ensure!(output.get(0).real() == 0.0 && output.get(8).real() == -huge, "{output:?}");
    Ok(())
}

/// Each gives the true result or one that is not finite, and never a wrong number.
fn sums(dtype: Type) -> Result<()> {
    let huge = huge(dtype);
    let case = |operator, x: &[f64]| Case::new(operator, reals(dtype, &[x.len() as i64], |at| x[at]), &[0]);
    let cases = [
        (case(Operator::Sum, &[huge, huge, -huge]), huge),
        (case(Operator::Sum, &[huge, -huge, huge]), huge),
        (case(Operator::Average, &[huge, huge]), huge),
        (case(Operator::Average, &[0.25, 0.25]).with(Slot::Weights, row(dtype, 2, [huge, huge])), 0.25),
    ];
    for (case, expected) in cases {
        let outputs = case.run()?;
        let result = outputs[&Slot::Output].get(0).real();
        ensure!(result == expected || !result.is_finite(), "{result} for {expected}");
        case.compare(&outputs)?;
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    for dtype in [Type::Float32, Type::Bfloat16, Type::Float64] {
        suite.add(format!("overflow/Softmax/{dtype}"), move || softmax(dtype));
        suite.add(format!("overflow/LogSoftmax/{dtype}"), move || log_softmax(dtype));
        suite.add(format!("overflow/sums/{dtype}"), move || sums(dtype));
    }
    suite.add("overflow/Softmax/float16", || first_takes_all(Type::Float16, [6e4, 3e4], Some(1e36), None));
}
