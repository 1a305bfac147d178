//! wgpu's buffers and textures, as the memory of a slot.

use std::num::NonZeroU64;
use std::ops::Range;

use ash::vk::{self, Handle};
use vkreduce_api::{Error, HostMemory, Result};
use wgpu::hal::api::Vulkan;
use wgpu::{BindingResource, BindingType, TextureFormat, TextureSampleType, TextureUsages};

use crate::declare::Declaration;
use crate::device::Device;
use crate::errors::caught;

/// What a slot is bound to. `&Buffer`, `BufferSlice` and `&Texture` convert into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Resource {
    /// Some bytes of a buffer with `STORAGE` usage.
    Buffer(wgpu::Buffer, Range<u64>),
    /// A mip level of a 2D texture, of its first layer if it has several. An input needs `TEXTURE_BINDING` usage, and an
    /// output `STORAGE_BINDING`.
    MipLevel(wgpu::Texture, u32),
}

impl From<&wgpu::Buffer> for Resource {
    fn from(buffer: &wgpu::Buffer) -> Self {
        Self::Buffer(buffer.clone(), 0..buffer.size())
    }
}

impl From<wgpu::BufferSlice<'_>> for Resource {
    fn from(slice: wgpu::BufferSlice) -> Self {
        Self::Buffer(slice.buffer().clone(), slice.offset()..slice.offset() + slice.size())
    }
}

impl From<&wgpu::Texture> for Resource {
    fn from(texture: &wgpu::Texture) -> Self {
        Self::MipLevel(texture.clone(), 0)
    }
}

/// The formats that shaders store to, which wgpu and Vulkan both have.
pub const STORED_FORMATS: [(TextureFormat, vk::Format); 7] = [
    (TextureFormat::R8Unorm, vk::Format::R8_UNORM),
    (TextureFormat::Rgba8Unorm, vk::Format::R8G8B8A8_UNORM),
    (TextureFormat::R16Float, vk::Format::R16_SFLOAT),
    (TextureFormat::Rgba16Float, vk::Format::R16G16B16A16_SFLOAT),
    (TextureFormat::R32Float, vk::Format::R32_SFLOAT),
    (TextureFormat::Rgba32Float, vk::Format::R32G32B32A32_SFLOAT),
    (TextureFormat::Rg11b10Ufloat, vk::Format::B10G11R11_UFLOAT_PACK32),
];

/// What the work does with a slot.
pub struct Use {
    /// What messages call the slot.
    pub name: String,
    pub is_written: bool,
    /// For an output that is an image: the format that the shader stores.
    pub stored_format: Option<TextureFormat>,
}

/// A resource that wgpu has checked for one use.
pub struct Attached {
    pub resource: Resource,
    pub usage: Use,
    pub memory: HostMemory,
    /// They keep the view of a texture alive too.
    pub declarations: Vec<Declaration>,
}

// SAFETY: `memory` holds Vulkan's handles, which belong to no thread, and never a pointer.
unsafe impl Send for Attached {}
// SAFETY: as above.
unsafe impl Sync for Attached {}

fn destroyed(name: &str) -> Error {
    Error::invalid(format!("the buffer or texture of {name} has been destroyed"))
}

fn attach_buffer(
    device: &Device,
    usage: &Use,
    buffer: &wgpu::Buffer,
    bytes: &Range<u64>,
) -> Result<(HostMemory, Vec<Declaration>)> {
    let (name, size) = (&usage.name, buffer.size());
    if bytes.start > bytes.end || bytes.end > size {
        return Err(Error::invalid(format!(
            "the bytes {bytes:?} of {name} are not inside its buffer of {size}"
        )));
    }
    let ty = BindingType::Buffer {
        ty: wgpu::BufferBindingType::Storage { read_only: !usage.is_written },
        has_dynamic_offset: false,
        min_binding_size: None,
    };
    // wgpu's limits on a binding are tighter than the plugin's, so a range may take several. Shaders reach only whole words.
    let limits = device.wgpu.limits();
    let alignment = u64::from(limits.min_storage_buffer_offset_alignment);
    let most = (limits.max_storage_buffer_binding_size / alignment).max(1) * alignment;
    let (start, end) = (bytes.start / alignment * alignment, bytes.end / 4 * 4);
    let declare = |offset: u64| {
        let part = wgpu::BufferBinding { buffer, offset, size: NonZeroU64::new(most.min(end - offset)) };
        device.declarer.declare(&device.wgpu, name, ty, BindingResource::Buffer(part))
    };
    let declarations = (start..end).step_by(most as usize).map(declare).collect::<Result<_>>()?;
    // SAFETY: the handle is used only while wgpu keeps the buffer alive.
    let handle = unsafe { buffer.as_hal::<Vulkan>().ok_or_else(|| destroyed(name))?.raw_handle() }.as_raw();
    Ok((HostMemory::Buffer { handle, offset: bytes.start, bytes: bytes.end - bytes.start }, declarations))
}

