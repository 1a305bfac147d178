//! One of the plugin's devices, and the memory that ONNX Runtime has on it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use vkreduce_api::{Buffer, Context, DeviceKind, Error, Plugin, Result};

use crate::start::{Started, start};

/// ONNX Runtime adds offsets to what it allocates, so each buffer gets a range of made-up addresses. They start
/// where no host memory is, and are never used again.
const FIRST_ADDRESS: u64 = 1 << 62;

/// Freed buffers are kept for the next run, up to this many and this part of the device's memory.
const SPARE_BUFFERS: usize = 64;
const SPARE_SHARE: u64 = 16;

/// Smaller buffers are rounded up to a power of two, so that a tensor which grows with each run mostly keeps its buffer.
const SMALL_BYTES: u64 = 1 << 16;

pub struct Device {
    pub info: vkreduce_api::Device,
    plugin: Plugin,
    /// Created on first use, since every device is offered to every process.
    started: Mutex<Option<Started>>,
    memory: Mutex<Memory>,
    /// Why the last allocation failed. ONNX Runtime gets only a null address, and goes on to use it.
    refusal: Mutex<Option<Error>>,
    /// The CPU's scratch, one for each run that has been under way at once.
    pub scratches: Mutex<Vec<Vec<u8>>>,
}

struct Memory {
    next: u64,
    /// Buffers below this address belong to a context that was inherited through `fork`.
    first_own: u64,
    living: BTreeMap<u64, Buffer>,
    /// The oldest first.
    spare: Vec<Buffer>,
    /// It grows whenever a buffer is destroyed, after which its handle may stand for another.
    epoch: u64,
}

impl Memory {
    /// Destroys so many of the spare buffers, the oldest first.
    fn destroy_spares(&mut self, count: usize) {
        self.spare.drain(..count.min(self.spare.len()));
        self.epoch += 1;
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Device {
    pub fn new(plugin: Plugin, info: vkreduce_api::Device) -> Self {
        let memory = Mutex::new(Memory {
            next: FIRST_ADDRESS,
            first_own: FIRST_ADDRESS,
            living: BTreeMap::new(),
            spare: Vec::new(),
            epoch: 0,
        });
        Self {
            info,
            plugin,
            started: Mutex::new(None),
            memory,
            refusal: Mutex::default(),
            scratches: Mutex::default(),
        }
    }

    pub fn is_cpu(&self) -> bool {
        self.info.kind == DeviceKind::Cpu
    }

    pub fn context(&self) -> Result<Context> {
        let mut started = lock(&self.started);
        // One that was inherited through `fork` answers every call with an error.
        if let Some(started) = started.as_ref().filter(|started| started.context.device().is_ok()) {
            return Ok(started.context.clone());
        }
        let mut memory = lock(&self.memory);
        memory.destroy_spares(usize::MAX);
        memory.first_own = memory.next;
        Ok(started.insert(start(&self.plugin, &self.info)?).context.clone())
    }

    /// Keeps the pipelines for later processes.
    pub fn save_cache(&self) {
        lock(&self.started).iter().for_each(|started| started.cache.save(&started.context));
    }

    pub fn allocate(&self, bytes: u64) -> Result<u64> {
        let (context, mut memory) = (self.context()?, lock(&self.memory));
        let bytes = if bytes < SMALL_BYTES { bytes.next_power_of_two().max(256) } else { bytes };
        let buffer =
            match memory.spare.iter().rposition(|spare| (bytes..=bytes + bytes / 8).contains(&spare.bytes()))
            {
                Some(index) => memory.spare.remove(index),
                None => context.allocate(bytes).or_else(|_| {
                    memory.destroy_spares(usize::MAX);
                    context.allocate(bytes)
                })?,
            };
        let address = memory.next;
        memory.next += (buffer.bytes() + 1).next_multiple_of(256);
        memory.living.insert(address, buffer);
        Ok(address)
    }

    /// The same for an allocator, which can give no error. [`Self::find`] gives it for the null address.
    pub fn allocate_or_null(&self, bytes: u64) -> u64 {
        self.allocate(bytes).map_err(|error| *lock(&self.refusal) = Some(error)).unwrap_or(0)
    }

    pub fn free(&self, address: u64) {
        let memory = &mut *lock(&self.memory);
        memory.spare.extend(memory.living.remove(&address).filter(|_| address >= memory.first_own));
        while memory.spare.len() > SPARE_BUFFERS
            || memory.spare.iter().map(Buffer::bytes).sum::<u64>() > self.info.memory / SPARE_SHARE
        {
            memory.destroy_spares(1);
        }
    }

    /// While this stays the same, equal handles are the same buffer.
    pub fn epoch(&self) -> u64 {
        lock(&self.memory).epoch
    }

    /// The buffer that holds a range of addresses, and where that starts in it.
    pub fn find(&self, address: *mut u8, bytes: usize) -> Result<(Buffer, u64)> {
        if address.is_null()
            && let Some(refusal) = &*lock(&self.refusal)
        {
            return Err(refusal.clone());
        }
        let (address, memory) = (address as u64, lock(&self.memory));
        let found = memory
            .living
            .range(..=address)
            .next_back()
            .map(|(start, buffer)| (buffer.clone(), address - start));
        found.filter(|(buffer, offset)| offset.saturating_add(bytes as u64) <= buffer.bytes()).ok_or_else(
            || {
                Error::invalid(format!(
                    "a tensor of {bytes} bytes is not in the memory of {}",
                    self.info.selector
                ))
            },
        )
    }
}
