//! Copies of tensors between the host and Vulkan devices.

use std::ffi::c_int;
use std::sync::Arc;

use vkreduce_api::Result;

use crate::api::{Tensor, ep_api, guard, release_alone, slice};
use crate::device::Device;
use crate::ffi::*;

/// Marks memory as ours: "VK". It is no PCI vendor's number for a GPU, so no other provider takes it for its own.
pub const VENDOR: u32 = 0x564b;

const HOST: c_int = OrtMemoryInfoDeviceType::OrtMemoryInfoDeviceType_CPU as c_int;

/// In the plugin's order, so that `vulkan:N` is number N.
#[derive(Clone)]
pub struct Devices(pub Arc<[Arc<Device>]>);

impl Devices {
    /// The Vulkan device that an OrtMemoryDevice stands for.
    pub unsafe fn number_of(&self, memory: Opaque) -> Option<usize> {
        let api = ep_api();
        let ours = unsafe {
            (api.MemoryDevice_GetVendorId)(memory) == VENDOR
                && (api.MemoryDevice_GetDeviceType)(memory) != HOST
        };
        Some(unsafe { (api.MemoryDevice_GetDeviceId)(memory) } as usize)
            .filter(|&number| ours && self.0.get(number).is_some_and(|device| !device.is_cpu()))
    }

    pub unsafe fn copy(&self, from: *const OrtValue, to: *const OrtValue) -> Result<()> {
        unsafe {
            let [source, target] = [from, to].map(|value| {
                self.number_of((ep_api().Value_GetMemoryDevice)(value)).map(|number| &self.0[number])
            });
            let (from, to) = (Tensor::new(from)?, Tensor::new(to)?);
            if from.bytes != to.bytes {
                return Err(vkreduce_api::Error::invalid(format!(
                    "cannot copy {} bytes to a tensor of {}",
                    from.bytes, to.bytes
                )));
            }
            let write = |target: &Device, data: &[u8]| {
                target.find(to.address, to.bytes).and_then(|(buffer, offset)| buffer.write(offset, data))
            };
            match (source, target) {
                _ if from.bytes == 0 => Ok(()),
                (None, Some(target)) => write(target, slice(from.address, from.bytes)),
                (Some(source), None) => {
                    read(source, &from, std::slice::from_raw_parts_mut(to.address, to.bytes))
                }
                (Some(source), Some(target)) => write(target, &contents(source, &from)?),
                (None, None) => {
                    to.address.copy_from(from.address, to.bytes);
                    Ok(())
                }
            }
        }
    }
}

fn read(device: &Device, tensor: &Tensor, data: &mut [u8]) -> Result<()> {
    device.find(tensor.address, tensor.bytes).and_then(|(buffer, offset)| buffer.read(offset, data))
}

/// A copy of a tensor that is in a Vulkan device's memory.
pub fn contents(device: &Device, tensor: &Tensor) -> Result<Vec<u8>> {
    if tensor.bytes == 0 {
        return Ok(Vec::new());
    }
    let mut data = vec![0; tensor.bytes];
    read(device, tensor, &mut data).map(|()| data)
}

#[repr(C)]
pub struct Transfer {
    table: OrtDataTransferImpl,
    devices: Devices,
}

impl Transfer {
    pub fn new(devices: Devices) -> Self {
        unsafe extern "system" fn can_copy(
            this: *const OrtDataTransferImpl,
            from: Opaque,
            to: Opaque,
        ) -> bool {
            let ours = |memory| unsafe { (*this.cast::<Transfer>()).devices.number_of(memory) }.is_some();
            let host = |memory| unsafe { (ep_api().MemoryDevice_GetDeviceType)(memory) } == HOST;
            ours(from) && (ours(to) || host(to)) || host(from) && ours(to)
        }
        unsafe extern "system" fn copy(
            this: *mut OrtDataTransferImpl,
            from: *const *const OrtValue,
            to: *const *const OrtValue,
            _streams: Opaque,
            count: usize,
        ) -> Status {
            guard(|| unsafe {
                slice(from, count)
                    .iter()
                    .zip(slice(to, count))
                    .try_for_each(|(&from, &to)| (*this.cast::<Transfer>()).devices.copy(from, to))
            })
        }
        let table = OrtDataTransferImpl {
            version: VERSION,
            Release: release_alone::<Self, _>,
            CanCopy: can_copy,
            CopyTensors: copy,
        };
        Self { table, devices }
    }
}
