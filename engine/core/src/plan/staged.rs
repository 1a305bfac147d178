//! An output image is written a texel at a time. Where no thread has a texel's four channels (groups that do not
//! fall on packs, Hardmax over several axes), the result goes to scratch first and is copied from there.

use vkreduce_api::{Descriptor, Layout, Operator, Result, Slot, Storage, Type, View};
use vkreduce_shaders::interface::{INPUT, OUTPUT};

use super::{Dispatch, Limits, Plan};
use crate::problem::Problem;

pub fn plan(problem: Problem, limits: &Limits) -> Result<Plan> {
    let output = problem.output();
    let shape: Vec<i64> = output.shape.iter().map(|&extent| extent as i64).collect();
    let packed = |dtype| View::dense(dtype, &shape).with_layout(Layout::NC4HW4);
    // An update is added before the one rounding.
    let narrow = output.dtype == Type::Float16 && !problem.descriptor.update;
    let staging_type = if narrow { Type::Float16 } else { Type::Float32 };

    let mut descriptor = problem.descriptor.clone().with(Slot::Output, packed(staging_type));
    let update = std::mem::take(&mut descriptor.update);
    let mut compute = Plan::new(Problem::new(&descriptor)?, limits)?;

    // Over no axes, LogSumExp and Max both give each element back, and each has the update that is needed.
    let operator = if problem.operator == Operator::LogSumExp { Operator::LogSumExp } else { Operator::Max };
    let mut descriptor = Descriptor::new(operator, packed(staging_type), &[])
        .with(Slot::Output, packed(output.dtype).with_storage(Storage::ImageRGBA));
    descriptor.update = update;
    let mut copy = Plan::new(Problem::new(&descriptor)?, limits)?;

    let start = compute.scratch_bytes.next_multiple_of(256);
    let redirect = |dispatches: &mut [Dispatch], binding: u32| {
        for window in dispatches
            .iter_mut()
            .flat_map(|dispatch| &mut dispatch.windows)
            .filter(|window| window.binding == binding)
        {
            window.slot = Slot::Scratch;
            window.bytes = start + window.bytes.start..start + window.bytes.end;
        }
    };
    redirect(&mut compute.dispatches, OUTPUT);
    redirect(&mut copy.dispatches, INPUT);
    compute.dispatches.append(&mut copy.dispatches);
    Ok(Plan { scratch_bytes: start + compute.problem.output().bytes(), problem, ..compute })
}
