//! A logical device, owned or borrowed, and the owner of each object that is made on it.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use ash::vk;
use vkreduce_api::abi::{
    VKR_FEATURE_BFLOAT16_MATRIX, VKR_FEATURE_BUFFER_ADDRESSES, VKR_FEATURE_COOPERATIVE_MATRIX,
    VKR_FEATURE_FLOAT_CONTROLS, VKR_FEATURE_FLOAT64, VKR_FEATURE_STORAGE_16BIT,
    VKR_FEATURE_SUBGROUP_SIZE_CONTROL,
};
use vkreduce_api::{Error, Result};

use crate::allocator::{Allocator, HostsAllocator, OwnAllocator};
use crate::capacity::Capacity;
use crate::fork::Fragile;
use crate::instance::Instance;
use crate::matrices;
use crate::physical::Physical;
use crate::support::{Checked, Log};

/// One side of a barrier.
#[derive(Clone, Copy)]
pub struct Scope {
    pub stages: vk::PipelineStageFlags,
    pub access: vk::AccessFlags,
}

/// Who destroys a device.
pub enum Owner {
    Host,
    Plugin { _fragile: Option<Fragile> },
}

pub struct Device {
    pub raw: ash::Device,
    pub debug: Option<ash::ext::debug_utils::Device>,
    /// Where shaders reach buffers by their addresses.
    get_address: Option<vk::PFN_vkGetBufferDeviceAddress>,
    pub allocator: Allocator,
    pub log: Log,
    owner: Owner,
    pub instance: Instance,
}

impl Device {
    pub fn new(
        instance: Instance,
        physical: vk::PhysicalDevice,
        raw: ash::Device,
        owner: Owner,
        addresses: bool,
        hosts_allocator: Option<HostsAllocator>,
        log: Log,
    ) -> Result<Arc<Self>> {
        let debug = instance.debug_utils.then(|| ash::ext::debug_utils::Device::new(&instance.raw, &raw));
        let allocator = match hosts_allocator {
            Some(hosts) => Allocator::Hosts(hosts),
            None => Allocator::Own(Box::new(OwnAllocator::new(&instance.raw, physical, &raw, addresses))),
        };
        let mut device = Self { raw, debug, get_address: None, allocator, log, owner, instance };
        device.get_address = addresses.then(|| device.load_get_address()).transpose()?;
        Ok(Arc::new(device))
    }

    fn load_get_address(&self) -> Result<vk::PFN_vkGetBufferDeviceAddress> {
        // SAFETY: both names stand for a function of this type.
        let load = |name: &CStr| unsafe {
            let function = self.instance.raw.get_device_proc_addr(self.raw.handle(), name.as_ptr());
            std::mem::transmute::<vk::PFN_vkVoidFunction, Option<vk::PFN_vkGetBufferDeviceAddress>>(function)
        };
        load(c"vkGetBufferDeviceAddressKHR").or_else(|| load(c"vkGetBufferDeviceAddress")).ok_or_else(|| {
            Error::invalid(
                "`features` has VKR_FEATURE_BUFFER_ADDRESSES, but the device has no vkGetBufferDeviceAddress",
            )
        })
    }

    /// Whether the plugin created it, and so knows of all that is done there.
    pub fn is_own(&self) -> bool {
        matches!(self.owner, Owner::Plugin { .. })
    }

    /// Whether shaders reach storage buffers by their addresses.
    pub fn uses_addresses(&self) -> bool {
        self.get_address.is_some()
    }

