//! A vkGetInstanceProcAddr that shows a listener the plugin's Vulkan calls that can fail, and lets it answer in their place.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::mem::transmute;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use ash::vk;
use vkreduce_api::{Context, ContextOptions, abi};

use super::{Skip, host, plugin};

/// Every argument of these calls is passed as a 64-bit integer would be, so one signature serves for all.
type Call = unsafe extern "system" fn(u64, u64, u64, u64, u64, u64, u64, u64) -> vk::Result;

/// Takes the name of a call, and the way to make it.
pub type Listener = fn(&'static str, &dyn Fn() -> vk::Result) -> vk::Result;

macro_rules! calls {
    ($($name:ident)*) => {
        const CALLS: &[(&str, Call)] = &[$((stringify!($name), {
            #[allow(clippy::too_many_arguments)]
            unsafe extern "system" fn shim(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64) -> vk::Result {
                let (real, listener) = {
                    let state = state();
                    (state.real[stringify!($name)], state.listener.unwrap())
                };
                // SAFETY: these are the caller's arguments.
                listener(stringify!($name), &|| unsafe { real(a, b, c, d, e, f, g, h) })
            }
            shim
        }),)*];
    };
}

calls! {
    vkEnumerateInstanceExtensionProperties vkCreateInstance vkCreateDebugUtilsMessengerEXT vkEnumeratePhysicalDevices
    vkEnumerateDeviceExtensionProperties vkCreateDevice vkCreatePipelineCache vkGetPipelineCacheData vkCreateCommandPool
    vkAllocateCommandBuffers vkCreateFence vkCreateQueryPool vkCreateBuffer vkAllocateMemory vkMapMemory
    vkBindBufferMemory vkCreateDescriptorSetLayout vkCreatePipelineLayout vkCreateShaderModule vkCreateComputePipelines
    vkCreateDescriptorPool vkAllocateDescriptorSets vkResetCommandPool vkBeginCommandBuffer vkEndCommandBuffer
    vkResetFences vkQueueSubmit vkWaitForFences vkQueueWaitIdle vkGetQueryPoolResults vkSetDebugUtilsObjectNameEXT
    vkDestroyInstance vkDestroyDevice vkFreeMemory
}

#[derive(Default)]
struct State {
    real: HashMap<&'static str, Call>,
    device_function: Option<vk::PFN_vkGetDeviceProcAddr>,
    listener: Option<Listener>,
}

fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap()
}

/// Makes it the listener for as long as the guard lives. The plugin calls Vulkan from threads of its own too, so tests take turns.
pub fn listen(listener: Listener) -> Result<MutexGuard<'static, ()>> {
    ensure!(cfg!(target_pointer_width = "64"), Skip("the stand-in calls need 64-bit arguments".into()));
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    state().listener = Some(listener);
    Ok(turn)
}

/// # Safety
/// `real` is the function called `name`.
unsafe fn wrapped(name: *const c_char, real: vk::PFN_vkVoidFunction) -> vk::PFN_vkVoidFunction {
    type Void = unsafe extern "system" fn();
    unsafe extern "system" fn device_function(
        device: vk::Device,
        name: *const c_char,
    ) -> vk::PFN_vkVoidFunction {
        let real = state().device_function?;
        // SAFETY: the arguments are those of vkGetDeviceProcAddr.
        unsafe { wrapped(name, real(device, name)) }
    }
    // SAFETY: each function is cast to its own type, or to one that passes its arguments on.
    unsafe {
        let (name, real) = (CStr::from_ptr(name).to_str().ok()?, real?);
        if name == "vkGetDeviceProcAddr" {
            state().device_function = Some(transmute::<Void, vk::PFN_vkGetDeviceProcAddr>(real));
            return Some(transmute::<vk::PFN_vkGetDeviceProcAddr, Void>(device_function));
        }
        let Some(&(name, shim)) = CALLS.iter().find(|(known, _)| *known == name) else { return Some(real) };
        state().real.insert(name, transmute::<Void, Call>(real));
        Some(transmute::<Call, Void>(shim))
    }
}

pub unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the arguments are those of vkGetInstanceProcAddr.
    unsafe { wrapped(name, host::gpu().entry.get_instance_proc_addr(instance, name)) }
}

/// A device of the plugin's own, whose calls the listener sees.
pub fn own_device(options: ContextOptions) -> vkreduce_api::Result<Context> {
    // SAFETY: it is a vkGetInstanceProcAddr.
    unsafe {
        plugin().create_context_through(
            options,
            transmute::<vk::PFN_vkGetInstanceProcAddr, abi::VoidFn>(instance_function),
        )
    }
}
