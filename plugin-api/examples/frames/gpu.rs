//! A host's own Vulkan set-up, which knows nothing of vkreduce: a Vulkan 1.1 device with no features and no
//! extensions, and the buffers, images and frames of a renderer. Each is destroyed on drop.

#![allow(clippy::undocumented_unsafe_blocks, reason = "plain Vulkan calls on handles that this file owns")]

use std::ffi::c_void;
use std::sync::Mutex;

use ash::vk;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What the validation layer has said.
pub static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub family: u32,
    pub queue: Mutex<vk::Queue>,
    messenger: Option<vk::DebugUtilsMessengerEXT>,
}

unsafe extern "system" fn note(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    let message = unsafe { (*data).message_as_c_str() }.unwrap_or_default().to_string_lossy();
    MESSAGES.lock().map(|mut messages| messages.push(message.into_owned())).unwrap_or_default();
    vk::FALSE
}

impl Gpu {
    /// Takes a real GPU if there is one. `validate` turns on core and synchronisation validation.
    pub fn new(validate: bool) -> Result<Self> {
        use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind};
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let extensions = [ash::ext::debug_utils::NAME.as_ptr(), ash::ext::validation_features::NAME.as_ptr()];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if validate {
            info =
                info.enabled_layer_names(&layers).enabled_extension_names(&extensions).push_next(&mut checks);
        }
        let listener = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::ERROR | Severity::WARNING)
            .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
            .pfn_user_callback(Some(note));
        unsafe {
            let entry = ash::Entry::load()?;
            let instance = entry.create_instance(&info, None)?;
            let debug = ash::ext::debug_utils::Instance::new(&entry, &instance);
            let messenger =
                validate.then(|| debug.create_debug_utils_messenger(&listener, None)).transpose()?;
            let is_software = |&device: &_| {
                instance.get_physical_device_properties(device).device_type == vk::PhysicalDeviceType::CPU
            };
            let physical = instance
                .enumerate_physical_devices()?
                .into_iter()
                .min_by_key(is_software)
                .ok_or("no Vulkan device")?;
            let families = instance.get_physical_device_queue_family_properties(physical);
            let family =
                families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let family = family.ok_or("no compute queue")? as u32;
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let device = instance.create_device(
                physical,
                &vk::DeviceCreateInfo::default().queue_create_infos(&queues),
                None,
            )?;
            let queue = Mutex::new(device.get_device_queue(family, 0));
            Ok(Self { entry, instance, physical, device, family, queue, messenger })
        }
    }

    pub fn memory_type(&self, needs: vk::MemoryRequirements, flags: vk::MemoryPropertyFlags) -> Option<u32> {
        let memory = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        let fits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 != 0
                && memory.memory_types[index as usize].property_flags.contains(flags)
        };
        (0..memory.memory_type_count).find(fits)
    }

    fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        let index = self.memory_type(needs, flags).ok_or("no memory type")?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        Ok(unsafe { self.device.allocate_memory(&info, None) }?)
    }

    /// A buffer that the host can read and write.
    pub fn buffer(&self, bytes: u64) -> Result<Buffer<'_>> {
        use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Memory};
        let (device, usage) =
            (&self.device, Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        unsafe {
            let raw = device
                .create_buffer(&vk::BufferCreateInfo::default().size(bytes.max(4)).usage(usage), None)?;
            let memory = self.allocate(
                device.get_buffer_memory_requirements(raw),
                Memory::HOST_VISIBLE | Memory::HOST_COHERENT,
            )?;
            device.bind_buffer_memory(raw, memory, 0)?;
            let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast();
            Ok(Buffer { gpu: self, raw, bytes, memory, mapped })
        }
    }

    pub fn image(&self, format: vk::Format, size: [u32; 2], usage: vk::ImageUsageFlags) -> Result<Image<'_>> {
        self.image_viewed_as(format, format, size, usage)
    }

    /// An image whose view may have another format, and a usage that only that one allows.
    pub fn image_viewed_as(
        &self,
        format: vk::Format,
        view_format: vk::Format,
        [width, height]: [u32; 2],
        usage: vk::ImageUsageFlags,
    ) -> Result<Image<'_>> {
        let (device, extent) = (&self.device, vk::Extent3D { width, height, depth: 1 });
        let mutable = vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE;
        let info = vk::ImageCreateInfo::default()
            .flags(if view_format == format { vk::ImageCreateFlags::empty() } else { mutable })
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(extent)
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        unsafe {
            let raw = device.create_image(&info, None)?;
            let memory = self
                .allocate(device.get_image_memory_requirements(raw), vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
            device.bind_image_memory(raw, memory, 0)?;
            let info = vk::ImageViewCreateInfo::default()
                .image(raw)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(view_format);
            let is_depth = format == vk::Format::D32_SFLOAT;
            let aspect = if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
            let view = device.create_image_view(&info.subresource_range(all_of(aspect)), None)?;
            Ok(Image { gpu: self, raw, view, extent, aspect, memory })
        }
    }

    pub fn frame(&self) -> Result<Frame<'_>> {
        let device = &self.device;
        unsafe {
            let pool = device.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(self.family),
                None,
            )?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?[0];
            let fence = device
                .create_fence(&vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED), None)?;
            Ok(Frame { gpu: self, commands, pool, fence })
        }
    }
}

