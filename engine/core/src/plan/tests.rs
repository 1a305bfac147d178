//! Promises that the planner keeps for every shape, on devices that need not be here.

use std::collections::HashSet;

use vkreduce_api::{Descriptor, Operator, Slot, Type, View};

use super::{Limits, Plan, Tuning};
use crate::Problem;
use crate::registry::Entry;

const NVIDIA: Limits = Limits {
    threads: 1024,
    shared_bytes: 49152,
    window: u32::MAX,
    groups: [i32::MAX as u32, 65535],
    subgroup: 32,
    float64: true,
    storage_16bit: true,
    native_half: true,
    tuning: Tuning::NVIDIA,
    ..Limits::LEAST
};

const LAVAPIPE: Limits = Limits {
    threads: 1024,
    shared_bytes: 32768,
    subgroup: 8,
    float64: true,
    storage_16bit: true,
    ..Limits::LEAST
};

fn plan(operator: Operator, dtype: Type, shape: &[i64], axes: &[i64], limits: &Limits) -> Plan {
    Plan::new(Problem::new(&Descriptor::new(operator, View::dense(dtype, shape), axes)).unwrap(), limits)
        .unwrap()
}

fn operators() -> impl Iterator<Item = Operator> {
    let takes_axes = |operator: &Operator| !operator.is_by_channel();
    Operator::ALL.iter().copied().filter(takes_axes)
}

#[test]
fn row_lengths_to_8192_need_at_most_32_pipelines() {
    let mut excess = Vec::new();
    for (name, limits) in
        [("nvidia", NVIDIA), ("lavapipe", LAVAPIPE), ("least", Limits { float64: true, ..Limits::LEAST })]
    {
        for operator in operators() {
            // The planner goes by a type's size and by whether it is a float.
            let types = [Type::Float32, Type::Float16, Type::Float64, Type::Int8, Type::Int32, Type::Bool];
            for dtype in Entry::of(operator).types().filter(|dtype| types.contains(dtype)) {
                for rows in [1, 64, 100_000] {
                    let dispatches = (1..=8192)
                        .flat_map(|length| plan(operator, dtype, &[rows, length], &[1], &limits).dispatches);
                    let count = dispatches.map(|dispatch| dispatch.pipeline).collect::<HashSet<_>>().len();
                    excess
                        .extend((count > 32).then(|| format!("{name} {operator} {dtype} x{rows}: {count}")));
                }
            }
        }
    }
    assert!(excess.is_empty(), "{}", excess.join("\n"));
}

#[test]
fn a_row_of_32000_floats_is_normalised_in_one_read() {
    for operator in operators().filter(|operator| operator.normalizes()) {
        for length in [1, 197, 4099, 31_999, 32_000] {
            let plan = plan(operator, Type::Float32, &[64, length], &[1], &NVIDIA);
            assert!(
                plan.dispatches.len() == 1 && plan.explain().contains("one tile in registers"),
                "{}",
                plan.explain()
            );
        }
    }
}

#[test]
fn odd_rows_of_halves_are_never_stored_an_element_at_a_time() {
    for limits in [NVIDIA, LAVAPIPE, Limits::LEAST] {
        for operator in [Operator::Softmax, Operator::LayerNormalization] {
            for length in (3..300).step_by(2).chain((301..40_000).step_by(202)) {
                let plan = plan(operator, Type::Float16, &[64, length], &[1], &limits).explain();
                assert!(plan.contains("staged stores") || plan.contains("realigned stores"), "{plan}");
            }
        }
    }
}

#[test]
fn a_short_scale_far_into_its_buffer_leaves_the_grid_alone() {
    let mut scale = View::dense(Type::Float32, &[64]);
    let grids = [0, 1 << 28].map(|offset| {
        scale.offset = offset;
        let descriptor = Descriptor::new(
            Operator::InstanceNormalization,
            View::dense(Type::Float32, &[1, 64, 1 << 20]),
            &[],
        )
        .with(Slot::Scale, scale.clone());
        Plan::new(Problem::new(&descriptor).unwrap(), &NVIDIA)
            .unwrap()
            .dispatches
            .iter()
            .map(|dispatch| dispatch.groups)
            .collect::<Vec<_>>()
    });
    assert_eq!(grids[0], grids[1]);
}

#[test]
fn scratch_is_at_most_2_percent_of_the_input_plus_4_mib() {
    for operator in operators().filter(|&operator| !matches!(operator, Operator::And | Operator::Or)) {
        for length in (0..26).map(|power| (1 << power) + power % 3) {
            for inner in [1, 3, 64, 4097] {
                let shape = [((1 << 27) / length / inner).max(1), length, inner];
                let plan = plan(operator, Type::Float16, &shape, &[1], &NVIDIA);
                assert!(
                    plan.scratch_bytes <= plan.problem.input().bytes() / 50 + (4 << 20),
                    "{}",
                    plan.explain()
                );
            }
        }
    }
}
