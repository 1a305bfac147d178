//! Binding memory to a prepared operation, and recording it.

use std::ffi::c_void;

use super::{Buffer, Context, Owned, collect};
use crate::abi::{self, Versioned};
use crate::{Error, Result, Slot, Type};

/// A prepared descriptor.
pub struct Operation {
    pub(super) object: Owned<abi::Operation>,
    pub(super) context: Context,
}

/// A host's own memory, as raw handles. The fields are those of [`abi::Memory`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum HostMemory {
    Buffer { handle: u64, offset: u64, bytes: u64 },
    Image { view: u64, layout: u32, width: u32, height: u32 },
}

/// An operation and its memory. Keep it until the command buffers that it was recorded into have completed.
pub struct Binding {
    pub(super) object: Owned<abi::Binding>,
    _buffers: Vec<Buffer>,
    _context: Context,
}

impl Operation {
    fn slot_info(&self, slot: Slot) -> Result<abi::SlotInfo> {
        let (plugin, mut info) = (&self.object.plugin, abi::SlotInfo::blank());
        // SAFETY: the operation is alive and `info` is a sized struct.
        plugin.check(unsafe { (plugin.table().slot_info)(self.object.raw, slot as u32, &mut info) })?;
        Ok(info)
    }

    /// The shape in a slot; for an output, as inferred.
    pub fn shape(&self, slot: Slot) -> Result<Vec<i64>> {
        self.slot_info(slot).map(|info| info.shape.into_iter().take(info.rank as usize).collect())
    }

    /// The element type in a slot.
    pub fn dtype(&self, slot: Slot) -> Result<Type> {
        let dtype = self.slot_info(slot)?.dtype;
        Type::from_repr(dtype)
            .ok_or_else(|| Error::unsupported(format!("the plugin gave the unknown type {dtype}")))
    }

    /// The least length of a slot's memory. With 0, the slot need not be bound.
    pub fn bytes(&self, slot: Slot) -> Result<u64> {
        self.slot_info(slot).map(|info| info.bytes)
    }

    /// What the offset of a bound range must be a multiple of.
    pub fn alignment(&self) -> Result<u64> {
        self.slot_info(Slot::Input).map(|info| info.alignment.into())
    }

    /// Binds the plugin's own buffers, and allocates the scratch unless it is among them.
    pub fn bind(&self, buffers: &[(Slot, &Buffer)]) -> Result<Binding> {
        let mut held: Vec<_> = buffers.iter().map(|&(slot, buffer)| (slot, buffer.clone())).collect();
        let scratch = self.bytes(Slot::Scratch)?;
        if scratch > 0 && buffers.iter().all(|&(slot, _)| slot != Slot::Scratch) {
            held.push((Slot::Scratch, self.context.allocate(scratch)?));
        }
        let memories = held
            .iter()
            .map(|(slot, buffer)| buffer.memory(&self.context, *slot))
            .collect::<Result<Vec<_>>>()?;
        // SAFETY: the buffers are this context's, and the binding holds them.
        unsafe { self.bind_abi(&memories, held.into_iter().map(|(_, buffer)| buffer).collect()) }
    }

    /// Binds the host's own buffers and images.
    ///
    /// # Safety
    /// They belong to the context's device, are as described, and outlive the work that is recorded.
    pub unsafe fn bind_host(&self, memories: &[(Slot, HostMemory)]) -> Result<Binding> {
        let to_abi = |&(slot, memory): &(Slot, HostMemory)| {
            let blank = abi::Memory { slot: slot as u32, ..abi::Memory::blank() };
            match memory {
                HostMemory::Buffer { handle, offset, bytes } => {
                    abi::Memory { handle, offset, bytes, ..blank }
                }
                HostMemory::Image { view: handle, layout: image_layout, width, height } => abi::Memory {
                    kind: abi::MemoryKind::Image as u32,
                    handle,
                    image_layout,
                    width,
                    height,
                    ..blank
                },
            }
        };
        // SAFETY: by the caller's promise.
        unsafe { self.bind_abi(&memories.iter().map(to_abi).collect::<Vec<_>>(), Vec::new()) }
    }

    /// # Safety
    /// The memories are valid for as long as the binding is used.
    unsafe fn bind_abi(&self, memories: &[abi::Memory], buffers: Vec<Buffer>) -> Result<Binding> {
        let plugin = &self.object.plugin;
        // SAFETY: by the caller's promise.
        let object = Owned::create(plugin, plugin.table().destroy_binding, |out| unsafe {
            (plugin.table().bind)(self.object.raw, memories.as_ptr(), memories.len() as u32, out)
        })?;
        Ok(Binding { object, _buffers: buffers, _context: self.context.clone() })
    }

    /// Draft: the plan, as text for people.
    #[doc(hidden)]
    pub fn explain(&self) -> Result<String> {
        let draft = self.object.plugin.draft()?;
        // SAFETY: the operation is alive.
        let text = collect(&self.object.plugin, |sink, user| unsafe {
            (draft.explain)(self.object.raw, sink, user)
        })?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

impl Binding {
    /// Records the work into a raw VkCommandBuffer. [`abi::Plugin::record`] says which barriers are the host's.
    ///
    /// # Safety
    /// The command buffer is recording on the context's device, and the binding outlives its execution.
    pub unsafe fn record(&self, command_buffer: u64) -> Result<()> {
        let plugin = &self.object.plugin;
        // SAFETY: by the caller's promise.
        plugin.check(unsafe { (plugin.table().record)(self.object.raw, command_buffer as *mut c_void) })
    }
}
