//! A device of wgpu's under the validation layer, and small helpers for it.

use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use vkreduce_wgpu::{Binding, Context, wgpu};
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

/// wgpu passes the validation layer's messages on to the log.
static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Listener;

impl log::Log for Listener {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let message = record.args().to_string();
        let is_from_the_layer = record.level() <= log::Level::Warn && message.starts_with("VALIDATION");
        if is_from_the_layer || message.contains("unable to find layer") {
            MESSAGES.lock().unwrap().push(message);
        }
    }

    fn flush(&self) {}
}

/// Fails the test at its end if there has been any message. Declared first, it sees the device's destruction too.
pub struct Validation {
    _turn: MutexGuard<'static, ()>,
}

impl Drop for Validation {
    fn drop(&mut self) {
        let messages = std::mem::take(&mut *MESSAGES.lock().unwrap());
        assert!(messages.is_empty() || std::thread::panicking(), "{messages:#?}");
    }
}

pub fn adapter() -> (Validation, wgpu::Adapter) {
    static TURN: Mutex<()> = Mutex::new(());
    static LISTENING: Once = Once::new();
    let validation = Validation { _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) };
    LISTENING.call_once(|| {
        log::set_logger(&Listener).map(|()| log::set_max_level(log::LevelFilter::Debug)).unwrap()
    });
    let mut options = wgpu::InstanceDescriptor::new_without_display_handle();
    (options.backends, options.flags) =
        (wgpu::Backends::VULKAN, wgpu::InstanceFlags::DEBUG | wgpu::InstanceFlags::VALIDATION);
    (
        validation,
        pollster::block_on(wgpu::Instance::new(options).request_adapter(&Default::default())).unwrap(),
    )
}

pub struct Gpu {
    pub context: Context,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

impl Gpu {
    pub fn new(adapter: &wgpu::Adapter, required_limits: wgpu::Limits) -> Self {
        let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        Self { context: Context::new(&device).unwrap(), device, queue }
    }

    pub fn buffer_for(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    /// One that wgpu has never written.
    pub fn buffer(&self, size: u64) -> wgpu::Buffer {
        self.buffer_for(size, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
    }

    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> wgpu::Buffer {
        let buffer = self.buffer(size_of_val(values) as u64);
        self.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(values));
        buffer
    }

    pub fn texture(
        &self,
        side: u32,
        mip_level_count: u32,
        format: TextureFormat,
        usage: TextureUsages,
    ) -> wgpu::Texture {
        self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
            mip_level_count,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage,
            view_formats: &[],
        })
    }

    pub fn fill<T: bytemuck::Pod>(&self, texture: &wgpu::Texture, texels: &[T]) {
        let bytes_per_row = Some(size_of_val(texels) as u32 / texture.height());
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row, ..Default::default() };
        self.queue.write_texture(
            texture.as_image_copy(),
            bytemuck::cast_slice(texels),
            layout,
            texture.size(),
        );
    }

    pub fn run(&self, bindings: &[&Binding]) {
        let mut encoder = self.context.encoder();
        bindings.iter().for_each(|binding| encoder.record(binding).unwrap());
        encoder.submit(&self.queue);
    }

    fn read_copy<T: bytemuck::Pod>(
        &self,
        bytes: u64,
        copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Vec<T> {
        let readable = self.buffer_for(bytes, BufferUsages::COPY_DST | BufferUsages::MAP_READ);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        copy(&mut encoder, &readable);
        encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., Result::unwrap);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        bytemuck::pod_collect_to_vec(&readable.get_mapped_range(..).unwrap())
    }

    pub fn read<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer) -> Vec<T> {
        self.read_copy(buffer.size(), |encoder, to| encoder.copy_buffer_to_buffer(buffer, 0, to, 0, None))
    }

    /// The top row of a mip level.
    pub fn read_row<T: bytemuck::Pod>(&self, texture: &wgpu::Texture, mip_level: u32) -> Vec<T> {
        let size =
            wgpu::Extent3d { width: texture.width() >> mip_level, height: 1, depth_or_array_layers: 1 };
        let bytes = size.width * texture.format().block_copy_size(None).unwrap();
        self.read_copy(bytes.into(), |encoder, buffer| {
            let from = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
            encoder.copy_texture_to_buffer(
                from,
                wgpu::TexelCopyBufferInfo { buffer, layout: Default::default() },
                size,
            );
        })
    }
}