fn all_of(aspect: vk::ImageAspectFlags) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(1).layer_count(1)
}

pub struct Buffer<'a> {
    gpu: &'a Gpu,
    pub raw: vk::Buffer,
    pub bytes: u64,
    memory: vk::DeviceMemory,
    mapped: *mut u8,
}

impl Buffer<'_> {
    /// Its contents. No work that uses the buffer may be in flight.
    pub fn contents<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(self.mapped, self.bytes as usize) })
    }
}

pub struct Image<'a> {
    gpu: &'a Gpu,
    pub raw: vk::Image,
    pub view: vk::ImageView,
    pub extent: vk::Extent3D,
    aspect: vk::ImageAspectFlags,
    memory: vk::DeviceMemory,
}

impl Image<'_> {
    /// A copy between all of it and the start of a buffer.
    pub fn region(&self) -> vk::BufferImageCopy {
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(self.aspect).layer_count(1);
        vk::BufferImageCopy::default().image_subresource(layers).image_extent(self.extent)
    }
}

/// A stage of the pipeline, and what it does to memory.
pub type Use = (vk::PipelineStageFlags, vk::AccessFlags);

/// A command buffer and its fence.
pub struct Frame<'a> {
    gpu: &'a Gpu,
    pub commands: vk::CommandBuffer,
    pool: vk::CommandPool,
    fence: vk::Fence,
}

impl Frame<'_> {
    pub fn wait(&self) -> Result<()> {
        Ok(unsafe { self.gpu.device.wait_for_fences(&[self.fence], true, u64::MAX) }?)
    }

    pub fn begin(&self) -> Result<()> {
        self.wait()?;
        unsafe {
            self.gpu.device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty())?;
            Ok(self.gpu.device.begin_command_buffer(self.commands, &vk::CommandBufferBeginInfo::default())?)
        }
    }

    pub fn barrier(&self, before: Use, after: Use) {
        let barrier = [vk::MemoryBarrier::default().src_access_mask(before.1).dst_access_mask(after.1)];
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(
                self.commands,
                before.0,
                after.0,
                Default::default(),
                &barrier,
                &[],
                &[],
            )
        }
    }

    pub fn transition(
        &self,
        image: &Image,
        (before, old): (Use, vk::ImageLayout),
        (after, new): (Use, vk::ImageLayout),
    ) {
        let barrier =
            vk::ImageMemoryBarrier::default().image(image.raw).subresource_range(all_of(image.aspect));
        let barrier =
            [barrier.src_access_mask(before.1).old_layout(old).dst_access_mask(after.1).new_layout(new)];
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(
                self.commands,
                before.0,
                after.0,
                Default::default(),
                &[],
                &[],
                &barrier,
            )
        }
    }

    /// Stands in for rendering: fills an image from a buffer, and leaves it in `layout` for compute shaders.
    pub fn fill(&self, image: &Image, texels: &Buffer, layout: vk::ImageLayout) {
        use vk::{AccessFlags as Access, ImageLayout as Layout, PipelineStageFlags as Stage};
        let copying = ((Stage::TRANSFER, Access::TRANSFER_WRITE), Layout::TRANSFER_DST_OPTIMAL);
        self.transition(image, ((Stage::COMPUTE_SHADER, Access::empty()), Layout::UNDEFINED), copying);
        unsafe {
            self.gpu.device.cmd_copy_buffer_to_image(
                self.commands,
                texels.raw,
                image.raw,
                copying.1,
                &[image.region()],
            )
        };
        self.transition(
            image,
            copying,
            ((Stage::COMPUTE_SHADER, Access::SHADER_READ | Access::SHADER_WRITE), layout),
        );
    }

    pub fn submit(&self) -> Result<()> {
        let (device, commands) = (&self.gpu.device, [self.commands]);
        let queue = self.gpu.queue.lock().map_err(|_| "the queue is poisoned")?;
        unsafe {
            device.end_command_buffer(self.commands)?;
            device.reset_fences(&[self.fence])?;
            Ok(device.queue_submit(
                *queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                self.fence,
            )?)
        }
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        unsafe {
            self.gpu.device.destroy_buffer(self.raw, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}

impl Drop for Image<'_> {
    fn drop(&mut self) {
        unsafe {
            self.gpu.device.destroy_image_view(self.view, None);
            self.gpu.device.destroy_image(self.raw, None);
            self.gpu.device.free_memory(self.memory, None);
        }
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        unsafe {
            self.gpu.device.destroy_fence(self.fence, None);
            self.gpu.device.destroy_command_pool(self.pool, None);
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        unsafe {
            self.device.destroy_device(None);
            if let Some(messenger) = self.messenger {
                ash::ext::debug_utils::Instance::new(&self.entry, &self.instance)
                    .destroy_debug_utils_messenger(messenger, None);
            }
            self.instance.destroy_instance(None);
        }
    }
}
