//! Allocation and transfers, for hosts that leave those to the plugin.

use std::sync::Arc;

use vkreduce_api::abi::{self, MemoryKind, VKR_SLOT_FIRST_INPUT, Versioned};
use vkreduce_api::{Error, Result, Status};
use vkreduce_vulkan as vulkan;

use super::context::Context;

/// Memory that the plugin owns.
pub struct Buffer {
    storage: Storage,
    context: Context,
}

enum Storage {
    Vulkan(Arc<vulkan::Buffer>),
    Host(memmap2::MmapRaw),
}

impl Buffer {
    /// It as the memory of a slot.
    pub fn memory(&self, slot: u32) -> abi::Memory {
        let (kind, handle, bytes) = match &self.storage {
            Storage::Vulkan(buffer) => (MemoryKind::Buffer, buffer.handle(), buffer.bytes()),
            Storage::Host(pages) => (MemoryKind::Host, pages.as_mut_ptr() as u64, pages.len() as u64),
        };
        abi::Memory { slot, handle, bytes, kind: kind as u32, ..abi::Memory::blank() }
    }

    /// Refuses a range that is not inside it. The ABI asks first, since no slice may be made of a wrong length.
    pub fn check_range(&self, offset: u64, bytes: u64) -> Result<()> {
        match (offset.checked_add(bytes), self.memory(0).bytes) {
            (Some(end), length) if end <= length => Ok(()),
            (_, length) => Err(Error::invalid(format!(
                "{bytes} bytes at offset {offset} do not fit in a buffer of {length}"
            ))),
        }
    }

    /// Runs `copy` on the address of a range in host memory, in its turn with the context's runs.
    fn on_host(&self, offset: u64, copy: impl FnOnce(*mut u8)) {
        if let (Storage::Host(pages), Context::Cpu(context)) = (&self.storage, &self.context) {
            let _turn = context.take_turn();
            copy(pages.as_mut_ptr().wrapping_add(offset as usize));
        }
    }

    /// Copies from the host into it.
    pub fn upload(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.check_range(offset, data.len() as u64)?;
        match (&self.storage, &self.context) {
            (Storage::Vulkan(buffer), Context::Vulkan(context)) => context.upload(buffer, offset, data)?,
            // SAFETY: the range has been checked.
            _ => self.on_host(offset, |to| unsafe { to.copy_from(data.as_ptr(), data.len()) }),
        }
        Ok(())
    }

    /// Has `fill` write its first `bytes`.
    pub fn fill(&self, bytes: u64, fill: vulkan::Fill) -> Result<()> {
        self.check_range(0, bytes)?;
        match (&self.storage, &self.context) {
            (Storage::Vulkan(buffer), Context::Vulkan(context)) => {
                context.upload_from(buffer, 0, bytes, fill)?
            }
            // SAFETY: the range has been checked, and no run has its turn.
            _ => self.on_host(0, |to| fill(0, unsafe { std::slice::from_raw_parts_mut(to, bytes as usize) })),
        }
        Ok(())
    }

    /// Copies from it to the host.
    pub fn download(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        self.check_range(offset, data.len() as u64)?;
        match (&self.storage, &self.context) {
            (Storage::Vulkan(buffer), Context::Vulkan(context)) => context.download(buffer, offset, data)?,
            // SAFETY: the range has been checked.
            _ => self.on_host(offset, |from| unsafe { from.copy_to(data.as_mut_ptr(), data.len()) }),
        }
        Ok(())
    }
}

impl Context {
    /// Allocates memory on the device.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        let storage = match self {
            Self::Vulkan(context) => Storage::Vulkan(Arc::new(context.allocate(bytes)?)),
            Self::Cpu(_) => {
                let length =
                    usize::try_from(bytes.max(4)).ok().and_then(|bytes| bytes.checked_next_multiple_of(4));
                let pages = length.and_then(|length| memmap2::MmapMut::map_anon(length).ok());
                // Large pages spare a walk of the page table at every 4 KiB.
                #[cfg(target_os = "linux")]
                pages.iter().for_each(|pages| drop(pages.advise(memmap2::Advice::HugePage)));
                Storage::Host(
                    pages
                        .ok_or_else(|| {
                            Error::new(
                                Status::OutOfMemory,
                                format!("there is no memory for a buffer of {bytes} bytes"),
                            )
                        })?
                        .into(),
                )
            }
        };
        Ok(Buffer { storage, context: self.clone() })
    }
}

/// For each input of a stage: its buffer, if an earlier stage gave it.
#[derive(Clone, Default)]
pub struct StageBuffers(pub(super) Vec<Option<Arc<Buffer>>>);

impl StageBuffers {
    /// With the memory that the host has offered.
    pub fn with(&self, offered: &[abi::Memory]) -> Vec<abi::Memory> {
        let own = (VKR_SLOT_FIRST_INPUT..)
            .zip(&self.0)
            .filter_map(|(slot, buffer)| Some(buffer.as_ref()?.memory(slot)));
        offered.iter().copied().chain(own).collect()
    }
}
