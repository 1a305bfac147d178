//! Promises that the planner keeps for every shape, on devices that need not be here.

use std::collections::HashSet;

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use vkreduce_api::{Descriptor, Layout, Operator, Slot, Type, View};
use vkreduce_shaders::interface::{REALIGNED, STAGED, Specialization, VECTOR_IS_KEPT};

use super::devices::{LAVAPIPE, NVIDIA};
use super::samples::{operators, random_descriptor};
use crate::Problem;
use crate::plan::{Limits, Plan, Tuning};
use crate::registry::Entry;

fn plan(operator: Operator, dtype: Type, shape: &[i64], axes: &[i64], limits: &Limits) -> Plan {
    Plan::new(Problem::new(&Descriptor::new(operator, View::dense(dtype, shape), axes)).unwrap(), limits)
        .unwrap()
}

/// The further tensors that an operator has in models.
fn forms(operator: Operator) -> &'static [&'static [Slot]] {
    match operator {
        Operator::LayerNormalization => &[&[], &[Slot::Scale, Slot::Bias], &[Slot::Scale, Slot::Residual]],
        Operator::RMSNormalization => &[&[], &[Slot::Scale], &[Slot::Scale, Slot::Residual, Slot::Sum]],
        Operator::Softmax => &[&[], &[Slot::Mask]],
        Operator::Average => &[&[], &[Slot::Weights]],
        _ => &[&[]],
    }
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
                for (rows, slots) in [1, 64, 100_000]
                    .into_iter()
                    .flat_map(|rows| forms(operator).iter().map(move |slots| (rows, slots)))
                {
                    let dispatches = (1..=8192).flat_map(|length| {
                        let mut descriptor =
                            Descriptor::new(operator, View::dense(dtype, &[rows, length]), &[1]);
                        for &slot in *slots {
                            let each_row = matches!(slot, Slot::Residual | Slot::Sum);
                            descriptor = descriptor
                                .with(slot, View::dense(dtype, &[rows, length][usize::from(!each_row)..]));
                        }
                        Plan::new(Problem::new(&descriptor).unwrap(), &limits).unwrap().dispatches
                    });
                    let count = dispatches.map(|dispatch| dispatch.pipeline).collect::<HashSet<_>>().len();
                    excess.extend(
                        (count > 32).then(|| format!("{name} {operator} {dtype} x{rows} {slots:?}: {count}")),
                    );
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

/// What layers/workgroup.glsl, stage.glsl and partials.glsl declare, with each array's padding at its worst.
fn shared_bytes(constants: &Specialization) -> u32 {
    let &Specialization { threads, steps, slots, vector, stage_parts, options, .. } = constants;
    let tile = steps * if options & VECTOR_IS_KEPT == 0 { vector } else { 1 };
    let exchange = constants.shared_words * constants.shared_states * constants.shared_cells + 1;
    let stage = if options & STAGED != 0 { threads / stage_parts * slots * tile + 4 } else { 1 };
    let vectors = if options & REALIGNED != 0 { threads * steps.div_ceil(stage_parts) } else { 1 };
    4 * (exchange + stage + 1).next_multiple_of(4) + 16 * vectors
}

/// The validation layer knows only the limits of the device that it runs on.
#[test]
fn every_dispatch_is_within_the_limits_of_its_device() {
    let least = Limits { float64: true, ..Limits::LEAST };
    let devices = [
        NVIDIA,
        LAVAPIPE,
        least,
        Limits { tuning: Tuning::NVIDIA, subgroup: 32, ..least },
        Limits { threads: 384, subgroup: 16, ..least },
        Limits { subgroup: 64, shared_bytes: 65536, ..LAVAPIPE },
        Limits { subgroup: 128, ..LAVAPIPE },
    ];
    let random = &mut Pcg64::seed_from_u64(5);
    for limits in devices.iter().cycle().take(70_000) {
        let descriptor = random_descriptor(random, 31.0);
        let plan = Problem::new(&descriptor).and_then(|problem| Plan::new(problem, limits));
        let input = &descriptor.views[&Slot::Input];
        // A box of reduced axes is consecutive, which takes too many boxes where the walk crosses a huge tensor's layout.
        let crosses = descriptor.axes.len() > 1 && [Layout::NHWC, Layout::NC4HW4].contains(&input.layout);
        let plan = match plan {
            Err(error) if crosses && error.to_string().contains("too large or too sparse") => continue,
            plan => plan.unwrap_or_else(|error| panic!("{error}: {descriptor:?} on {limits:?}")),
        };
        for dispatch in &plan.dispatches {
            let constants = &dispatch.pipeline.specialization;
            let mut windows = dispatch.windows.iter().map(|window| window.bytes.end - window.bytes.start);
            assert!(
                constants.threads <= limits.threads
                    && shared_bytes(constants) <= limits.shared_bytes
                    && dispatch.groups.iter().zip(limits.groups).all(|(&count, most)| count <= most)
                    && windows.all(|bytes| bytes <= limits.window.into()),
                "{descriptor:?} on {limits:?}: {dispatch:?}"
            );
        }
    }
}

/// With the batch outermost, and with the batch innermost under strides that stay the same.
#[test]
fn the_order_of_operations_does_not_follow_the_batch() {
    let random = &mut Pcg64::seed_from_u64(6);
    for limits in [NVIDIA, LAVAPIPE].iter().cycle().take(20_000) {
        let item = random_descriptor(random, 24.0);
        let (input, pitch) = (&item.views[&Slot::Input], *[1, 1, 4, 6, 7, 64].choose(random).unwrap());
        let (shape, axes) = (input.shape.as_ref().unwrap(), item.axes.iter().map(|axis| axis + 1));
        let axes: Vec<i64> = [1].into_iter().chain(axes).collect();
        let spans = (0..=shape.len()).map(|axis| pitch * shape[axis..].iter().product::<i64>());
        let mut strides: Vec<i64> = spans.collect();
        strides[0] = if pitch == 1 { strides[0] } else { 1 };
        let orders = [1, 2, 3, 4, if pitch == 1 { 101 } else { pitch }].map(|batch| {
            let mut view = View::dense(input.dtype, &[&[batch], &shape[..]].concat());
            view.strides = Some(strides.clone());
            let problem = Problem::new(&Descriptor::new(item.operator, view, &axes)).unwrap();
            let exact = problem.is_exact();
            let (space, order) = Plan::new(problem, limits).unwrap().layout.unwrap();
            (!exact).then_some((space.per_step(), order.lanes(), order.steps, order.tiles))
        });
        assert!(
            orders.iter().all(|order| *order == orders[0]),
            "{} of {} {shape:?} over {axes:?}, strides {strides:?}, with subgroups of {}: {orders:?}",
            item.operator,
            input.dtype,
            limits.subgroup
        );
    }
}

#[test]
fn channels_that_a_shader_cannot_count_are_refused() {
    let input = View::dense(Type::Int8, &[1, (1 << 32) + 5]).with_layout(Layout::NC4HW4);
    let problem = Problem::new(&Descriptor::new(Operator::Max, input, &[0])).unwrap();
    assert!(Plan::new(problem, &NVIDIA).unwrap_err().to_string().contains("4294967301 channels"));
}
