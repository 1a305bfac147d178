//! A render loop with two frames in flight. Each frame measures the mean and the peak of an HDR image, as
//! auto-exposure would, and normalises a tensor. Every result is checked against plain arithmetic.
//!
//!     cargo run --release --example frames -- target/release/libvkreduce_plugin.so [--validate]

mod gpu;

use ash::vk::{self, AccessFlags as Access, Handle, PipelineStageFlags as Stage};
use gpu::{Buffer, Frame, Gpu, Image, Result};
use vkreduce_api::{
    Binding, Context, Descriptor, Features, HostDevice, HostMemory, Operation, Operator, Plugin, Slot,
    Storage, Type, View,
};

const FRAMES: usize = 100;
const IN_FLIGHT: usize = 2;
const WIDTH: u32 = 320;
const HEIGHT: u32 = 180;
const FEATURES: usize = 384;
const EPSILON: f64 = 1e-5;
const SAMPLED: vk::ImageLayout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;

fn prepare(context: &Context) -> Result<[Operation; 3]> {
    // The red, green and blue of an RGBA image, each reduced over the height and the width.
    let frame =
        View::dense(Type::Float32, &[HEIGHT.into(), WIDTH.into(), 3]).with_storage(Storage::ImageRGBA);
    let tensor = View::dense(Type::Float32, &[16, FEATURES as i64]);
    Ok([
        context.prepare(&Descriptor::new(Operator::Average, frame.clone(), &[0, 1]))?,
        context.prepare(&Descriptor::new(Operator::Max, frame, &[0, 1]))?,
        context
            .prepare(&Descriptor::new(Operator::LayerNormalization, tensor, &[-1]).with_epsilon(EPSILON))?,
    ])
}

fn whole(buffer: &Buffer) -> HostMemory {
    HostMemory::Buffer { handle: buffer.raw.as_raw(), offset: 0, bytes: buffer.bytes }
}

/// An operation in one frame. All that a frame writes is its own, scratch included.
struct Job<'a> {
    binding: Binding,
    output: Buffer<'a>,
    _scratch: Buffer<'a>,
}

impl<'a> Job<'a> {
    fn new(gpu: &'a Gpu, operation: &Operation, input: HostMemory) -> Result<Self> {
        let output = gpu.buffer(operation.bytes(Slot::Output)?)?;
        let scratch = gpu.buffer(operation.bytes(Slot::Scratch)?)?;
        let memories =
            [(Slot::Input, input), (Slot::Output, whole(&output)), (Slot::Scratch, whole(&scratch))];
        // SAFETY: the flight keeps the memory until its last frame has completed.
        let binding = unsafe { operation.bind_host(&memories) }?;
        Ok(Self { binding, output, _scratch: scratch })
    }
}

struct Flight<'a> {
    frame: Frame<'a>,
    jobs: [Job<'a>; 3],
    image: Image<'a>,
    texels: Buffer<'a>,
    tensor: Buffer<'a>,
}

impl<'a> Flight<'a> {
    fn new(gpu: &'a Gpu, [mean, peak, norm]: &[Operation; 3]) -> Result<Self> {
        let image =
            gpu.image(vk::Format::R32G32B32A32_SFLOAT, [WIDTH, HEIGHT], vk::ImageUsageFlags::SAMPLED)?;
        let (texels, tensor) =
            (gpu.buffer((WIDTH * HEIGHT * 16).into())?, gpu.buffer(norm.bytes(Slot::Input)?)?);
        let sampled = HostMemory::Image {
            view: image.view.as_raw(),
            layout: SAMPLED.as_raw() as u32,
            width: WIDTH,
            height: HEIGHT,
        };
        let jobs = [
            Job::new(gpu, mean, sampled)?,
            Job::new(gpu, peak, sampled)?,
            Job::new(gpu, norm, whole(&tensor))?,
        ];
        Ok(Self { frame: gpu.frame()?, jobs, image, texels, tensor })
    }

