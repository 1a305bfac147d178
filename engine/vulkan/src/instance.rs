//! A Vulkan instance: the plugin's own, perhaps under the validation layer, or the host's.

use std::ffi::{CStr, c_void};

use ash::vk::{self, Handle};
use vkreduce_api::{Error, LogLevel, Result, Status, abi};

use crate::driver_locks::INSTANCES;
use crate::support::{Checked, Log};
use crate::{fork, threads};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

const SETTINGS_NOTES: [&CStr; 2] = [c"VALIDATION-SETTINGS", c"WARNING-Setting-Limit-Adjusted"];

/// What the validation layer checks beside its core rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Checks {
    #[default]
    Synchronization,
    GpuAssisted,
    BestPractices,
}

pub struct Instance {
    pub raw: ash::Instance,
    pub debug_utils: bool,
    /// The version of Vulkan that our validation layer knows, if it is on.
    pub layer_version: Option<u32>,
    owned: bool,
    messenger: Option<(vk::DebugUtilsMessengerEXT, Box<Log>)>,
    // Last: it keeps the loader in memory.
    entry: ash::Entry,
}

unsafe extern "system" fn report(
    severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    log: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer lends `data`.
    let id = unsafe { (*data).message_id_name_as_c_str() }.unwrap_or_default();
    let level = match severity {
        // The loader's remarks on drivers that it passes over, and the layer's on how it has set itself up.
        _ if kind == vk::DebugUtilsMessageTypeFlagsEXT::GENERAL || SETTINGS_NOTES.contains(&id) => {
            LogLevel::Info
        }
        vk::DebugUtilsMessageSeverityFlagsEXT::ERROR => LogLevel::Error,
        _ => LogLevel::Warning,
    };
    // SAFETY: the layer lends `data`, and `log` is the box that lives as long as the messenger.
    unsafe {
        let message = (*data).message_as_c_str().unwrap_or_default().to_string_lossy();
        (*log.cast::<Log>())(level, &format!("validation: {message}"));
    }
    vk::FALSE
}

/// # Safety
/// `function` is vkGetInstanceProcAddr.
unsafe fn entry_of(function: unsafe extern "C" fn()) -> ash::Entry {
    // SAFETY: by the caller's promise.
    unsafe {
        let get_instance_proc_addr =
            std::mem::transmute::<unsafe extern "C" fn(), vk::PFN_vkGetInstanceProcAddr>(function);
        ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })
    }
}