fn attach_texture(
    device: &Device,
    usage: &Use,
    texture: &wgpu::Texture,
    mip_level: u32,
) -> Result<(HostMemory, Vec<Declaration>)> {
    let (name, format, view_dimension) = (&usage.name, texture.format(), wgpu::TextureViewDimension::D2);
    let sampled = |sample_type| BindingType::Texture { sample_type, view_dimension, multisampled: false };
    // The layouts are those in which wgpu leaves a texture for each type of binding.
    let (ty, layout) = match usage.stored_format {
        Some(stored) if stored != format => {
            return Err(Error::invalid(format!(
                "{name} is stored as {stored:?}, but its texture is {format:?}"
            )));
        }
        Some(_) => {
            let access = wgpu::StorageTextureAccess::WriteOnly;
            (BindingType::StorageTexture { access, format, view_dimension }, vk::ImageLayout::GENERAL)
        }
        None if usage.is_written => {
            return Err(Error::invalid(format!("{name} needs a buffer, and has a texture")));
        }
        None if format.has_depth_aspect() => {
            (sampled(TextureSampleType::Depth), vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL)
        }
        None => (
            sampled(TextureSampleType::Float { filterable: false }),
            vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
        ),
    };
    let view = caught(&device.wgpu, &format!("bind {name}"), || {
        texture.create_view(&wgpu::TextureViewDescriptor {
            label: Some(name),
            dimension: Some(view_dimension),
            usage: Some(if usage.is_written {
                TextureUsages::STORAGE_BINDING
            } else {
                TextureUsages::TEXTURE_BINDING
            }),
            aspect: if format.has_depth_aspect() {
                wgpu::TextureAspect::DepthOnly
            } else {
                wgpu::TextureAspect::All
            },
            base_mip_level: mip_level,
            mip_level_count: Some(1),
            array_layer_count: Some(1),
            ..Default::default()
        })
    })?;
    let declaration = device.declarer.declare(&device.wgpu, name, ty, BindingResource::TextureView(&view))?;
    // SAFETY: the handle is used only while wgpu keeps the view alive.
    let raw = unsafe { view.as_hal::<Vulkan>().ok_or_else(|| destroyed(name))?.raw_handle() };
    let wgpu::Extent3d { width, height, .. } = texture.size().mip_level_size(mip_level, texture.dimension());
    let memory = HostMemory::Image { view: raw.as_raw(), layout: layout.as_raw() as u32, width, height };
    Ok((memory, vec![declaration]))
}

impl Attached {
    pub fn new(device: &Device, resource: &Resource, usage: Use) -> Result<Self> {
        let (memory, declarations) = match resource {
            Resource::Buffer(buffer, bytes) => attach_buffer(device, &usage, buffer, bytes),
            Resource::MipLevel(texture, level) => attach_texture(device, &usage, texture, *level),
        }?;
        Ok(Self { resource: resource.clone(), usage, memory, declarations })
    }

    /// Working memory for all bindings of one operation, whose runs wgpu puts in order. `None` for no bytes.
    pub fn scratch(device: &Device, bytes: u64) -> Result<Option<Self>> {
        if bytes == 0 {
            return Ok(None);
        }
        let descriptor = wgpu::BufferDescriptor {
            label: Some("vkreduce scratch"),
            size: bytes,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        };
        let buffer = caught(&device.wgpu, "create the scratch", || device.wgpu.create_buffer(&descriptor))?;
        let usage = Use { name: "the scratch".into(), is_written: true, stored_format: None };
        Self::new(device, &Resource::from(&buffer), usage).map(Some)
    }

    /// Fails after the `destroy` of its buffer or texture.
    pub fn check_alive(&self) -> Result<()> {
        // SAFETY: the handles are not used.
        let is_alive = unsafe {
            match &self.resource {
                Resource::Buffer(buffer, _) => buffer.as_hal::<Vulkan>().is_some(),
                Resource::MipLevel(texture, _) => texture.as_hal::<Vulkan>().is_some(),
            }
        };
        if is_alive { Ok(()) } else { Err(destroyed(&self.usage.name)) }
    }

    /// Whether both are the same texels.
    pub fn is_same_image(&self, other: &Self) -> bool {
        matches!((&self.resource, &other.resource),
            (Resource::MipLevel(a, a_level), Resource::MipLevel(b, b_level)) if a == b && a_level == b_level)
    }
}
