//! The kernels MemcpyFromHost and MemcpyToHost, which ONNX Runtime puts between its own nodes and ours.

use std::ffi::c_void;

use vkreduce_api::Result;

use crate::api::{NAME, Tensor, api, check, ep_api, get, guard, release_alone};
use crate::ffi::*;
use crate::transfer::Devices;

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
