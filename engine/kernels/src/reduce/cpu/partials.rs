//! Merging and finishing the states that hosts hold, with no context.

use vkreduce_api::{Descriptor, Error, Result, Slot, Storage, Type, abi};

use super::binding::Pointers;
use super::plan::Plan;
use super::reducer::Reducer;
use super::select::{AnyReducer, with_reducer};
use super::sizes::FIELDS;
use super::states::{read, write};
use super::task::{Job, Room};
use crate::cpu::simd::{Level, Scalar, WIDEST};
use crate::reduce::problem::Problem;

/// The problem of a descriptor that could have states, which must take `bytes`.
fn checked(descriptor: &Descriptor, bytes: usize) -> Result<Problem> {
    let mut descriptor = descriptor.clone();
    // Release 0.1.0 gave states of integers with float weights, which it took as signed integers. They are still read.
    let has_integers = descriptor.views.get(&Slot::Input).is_some_and(|input| {
        !input.dtype.is_float() && input.dtype != Type::Bool && input.storage == Storage::Buffer
    });
    let gives_integers =
        has_integers && !descriptor.views.get(&Slot::Output).is_some_and(|output| output.dtype.is_float());
    if let Some(weights) =
        descriptor.views.get_mut(&Slot::Weights).filter(|weights| gives_integers && weights.dtype.is_float())
    {
        weights.dtype = Type::Int64;
    }
    descriptor.partial = true;
    let needed = Problem::new(&descriptor)?.output().bytes();
    if bytes as u64 != needed {
        return Err(Error::invalid(format!(
            "the states of this {} take {needed} bytes, not {bytes}",
            descriptor.operator
        )));
    }
    descriptor.partial = false;
    Problem::new(&descriptor)
}

/// Merges `later` into `states`. Its indices count from `offset`.
pub fn merge_states(descriptor: &Descriptor, states: &mut [u8], later: &[u8], offset: u64) -> Result<()> {
    fn merge<T: Scalar>(reducer: &dyn Reducer<T>, size: usize, states: &mut [u8], later: &[u8], offset: u64) {
        let [mut a, mut b] = [[T::of(0.0); FIELDS * WIDEST]; 2];
        let (lanes, length) = (reducer.lanes(), reducer.lanes() * reducer.fields());
        for (states, later) in states.chunks_mut(size * lanes).zip(later.chunks(size * lanes)) {
            for (segment, (state, later)) in states.chunks(size).zip(later.chunks(size)).enumerate() {
                read(reducer, state, &mut a, segment);
                read(reducer, later, &mut b, segment);
            }
            reducer.merge(&mut a[..length], &b, offset);
            states
                .chunks_mut(size)
                .enumerate()
                .for_each(|(segment, state)| write(reducer, &a, segment, state));
        }
    }
    let problem = checked(descriptor, states.len())?;
    let size = problem.state_bytes() as usize;
    with_reducer!(&AnyReducer::new(&problem, Level::detect(0)), reducer => merge(&**reducer, size, states, later, offset));
    Ok(())
}

/// Turns the states of a whole tensor into its results.
///
/// # Safety
/// The memories are as described.
pub unsafe fn finish_states(descriptor: &Descriptor, states: &[u8], memories: &[abi::Memory]) -> Result<()> {
    fn finish<T: Scalar>(job: Job<T>) {
        let mut scratch = vec![T::of(0.0); job.plan.room];
        let Room { total, mut buffers, .. } = Room::new(job.plan, &mut scratch);
        for segments in (0..job.plan.bands).map(|band| job.plan.segments_of(band)) {
            job.operand(Slot::Input).inspect(|input| {
                input.each_state(&job.plan.line_of(&segments).inner, |segment, bytes| {
                    // SAFETY: each segment's state is in `states`.
                    read(job.reducer, unsafe { &*bytes }, total, segment)
                })
            });
            job.conclude(&segments, &mut total[..job.states_of(&segments)], &mut buffers);
        }
    }
    let (mut problem, level) = (checked(descriptor, states.len())?, Level::detect(0));
    let reducer = AnyReducer::new(&problem, level);
    problem.replace_by_states(Slot::Input)?;
    let plan = Plan::new(problem, 1)?;
    let input = abi::Memory {
        kind: abi::MemoryKind::Host as u32,
        handle: states.as_ptr() as u64,
        bytes: states.len() as u64,
        ..Default::default()
    };
    let pointers = Pointers::new(plan.problem.signature(0), &[memories, &[input]].concat())?;
    // SAFETY: by the caller's promise.
    with_reducer!(&reducer, reducer => finish(unsafe { pointers.job(&plan, &**reducer, level) }));
    Ok(())
}
