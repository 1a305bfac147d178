//! The memory that a host offers for an operation, checked against what the plan needs.

use std::ops::Range;

use ash::vk;
use vkreduce_api::abi::{self, MemoryKind};
use vkreduce_api::{Error, Result, Slot};

use crate::{Problem, Tensor};

/// The memory of each slot that needs some.
pub struct Memories([abi::Memory; Slot::ALL.len()]);

impl Memories {
    /// `kind` is what a tensor that is no image must be in.
    pub fn new(
        problem: &Problem,
        scratch_bytes: u64,
        kind: MemoryKind,
        alignment: u32,
        offered: &[abi::Memory],
    ) -> Result<Self> {
        let mut by_slot = [None; Slot::ALL.len()];
        for memory in offered {
            let slot = Slot::from_repr(memory.slot)
                .ok_or_else(|| Error::invalid(format!("{} is not a value of VkrSlot", memory.slot)))?;
            if slot != Slot::Scratch && problem.tensor(slot).is_none() {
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
            let tensor = problem.tensor(slot);
            let bytes = if slot == Slot::Scratch {
                scratch_bytes
            } else {
                tensor.map_or(0, if kind == MemoryKind::Host { Tensor::exact_bytes } else { Tensor::bytes })
            };
            if bytes == 0 {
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
        check_overlaps(problem, &written_or_read)?;
        Ok(Self(by_slot.map(Option::unwrap_or_default)))
    }

    pub fn of(&self, slot: Slot) -> &abi::Memory {
        &self.0[slot as usize]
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
        let wanted = if kind == MemoryKind::Host { "a host pointer, for the processor" } else { "a buffer" };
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
    let layout = vk::ImageLayout::from_raw(memory.image_layout as i32);
    let readable =
        [vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL, vk::ImageLayout::READ_ONLY_OPTIMAL].contains(&layout);
    let fault = if memory.kind != MemoryKind::Image as u32 {
        format!("is of kind {}, but its view says that it is an image", memory.kind)
    } else if memory.width < width || memory.height < height {
        format!(
            "is too small: it has {} x {} texels, and {width} x {height} are needed",
            memory.width, memory.height
        )
    } else if layout != vk::ImageLayout::GENERAL && (slot.is_written() || !readable) {
        format!("has the image layout {layout:?}: use GENERAL or, for an input, SHADER_READ_ONLY_OPTIMAL")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("the memory of {slot} {fault}")))
}

/// Refuses writes that certainly land on something else. Views with gaps may interleave, and are the host's affair.
fn check_overlaps(problem: &Problem, solid: &[(Slot, abi::Memory, Range<u64>)]) -> Result<()> {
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
            if clash && !(a == b && in_place(problem, first.0, second.0)) {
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
fn in_place(problem: &Problem, first: Slot, second: Slot) -> bool {
    let paired =
        matches!((first, second), (Slot::Input, Slot::Output | Slot::Sum) | (Slot::Residual, Slot::Sum));
    let form = |slot| {
        problem.tensor(slot).map(|tensor| (tensor.dtype, &tensor.shape, &tensor.strides, tensor.is_image()))
    };
    paired
        && problem.operator.normalizes()
        && form(first) == form(second)
        && form(first).is_some_and(|form| !form.3)
}
