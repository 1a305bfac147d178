//! Tensors past a device's limits: more iterations than lavapipe's loops allow, more rows than one axis of a grid,
//! and more bytes than the 128 MiB that one binding may be limited to.

use vkreduce_api::{Operator, Type};

use crate::harness::{Case, Suite, reals};

const CASES: [(&str, Operator, &[i64], &[i64]); 8] = [
    ("one_row_of_40_million", Operator::Sum, &[40_000_000], &[0]),
    ("argmax_of_40_million", Operator::ArgMax, &[40_000_000], &[0]),
    ("70001_rows", Operator::Average, &[70_001, 500], &[1]),
    ("70001_workgroups", Operator::Sum, &[70_001, 9], &[1]),
    ("columns_past_one_binding", Operator::L2, &[9001, 4100], &[0]),
    ("strides_past_one_binding", Operator::Max, &[3, 12_000_001], &[0]),
    ("scattered_past_one_binding", Operator::AverageInvStdDev, &[45, 250, 3136], &[0, 2]),
    ("softmax_past_one_binding", Operator::Softmax, &[3, 11_300_000], &[1]),
];

pub fn add(suite: &mut Suite) {
    for (name, operator, shape, axes) in CASES {
        suite.add(format!("large/{name}"), move || {
            // Rising, so that no part can stand in for another.
            let input = reals(Type::Float32, shape, |index| {
                (index * 7919 % 1009) as f64 / 500.0 + index as f64 * 1e-7
            });
            Case::new(operator, input, axes)
                .forced(if name == "70001_workgroups" { "lanes=32,row_workgroup=32" } else { "" })
                .check()
        });
    }
}
