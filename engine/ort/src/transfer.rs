//! What ONNX Runtime needs to keep tensors on a Vulkan device: an allocator, transfers, and the two Memcpy kernels.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use vkreduce_api::Result;

use crate::api::{NAME, Tensor, api, check, ep_api, get, guard, release, slice};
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

    unsafe fn copy(&self, from: *const OrtValue, to: *const OrtValue) -> Result<()> {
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

unsafe extern "system" fn release_alone<Ours, Table>(object: *mut Table) {
    unsafe { release::<Ours, Table>(std::ptr::null(), object) }
}

#[repr(C)]
pub struct Allocator {
    table: OrtAllocator,
    device: Arc<Device>,
    memory: *const OrtMemoryInfo,
}

impl Allocator {
    pub fn new(device: Arc<Device>, memory: *const OrtMemoryInfo) -> Self {
        unsafe extern "system" fn allocate(this: *mut OrtAllocator, bytes: usize) -> *mut c_void {
            unsafe { &*this.cast::<Allocator>() }.device.allocate_or_null(bytes as u64) as *mut c_void
        }
        unsafe extern "system" fn reserve(this: *const OrtAllocator, bytes: usize) -> *mut c_void {
            unsafe { allocate(this.cast_mut(), bytes) }
        }
        unsafe extern "system" fn free(this: *mut OrtAllocator, address: *mut c_void) {
            unsafe { &*this.cast::<Allocator>() }.device.free(address as u64)
        }
        unsafe extern "system" fn info(this: *const OrtAllocator) -> *const OrtMemoryInfo {
            unsafe { &*this.cast::<Allocator>() }.memory
        }
        let table = OrtAllocator {
            version: VERSION,
            Alloc: Some(allocate),
            Free: Some(free),
            Info: Some(info),
            Reserve: Some(reserve),
            GetStats: None,
            AllocOnStream: None,
        };
        Self { table, device, memory }
    }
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

#[repr(C)]
struct Memcpy {
    table: OrtKernelImpl,
    devices: Devices,
}

/// Without these two kernels, a node after a CPU node would be handed a host pointer. The registry keeps a pointer
/// into `devices`, so it must not outlive them.
pub unsafe fn register_copies(registry: Opaque, devices: &Devices) -> Result<()> {
    unsafe extern "system" fn compute(this: *mut OrtKernelImpl, context: *mut OrtKernelContext) -> Status {
        guard(|| unsafe {
            let from = get!(api(), KernelContext_GetInput(context, 0))?;
            let shape = Tensor::new(from)?.shape;
            let to = get!(api(), KernelContext_GetOutput(context, 0, shape.as_ptr(), shape.len()))?;
            (*this.cast::<Memcpy>()).devices.copy(from, to)
        })
    }
    unsafe extern "system" fn create(
        devices: *mut c_void,
        _info: Opaque,
        out: *mut *mut OrtKernelImpl,
    ) -> Status {
        let table = OrtKernelImpl {
            version: VERSION,
            flags: 0,
            Compute: compute,
            Release: release_alone::<Memcpy, _>,
            PrePackWeight: 0,
            SetSharedPrePackedWeight: 0,
        };
        unsafe {
            *out = Box::into_raw(Box::new(Memcpy { table, devices: (*devices.cast::<Devices>()).clone() }))
                .cast()
        };
        Status::default()
    }
    let api = ep_api();
    let copies = [
        (c"MemcpyFromHost", api.KernelDefBuilder_SetInputMemType, OrtMemType::OrtMemTypeCPUInput),
        (c"MemcpyToHost", api.KernelDefBuilder_SetOutputMemType, OrtMemType::OrtMemTypeCPUOutput),
    ];
    for (name, place, on_host) in copies {
        unsafe {
            let builder = get!(api, CreateKernelDefBuilder())?;
            let build = || {
                check((api.KernelDefBuilder_SetOperatorType)(builder, name.as_ptr()))?;
                check((api.KernelDefBuilder_SetDomain)(builder, c"".as_ptr()))?;
                check((api.KernelDefBuilder_SetSinceVersion)(builder, 1, 1))?;
                check((api.KernelDefBuilder_SetExecutionProvider)(builder, NAME.as_ptr()))?;
                check(place(builder, 0, on_host))?;
                let kernel = get!(api, KernelDefBuilder_Build(builder))?;
                let added = check((api.KernelRegistry_AddKernel)(
                    registry,
                    kernel,
                    create,
                    std::ptr::from_ref(devices).cast(),
                ));
                (api.ReleaseKernelDef)(kernel);
                added
            };
            let built = build();
            (api.ReleaseKernelDefBuilder)(builder);
            built?;
        }
    }
    Ok(())
}
