//! The NNE descriptor, with each of its ten operator numbers.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::abi::{NneDescriptor, Versioned};
use vkreduce_api::{Operator, Slot, Type};

use crate::harness::{Case, Suite, context, random_array};

/// In the order of NNE's EReduceOperatorType, with what each makes of 1, -2, 4.
const OPERATORS: [(Operator, f64); 10] = [
    (Operator::Average, 1.0),
    (Operator::L1, 7.0),
    (Operator::L2, 4.582_575_695),
    (Operator::LogSumExp, 4.050_945_764),
    (Operator::Max, 4.0),
    (Operator::Min, -2.0),
    (Operator::Prod, -8.0),
    (Operator::Sum, 3.0),
    (Operator::SumExp, 57.451_767_145),
    (Operator::AverageInvStdDev, 1.0),
];

fn run(number: usize, case: &Case) -> Result<crate::harness::Arrays> {
    let input = &case.arrays[&Slot::Input];
    let [before, size, after] = [0, 1, 2].map(|axis| input.shape()[axis] as u64);
    let descriptor = NneDescriptor {
        OperatorType: number as u32,
        NumElemBeforeAxis: before,
        AxisSize: size,
        NumElemAfterAxis: after,
        Epsilon: case.descriptor.epsilon as f32,
        dtype: input.dtype() as u32,
        ..NneDescriptor::blank()
    };
    let outputs = case.run_prepared(&context().prepare_nne(descriptor)?)?;
    ensure!(outputs.values().all(|output| output.shape() == [before as i64, after as i64]));
    Ok(outputs)
}

pub fn add(suite: &mut Suite) {
    for (number, (operator, known)) in OPERATORS.into_iter().enumerate() {
        suite.add(format!("nne/{operator}/known_values"), move || {
            let mut case = Case::new(
                operator,
                crate::harness::reals(Type::Float32, &[1, 3, 1], |index| [1.0, -2.0, 4.0][index]),
                &[1],
            );
            case.descriptor.epsilon = 10.0;
            let outputs = run(number, &case)?;
            let values: Vec<f64> = outputs.values().map(|output| output.get(0).real()).collect();
            // The population variance is 6.
            let expected =
                if operator == Operator::AverageInvStdDev { vec![known, 0.25] } else { vec![known] };
            ensure!(
                values.len() == expected.len()
                    && values.iter().zip(&expected).all(|(a, b)| (a / b - 1.0).abs() < 1e-6),
                "{values:?}"
            );
            Ok(())
        });
        for (dtype, shape) in [(Type::Float32, [3, 1001, 1]), (Type::Float16, [2, 77, 12])] {
            suite.add(format!("nne/{operator}/{dtype}"), move || {
                let case =
                    Case::new(operator, random_array(&mut Pcg64::seed_from_u64(1), dtype, &shape), &[1]);
                case.compare(&run(number, &case)?)
            });
        }
    }
}
