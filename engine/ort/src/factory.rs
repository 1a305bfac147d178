//! The factory: offers the devices, and creates providers, allocators and transfers for them.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use vkreduce_api::{DeviceKind, Error, Plugin, Result};

use crate::api::{api, check, ep_api, get, guard, slice, text};
use crate::device::Device;
use crate::ffi::*;
use crate::provider::Provider;
use crate::transfer::{self, Allocator, Devices, Transfer, VENDOR};

pub const NAME: &CStr = c"VkReduceExecutionProvider";

#[repr(C)]
pub struct Factory {
    table: OrtEpFactory,
    /// Boxed, since the kernels point to it.
    devices: Box<Devices>,
    /// One for each device; null for the CPU.
    memories: Vec<*mut OrtMemoryInfo>,
    kernels: Opaque,
}

pub unsafe extern "system" fn name(_: Opaque) -> *const c_char {
    NAME.as_ptr()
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
        let plugin = unsafe { Plugin::from_entry(vkreduce_plugin::vkreduce_plugin_entry) }?;
        let devices = plugin.devices()?.into_iter().map(|info| Arc::new(Device::new(plugin.clone(), info)));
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
        unsafe { transfer::register_copies(factory.kernels, &factory.devices) }?;
        Ok(factory)
    }
}

impl Drop for Factory {
    fn drop(&mut self) {
        unsafe {
            (ep_api().ReleaseKernelRegistry)(self.kernels);
            self.memories.iter().for_each(|&memory| (api().ReleaseMemoryInfo)(memory));
        }
    }
}

pub unsafe extern "system" fn release<Ours, Table>(_: Opaque, object: *mut Table) {
    if !object.is_null() {
        drop(unsafe { Box::from_raw(object.cast::<Ours>()) })
    }
}

/// ONNX Runtime ties each device to hardware that it has discovered. Where it found no GPU, that is the CPU.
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
        // The CPU first, so that it is there whatever the room, and is what a host that does not choose gets.
        let (vulkan, cpu): (Vec<_>, Vec<_>) =
            factory.devices.0.iter().zip(&factory.memories).partition(|(device, _)| !device.is_cpu());
        for (device, &memory) in cpu.into_iter().chain(vulkan).take(room) {
            let gpu = find(OrtHardwareDeviceType_GPU).filter(|_| device.info.kind == DeviceKind::Gpu);
            let Some(hardware) = gpu.or_else(|| find(OrtHardwareDeviceType_CPU)) else { continue };
            let mut metadata = null_mut();
            (api().CreateKeyValuePairs)(&mut metadata);
            let kind = format!("{:?}", device.info.kind).to_lowercase();
            for (key, value) in
                [(c"device", &device.info.selector), (c"name", &device.info.name), (c"kind", &kind)]
            {
                (api().AddKeyValuePair)(
                    metadata,
                    key.as_ptr(),
                    CString::new(value.as_str()).unwrap_or_default().as_ptr(),
                );
            }
            let created = get!(ep_api(), CreateEpDevice(this, hardware, metadata, null()));
            (api().ReleaseKeyValuePairs)(metadata);
            let created = created?;
            *offered.add(*offered_count) = created;
            *offered_count += 1;
            if !memory.is_null() {
                check((ep_api().EpDevice_AddAllocatorInfo)(created, memory))?;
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
    _options: Opaque,
    _logger: Opaque,
    out: *mut *mut OrtEp,
) -> Status {
    guard(|| unsafe {
        let factory = &*this.cast::<Factory>();
        let chosen: Vec<_> = slice(metadata, count)
            .iter()
            .map(|&pairs| text((api().GetKeyValue)(pairs, c"device".as_ptr())))
            .collect();
        let device = factory.devices.0.iter().find(|device| chosen == [device.info.selector.as_str()]);
        let device = device.ok_or_else(|| {
            Error::invalid(format!(
                "a session takes one device, not {chosen:?}: choose by ep_metadata[\"device\"]"
            ))
        })?;
        device.context()?;
        *out = Box::into_raw(Box::new(Provider::new(device.clone(), factory.kernels))).cast();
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
