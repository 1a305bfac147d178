//! A model's weights on its device.

use std::sync::{Mutex, MutexGuard};

use vkreduce_api::abi::{self, MemoryKind, Versioned};
use vkreduce_api::{Error, Result};
use vkreduce_kernels::check_buffer;
use vkreduce_onnx::Weights;
use vkreduce_vulkan::{self as vulkan, Memory, Parcel};

use super::buffer::Buffer;
use super::context::Context;
use super::lock::lock;

#[derive(Default)]
struct State {
    /// Where they are, or will be when the host has run the copy.
    memory: Option<abi::Memory>,
    /// Where the host records the copy, until that has completed.
    parcel: Option<Parcel>,
    /// What `memory` is, unless it is the host's.
    _on_own_device: Option<Buffer>,
    on_hosts_device: Option<vulkan::Buffer>,
}

pub struct DeviceWeights {
    pub bytes: u64,
    alignment: u32,
    state: Mutex<State>,
}

impl DeviceWeights {
    pub fn new(context: &Context, weights: &Weights) -> Result<Self> {
        let (bytes, fill) = (weights.bytes(), |offset, out: &mut [u8]| weights.copy_to(offset, out));
        let state = match context {
            _ if bytes == 0 => State { memory: Some(abi::Memory::blank()), ..State::default() },
            Context::Vulkan(context) if !context.has_queue() => {
                State { parcel: Some(Parcel::new(context, bytes, &fill)?), ..State::default() }
            }
            _ => {
                let buffer = context.allocate(bytes)?;
                buffer.fill(bytes, &fill)?;
                State { memory: Some(buffer.memory(0)), _on_own_device: Some(buffer), ..State::default() }
            }
        };
        Ok(Self { bytes, alignment: context.alignment(), state: Mutex::new(state) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn memory(&self) -> Result<abi::Memory> {
        let memory = self.state().memory.map(|memory| abi::Memory { bytes: self.bytes, ..memory });
        memory.ok_or_else(|| {
            Error::invalid("the model's weights are not on the device: call `record_upload` before `bind`")
        })
    }

    /// # Safety
    /// The command buffer is recording on the model's device, and `offered` is as described.
    pub unsafe fn record_upload(&self, offered: Option<abi::Memory>, commands: u64) -> Result<()> {
        let State { memory, parcel: Some(parcel), on_hosts_device, .. } = &mut *self.state() else {
            return Ok(());
        };
        if memory.is_some() {
            return Err(Error::invalid("the upload of the model's weights has been recorded already"));
        }
        if commands == 0 {
            return Err(Error::invalid("`command_buffer` is null"));
        }
        let target = match offered {
            Some(offered) if offered.handle == 0 => {
                return Err(Error::invalid("the memory of the weights has no buffer"));
            }
            Some(offered) => {
                check_buffer("the weights", MemoryKind::Buffer, self.bytes, self.alignment, &offered)
                    .map(|()| offered)?
            }
            None => abi::Memory {
                handle: on_hosts_device.insert(parcel.allocate_target()?).handle(),
                ..abi::Memory::blank()
            },
        };
        // SAFETY: by the caller's promise, and the target has room.
        unsafe { parcel.record(commands, &Memory::buffer(target.handle, target.offset)) };
        *memory = Some(target);
        Ok(())
    }

    pub fn finish_upload(&self) -> Result<()> {
        self.memory()
            .map_err(|_| Error::invalid("no upload has been recorded: call `record_upload` first"))?;
        self.state().parcel = None;
        Ok(())
    }
}
