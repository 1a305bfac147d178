//! The factory: offers the devices, and creates providers, allocators and transfers for them.

use std::ffi::c_char;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use vkreduce_api::Result;

use crate::allocator::Allocator;
use crate::api::{api, ep_api, get, guard, name, release, slice, text};
use crate::device::Device;
use crate::ffi::*;
use crate::memcpy::register_copies;
use crate::provider::Provider;
use crate::transfer::{Devices, Transfer, VENDOR};
use crate::{offers, options, start};

#[repr(C)]
pub struct Factory {
    table: OrtEpFactory,
    /// Boxed, since the kernels point to it.
    devices: Box<Devices>,
    /// One for each device; null for the CPU.
    memories: Vec<*mut OrtMemoryInfo>,
    kernels: Opaque,
    undiscovered_gpu: *const OrtHardwareDevice,
}

impl Factory {
    pub unsafe fn new() -> Result<Self> {
        unsafe extern "system" fn vendor(_: Opaque) -> *const c_char {
            c"vkreduce".as_ptr()
        }
        unsafe extern "system" fn vendor_id(_: Opaque) -> u32 {
            VENDOR
        }
        unsafe extern "system" fn version(_: Opaque) -> *const c_char {
            concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
        }
        unsafe extern "system" fn has_streams(_: Opaque) -> bool {
            false
        }
        let plugin = start::plugin()?;
        let devices = offers::best_first(plugin.devices()?)
            .into_iter()
            .map(|info| Arc::new(Device::new(plugin.clone(), info)));
        let table = OrtEpFactory {
            version: VERSION,
            GetName: name,
            GetVendor: vendor,
            GetSupportedDevices: offer_devices,
            CreateEp: create_provider,
            ReleaseEp: release::<Provider, _>,
            GetVendorId: vendor_id,
            GetVersion: version,
            ValidateCompiledModelCompatibilityInfo: 0,
            CreateAllocator: create_allocator,
            ReleaseAllocator: release::<Allocator, _>,
            CreateDataTransfer: create_transfer,
            IsStreamAware: has_streams,
            CreateSyncStreamForDevice: 0,
            GetHardwareDeviceIncompatibilityDetails: 0,
            CreateExternalResourceImporterForDevice: 0,
            GetNumCustomOpDomains: 0,
            GetCustomOpDomains: 0,
        };
        let mut factory = Self {
            table,
            devices: Box::new(Devices(devices.collect())),
            memories: Vec::new(),
            kernels: null(),
            undiscovered_gpu: unsafe { offers::create_gpu_hardware() }?,
        };
        for (number, device) in (0..).zip(factory.devices.0.iter()) {
            let (gpu, plain) = (
                OrtMemoryInfoDeviceType::OrtMemoryInfoDeviceType_GPU,
                OrtDeviceMemoryType::OrtDeviceMemoryType_DEFAULT,
            );
            factory.memories.push(match device.is_cpu() {
                true => null_mut(),
                false => unsafe {
                    get!(
                        api(),
                        CreateMemoryInfo_V2(
                            c"VkReduce".as_ptr(),
                            gpu,
                            VENDOR,
                            number,
                            plain,
                            0,
                            OrtAllocatorType::OrtDeviceAllocator
                        )
                    )
                }?,
            });
        }
        factory.kernels = unsafe { get!(ep_api(), CreateKernelRegistry()) }?;
        unsafe { register_copies(factory.kernels, &factory.devices) }?;
        Ok(factory)
    }
}

impl Drop for Factory {
    fn drop(&mut self) {
        unsafe {
            (ep_api().ReleaseKernelRegistry)(self.kernels);
            (ep_api().ReleaseHardwareDevice)(self.undiscovered_gpu);
            self.memories.iter().for_each(|&memory| (api().ReleaseMemoryInfo)(memory));
        }
    }
}

/// ONNX Runtime ties each device to hardware. That of a software device is the CPU.
unsafe extern "system" fn offer_devices(
    this: *mut OrtEpFactory,
    hardware: *const *const OrtHardwareDevice,
    count: usize,
    offered: *mut Opaque,
    room: usize,
    offered_count: *mut usize,
) -> Status {
    use OrtHardwareDeviceType::*;
    guard(|| unsafe {
        let factory = &*this.cast::<Factory>();
        let find = |kind| {
            slice(hardware, count)
                .iter()
                .copied()
                .find(|&one| (api().HardwareDevice_Type)(one) as u32 == kind as u32)
        };
        *offered_count = 0;
        let devices = factory.devices.0.iter().zip(&factory.memories);
        for offer in
            offers::all(devices.map(|(device, memory)| (&**device, memory.cast_const()))).iter().take(room)
        {
            let hardware = match offer.is_on_a_gpu {
                true => find(OrtHardwareDeviceType_GPU).or(Some(factory.undiscovered_gpu)),
                false => find(OrtHardwareDeviceType_CPU),
            };
            if let Some(hardware) = hardware {
                *offered.add(*offered_count) = offer.create(this, hardware)?;
                *offered_count += 1;
            }
        }
        Ok(())
    })
}

unsafe extern "system" fn create_provider(
    this: *mut OrtEpFactory,
    _hardware: Opaque,
    metadata: *const *const OrtKeyValuePairs,
    count: usize,
    session_options: *const OrtSessionOptions,
    _logger: Opaque,
    out: *mut *mut OrtEp,
) -> Status {
    guard(|| unsafe {
        let factory = &*this.cast::<Factory>();
        let chosen: Vec<_> = slice(metadata, count)
            .iter()
            .map(|&pairs| text((api().GetKeyValue)(pairs, c"device".as_ptr())))
            .collect();
        let placement = options::placement(session_options, &chosen, &factory.devices.0)?;
        placement.device.context()?;
        *out = Box::into_raw(Box::new(Provider::new(placement, factory.kernels))).cast();
        Ok(())
    })
}

unsafe extern "system" fn create_allocator(
    this: *mut OrtEpFactory,
    memory: *const OrtMemoryInfo,
    _options: Opaque,
    out: *mut *mut OrtAllocator,
) -> Status {
    guard(|| unsafe {
        let factory = &*this.cast::<Factory>();
        let number = (!memory.is_null())
            .then(|| factory.devices.number_of((ep_api().MemoryInfo_GetMemoryDevice)(memory)));
        // Null leaves host memory to ONNX Runtime's own allocator.
        *out = number.flatten().map_or(null_mut(), |number| {
            Box::into_raw(Box::new(Allocator::new(
                factory.devices.0[number].clone(),
                factory.memories[number],
            )))
            .cast()
        });
        Ok(())
    })
}

unsafe extern "system" fn create_transfer(
    this: *mut OrtEpFactory,
    out: *mut *mut OrtDataTransferImpl,
) -> Status {
    unsafe {
        *out =
            Box::into_raw(Box::new(Transfer::new(Devices::clone(&(*this.cast::<Factory>()).devices)))).cast()
    };
    Status::default()
}
