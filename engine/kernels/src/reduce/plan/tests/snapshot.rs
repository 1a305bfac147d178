//! The plans of many shapes, held to stored copies. A refactoring leaves them as they are. After a change that is
//! meant to move plans, run the tests with `INSTA_UPDATE=always` and read the difference.
//!
//! A line shows the main choices of a plan. Its checksum covers everything that reaches the device.

use std::fmt::Write;

use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Descriptor, Operator, Slot};
use vkreduce_program::{Dispatch, Limits, Resource};
use vkreduce_shaders::Shader;
use vkreduce_shaders::reduce::Constants;

use super::devices::{NVIDIA, plan_on};
use super::samples::{operators, random_fused_descriptor, workloads};

const RANDOM_SHAPES: usize = 400;

/// A fixed list, since one operator more would change every shape that is drawn.
fn drawn_operators() -> impl Iterator<Item = Operator> {
    operators().filter(|&operator| operator as u32 <= Operator::LpNormalization as u32)
}

/// The constants that are not zero, by name, so that adding or moving a constant changes no checksum.
fn constants(dispatch: &Dispatch) -> Vec<(&'static str, &[u32])> {
    let mut words = &dispatch.pipeline.constants[..];
    let all = Constants::FIELDS.iter().map(|&(name, kind)| (name, words.split_off(..kind.words()).unwrap()));
    let mut named: Vec<_> = all.filter(|(_, words)| words.iter().any(|&word| word != 0)).collect();
    named.sort();
    named
}

fn in_full(dispatch: &Dispatch) -> String {
    let Shader::Reduce(variant) = dispatch.pipeline.shader else { panic!("{dispatch:?}") };
    let (mut ranges, mut table, mut counters) = (Vec::new(), &[][..], 0);
    for binding in &dispatch.bindings {
        match &binding.resource {
            Resource::Buffer { memory, bytes, .. } => {
                ranges.push(format!("{} {bytes:?}", Slot::ALL[memory.0 as usize]))
            }
            Resource::Table(words) => table = words,
            Resource::Counters { words } => counters = *words,
            Resource::Image { .. } | Resource::Report(_) => {}
        }
    }
    ranges.sort();
    let (kernel, accumulator, Dispatch { push, grid, .. }) =
        (variant.kernel(), variant.accumulator(), dispatch);
    format!(
        "{kernel:?} {accumulator:?} {:?} {push:?} {table:?} {grid:?} {ranges:?} {counters}",
        constants(dispatch)
    )
}

fn summary(descriptor: &Descriptor, limits: &Limits) -> String {
    let plan = match plan_on(limits, descriptor) {
        Ok(plan) => plan,
        Err(error) => return format!("refused: {:?}", error.status),
    };
    let checksum =
        crc32fast::hash(plan.program().dispatches.iter().map(in_full).collect::<String>().as_bytes());
    let (first, order) = (&plan.dispatches[0], plan.outline.as_ref().unwrap().order);
    let (Constants { vector, tile_steps, workgroup_size, .. }, [x, y, _]) = (first.constants, first.grid);
    format!(
        "{} lanes={} vector={vector} tile={tile_steps} grid={x}x{y}x{workgroup_size} dispatches={} scratch={} {checksum:08x}",
        order.strategy.name(),
        order.lanes(),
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
        let descriptor = random_fused_descriptor(random, drawn_operators(), 29.0);
        let (operator, input) = (descriptor.operator, &descriptor.views[&Slot::Input]);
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

fn check(name: &str, limits: &Limits) {
    insta::with_settings!({ prepend_module_to_snapshot => false }, { insta::assert_snapshot!(name, plans(limits)) });
}

#[test]
fn on_nvidia() {
    check("on_nvidia", &NVIDIA);
}

#[test]
fn on_the_least_limits() {
    check("on_the_least_limits", &Limits::LEAST);
}
