//! Buffers and transfers on the plugin's own device, or through a lent queue.

use std::sync::Arc;

use super::context::Context;
use super::memory::HostMemory;
use super::owned::Owned;
use crate::abi::{self, Versioned};
use crate::{Error, Result, Status};

/// Device memory that the plugin owns. Clones share it.
#[derive(Clone)]
pub struct Buffer {
    object: Arc<Owned<abi::Buffer>>,
    bytes: u64,
    context: Context,
}

impl Context {
    /// Allocates device memory, whose contents are undefined.
    pub fn allocate(&self, bytes: u64) -> Result<Buffer> {
        let runtime = self.plugin().runtime()?;
        // SAFETY: the context is alive.
        let allocate = |out| unsafe { (runtime.allocate)(self.raw(), bytes, out) };
        let object = Arc::new(Owned::create(self.plugin(), runtime.destroy_buffer, allocate)?);
        Ok(Buffer { object, bytes, context: self.clone() })
    }

    /// Allocates a buffer that holds `data`.
    pub fn upload(&self, data: &[u8]) -> Result<Buffer> {
        let buffer = self.allocate(data.len() as u64)?;
        buffer.write(0, data)?;
        Ok(buffer)
    }
}

impl Buffer {
    /// The length that was asked for.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Copies `data` to the buffer at `offset`.
    pub fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let plugin = &self.object.plugin;
        let upload = plugin.runtime()?.upload;
        // SAFETY: the buffer is alive, and the plugin checks the range.
        plugin.check(unsafe { upload(self.object.raw, offset, data.as_ptr().cast(), data.len() as u64) })
    }

    /// Fills `data` from the buffer at `offset`.
    pub fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        let plugin = &self.object.plugin;
        let download = plugin.runtime()?.download;
        // SAFETY: as in `write`.
        plugin
            .check(unsafe { download(self.object.raw, offset, data.as_mut_ptr().cast(), data.len() as u64) })
    }

    /// Copies the whole buffer to the host.
    pub fn download(&self) -> Result<Vec<u8>> {
        let mut data = Vec::new();
        data.try_reserve_exact(self.bytes as usize).map_err(|_| {
            Error::new(Status::OutOfMemory, format!("no host memory for a download of {} bytes", self.bytes))
        })?;
        data.resize(self.bytes as usize, 0);
        self.read(0, &mut data)?;
        Ok(data)
    }

    /// Its handle or its address, for a host that binds parts of it with `bind_host`.
    pub fn host_memory(&self) -> Result<HostMemory> {
        let abi::Memory { kind, handle, offset, bytes, .. } = self.memory(&self.context, 0, "")?;
        Ok(match abi::MemoryKind::from_repr(kind) {
            Some(abi::MemoryKind::Host) => HostMemory::Pointer { address: handle as *mut u8, bytes },
            _ => HostMemory::Buffer { handle, offset, bytes },
        })
    }

    /// `name` is what messages call the slot.
    pub(super) fn memory(
        &self,
        context: &Context,
        slot: u32,
        name: impl std::fmt::Display,
    ) -> Result<abi::Memory> {
        if context.raw() != self.context.raw() {
            return Err(Error::invalid(format!("the buffer for {name} belongs to another context")));
        }
        let (plugin, mut memory) = (&self.object.plugin, abi::Memory::blank());
        // SAFETY: the buffer is alive and `memory` is a sized struct.
        plugin.check(unsafe { (plugin.runtime()?.memory)(self.object.raw, slot, &mut memory) })?;
        Ok(memory)
    }
}
