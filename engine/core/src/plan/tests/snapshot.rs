//! The plans of many shapes, held to stored copies. A refactoring leaves them as they are. After a change that is
//! meant to move plans, run the tests with `INSTA_UPDATE=always` and read the difference.
//!
//! A line shows the main choices of a plan. Its checksum covers everything that reaches the device.

use std::fmt::Write;

use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::Descriptor;
use vkreduce_shaders::Variant;
use vkreduce_shaders::interface::*;

use super::devices::NVIDIA;
use super::samples::{random_fused_descriptor, workloads};
use crate::Problem;
use crate::plan::{Dispatch, Limits, Plan};

const RANDOM_SHAPES: usize = 400;

/// The constants that are not zero, by name.
fn constants(dispatch: &Dispatch) -> Vec<(&'static str, Vec<u32>)> {
    let (constants, needs) = (&dispatch.pipeline.specialization, dispatch.pipeline.variant.needs());
    let option = |bit| u32::from(constants.options & bit != 0);
    let mut named: Vec<_> = [
        ("workgroup_size", constants.threads),
        ("vector", constants.vector),
        ("tile_steps", constants.steps),
        ("full_steps", constants.full_steps),
        ("segments", constants.slots),
        ("kept_rank", constants.kept_rank),
        ("reduced_rank", constants.reduced_rank),
        ("source", constants.source + option(MERGED)),
        ("sink", if option(TO_PARTIALS) != 0 { 2 } else { option(TO_STATES) }),
        ("last_merges", option(LAST_MERGES)),
        ("segments_adjoin", option(SLOTS_ADJOIN)),
        ("vector_is_kept", option(VECTOR_IS_KEPT)),
        ("ragged", option(RAGGED)),
        ("overhangs", option(OVERHANGS)),
        ("interleaved", option(INTERLEAVED)),
        ("even_steps", option(EVEN_STEPS)),
        ("prefetch_affine", option(FEW_SLOTS)),
        ("scaled", option(SCALED)),
        ("update", option(UPDATE)),
        ("select_last", option(SELECT_LAST)),
        ("first_power", option(FIRST_POWER)),
        ("long_index", option(LONG_INDEX)),
        ("wide_range", option(WIDE_RANGE)),
        ("narrow_results", option(NARROW_RESULTS)),
        ("native_half", option(NATIVE_HALF)),
        ("storage_16bit", needs.storage_16bit.into()),
        ("input_image", needs.input_image.into()),
        ("output_image", needs.output_image.into()),
        ("subgroup_size", constants.subgroup),
        ("exchange_states", constants.shared_states),
        ("exchange_cells", constants.shared_cells),
        ("exchange_words", constants.shared_words),
        ("store_path", option(STAGED) + 2 * option(REALIGNED)),
        ("store_turns", constants.stage_parts),
        ("run_elements", constants.run),
        ("run_words", constants.run_words),
        ("run_piece_words", constants.run_piece),
    ]
    .into_iter()
    .map(|(name, word)| (name, vec![word]))
    .chain([("formats", constants.formats.to_vec())])
    .filter(|(_, words)| words.iter().any(|&word| word != 0))
    .collect();
    named.sort();
    named
}

fn in_full(dispatch: &Dispatch) -> String {
    let Variant::Kernel(kernel, _) = dispatch.pipeline.variant else { unreachable!() };
    let mut ranges: Vec<_> = (dispatch.windows.iter())
        .filter(|window| !window.bytes.is_empty())
        .map(|window| format!("{} {:?}", window.slot, window.bytes))
        .collect();
    ranges.sort();
    format!(
        "{} {:?} {:?} {:?} {:?} {:?} {ranges:?} {}",
        kernel.operator,
        kernel.accumulator,
        constants(dispatch),
        bytemuck::bytes_of(&dispatch.push),
        dispatch.spill,
        [dispatch.groups[0], dispatch.groups[1], 1],
        dispatch.arrivals,
    )
}

fn summary(descriptor: &Descriptor, limits: &Limits) -> String {
    let plan = match Problem::new(descriptor).and_then(|problem| Plan::new(problem, limits)) {
        Ok(plan) => plan,
        Err(error) => return format!("refused: {:?}", error.status),
    };
    let checksum = crc32fast::hash(plan.dispatches.iter().map(in_full).collect::<String>().as_bytes());
    let (first, (_, order)) = (&plan.dispatches[0], plan.layout.as_ref().unwrap());
    let constants = &first.pipeline.specialization;
    format!(
        "{:?} lanes={} vector={} tile={} grid={}x{}x{} dispatches={} scratch={} {checksum:08x}",
        order.strategy,
        order.lanes(),
        constants.vector,
        constants.steps,
        first.groups[0],
        first.groups[1],
        constants.threads,
        plan.dispatches.len(),
        plan.scratch_bytes,
    )
}

fn plans(limits: &Limits) -> String {
    let mut text = String::new();
    for (name, descriptor) in workloads() {
        writeln!(text, "{name}: {}", summary(&descriptor, limits)).unwrap();
    }
    let random = &mut Pcg64::seed_from_u64(13);
    for _ in 0..RANDOM_SHAPES {
        let descriptor = random_fused_descriptor(random, 29.0);
        let (operator, input) = (descriptor.operator, &descriptor.views[&vkreduce_api::Slot::Input]);
        let (shape, axes) = (input.shape.as_ref().unwrap(), &descriptor.axes);
        writeln!(
            text,
            "{operator} {} {shape:?} over {axes:?}: {}",
            input.dtype,
            summary(&descriptor, limits)
        )
        .unwrap();
    }
    text
}

#[test]
fn on_nvidia() {
    insta::assert_snapshot!(plans(&NVIDIA));
}

#[test]
fn on_the_least_limits() {
    insta::assert_snapshot!(plans(&Limits::LEAST));
}
