//! What an operation needs in each slot, and the check of the memory that a host offers for it.

use vkreduce_api::abi::{self, MemoryKind};
use vkreduce_api::{Error, Result, Slot};
use vkreduce_program::MemoryId;

use crate::overlap::{Footprint, Overlap};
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

/// The same on the CPU. A slot that needs no memory has 0.
pub type Addresses = [usize; Slot::ALL.len()];

/// For the CPU.
pub(crate) fn refuse_images(tensors: &[Tensor]) -> Result<()> {
    match tensors.iter().find(|tensor| tensor.is_image()) {
        Some(image) => {
            Err(Error::unsupported(format!("{} is an image, which needs a Vulkan device", image.slot)))
        }
        None => Ok(()),
    }
}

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
        let mut placed = Vec::new();
        for &slot in Slot::ALL {
            let (tensor, bytes) = (self.tensor(slot), self.bytes(slot, kind));
            if bytes == 0 {
                by_slot[slot as usize] = None;
                continue;
            }
            let memory = (by_slot[slot as usize].filter(|memory| memory.handle != 0)).ok_or_else(|| {
                Error::invalid(format!("{slot} needs memory ({bytes} bytes), and none is bound to it"))
            })?;
            match tensor {
                Some(tensor) if tensor.is_image() => check_image(slot, tensor.texels, &memory),
                _ => check_buffer(slot, kind, bytes, alignment, &memory),
            }?;
            placed.push(Placed { slot, tensor, memory, bytes });
        }
        for (index, first) in placed.iter().enumerate() {
            placed[index + 1..].iter().try_for_each(|second| self.check_apart(first, second))?;
        }
        Ok(by_slot)
    }

    /// The same for host memory.
    pub(crate) fn addresses(&self, offered: &[abi::Memory]) -> Result<Addresses> {
        let address = |memory: abi::Memory| memory.handle.wrapping_add(memory.offset) as usize;
        Ok(self.check(MemoryKind::Host, 1, offered)?.map(|memory| memory.map_or(0, address)))
    }

    /// Refuses a write that lands on any byte of another slot. Views with gaps may interleave.
    fn check_apart(&self, first: &Placed, second: &Placed) -> Result<()> {
        let either_is_written = first.slot.is_written() || second.slot.is_written();
        let is_in_place = || self.may_work_in_place && second.can_replace(first);
        if !either_is_written || first.object() != second.object() || is_in_place() {
            return Ok(());
        }
        let (a, b) = (first.slot, second.slot);
        match first.footprint().meets(&second.footprint()) {
            Overlap::No => Ok(()),
            Overlap::Yes => Err(Error::invalid(format!("the memory of {a} overlaps that of {b}"))),
            Overlap::Unknown => Err(Error::invalid(format!(
                "the views of {a} and {b} are too tangled to tell whether one overlaps the other: give each its own memory"
            ))),
        }
    }
}

/// A slot in its memory.
struct Placed<'a> {
    slot: Slot,
    /// The scratch has none.
    tensor: Option<&'a Tensor>,
    memory: abi::Memory,
    bytes: u64,
}

impl Placed<'_> {
    /// The same for two slots whose addresses can be compared.
    fn object(&self) -> (u32, u64) {
        (self.memory.kind, self.memory.handle - origin(&self.memory))
    }

    fn footprint(&self) -> Footprint {
        let start = i128::from(origin(&self.memory)) + i128::from(self.memory.offset);
        match self.tensor {
            // Any two uses of one image meet.
            Some(tensor) if tensor.is_image() => Footprint::solid(0, 1),
            Some(tensor) => tensor.footprint(start),
            None => Footprint::solid(start, self.bytes.into()),
        }
    }

    /// Whether each of its elements lies exactly on its like in `read`, which is read before it is written.
    fn can_replace(&self, read: &Self) -> bool {
        let are_paired = matches!(
            (read.slot, self.slot),
            (Slot::Input, Slot::Output | Slot::Sum) | (Slot::Residual, Slot::Sum)
        );
        let form = |placed: &Self| {
            let tensor = placed.tensor.filter(|tensor| !tensor.is_image())?;
            Some((tensor.dtype, &tensor.shape, &tensor.strides, tensor.lone, placed.footprint().lowest))
        };
        are_paired && form(self).is_some() && form(self) == form(read)
    }
}

/// What a memory's offset counts from: host pointers share one address space.
pub fn origin(memory: &abi::Memory) -> u64 {
    if memory.kind == MemoryKind::Host as u32 { memory.handle } else { 0 }
}

/// Checks the kind, the length and the alignment of memory that is no image. `slot` is what messages call its owner.
pub fn check_buffer(
    slot: impl std::fmt::Display,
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

/// Checks the kind and the size of an image.
pub fn check_image(
    slot: impl std::fmt::Display,
    [width, height]: [u32; 2],
    memory: &abi::Memory,
) -> Result<()> {
    let fault = if memory.kind != MemoryKind::Image as u32 {
        format!("is of kind {}, but it must be an image", memory.kind)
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
