//! Creating a context.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use super::owned::{Owned, c_string};
use super::plugin::{Device, Features, Plugin};
use crate::abi::{self, Versioned};
use crate::{LogLevel, Result};

/// Receives the plugin's log messages, from any thread.
pub type Logger = Box<dyn Fn(LogLevel, &str) + Send + Sync>;

/// How to create a context on the plugin's own device.
#[derive(Default)]
#[non_exhaustive]
pub struct ContextOptions {
    /// "cpu", "vulkan", "vulkan:N", or "auto" (or `None`): a GPU, else the CPU.
    pub device: Option<String>,
    /// For the CPU: the most threads to use. 0: one a core.
    pub threads: u32,
    /// Turns on the validation layer, which reports to `log`.
    pub validate: bool,
    /// Where messages go.
    pub log: Option<Logger>,
    /// What [`Context::save_cache`] gave.
    pub cache: Vec<u8>,
    /// Settings of the draft extension, with no promise of stability.
    #[doc(hidden)]
    pub restrict: Option<String>,
}

/// A host's own device, as raw handles. The fields are those of [`abi::VulkanDevice`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct HostDevice {
    pub get_instance_proc_addr: *const c_void,
    pub instance: u64,
    pub physical_device: u64,
    pub device: u64,
    pub features: Features,
    pub pipeline_cache: u64,
}

impl HostDevice {
    /// The same in its C form.
    pub fn to_abi(&self) -> abi::VulkanDevice {
        abi::VulkanDevice {
            features: self.features.0,
            // SAFETY: an optional function pointer may hold any address; it is called only in unsafe code.
            get_instance_proc_addr: unsafe {
                std::mem::transmute::<*const c_void, abi::VoidFn>(self.get_instance_proc_addr)
            },
            instance: self.instance as *mut c_void,
            physical_device: self.physical_device as *mut c_void,
            device: self.device as *mut c_void,
            pipeline_cache: self.pipeline_cache,
            ..abi::VulkanDevice::blank()
        }
    }
}

/// What a host can lend beside its device.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct HostServices {
    /// What gives the plugin its device memory.
    pub allocator: Option<abi::Allocator>,
    /// Where the plugin may submit.
    pub queue: Option<abi::Queue>,
}

/// A device and its pipelines. Clones share them.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

struct Shared {
    object: Owned<abi::Context>,
    // Declared last, so that it outlives the messages of the context's destruction.
    _log: Option<Box<Logger>>,
}

unsafe extern "C" fn forward(user: *mut c_void, level: u32, message: *const c_char) {
    // SAFETY: `user` is the context's boxed logger, and the plugin lends the message.
    let (log, message) = unsafe { (&*user.cast::<Logger>(), CStr::from_ptr(message)) };
    log(LogLevel::from_repr(level).unwrap_or(LogLevel::Info), &message.to_string_lossy());
}

impl Plugin {
    /// Creates a context on a device of the plugin's own.
    pub fn create_context(&self, options: ContextOptions) -> Result<Context> {
        // SAFETY: there is no function to vouch for.
        unsafe { self.create_context_through(options, None) }
    }

    /// The same through another Vulkan loader than the system's.
    ///
    /// # Safety
    /// The function is a vkGetInstanceProcAddr that outlives everything made from the context.
    pub unsafe fn create_context_through(
        &self,
        options: ContextOptions,
        get_instance_proc_addr: abi::VoidFn,
    ) -> Result<Context> {
        let device = options.device.as_deref().map(c_string).transpose()?;
        let info = abi::ContextInfo {
            device: device.as_ref().map_or(std::ptr::null(), |device| device.as_ptr()),
            cache: options.cache.as_ptr(),
            cache_bytes: options.cache.len() as u64,
            validate: options.validate.into(),
            threads: options.threads,
            get_instance_proc_addr,
            ..abi::ContextInfo::blank()
        };
        // SAFETY: all that `info` points to outlives the call.
        unsafe { self.create(info, options.log, options.restrict.as_deref()) }
    }

    /// Creates a context on the host's device.
    ///
    /// # Safety
    /// The handles are valid, have `features` enabled, and outlive everything made from the context.
    pub unsafe fn borrow_device(&self, device: &HostDevice, log: Option<Logger>) -> Result<Context> {
        // SAFETY: by the caller's promise.
        unsafe { self.borrow_device_with(device, &HostServices::default(), log) }
    }

    /// The same, with the host's allocator or its queue.
    ///
    /// # Safety
    /// As for [`Self::borrow_device`], and the services keep to the ABI for as long.
    pub unsafe fn borrow_device_with(
        &self,
        device: &HostDevice,
        services: &HostServices,
        log: Option<Logger>,
    ) -> Result<Context> {
        let vulkan = abi::VulkanDevice {
            allocator: services.allocator.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
            queue: services.queue.as_ref().map_or(std::ptr::null(), std::ptr::from_ref),
            ..device.to_abi()
        };
        let info = abi::ContextInfo { vulkan: &vulkan, ..abi::ContextInfo::blank() };
        // SAFETY: by the caller's promise.
        unsafe { self.create(info, log, None) }
    }

    /// What the plugin would like enabled on a physical device, of float64, 16-bit storage and subgroup size control.
    /// `device` and `features` are not read.
    ///
    /// # Safety
    /// The other handles are valid.
    pub unsafe fn wanted_features(&self, device: &HostDevice) -> Result<Features> {
        // SAFETY: by the caller's promise.
        unsafe { self.wanted_features_among(device, Features::default()) }
    }

    /// The same, of all the features that the host knows how to enable.
    ///
    /// # Safety
    /// As for [`Self::wanted_features`].
    pub unsafe fn wanted_features_among(&self, device: &HostDevice, known: Features) -> Result<Features> {
        let device = abi::VulkanDevice { known_features: known.0.into(), ..device.to_abi() };
        let mut features = Features::default();
        // SAFETY: by the caller's promise.
        self.check(unsafe { (self.table().wanted_features)(&device, &mut features.0) })?;
        Ok(features)
    }

    /// # Safety
    /// `info` keeps to the ABI.
    unsafe fn create(
        &self,
        mut info: abi::ContextInfo,
        log: Option<Logger>,
        restrict: Option<&str>,
    ) -> Result<Context> {
        let log = log.map(Box::new);
        info.abi_version = abi::VKR_ABI_VERSION;
        if let Some(log) = &log {
            info.log = Some(forward);
            info.log_user = (&raw const **log).cast_mut().cast();
        }
        let draft = restrict.map(|settings| Ok((self.draft()?, c_string(settings)?))).transpose()?;
        // SAFETY: by the caller's promise, and the logger lives as long as the context.
        let object = Owned::create(self, self.table().destroy_context, |out| unsafe {
            match &draft {
                Some((draft, settings)) => (draft.create_context)(&info, settings.as_ptr(), out),
                None => (self.table().create_context)(&info, out),
            }
        })?;
        Ok(Context(Arc::new(Shared { object, _log: log })))
    }
}

impl Context {
    /// The plugin that made it.
    pub fn plugin(&self) -> &Plugin {
        &self.0.object.plugin
    }

    pub(super) fn raw(&self) -> *const abi::Context {
        self.0.object.raw
    }

    /// The device, with the features that are in use.
    pub fn device(&self) -> Result<Device> {
        let mut info = abi::DeviceInfo::blank();
        // SAFETY: the context is alive and `info` is a sized struct.
        self.plugin().check(unsafe { (self.plugin().table().device_info)(self.raw(), &mut info) })?;
        Ok(Device::from(&info))
    }
}
