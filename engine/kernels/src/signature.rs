//! What an operation needs in each slot, and the check of the memory that a host offers for it.

use std::ops::Range;

use vkreduce_api::abi::{self, MemoryKind};
use vkreduce_api::{Error, Result, Slot};
use vkreduce_program::MemoryId;

use crate::tensor::Tensor;

/// The number that programs give to the memory of a slot.
pub fn memory_of(slot: Slot) -> MemoryId {
    MemoryId(slot as u32)
}

/// The slots of an operation.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    /// At most one for each slot.
    pub tensors: &'a [Tensor],
    /// The working memory that the host provides.
    pub scratch_bytes: u64,
    /// Whether each element is read before its like is written, so that an output may lie over an input.
    pub may_work_in_place: bool,
}

/// The memory of each slot that needs some, by [`memory_of`].
pub type Memories = [Option<abi::Memory>; Slot::ALL.len()];

impl<'a> Signature<'a> {
    /// The tensor in a slot, if there is one.
    pub fn tensor(&self, slot: Slot) -> Option<&'a Tensor> {
        self.tensors.iter().find(|tensor| tensor.slot == slot)
    }

    /// The least length of a slot's memory, where tensors that are no images are in memory of this kind.
    pub fn bytes(&self, slot: Slot, kind: MemoryKind) -> u64 {
        match self.tensor(slot) {
            Some(tensor) if kind == MemoryKind::Host => tensor.exact_bytes(),
            Some(tensor) => tensor.bytes(),
            None if slot == Slot::Scratch => self.scratch_bytes,
            None => 0,
        }
    }

    /// Checks that every slot has enough memory of the right kind and alignment, and that no write lands on another.
    pub fn check(&self, kind: MemoryKind, alignment: u32, offered: &[abi::Memory]) -> Result<Memories> {
        let mut by_slot = [None; Slot::ALL.len()];
        for memory in offered {
            let slot = Slot::from_repr(memory.slot)
                .ok_or_else(|| Error::invalid(format!("{} is not a value of VkrSlot", memory.slot)))?;
            if slot != Slot::Scratch && self.tensor(slot).is_none() {
                return Err(Error::invalid(format!(
                    "memory is bound to {slot}, for which the descriptor has no view"
                )));
            }
            if by_slot[slot as usize].replace(*memory).is_some() {
                return Err(Error::invalid(format!("memory is bound to {slot} twice")));
            }
        }
        let mut written_or_read = Vec::new();
        for &slot in Slot::ALL {
            let (tensor, bytes) = (self.tensor(slot), self.bytes(slot, kind));
            if bytes == 0 {
                by_slot[slot as usize] = None;
                continue;
            }
            let memory = (by_slot[slot as usize].filter(|memory| memory.handle != 0)).ok_or_else(|| {
                Error::invalid(format!("{slot} needs memory ({bytes} bytes), and none is bound to it"))
            })?;
            let covered = match tensor {
                Some(tensor) if tensor.is_image() => check_image(tensor, &memory).map(|()| Some(0..1))?,
                _ => check_buffer(slot, kind, bytes, alignment, &memory)
                    .map(|()| tensor.map_or(Some(0..bytes), Tensor::solid_bytes))?,
            };
            written_or_read.extend(covered.map(|bytes| (slot, memory, bytes)));
        }
        check_overlaps(self, &written_or_read)?;
        Ok(by_slot)
    }
}

/// What a memory's offset counts from: host pointers share one address space.
fn origin(memory: &abi::Memory) -> u64 {
    if memory.kind == MemoryKind::Host as u32 { memory.handle } else { 0 }
}

fn check_buffer(
    slot: Slot,
    kind: MemoryKind,
    bytes: u64,
    alignment: u32,
    memory: &abi::Memory,
) -> Result<()> {
    let fault = if memory.kind != kind as u32 {
        let wanted = if kind == MemoryKind::Host { "a host pointer, for the CPU" } else { "a buffer" };
        format!("is of kind {}, but it must be {wanted}", memory.kind)
    } else if memory.bytes < bytes {
        format!("is too small: it has {} bytes, and {bytes} are needed", memory.bytes)
    } else if memory.offset.checked_add(bytes).and_then(|end| end.checked_add(origin(memory))).is_none() {
        format!("has the impossible offset {}", memory.offset)
    } else if !memory.offset.is_multiple_of(alignment.into()) {
        format!(
            "is misaligned: its offset {} must be a multiple of {alignment}; put the rest in the view's offset",
            memory.offset
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the memory of {slot} {fault}")))
}

fn check_image(tensor: &Tensor, memory: &abi::Memory) -> Result<()> {
    let (slot, [width, height]) = (tensor.slot, tensor.texels);
    let fault = if memory.kind != MemoryKind::Image as u32 {
        format!("is of kind {}, but its view says that it is an image", memory.kind)
    } else if memory.width < width || memory.height < height {
        format!(
            "is too small: it has {} x {} texels, and {width} x {height} are needed",
            memory.width, memory.height
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the memory of {slot} {fault}")))
}

/// Refuses writes that certainly land on something else. Views with gaps may interleave, and are the host's affair.
fn check_overlaps(signature: &Signature, solid: &[(Slot, abi::Memory, Range<u64>)]) -> Result<()> {
    let placed = |(_, memory, bytes): &(Slot, abi::Memory, Range<u64>)| {
        let start = origin(memory).wrapping_add(memory.offset);
        start.wrapping_add(bytes.start)..start.wrapping_add(bytes.end)
    };
    for (index, first) in solid.iter().enumerate() {
        for second in &solid[index + 1..] {
            let (a, b) = (placed(first), placed(second));
            let same_memory =
                first.1.kind == second.1.kind && (origin(&first.1) != 0 || first.1.handle == second.1.handle);
            let clash = (first.0.is_written() || second.0.is_written())
                && same_memory
                && a.start < b.end
                && b.start < a.end;
            if clash && !(a == b && in_place(signature, first.0, second.0)) {
                return Err(Error::invalid(format!(
                    "the memory of {} overlaps that of {}",
                    first.0, second.0
                )));
            }
        }
    }
    Ok(())
}

/// Whether one slot may be written over the other: a thread reads each element before it writes it.
fn in_place(signature: &Signature, first: Slot, second: Slot) -> bool {
    let paired =
        matches!((first, second), (Slot::Input, Slot::Output | Slot::Sum) | (Slot::Residual, Slot::Sum));
    let form = |slot| {
        signature.tensor(slot).map(|tensor| (tensor.dtype, &tensor.shape, &tensor.strides, tensor.is_image()))
    };
    paired
        && signature.may_work_in_place
        && form(first) == form(second)
        && form(first).is_some_and(|form| !form.3)
}