impl Instance {
    /// Loads Vulkan and creates an instance. With `validate`, the layer makes `checks` and reports there.
    ///
    /// # Safety
    /// `loader`, if there is one, is a vkGetInstanceProcAddr that outlives the result.
    pub unsafe fn create(loader: abi::VoidFn, validate: Option<&Log>, checks: Checks) -> Result<Self> {
        fork::check_drivers_can_start()?;
        // Without a display, NVIDIA's driver calls libEGL on the thread that loads it. If another thread unloads the driver
        // later, the first crashes as it ends. So that one is ours, and ends while the driver is there.
        let mut instance = {
            let (_guard, checks) = (INSTANCES.lock(), validate.map(|_| checks));
            // SAFETY: by the caller's promise.
            let load = || unsafe { Self::load_drivers(loader, checks) };
            // A host's own function may depend on the thread that it is called from.
            if loader.is_some() { load() } else { threads::apart(load) }?
        };
        if validate.is_some() {
            // SAFETY: the entry is loaded.
            let layers = unsafe { instance.entry.enumerate_instance_layer_properties() }
                .or_name("vkEnumerateInstanceLayerProperties")?;
            let ours = layers.iter().find(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER));
            instance.layer_version = ours.map(|layer| layer.spec_version);
        }
        if let Some(log) = validate.filter(|_| instance.debug_utils) {
            instance.listen(log)?;
        }
        Ok(instance)
    }

    /// An instance that reports nowhere yet. With `checks`, it has the validation layer.
    ///
    /// # Safety
    /// As for [`Self::create`].
    unsafe fn load_drivers(loader: abi::VoidFn, checks: Option<Checks>) -> Result<Self> {
        // SAFETY: by the caller's promise; loading the system's loader has no conditions that can be checked.
        let entry = unsafe { loader.map_or_else(|| ash::Entry::load(), |loader| Ok(entry_of(loader))) }
            .map_err(|error| {
                Error::new(
                    Status::NoDevice,
                    format!("the Vulkan loader is missing ({error}): install it, and a Vulkan driver"),
                )
            })?;
        // SAFETY: the entry is loaded.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }
            .or_name("vkEnumerateInstanceExtensionProperties")?;
        let has =
            |name: &CStr| offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name));
        let (debug_utils, portability) =
            (has(ash::ext::debug_utils::NAME), has(ash::khr::portability_enumeration::NAME));
        let wanted = [
            (debug_utils, ash::ext::debug_utils::NAME),
            (portability, ash::khr::portability_enumeration::NAME),
            (checks.is_some(), ash::ext::validation_features::NAME),
        ];
        let extensions: Vec<_> = wanted.iter().filter(|(on, _)| *on).map(|(_, name)| name.as_ptr()).collect();
        let application =
            vk::ApplicationInfo::default().engine_name(c"vkreduce").api_version(vk::API_VERSION_1_1);
        let mut info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&extensions);
        if portability {
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }
        let layers = [VALIDATION_LAYER.as_ptr()];
        let enabled = [match checks.unwrap_or_default() {
            Checks::Synchronization => vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION,
            Checks::GpuAssisted => vk::ValidationFeatureEnableEXT::GPU_ASSISTED,
            Checks::BestPractices => vk::ValidationFeatureEnableEXT::BEST_PRACTICES,
        }];
        let mut features = vk::ValidationFeaturesEXT::default().enabled_validation_features(&enabled);
        if checks.is_some() {
            info = info.enabled_layer_names(&layers).push_next(&mut features);
        }
        // SAFETY: all that `info` points to outlives the call.
        let raw = match unsafe { entry.create_instance(&info, None) } {
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => {
                return Err(Error::unsupported(
                    "validation needs VK_LAYER_KHRONOS_validation: install the Vulkan SDK or vulkan-validationlayers",
                ));
            }
            result => result.or_name("vkCreateInstance")?,
        };
        Ok(Self { raw, debug_utils, layer_version: None, owned: true, messenger: None, entry })
    }

    fn listen(&mut self, log: &Log) -> Result<()> {
        use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind};
        let mut log = Box::new(log.clone());
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::ERROR | Severity::WARNING)
            .message_type(Kind::GENERAL | Kind::VALIDATION | Kind::PERFORMANCE)
            .pfn_user_callback(Some(report))
            .user_data((&raw mut *log).cast());
        // SAFETY: the extension is enabled, and the box is kept beside the messenger.
        let messenger = unsafe { self.debug().create_debug_utils_messenger(&info, None) };
        self.messenger = Some((messenger.or_name("vkCreateDebugUtilsMessengerEXT")?, log));
        Ok(())
    }

    pub fn matrices(&self) -> ash::khr::cooperative_matrix::Instance {
        ash::khr::cooperative_matrix::Instance::new(&self.entry, &self.raw)
    }

    fn debug(&self) -> ash::ext::debug_utils::Instance {
        ash::ext::debug_utils::Instance::new(&self.entry, &self.raw)
    }

    /// The host's instance and physical device.
    ///
    /// # Safety
    /// The handles that are not null are valid, and outlive the result.
    pub unsafe fn borrow(host: &abi::VulkanDevice) -> Result<(Self, vk::PhysicalDevice)> {
        let missing = |name| Error::invalid(format!("`{name}` is null in the VkrVulkanDevice"));
        let function = host.get_instance_proc_addr.ok_or_else(|| missing("get_instance_proc_addr"))?;
        for (handle, name) in [(host.instance, "instance"), (host.physical_device, "physical_device")] {
            if handle.is_null() {
                return Err(missing(name));
            }
        }
        // SAFETY: the ABI says that the function is vkGetInstanceProcAddr, and the caller vouches for the instance.
        let (entry, raw) = unsafe {
            let entry = entry_of(function);
            let raw = ash::Instance::load(entry.static_fn(), vk::Instance::from_raw(host.instance as u64));
            (entry, raw)
        };
        let debug_utils = host.features & abi::VKR_FEATURE_DEBUG_UTILS != 0;
        let physical = vk::PhysicalDevice::from_raw(host.physical_device as u64);
        Ok((Self { raw, debug_utils, layer_version: None, owned: false, messenger: None, entry }, physical))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: the device holds the instance, so nothing made from it is left.
        unsafe {
            if let Some((messenger, _)) = &self.messenger {
                self.debug().destroy_debug_utils_messenger(*messenger, None);
            }
            if self.owned {
                let _guard = INSTANCES.lock();
                self.raw.destroy_instance(None);
            }
        }
    }
}
