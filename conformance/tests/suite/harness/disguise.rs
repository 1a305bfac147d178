//! The device under test in disguise: another driver's name, and a record of the pipelines that it is asked for.

use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::Mutex;

use anyhow::Result;
use ash::vk;
use rspirv::dr::Module;
use vkreduce_api::{Context, Features, HostDevice};

use super::gpu::Gpu;
use super::{host, logger, plugin};

/// NVIDIA's, which NVK and Dozen report too. Nothing may follow from it.
const VENDOR: u32 = 0x10de;

static DRIVER: Mutex<vk::DriverId> = Mutex::new(vk::DriverId::MESA_NVK);
static MODULES: Mutex<Vec<Module>> = Mutex::new(Vec::new());

unsafe extern "system" fn properties(physical: vk::PhysicalDevice, out: *mut vk::PhysicalDeviceProperties) {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        *out = host::gpu().instance.get_physical_device_properties(physical).vendor_id(VENDOR);
    }
}

unsafe extern "system" fn more_properties(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2,
) {
    // SAFETY: the arguments are those of the real function, and each struct of the chain has its type.
    unsafe {
        host::gpu().instance.get_physical_device_properties2(physical, &mut *out);
        let mut next = (*out).p_next.cast::<vk::BaseOutStructure>();
        while !next.is_null() {
            if (*next).s_type == vk::StructureType::PHYSICAL_DEVICE_DRIVER_PROPERTIES {
                (*next.cast::<vk::PhysicalDeviceDriverProperties>()).driver_id = *DRIVER.lock().unwrap();
            }
            next = (*next).p_next;
        }
    }
}

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    out: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the arguments are those of the real function.
    unsafe {
        let words = std::slice::from_raw_parts((*info).p_code, (*info).code_size / 4);
        MODULES.lock().unwrap().push(rspirv::dr::load_words(words).unwrap());
        let real = host::gpu().instance.get_device_proc_addr(device, c"vkCreateShaderModule".as_ptr());
        transmute::<vk::PFN_vkVoidFunction, vk::PFN_vkCreateShaderModule>(real)(device, info, allocator, out)
    }
}

/// # Safety
/// Whoever asked for the function casts it back to its own type.
unsafe fn erased(function: *const ()) -> vk::PFN_vkVoidFunction {
    // SAFETY: by the caller's promise.
    unsafe { transmute(function) }
}

unsafe extern "system" fn device_function(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the arguments are those of vkGetDeviceProcAddr.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkCreateShaderModule" => erased(create_module as _),
            _ => host::gpu().instance.get_device_proc_addr(device, name),
        }
    }
}

unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the arguments are those of vkGetInstanceProcAddr.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetDeviceProcAddr" => erased(device_function as _),
            b"vkGetPhysicalDeviceProperties" => erased(properties as _),
            b"vkGetPhysicalDeviceProperties2" => erased(more_properties as _),
            _ => host::gpu().entry.get_instance_proc_addr(instance, name),
        }
    }
}

/// Runs `work` on a borrowed device with these extensions, which claims `driver`. Gives the modules that were made.
pub fn modules_of(
    driver: vk::DriverId,
    extensions: &[&CStr],
    features: Features,
    work: impl FnOnce(&Context) -> Result<()>,
) -> Result<Vec<Module>> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    *DRIVER.lock().unwrap() = driver;
    let Gpu { instance, physical, .. } = host::gpu();
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let extensions: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let info =
        vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
    // SAFETY: the device outlives the context.
    let outcome = unsafe {
        let device = instance.create_device(*physical, &info, None)?;
        let lent = HostDevice {
            get_instance_proc_addr: instance_function as _,
            device: vk::Handle::as_raw(device.handle()),
            features,
            ..host::device_of(host::gpu())
        };
        let outcome = plugin().borrow_device(&lent, Some(logger(|_| ()))).map(|context| work(&context));
        device.destroy_device(None);
        outcome
    };
    let modules = std::mem::take(&mut *MODULES.lock().unwrap());
    outcome?.map(|()| modules)
}
