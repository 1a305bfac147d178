//! An output image is written a texel at a time. Where no invocation has a texel's four channels (groups that do not
//! fall on packs, Hardmax over several axes), the result goes to scratch first and is copied from there.

use vkreduce_api::{Descriptor, Layout, Operator, Result, Slot, Storage, Type, View};
use vkreduce_program::Resource;

use super::encode::Encoded;
use super::space::Space;
use crate::reduce::problem::Problem;
use crate::signature::memory_of;

pub fn is_needed(problem: &Problem, space: &Space) -> bool {
    let output = problem.output();
    let vectors_are_texels = output.lone || space.vectors_are_packs();
    output.is_image() && output.elements() > 0 && !vectors_are_texels
}

/// The problem with a buffer as its output, and then the copy of that buffer to the image.
pub fn halves(problem: &Problem) -> Result<[Problem; 2]> {
    let output = problem.output();
    let shape: Vec<i64> = output.shape.iter().map(|&extent| extent as i64).collect();
    let packed = |dtype| View::dense(dtype, &shape).with_layout(Layout::NC4HW4);
    // An update is added before the one rounding.
    let may_round_early = output.dtype == Type::Float16 && !problem.descriptor.update;
    let between = packed(if may_round_early { Type::Float16 } else { Type::Float32 });

    let mut compute = problem.descriptor.clone().with(Slot::Output, between.clone());
    // Over no axes, LogSumExp and Max both give each element back, and each has the update that is needed.
    let operator = if problem.operator == Operator::LogSumExp { Operator::LogSumExp } else { Operator::Max };
    let mut copy = Descriptor::new(operator, between, &[])
        .with(Slot::Output, packed(output.dtype).with_storage(Storage::ImageRGBA));
    copy.update = std::mem::take(&mut compute.update);
    Ok([Problem::new(&compute)?, Problem::new(&copy)?])
}

/// The dispatches of both halves, with the buffer between them in scratch from the byte `start` on.
pub fn joined(mut compute: Vec<Encoded>, mut copy: Vec<Encoded>, start: u64) -> Vec<Encoded> {
    for (dispatches, slot) in [(&mut compute, Slot::Output), (&mut copy, Slot::Input)] {
        for binding in dispatches.iter_mut().flat_map(|dispatch| &mut dispatch.bindings) {
            if let Resource::Buffer { memory, bytes, .. } = &mut binding.resource
                && *memory == memory_of(slot)
            {
                (*memory, *bytes) = (memory_of(Slot::Scratch), start + bytes.start..start + bytes.end);
            }
        }
    }
    [compute, copy].concat()
}
