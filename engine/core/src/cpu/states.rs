//! Partial states as hosts see them: the fields of each result's state in turn, as little-endian words.

use vkreduce_api::{Descriptor, Error, Result, Slot, abi};

use super::kernel::Kernel;
use super::operand::Operand;
use super::operators::AnyKernel;
use super::plan::{FIELDS, Plan};
use super::simd::{Level, Scalar, WIDEST};
use super::task::{Job, Room};
use super::walk::Span;
use super::{Pointers, with_kernel};
use crate::Problem;

/// For each field of a state: where it is in an array of states, and where in its bytes.
fn fields<T>(
    kernel: &dyn Kernel<T>,
    slot: usize,
    bytes: usize,
) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let (lanes, count, narrow, mut end) = (kernel.lanes(), kernel.fields(), kernel.narrow_fields(), 0);
    (0..count).map(move |field| {
        let start = end;
        end = bytes.min(start + if narrow >> field & 1 != 0 { 4 } else { size_of::<T>() });
        ((slot / lanes * count + field) * lanes + slot % lanes, start..end)
    })
}

fn read<T: Scalar>(kernel: &dyn Kernel<T>, bytes: &[u8], states: &mut [T], slot: usize) {
    for (place, range) in fields(kernel, slot, bytes.len()) {
        let mut word = [0; 8];
        word[..range.len()].copy_from_slice(&bytes[range]);
        states[place] = T::from_word(u64::from_le_bytes(word));
    }
}

fn write<T: Scalar>(kernel: &dyn Kernel<T>, states: &[T], slot: usize, bytes: &mut [u8]) {
    bytes.fill(0);
    for (place, range) in fields(kernel, slot, bytes.len()) {
        bytes[range.clone()].copy_from_slice(&states[place].word().to_le_bytes()[..range.len()]);
    }
}

pub(super) fn store<T: Scalar>(kernel: &dyn Kernel<T>, states: &[T], output: &Operand, slots: &Span) {
    // SAFETY: each slot's state is in the output, and is this task's.
    output.each_state(slots, |slot, bytes| write(kernel, states, slot, unsafe { &mut *bytes }))
}

/// The problem of a descriptor that could have states, which must take `bytes`.
fn checked(descriptor: &Descriptor, bytes: usize) -> Result<Problem> {
    let mut descriptor = descriptor.clone();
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
    fn merge<T: Scalar>(kernel: &dyn Kernel<T>, size: usize, states: &mut [u8], later: &[u8], offset: u64) {
        let [mut a, mut b] = [[T::of(0.0); FIELDS * WIDEST]; 2];
        let (lanes, length) = (kernel.lanes(), kernel.lanes() * kernel.fields());
        for (states, later) in states.chunks_mut(size * lanes).zip(later.chunks(size * lanes)) {
            for (slot, (state, later)) in states.chunks(size).zip(later.chunks(size)).enumerate() {
                read(kernel, state, &mut a, slot);
                read(kernel, later, &mut b, slot);
            }
            kernel.merge(&mut a[..length], &b, offset);
            states.chunks_mut(size).enumerate().for_each(|(slot, state)| write(kernel, &a, slot, state));
        }
    }
    let problem = checked(descriptor, states.len())?;
    let size = problem.state_bytes() as usize;
    with_kernel!(&AnyKernel::new(&problem, Level::detect(0)), kernel => merge(&**kernel, size, states, later, offset));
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
        for slots in (0..job.plan.groups).map(|group| job.plan.slots_of(group)) {
            job.operand(Slot::Input).inspect(|input| {
                input.each_state(&job.plan.line_of(&slots).inner, |slot, bytes| {
                    // SAFETY: each slot's state is in `states`.
                    read(job.kernel, unsafe { &*bytes }, total, slot)
                })
            });
            job.conclude(&slots, &mut total[..job.states_of(&slots)], &mut buffers);
        }
    }
    let (mut problem, level) = (checked(descriptor, states.len())?, Level::detect(0));
    let kernel = AnyKernel::new(&problem, level);
    problem.replace_by_states(Slot::Input)?;
    let mut plan = Plan::new(problem, 1)?;
    plan.scratch_bytes = 0;
    let input = abi::Memory {
        kind: abi::MemoryKind::Host as u32,
        handle: states.as_ptr() as u64,
        bytes: states.len() as u64,
        ..Default::default()
    };
    let pointers = Pointers::new(&plan, &[memories, &[input]].concat())?;
    // SAFETY: by the caller's promise.
    with_kernel!(&kernel, kernel => finish(unsafe { pointers.job(&plan, &**kernel, level) }));
    Ok(())
}