    fn draw(&mut self, number: usize) -> Result<()> {
        (number..).zip(self.texels.contents()).for_each(|(i, texel)| *texel = (i % 251) as f32 / 64.0);
        self.texels.contents()[4 * 97 * number] = 5000.0 + number as f32;
        (0..).zip(self.tensor.contents()).for_each(|(i, x)| *x = (number + i * 7 % 13) as f32);

        self.frame.begin()?;
        self.frame.fill(&self.image, &self.texels, SAMPLED);
        // The three jobs share nothing that is written, so they need no barrier between them.
        for job in &self.jobs {
            // SAFETY: the command buffer is recording, and the binding outlives it.
            unsafe { job.binding.record(self.frame.commands.as_raw()) }?;
        }
        let later = (
            Stage::HOST | Stage::COMPUTE_SHADER,
            Access::HOST_READ | Access::SHADER_READ | Access::SHADER_WRITE,
        );
        self.frame.barrier((Stage::COMPUTE_SHADER, Access::SHADER_WRITE), later);
        self.frame.submit()
    }

    /// Gives the mean and the peak of red.
    fn verify(&mut self) -> [f32; 2] {
        let expect = |actual: f32, expected: f64| {
            assert!((f64::from(actual) - expected).abs() <= 1e-4, "a result is wrong")
        };
        let [means, peaks, normalised] = self.jobs.each_mut().map(|job| &*job.output.contents::<f32>());
        let texels = &*self.texels.contents::<f32>();
        for channel in 0..3 {
            let values = texels[channel..].iter().step_by(4).map(|&texel| f64::from(texel));
            expect(means[channel], values.clone().sum::<f64>() / f64::from(WIDTH * HEIGHT));
            expect(peaks[channel], values.fold(0.0, f64::max));
        }
        for (x, y) in self.tensor.contents::<f32>().chunks(FEATURES).zip(normalised.chunks(FEATURES)) {
            let x = x.iter().map(|&x| f64::from(x));
            let mean = x.clone().sum::<f64>() / FEATURES as f64;
            let variance = x.clone().map(|x| (x - mean).powi(2)).sum::<f64>() / FEATURES as f64;
            x.zip(y).for_each(|(x, &y)| expect(y, (x - mean) / (variance + EPSILON).sqrt()));
        }
        [means[0], peaks[0]]
    }
}

fn render(gpu: &Gpu, path: &str) -> Result<[f32; 2]> {
    let device = HostDevice {
        get_instance_proc_addr: gpu.entry.static_fn().get_instance_proc_addr as _,
        instance: gpu.instance.handle().as_raw(),
        physical_device: gpu.physical.as_raw(),
        device: gpu.device.handle().as_raw(),
        features: Features::default(),
        pipeline_cache: 0,
    };
    // SAFETY: the file is a vkreduce plugin, and the device outlives all that is made here.
    let context = unsafe { Plugin::load(path)?.borrow_device(&device, None) }?;
    let operations = prepare(&context)?;

    let mut flights = [Flight::new(gpu, &operations)?, Flight::new(gpu, &operations)?];
    let mut red = [0.0; 2];
    for number in 0..FRAMES + IN_FLIGHT {
        let flight = &mut flights[number % IN_FLIGHT];
        flight.frame.wait()?;
        if number >= IN_FLIGHT {
            red = flight.verify();
        }
        if number < FRAMES {
            flight.draw(number)?;
        }
    }
    Ok(red)
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).ok_or("usage: frames PLUGIN [--validate]")?;
    let [mean, peak] = render(&Gpu::new(std::env::args().len() > 2)?, &path)?;
    println!("{FRAMES} frames are right; red in the last has mean {mean:.3} and peak {peak:.0}");
    gpu::MESSAGES.lock().map_err(|_| "a thread panicked")?.iter().for_each(|message| println!("{message}"));
    Ok(())
}