    /// 0 where addresses are not in use.
    ///
    /// # Safety
    /// The buffer is the device's and, where they are, has the usage for them.
    pub unsafe fn address_of(&self, buffer: vk::Buffer) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
        // SAFETY: by the caller's promise.
        self.get_address.map_or(0, |get| unsafe { get(self.raw.handle(), &info) })
    }

    /// Orders what `before` has written before what `after` does.
    ///
    /// # Safety
    /// The command buffer is recording on this device.
    pub unsafe fn record_barrier(&self, commands: vk::CommandBuffer, before: Scope, after: Scope) {
        let barrier =
            [vk::MemoryBarrier::default().src_access_mask(before.access).dst_access_mask(after.access)];
        let flags = vk::DependencyFlags::empty();
        // SAFETY: by the caller's promise.
        unsafe {
            self.raw.cmd_pipeline_barrier(commands, before.stages, after.stages, flags, &barrier, &[], &[])
        }
    }

    /// The barrier between two dispatches.
    ///
    /// # Safety
    /// As for [`Self::record_barrier`].
    pub unsafe fn record_compute_barrier(&self, commands: vk::CommandBuffer) {
        let (stages, written) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::AccessFlags::SHADER_WRITE);
        let after = Scope { stages, access: written | vk::AccessFlags::SHADER_READ };
        // SAFETY: by the caller's promise.
        unsafe { self.record_barrier(commands, Scope { stages, access: written }, after) }
    }

    /// Creates a device with one queue, `features`, and what `capacity` needs.
    pub fn create(
        instance: &Instance,
        physical: &Physical,
        family: u32,
        features: u32,
        capacity: Capacity,
    ) -> Result<ash::Device> {
        let queues =
            [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let addressed = features & VKR_FEATURE_BUFFER_ADDRESSES != 0;
        let core = vk::PhysicalDeviceFeatures::default()
            .shader_float64(features & VKR_FEATURE_FLOAT64 != 0)
            .sparse_binding(capacity.joins())
            .shader_int16(addressed);
        let mut addresses =
            vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
        let mut storage = vk::PhysicalDevice16BitStorageFeatures::default()
            .storage_buffer16_bit_access(features & VKR_FEATURE_STORAGE_16BIT != 0);
        let mut control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(true);
        let matrices::Features { matrices, float16, memory_model, bfloat16 } =
            &mut matrices::Features::enabled();
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&core)
            .push_next(&mut storage);
        let mut extensions = Vec::new();
        if features & VKR_FEATURE_SUBGROUP_SIZE_CONTROL != 0 {
            extensions.push(ash::ext::subgroup_size_control::NAME.as_ptr());
            info = info.push_next(&mut control);
        }
        if features & VKR_FEATURE_FLOAT_CONTROLS != 0 {
            extensions.push(ash::khr::shader_float_controls::NAME.as_ptr());
        }
        if addressed {
            extensions.push(ash::khr::buffer_device_address::NAME.as_ptr());
            info = info.push_next(&mut addresses);
        }
        if features & VKR_FEATURE_COOPERATIVE_MATRIX != 0 {
            extensions.extend(matrices::EXTENSIONS.map(CStr::as_ptr));
            info = info.push_next(matrices).push_next(float16).push_next(memory_model);
        }
        if features & VKR_FEATURE_BFLOAT16_MATRIX != 0 {
            extensions.push(matrices::BFLOAT16_EXTENSION.as_ptr());
            info = info.push_next(bfloat16);
        }
        // Vulkan requires it wherever it is offered, as it is by MoltenVK.
        if physical.has_extension(ash::khr::portability_subset::NAME) {
            extensions.push(ash::khr::portability_subset::NAME.as_ptr());
        }
        // SAFETY: the device has these features, and all that `info` points to outlives the call.
        unsafe { instance.raw.create_device(physical.raw, &info.enabled_extension_names(&extensions), None) }
            .or_name("vkCreateDevice")
    }

    /// Takes over what a `vkCreate` call gave, and names it for debuggers.
    pub fn own<T: Destroy>(
        self: &Arc<Self>,
        created: ash::prelude::VkResult<T>,
        name: &str,
    ) -> Result<Object<T>> {
        let object = Object { raw: created.or_name(T::CREATE)?, device: self.clone() };
        self.name(object.raw, name);
        Ok(object)
    }

    pub fn name(&self, handle: impl vk::Handle, name: &str) {
        if let (Some(debug), Ok(name)) = (&self.debug, CString::new(format!("vkreduce {name}"))) {
            let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(handle).object_name(&name);
            // SAFETY: the handle is new, so no other thread uses it. A name that is lost does no harm.
            let _ = unsafe { debug.set_debug_utils_object_name(&info) };
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.allocator.free_blocks();
        if self.is_own() {
            // SAFETY: every object holds the device, so none is left.
            unsafe { self.raw.destroy_device(None) }
        }
    }
}

/// A handle that a device creates and destroys.
pub trait Destroy: vk::Handle + Copy {
    const CREATE: &str;

    /// # Safety
    /// The handle is the device's, and nothing uses it any more.
    unsafe fn destroy(self, device: &ash::Device);
}

macro_rules! destroy {
    ($($type:ident: $destroy:ident,)*) => {$(
        impl Destroy for vk::$type {
            const CREATE: &str = concat!("vkCreate", stringify!($type));

            unsafe fn destroy(self, device: &ash::Device) {
                // SAFETY: by the caller's promise.
                unsafe { device.$destroy(self, None) }
            }
        }
    )*};
}

destroy! {
    Buffer: destroy_buffer,
    CommandPool: destroy_command_pool,
    DescriptorPool: destroy_descriptor_pool,
    DescriptorSetLayout: destroy_descriptor_set_layout,
    Fence: destroy_fence,
    Pipeline: destroy_pipeline,
    PipelineCache: destroy_pipeline_cache,
    PipelineLayout: destroy_pipeline_layout,
    QueryPool: destroy_query_pool,
    ShaderModule: destroy_shader_module,
}

/// The one owner of a handle.
pub struct Object<T: Destroy> {
    pub raw: T,
    pub device: Arc<Device>,
}

impl<T: Destroy> Drop for Object<T> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the ABI has hosts wait for work before they destroy what it uses.
        unsafe { self.raw.destroy(&self.device.raw) }
    }
}
