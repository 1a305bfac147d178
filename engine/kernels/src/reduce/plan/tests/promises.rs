//! Promises that the planner keeps for every shape, on devices that need not be here.

use std::collections::{HashMap, HashSet};

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64;
use vkreduce_api::{Descriptor, Layout, Operator, Slot, Type, View};
use vkreduce_program::{Limits, Profile, Resource};
use vkreduce_shaders::Target;
use vkreduce_shaders::reduce::{Constants, Operand, Source, StorePath, TABLE_REST};

use super::devices::{LAVAPIPE, NVIDIA, plan_on};
use super::samples::{operators, random_descriptor, random_fused_descriptor};
use crate::descriptor::Entry;
use crate::reduce::{Plan, Problem};

fn plan(operator: Operator, dtype: Type, shape: &[i64], axes: &[i64], limits: &Limits) -> Plan {
    plan_on(limits, &Descriptor::new(operator, View::dense(dtype, shape), axes)).unwrap()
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

fn row_lengths_to_8192_need_at_most_32_pipelines(limits: Limits) {
    // An odd step still meets every alignment.
    let step = if std::env::var_os("VKREDUCE_TEST_QUICK").is_some() { 7 } else { 1 };
    let mut excess = Vec::new();
    for operator in operators() {
        // The planner goes by a type's size and by whether it is a float.
        let types = [Type::Float32, Type::Float16, Type::Float64, Type::Int8, Type::Int32, Type::Bool];
        for dtype in Entry::of(operator).types().filter(|dtype| types.contains(dtype)) {
            for (rows, slots) in [1, 64, 100_000]
                .into_iter()
                .flat_map(|rows| forms(operator).iter().map(move |slots| (rows, slots)))
            {
                let dispatches = (1..=8192).step_by(step).flat_map(|length| {
                    let mut descriptor = Descriptor::new(operator, View::dense(dtype, &[rows, length]), &[1]);
                    for &slot in *slots {
                        let each_row = matches!(slot, Slot::Residual | Slot::Sum);
                        descriptor = descriptor
                            .with(slot, View::dense(dtype, &[rows, length][usize::from(!each_row)..]));
                    }
                    plan_on(&limits, &descriptor).unwrap().dispatches
                });
                let count = dispatches
                    .map(|dispatch| (dispatch.variant, dispatch.constants))
                    .collect::<HashSet<_>>()
                    .len();
                excess.extend((count > 32).then(|| format!("{operator} {dtype} x{rows} {slots:?}: {count}")));
            }
        }
    }
    assert!(excess.is_empty(), "{}", excess.join("\n"));
}

#[test]
fn row_lengths_need_few_pipelines_on_nvidia() {
    row_lengths_to_8192_need_at_most_32_pipelines(NVIDIA);
}

#[test]
fn row_lengths_need_few_pipelines_on_lavapipe() {
    row_lengths_to_8192_need_at_most_32_pipelines(LAVAPIPE);
}

#[test]
fn row_lengths_need_few_pipelines_on_the_least_device() {
    row_lengths_to_8192_need_at_most_32_pipelines(Limits { float64: true, ..Limits::LEAST });
}

#[test]
fn a_row_of_32000_floats_is_normalised_in_one_read() {
    for operator in operators().filter(|operator| operator.normalizes()) {
        for length in [1, 197, 4099, 31_999, 32_000] {
            let plan = plan(operator, Type::Float32, &[64, length], &[1], &NVIDIA);
            let sources: Vec<_> = plan.dispatches.iter().map(|dispatch| dispatch.constants.source).collect();
            assert_eq!(sources, [Source::Tile], "{}", plan.explain());
        }
    }
}

#[test]
fn odd_rows_of_halves_are_never_stored_an_element_at_a_time() {
    for limits in [NVIDIA, LAVAPIPE, Limits::LEAST] {
        for operator in [Operator::Softmax, Operator::LayerNormalization] {
            for length in (3..300).step_by(2).chain((301..40_000).step_by(202)) {
                let plan = plan(operator, Type::Float16, &[64, length], &[1], &limits);
                let store_path = plan.dispatches.last().unwrap().constants.store_path;
                assert_ne!(store_path, StorePath::Direct, "{}", plan.explain());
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
        plan_on(&NVIDIA, &descriptor)
            .unwrap()
            .dispatches
            .iter()
            .map(|dispatch| dispatch.grid)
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

/// What layers/workgroup.glsl, regroup.glsl, realign.glsl and partials.glsl declare, with each array's padding at its worst.
fn shared_bytes(constants: &Constants) -> u32 {
    let &Constants { workgroup_size, tile_steps, segments, vector, store_turns, .. } = constants;
    let exchange = constants.exchange_words * constants.exchange_states * constants.exchange_cells + 1;
    let for_stores = match constants.store_path {
        StorePath::Direct => 0,
        StorePath::Regrouped => workgroup_size / store_turns * segments * tile_steps * vector + 4,
        StorePath::Realigned => 4 * workgroup_size * tile_steps.div_ceil(store_turns),
    };
    4 * ((exchange + 1).next_multiple_of(4) + for_stores)
}

/// The validation layer knows only the limits of the device that it runs on.
#[test]
fn every_dispatch_is_within_the_limits_of_its_device() {
    let least = Limits { float64: true, ..Limits::LEAST };
    let devices = [
        NVIDIA,
        LAVAPIPE,
        least,
        Limits { profile: Profile::HOPPER, subgroup_size: 32, ..least },
        Limits { workgroup_size: 384, subgroup_size: 16, ..least },
        Limits { subgroup_size: 64, shared_bytes: 65536, ..LAVAPIPE },
        Limits { subgroup_size: 128, ..LAVAPIPE },
    ];
    let random = &mut Pcg64::seed_from_u64(5);
    for limits in devices.iter().cycle().take(70_000) {
        let descriptor = random_descriptor(random, operators(), 31.0);
        let plan = plan_on(limits, &descriptor);
        let input = &descriptor.views[&Slot::Input];
        // A box of reduced axes is consecutive, which takes too many boxes where the walk crosses a huge tensor's layout.
        let crosses = descriptor.axes.len() > 1 && [Layout::NHWC, Layout::NC4HW4].contains(&input.layout);
        // So does a tensor of hundreds of bindings, where each step of a reduction lies in another.
        let spans_many_bindings =
            || Problem::new(&descriptor).unwrap().input().bytes() > 200 * u64::from(limits.binding_bytes);
        let plan = match plan {
            Err(error)
                if (crosses || spans_many_bindings())
                    && error.to_string().contains("too large or too sparse") =>
            {
                continue;
            }
            plan => plan.unwrap_or_else(|error| panic!("{error}: {descriptor:?} on {limits:?}")),
        };
        for dispatch in &plan.dispatches {
            let fits_binding = |resource: &Resource| match resource {
                Resource::Buffer { bytes, .. } => {
                    (1..=limits.binding_bytes.into()).contains(&(bytes.end - bytes.start))
                }
                Resource::Table(words) => words.len() <= Resource::TABLE_WORDS,
                Resource::Image { .. } | Resource::Counters { .. } | Resource::Report(_) => true,
            };
            assert!(
                dispatch.constants.workgroup_size <= limits.workgroup_size
                    && shared_bytes(&dispatch.constants) <= limits.shared_bytes
                    && dispatch.grid.iter().zip(limits.grid).all(|(&count, most)| count <= most)
                    && dispatch.bindings.iter().all(|binding| fits_binding(&binding.resource)),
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
        let item = random_descriptor(random, operators(), 24.0);
        let (input, pitch) = (&item.views[&Slot::Input], *[1, 1, 4, 6, 7, 64].choose(random).unwrap());
        let (shape, axes) = (input.shape.as_ref().unwrap(), item.axes.iter().map(|axis| axis + 1));
        let axes: Vec<i64> = [1].into_iter().chain(axes).collect();
        let spans = (0..=shape.len()).map(|axis| pitch * shape[axis..].iter().product::<i64>());
        let mut strides: Vec<i64> = spans.collect();
        strides[0] = if pitch == 1 { strides[0] } else { 1 };
        let orders = [1, 2, 3, 4, if pitch == 1 { 101 } else { pitch }].map(|batch| {
            let mut view = View::dense(input.dtype, &[&[batch], &shape[..]].concat());
            view.strides = Some(strides.clone());
            let plan = plan_on(limits, &Descriptor::new(item.operator, view, &axes)).unwrap();
            let (space, order) = plan.outline.map(|outline| (outline.space, outline.order)).unwrap();
            let chosen = (space.elements_per_step(), order.lanes(), order.tile_steps, order.chunk_tiles);
            (!plan.problem.is_exact()).then_some(chosen)
        });
        assert!(
            orders.iter().all(|order| *order == orders[0]),
            "{} of {} {shape:?} over {axes:?}, strides {strides:?}, with subgroups of {}: {orders:?}",
            item.operator,
            input.dtype,
            limits.subgroup_size
        );
    }
}

#[test]
fn channels_that_a_shader_cannot_count_are_refused() {
    let input = View::dense(Type::Int8, &[1, (1 << 32) + 5]).with_layout(Layout::NC4HW4);
    let error = plan_on(&NVIDIA, &Descriptor::new(Operator::Max, input, &[0])).unwrap_err();
    assert!(error.message.contains("4294967301 channels"));
}

/// One binding more would be a fault, and one fewer a storage buffer or a barrier for nothing.
#[test]
fn a_dispatch_binds_just_what_its_shader_reaches() {
    let (random, mut templates) = (&mut Pcg64::seed_from_u64(7), HashMap::new());
    for limits in [NVIDIA, LAVAPIPE].iter().cycle().take(300) {
        let descriptor = random_fused_descriptor(random, operators(), 24.0);
        for dispatch in plan_on(limits, &descriptor).unwrap().program().dispatches {
            let (shader, constants) = (dispatch.pipeline.shader, &dispatch.pipeline.constants);
            let template = templates.entry(shader).or_insert_with(|| shader.template().unwrap());
            let descriptors = template.specialize(constants, &Target::default()).unwrap().descriptors;
            let mut bound: Vec<_> = dispatch.bindings.iter().map(|binding| binding.number).collect();
            bound.sort_unstable();
            let reached: Vec<_> = descriptors.iter().map(|descriptor| descriptor.binding).collect();
            // The end of a table can be words that this pass does not read.
            // And Hardmax's second read needs only the index of each element, as does the ArgMax of one.
            let has_one_element = Problem::new(&descriptor).unwrap().count == 1;
            let needs_only_indices =
                descriptor.operator == Operator::Hardmax || descriptor.operator.is_arg() && has_one_element;
            let may_be_spare =
                |number| number == TABLE_REST || needs_only_indices && number == Operand::Input as u32;
            bound.retain(|number| reached.contains(number) || !may_be_spare(*number));
            assert_eq!(bound, reached, "{descriptor:?}");
        }
    }
}
