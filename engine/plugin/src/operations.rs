//! The calls on descriptors, operations and bindings.

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use vkreduce_api::abi::{self, Versioned};
use vkreduce_api::{Descriptor, Error, Operator, Result, Status};
use vkreduce_kernels::descriptor::{Entry, resized};

use crate::backend::{Problem, SlotNeeds};
use crate::boundary::{c_array, create, guard, null, object};

/// The most extents that one call of `warm` goes through.
const MOST_WARMED: u64 = 1 << 20;

pub unsafe fn parse(descriptor: *const abi::Descriptor) -> Result<Descriptor> {
    unsafe { abi::Descriptor::read(descriptor)?.parse() }
}

pub unsafe extern "C" fn operator_info(op: u32, info: *mut abi::OperatorInfo) -> Status {
    static NAMES: OnceLock<[[c_char; 32]; Operator::ALL.len()]> = OnceLock::new();
    guard(|| {
        let operator = Operator::from_repr(op)
            .ok_or_else(|| Error::invalid(format!("{op} is not a value of EReduceOperatorType")))?;
        let names = NAMES.get_or_init(|| std::array::from_fn(|index| c_array(Operator::ALL[index].into())));
        let entry = Entry::of(operator);
        let filled = abi::OperatorInfo {
            types: entry.types().map(|dtype| 1 << dtype as u32).sum(),
            slots: entry.slots().map(|slot| 1 << slot as u32).sum(),
            flags: entry.flags,
            name: names[op as usize].as_ptr(),
            ..abi::OperatorInfo::blank()
        };
        unsafe { filled.write(info) }
    })
}

pub unsafe extern "C" fn supports(
    context: *const abi::Context,
    descriptor: *const abi::Descriptor,
) -> Status {
    guard(|| {
        let problem = Problem::new(&unsafe { parse(descriptor) }?)?;
        if context.is_null() { Ok(()) } else { unsafe { object(context) }?.supports(problem) }
    })
}

unsafe fn prepare_parsed(
    context: *const abi::Context,
    out: *mut *mut abi::Operation,
    parse: impl FnOnce() -> Result<Descriptor>,
) -> Status {
    unsafe { create(out, || object(context)?.prepare(Problem::new(&parse()?)?, "")) }
}

pub unsafe extern "C" fn prepare(
    context: *const abi::Context,
    descriptor: *const abi::Descriptor,
    out: *mut *mut abi::Operation,
) -> Status {
    unsafe { prepare_parsed(context, out, || parse(descriptor)) }
}

pub unsafe extern "C" fn prepare_nne(
    context: *const abi::Context,
    descriptor: *const abi::NneDescriptor,
    out: *mut *mut abi::Operation,
) -> Status {
    unsafe { prepare_parsed(context, out, || abi::NneDescriptor::read(descriptor)?.parse()) }
}

pub unsafe extern "C" fn warm(
    context: *const abi::Context,
    descriptor: *const abi::Descriptor,
    axis: i64,
    first: u64,
    last: u64,
) -> Status {
    guard(|| {
        let (context, descriptor) = unsafe { (object(context)?, parse(descriptor)?) };
        if first > last || last - first >= MOST_WARMED {
            return Err(Error::invalid(format!(
                "cannot warm the extents {first} to {last}: give from 1 to {MOST_WARMED} of them"
            )));
        }
        context.warm((first..=last).map(|extent| Problem::new(&resized(&descriptor, axis, extent)?)))
    })
}

pub unsafe extern "C" fn slot_info(
    operation: *const abi::Operation,
    slot: u32,
    info: *mut abi::SlotInfo,
) -> Status {
    guard(|| {
        let operation = unsafe { object(operation) }?;
        let SlotNeeds { dtype, shape, bytes } = operation.slot(slot)?;
        let filled = abi::SlotInfo {
            dtype: dtype as u32,
            bytes,
            alignment: operation.alignment(),
            rank: shape.len() as u32,
            shape: std::array::from_fn(|axis| shape.get(axis).map_or(0, |&extent| extent as i64)),
            ..abi::SlotInfo::blank()
        };
        unsafe { filled.write(info) }
    })
}

pub unsafe extern "C" fn bind(
    operation: *const abi::Operation,
    memories: *const abi::Memory,
    count: u32,
    out: *mut *mut abi::Binding,
) -> Status {
    unsafe {
        create(out, || {
            let operation = object(operation)?;
            operation.bind(&read_memories(memories, count, operation.most_slots())?)
        })
    }
}

pub unsafe fn read_memories(
    memories: *const abi::Memory,
    count: u32,
    slots: usize,
) -> Result<Vec<abi::Memory>> {
    if count as usize > slots {
        return Err(Error::invalid(format!("{count} memories are more than there are slots")));
    }
    unsafe { abi::Memory::read_array(memories, count) }
}

pub unsafe extern "C" fn execute(binding: *const abi::Binding, parallel: *const abi::Parallel) -> Status {
    guard(|| unsafe {
        object(binding)?
            .execute((!parallel.is_null()).then(|| abi::Parallel::read(parallel)).transpose()?.as_ref())
    })
}

pub unsafe extern "C" fn record(binding: *const abi::Binding, command_buffer: *mut c_void) -> Status {
    guard(|| {
        if command_buffer.is_null() {
            return Err(null("command_buffer"));
        }
        unsafe { object(binding)?.record(command_buffer as u64) }
    })
}
