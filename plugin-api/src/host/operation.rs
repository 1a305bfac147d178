//! Binding memory to a prepared operation, and recording it.

use std::ffi::c_void;

use super::buffer::Buffer;
use super::context::Context;
use super::memory::HostMemory;
use super::owned::{Owned, collect};
use crate::abi::{self, Versioned};
use crate::{Error, Result, Slot, Status, Type};

/// A prepared descriptor.
pub struct Operation {
    pub(super) object: Owned<abi::Operation>,
    pub(super) context: Context,
}

/// Slices as the memory of their slots.
pub(super) fn slices(
    inputs: &[(Slot, &[u8])],
    outputs: &mut [(Slot, &mut [u8])],
) -> Result<Vec<abi::Memory>> {
    if let Some((slot, _)) = inputs.iter().find(|(slot, _)| slot.is_written()) {
        return Err(Error::invalid(format!("{slot} is written, so it must be among the outputs")));
    }
    let inputs = inputs.iter().map(|(slot, data)| (*slot, data.as_ptr().cast_mut(), data.len()));
    let outputs = outputs.iter_mut().map(|(slot, data)| (*slot, data.as_mut_ptr(), data.len()));
    Ok(inputs
        .chain(outputs)
        .map(|(slot, address, bytes)| {
            HostMemory::Pointer { address, bytes: bytes as u64 }.to_abi(slot as u32)
        })
        .collect())
}

/// An operation and its memory. Keep it until the command buffers that it was recorded into have completed.
pub struct Binding {
    pub(super) object: Owned<abi::Binding>,
    _buffers: Vec<Buffer>,
    _context: Context,
}

impl Operation {
    fn slot_info(&self, slot: Slot) -> Result<abi::SlotInfo> {
        self.info_of(slot as u32)
    }

    pub(super) fn info_of(&self, slot: u32) -> Result<abi::SlotInfo> {
        let (plugin, mut info) = (&self.object.plugin, abi::SlotInfo::blank());
        // SAFETY: the operation is alive and `info` is a sized struct.
        plugin.check(unsafe { (plugin.table().slot_info)(self.object.raw, slot, &mut info) })?;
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
            .map(|(slot, buffer)| buffer.memory(&self.context, *slot as u32, slot))
            .collect::<Result<Vec<_>>>()?;
        // SAFETY: the buffers are this context's, and the binding holds them.
        unsafe { self.bind_abi(&memories, held.into_iter().map(|(_, buffer)| buffer).collect()) }
    }

    /// Binds the host's own buffers, images or pointers.
    ///
    /// # Safety
    /// They belong to the context's device, are as described, and outlive the work that is recorded.
    pub unsafe fn bind_host(&self, memories: &[(Slot, HostMemory)]) -> Result<Binding> {
        let memories: Vec<_> = memories.iter().map(|&(slot, memory)| memory.to_abi(slot as u32)).collect();
        // SAFETY: by the caller's promise.
        unsafe { self.bind_abi(&memories, Vec::new()) }
    }

    /// Does the work on the CPU, in place. It allocates the scratch unless that is among the outputs.
    pub fn execute(&self, inputs: &[(Slot, &[u8])], outputs: &mut [(Slot, &mut [u8])]) -> Result<()> {
        let (mut memories, mut scratch) = (slices(inputs, outputs)?, Vec::new());
        if outputs.iter().all(|(slot, _)| *slot != Slot::Scratch) {
            scratch.resize(self.bytes(Slot::Scratch)? as usize, 0);
            memories.extend(slices(&[], &mut [(Slot::Scratch, &mut scratch)])?);
        }
        // SAFETY: the slices are borrowed until the work is done.
        unsafe { self.bind_abi(&memories, Vec::new())?.execute(None) }
    }

    /// # Safety
    /// The memories are valid for as long as the binding is used.
    pub(super) unsafe fn bind_abi(&self, memories: &[abi::Memory], buffers: Vec<Buffer>) -> Result<Binding> {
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
        self.text_of(self.object.plugin.draft()?.explain)
    }

    /// Draft: the plan's main choices, as JSON for tests.
    #[doc(hidden)]
    pub fn choices(&self) -> Result<String> {
        self.text_of(self.object.plugin.draft()?.choices)
    }

    fn text_of(
        &self,
        call: unsafe extern "C" fn(*const abi::Operation, abi::SinkFn, *mut c_void) -> Status,
    ) -> Result<String> {
        // SAFETY: the operation is alive.
        let text = collect(&self.object.plugin, |sink, user| unsafe { call(self.object.raw, sink, user) })?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

impl Binding {
    /// Draft: for a model, the seconds that each step takes alone, and what it is.
    #[doc(hidden)]
    pub fn time_steps(&self) -> Result<Vec<(f64, String)>> {
        let call = self.object.plugin.draft()?.time_steps;
        // SAFETY: the binding is alive.
        let text = collect(&self.object.plugin, |sink, user| unsafe { call(self.object.raw, sink, user) })?;
        let step = |line: &str| {
            line.split_once('\t').and_then(|(seconds, step)| Some((seconds.parse().ok()?, step.to_owned())))
        };
        Ok(String::from_utf8_lossy(&text).lines().filter_map(step).collect())
    }

    /// Records the work into a raw VkCommandBuffer. [`abi::Plugin::record`] says which barriers are the host's.
    ///
    /// # Safety
    /// The command buffer is recording on the context's device, and the binding outlives its execution.
    pub unsafe fn record(&self, command_buffer: u64) -> Result<()> {
        let plugin = &self.object.plugin;
        // SAFETY: by the caller's promise.
        plugin.check(unsafe { (plugin.table().record)(self.object.raw, command_buffer as *mut c_void) })
    }

    /// Does the work of a binding on the CPU, on the host's threads or else the context's.
    ///
    /// # Safety
    /// Its memory is still there, nothing else uses what it writes, and `parallel` keeps to the ABI.
    pub unsafe fn execute(&self, parallel: Option<&abi::Parallel>) -> Result<()> {
        let (plugin, parallel) = (&self.object.plugin, parallel.map_or(std::ptr::null(), std::ptr::from_ref));
        // SAFETY: by the caller's promise.
        plugin.check(unsafe { (plugin.table().execute)(self.object.raw, parallel) })
    }
}
