//! Among wgpu's own commands: clears a frame, finds the mean of each colour, and runs a model on those three means.
//!
//!     cargo run --release -p vkreduce-wgpu --example frame -- MODEL.onnx
//!
//! The model takes float32 [1, 3], as ONNX's own `test_softmax_example` does.

use vkreduce_wgpu::api::{Descriptor, ModelInput, Operator, Slot, Storage, Type, View};
use vkreduce_wgpu::{Context, wgpu};
use wgpu::{BufferUsages, TextureUsages};

const WIDTH: u32 = 640;
const HEIGHT: u32 = 360;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn clear(encoder: &mut wgpu::CommandEncoder, texture: &wgpu::Texture, colour: wgpu::Color) {
    let target = wgpu::RenderPassColorAttachment {
        view: &texture.create_view(&Default::default()),
        depth_slice: None,
        resolve_target: None,
        ops: wgpu::Operations { load: wgpu::LoadOp::Clear(colour), store: wgpu::StoreOp::Store },
    };
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(target)],
        ..Default::default()
    });
}

/// Gives the means, and then the model's first three results.
pub fn run(context: &Context, device: &wgpu::Device, queue: &wgpu::Queue, onnx: &[u8]) -> Result<Vec<f32>> {
    let frame = device.create_texture(&wgpu::TextureDescriptor {
        label: Some("frame"),
        size: wgpu::Extent3d { width: WIDTH, height: HEIGHT, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba16Float,
        usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
    });
    let buffer = |size, usage| {
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    };
    let [means, results] = [12, 12].map(|size| buffer(size, BufferUsages::STORAGE | BufferUsages::COPY_SRC));
    let readable = buffer(24, BufferUsages::COPY_DST | BufferUsages::MAP_READ);

    // Once: prepare and bind.
    let texels =
        View::dense(Type::Float16, &[HEIGHT.into(), WIDTH.into(), 3]).with_storage(Storage::ImageRGBA);
    let average =
        Descriptor::new(Operator::Average, texels, &[0, 1]).with(Slot::Output, View::inferred(Type::Float32));
    let metering = context
        .prepare(&average)?
        .bind(&[(Slot::Input, (&frame).into()), (Slot::Output, (&means).into())])?;
    let model = context.load_model(queue, onnx)?;
    let input = ModelInput::new(
        &model.inputs().first().ok_or("the model has no input")?.name,
        Type::Float32,
        &[1, 3],
    );
    let inference = model.prepare(&[input])?.bind(&[(&means).into()], &[(&results).into()])?;

    // In every frame: record, between any of wgpu's own commands.
    let mut encoder = context.encoder();
    clear(&mut encoder, &frame, wgpu::Color { r: 1.0, g: 2.0, b: 3.0, a: 1.0 });
    encoder.record(&metering)?;
    encoder.record(&inference)?;
    encoder.copy_buffer_to_buffer(&means, 0, &readable, 0, 12);
    encoder.copy_buffer_to_buffer(&results, 0, &readable, 12, 12);
    encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., drop);
    encoder.submit(queue);

    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(bytemuck::pod_collect_to_vec(&readable.get_mapped_range(..)?))
}

fn main() -> Result<()> {
    let onnx = std::fs::read(std::env::args_os().nth(1).ok_or("usage: frame MODEL.onnx")?)?;
    let mut options = wgpu::InstanceDescriptor::new_without_display_handle();
    options.backends = wgpu::Backends::VULKAN;
    let adapter = pollster::block_on(wgpu::Instance::new(options).request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let numbers = run(&Context::new(&device)?, &device, &queue, &onnx)?;
    println!("means {:?}, results {:.4?}", &numbers[..3], &numbers[3..]);
    Ok(())
}
