//! The plugin on a borrowed device that has no features, with the host's own buffers and images.

use std::sync::LazyLock;

use ash::vk::{self, AccessFlags as Access, Handle, ImageLayout, PipelineStageFlags as Stage};
use vkreduce_api::{Context, Features, HostDevice, HostMemory, Operation, Type};

use super::gpu::{Buffer, Frame, Gpu, Image, Result};
use super::memory::Memory;
use super::{logger, plugin};

pub fn gpu() -> &'static Gpu {
    static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new(true).unwrap());
    &GPU
}

pub fn device_of(gpu: &Gpu) -> HostDevice {
    HostDevice {
        get_instance_proc_addr: gpu.entry.static_fn().get_instance_proc_addr as _,
        instance: gpu.instance.handle().as_raw(),
        physical_device: gpu.physical.as_raw(),
        device: gpu.device.handle().as_raw(),
        features: Features::default(),
        pipeline_cache: 0,
    }
}

pub fn context() -> &'static Context {
    // SAFETY: the device is never destroyed.
    static CONTEXT: LazyLock<Context> =
        LazyLock::new(|| unsafe { plugin().borrow_device(&device_of(gpu()), Some(logger(|_| ()))) }.unwrap());
    &CONTEXT
}

pub fn whole(buffer: &Buffer) -> HostMemory {
    HostMemory::Buffer { handle: buffer.raw.as_raw(), offset: 0, bytes: buffer.bytes }
}

fn format(dtype: Type, channels: u32) -> vk::Format {
    match (dtype, channels) {
        (Type::Float32, 1) => vk::Format::R32_SFLOAT,
        (Type::Float32, _) => vk::Format::R32G32B32A32_SFLOAT,
        (Type::Float16, 1) => vk::Format::R16_SFLOAT,
        (Type::Float16, _) => vk::Format::R16G16B16A16_SFLOAT,
        (_, 1) => vk::Format::R8_UNORM,
        _ => vk::Format::R8G8B8A8_UNORM,
    }
}

pub fn described(image: &Image, layout: ImageLayout) -> HostMemory {
    let vk::Extent3D { width, height, .. } = image.extent;
    HostMemory::Image { view: image.view.as_raw(), layout: layout.as_raw() as u32, width, height }
}

/// Records the copy of an image that has been written to a buffer.
pub fn read_back(frame: &Frame, image: &Image, buffer: &Buffer) {
    let (source, written) =
        (ImageLayout::TRANSFER_SRC_OPTIMAL, (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::SHADER_WRITE));
    frame.transition(
        image,
        (written, ImageLayout::GENERAL),
        ((Stage::TRANSFER, Access::TRANSFER_READ), source),
    );
    // SAFETY: the frame is recording, and all three are of the one device.
    unsafe {
        gpu().device.cmd_copy_image_to_buffer(
            frame.commands,
            image.raw,
            source,
            buffer.raw,
            &[image.region()],
        )
    };
}

/// Runs an operation of [`context`], and leaves in `memories` what the device left in them.
pub fn run(operation: &Operation, memories: &mut [Memory]) -> Result<()> {
    let (frame, mut held, mut bound) = (gpu().frame()?, Vec::new(), Vec::new());
    frame.begin()?;
    for memory in &*memories {
        let mut buffer = gpu().buffer(memory.bytes.len() as u64)?;
        buffer.contents().copy_from_slice(&memory.bytes);
        let (usage, layout) = match memory.slot.is_written() {
            true => (vk::ImageUsageFlags::STORAGE, ImageLayout::GENERAL),
            false => (vk::ImageUsageFlags::SAMPLED, ImageLayout::SHADER_READ_ONLY_OPTIMAL),
        };
        let image = memory
            .texels()
            .map(|(size, channels)| gpu().image(format(memory.view.dtype, channels), size, usage))
            .transpose()?;
        let offered = image.as_ref().map_or(whole(&buffer), |image| {
            frame.fill(image, &buffer, layout);
            described(image, layout)
        });
        bound.push((memory.slot, offered));
        held.push((buffer, image.map(|image| (image, layout))));
    }
    // SAFETY: the memory and the binding outlive the wait.
    let binding = unsafe { operation.bind_host(&bound) }?;
    // SAFETY: as above, and the frame is recording.
    unsafe { binding.record(frame.commands.as_raw()) }?;
    for (buffer, image) in &held {
        if let Some((image, ImageLayout::GENERAL)) = image {
            read_back(&frame, image, buffer);
        }
    }
    frame.barrier(
        (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::SHADER_WRITE | Access::TRANSFER_WRITE),
        (Stage::HOST, Access::HOST_READ),
    );
    frame.submit()?;
    frame.wait()?;
    memories
        .iter_mut()
        .zip(&mut held)
        .for_each(|(memory, (buffer, _))| memory.bytes.copy_from_slice(buffer.contents()));
    Ok(())
}
