//! Images as a model's inputs and outputs, on a host's device.

use anyhow::{Error, Result, ensure};
use ash::vk::{
    self, AccessFlags as Access, Handle, ImageLayout, ImageUsageFlags as Usage, PipelineStageFlags as Stage,
};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use vkreduce_api::{HostMemory, Model, ModelImage, ModelInput, PreparedModel, Type};

use super::plain::Plain;
use super::texels::{COLOURS, DEPTH, RGBA8, RGBA32, Texels};
use super::windows::{Axis, Window};
use crate::harness::model::{Sketch, int, lend};
use crate::harness::{Skip, Suite, cpu, gpu, host, on_cpu, refused};

/// The height and the width of every input.
const SIZE: [i64; 2] = [7, 13];

const SCALE: [f32; 4] = [2.0, 0.5, -1.0, 1.25];
const BIAS: [f32; 4] = [-0.5, 0.25, 1.0, 0.0];

struct Picture {
    texels: Texels,
    size: [i64; 2],
    bytes: Vec<u8>,
}

impl Picture {
    fn random(texels: Texels, seed: u64) -> Self {
        let mut random = Pcg64::seed_from_u64(seed);
        Self {
            texels,
            size: SIZE,
            bytes: (0..SIZE[0] * SIZE[1]).flat_map(|_| texels.random(|| random.random())).collect(),
        }
    }

    /// The first channels, as [1, C, H, W].
    fn planes(&self, channels: usize) -> Plain {
        Plain::new(&[1, channels as i64, self.size[0], self.size[1]], |at| {
            self.texels.channel(
                &self.bytes[(at[2] * self.size[1] + at[3]) as usize * self.texels.bytes()..],
                at[1] as usize,
            )
        })
    }

    /// A colour that `expected` lacks must be 0, and alpha 1.
    fn compare(&self, expected: &Plain, slack: f64) -> Result<()> {
        let (actual, plane) = (self.planes(self.texels.channels), (self.size[0] * self.size[1]) as usize);
        for (index, &actual) in actual.values.iter().enumerate() {
            let (channel, value) = (index / plane, expected.values.get(index).copied());
            let (nearest, error) = self.texels.stored(value.unwrap_or((channel == 3).into()), channel);
            ensure!(
                (actual - nearest).abs() <= error + slack,
                "element {index} is {actual}, and {nearest} is expected"
            );
        }
        Ok(())
    }
}

/// Records a model once, from some pictures to one.
fn render(
    model: &Model,
    prepared: &PreparedModel,
    inputs: &[&Picture],
    texels: Texels,
    size: [i64; 2],
) -> gpu::Result<Picture> {
    let (gpu, extent) = (host::gpu(), |[height, width]: [i64; 2]| [width as u32, height as u32]);
    let (frame, mut held, mut sampled) = (gpu.frame()?, Vec::new(), Vec::new());
    frame.begin()?;
    for picture in inputs {
        let (usage, layout) = match picture.texels.format {
            vk::Format::D32_SFLOAT => (
                Usage::SAMPLED | Usage::DEPTH_STENCIL_ATTACHMENT,
                ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
            ),
            _ => (Usage::SAMPLED, ImageLayout::SHADER_READ_ONLY_OPTIMAL),
        };
        let (image, mut buffer) = (
            gpu.image(picture.texels.format, extent(picture.size), usage)?,
            gpu.buffer(picture.bytes.len() as u64)?,
        );
        buffer.contents().copy_from_slice(&picture.bytes);
        frame.fill(&image, &buffer, layout);
        sampled.push(host::described(&image, layout));
        held.push((image, buffer));
    }
    let target = gpu.image_viewed_as(texels.format, texels.storage_format(), extent(size), Usage::STORAGE)?;
    let (mut result, scratch) = (
        gpu.buffer((size[0] * size[1]) as u64 * texels.bytes() as u64)?,
        gpu.buffer(prepared.scratch_bytes())?,
    );
    frame.transition(
        &target,
        ((Stage::TOP_OF_PIPE, Access::empty()), ImageLayout::UNDEFINED),
        ((Stage::COMPUTE_SHADER, Access::SHADER_WRITE), ImageLayout::GENERAL),
    );
    // SAFETY: the frame is recording, and everything outlives the wait.
    let _binding = unsafe {
        model.record_upload(None, frame.commands.as_raw())?;
        let binding = prepared.bind_host(
            &sampled,
            &[host::described(&target, ImageLayout::GENERAL)],
            Some(host::whole(&scratch)),
        )?;
        binding.record(frame.commands.as_raw())?;
        binding
    };
    host::read_back(&frame, &target, &result);
    frame.barrier((Stage::TRANSFER, Access::TRANSFER_WRITE), (Stage::HOST, Access::HOST_READ));
    frame.submit()?;
    frame.wait()?;
    Ok(Picture { texels, size, bytes: result.contents().to_vec() })
}

/// The picture of a sketch's one output, and how many steps made it. `adjust` is given the images of the inputs and the output.
fn run(
    sketch: &Sketch,
    inputs: &[&Picture],
    texels: Texels,
    size: [i64; 2],
    adjust: impl Fn(&mut [ModelImage]),
) -> Result<(Picture, usize)> {
    let gpu = host::gpu();
    // SAFETY: the device is the instance's.
    let features =
        unsafe { gpu.instance.get_physical_device_format_properties(gpu.physical, texels.storage_format()) };
    if !features.optimal_tiling_features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE) {
        return Err(Skip(format!("the device cannot store to {:?}", texels.format)).into());
    }
    let model = sketch.load(host::context(), "")?;
    let output = ModelImage::output(&model.outputs()[0].name, texels.format.as_raw() as u32);
    let mut images =
        Vec::from_iter(model.inputs().iter().map(|port| ModelImage::input(&port.name)).chain([output]));
    adjust(&mut images);
    let prepared = model.prepare_with_images(&lend(&model, &sketch.inputs), &images)?;
    let steps = prepared.explain()?.lines().filter(|line| line.starts_with("step")).count();
    Ok((render(&model, &prepared, inputs, texels, size).map_err(Error::from_boxed)?, steps))
}

fn identity(shape: &[i64], dtype: Type) -> Sketch {
    Sketch::single("Identity", &[Plain::new(shape, |_| 0.0).array(dtype)], Vec::new())
}

fn scaled(x: &Plain) -> Plain {
    Plain::new(&x.shape, |at| x.at(at) * f64::from(SCALE[at[1] as usize]) + f64::from(BIAS[at[1] as usize]))
}

/// One format at either end, with a scale and a bias, in a single step.
fn convert(from: Texels, to: Texels) -> Result<()> {
    let (picture, channels) = (Picture::random(from, 1), from.channels.min(to.channels));
    let expected = scaled(&picture.planes(channels));
    for end in [0, 1] {
        let (actual, steps) =
            run(&identity(&expected.shape, Type::Float32), &[&picture], to, SIZE, |images| {
                (images[end].scale, images[end].bias) = (SCALE, BIAS)
            })?;
        actual.compare(&expected, 2.0 * from.sampling_error())?;
        ensure!(steps == 1, "{steps} steps");
    }
    Ok(())
}

/// The scale shows which channel the model takes for its first.
fn orders_of_axes_and_channels() -> Result<()> {
    let picture = Picture::random(RGBA32, 2);
    for (channels, has_channels_last, end) in [(3, false, 0), (4, true, 0), (3, true, 1), (4, false, 1)] {
        let shape =
            if has_channels_last { [SIZE[0], SIZE[1], channels] } else { [channels, SIZE[0], SIZE[1]] };
        let (actual, _) = run(&identity(&shape, Type::Float32), &[&picture], RGBA32, SIZE, |images| {
            images.iter_mut().for_each(|image| image.has_channels_last = has_channels_last);
            (images[0].scale, images[0].bias, images[end].is_bgr) = (SCALE, BIAS, true);
        })?;
        let swapped = |x: &Plain| Plain::new(&x.shape, |at| x.at_with(at, 1, [2, 1, 0, 3][at[1] as usize]));
        let planes = picture.planes(channels as usize);
        actual.compare(&if end == 0 { scaled(&swapped(&planes)) } else { swapped(&scaled(&planes)) }, 0.0)?;
    }
    Ok(())
}

/// A model of bytes gets the very bytes.
fn integers() -> Result<()> {
    let picture = Picture::random(RGBA8, 3);
    let (actual, _) =
        run(&identity(&[1, 4, SIZE[0], SIZE[1]], Type::Uint8), &[&picture], RGBA8, SIZE, |images| {
            (images[0].scale, images[1].scale) = ([255.0; 4], [1.0 / 255.0; 4]);
        })?;
    ensure!(actual.bytes == picture.bytes);
    Ok(())
}

/// Colour and depth are joined and convolved. The last convolution stores the texels itself, unless they are shuffled.
fn a_network(dtype: Type, shuffles: bool) -> Result<()> {
    let (colour, depth, random) =
        (Picture::random(RGBA8, 4), Picture::random(DEPTH, 5), &mut Pcg64::seed_from_u64(6));
    let (planes, mut sketch) = ([colour.planes(3), depth.planes(1)], Sketch::default());
    let names = planes.each_ref().map(|planes| sketch.input(planes.array(dtype)));
    let mut name = sketch.with("Concat", &[&names[0], &names[1]], vec![int("axis", 1)]);
    let mut y =
        Plain { shape: vec![1, 4, SIZE[0], SIZE[1]], values: planes.map(|planes| planes.values).concat() };
    for filters in [8, if shuffles { 12 } else { 3 }] {
        let (window, weights) = (
            Window(vec![Axis::padded(3, 1); 2]),
            Plain::random(random, &[filters, y.shape[1], 3, 3]).map(|value| value / 4.0),
        );
        let constant = sketch.constant(&weights.array(dtype));
        name = sketch.with("Conv", &[&name, &constant], window.attributes());
        (name, y) = (
            sketch.op("Sigmoid", &[&name]),
            window.convolve(&y, &weights).map(|value| 1.0 / (1.0 + (-value).exp())),
        );
    }
    if shuffles {
        name = sketch.with("DepthToSpace", &[&name], vec![int("blocksize", 2)]);
        y = Plain::new(&[1, 3, 2 * SIZE[0], 2 * SIZE[1]], |at| {
            y.at(&[0, (at[2] % 2 * 2 + at[3] % 2) * 3 + at[1], at[2] / 2, at[3] / 2])
        });
    }
    let (actual, steps) =
        run(sketch.output(&name), &[&colour, &depth], COLOURS[5], [y.shape[2], y.shape[3]], |images| {
            (images[2].scale, images[2].bias) = (SCALE, BIAS)
        })?;
    ensure!(steps == 4 + usize::from(shuffles), "{steps} steps");
    actual.compare(&scaled(&y), if dtype == Type::Float16 { 3e-3 } else { 1e-5 })
}

fn mistakes_are_named() -> Result<()> {
    let (sketch, rgba) = (identity(&[1], Type::Float32), RGBA8.format.as_raw() as u32);
    let (model, usual) =
        (sketch.load(host::context(), "")?, [ModelImage::input("x0"), ModelImage::output("v0", rgba)]);
    let prepare = |model: &Model, shape: &[i64], images: &[ModelImage]| {
        model.prepare_with_images(&[ModelInput::new("x0", Type::Float32, shape)], images)
    };
    refused(prepare(&model, &[1, 5, 4, 4], &usual), &["the input `x0`", "[1, 5, 4, 4] is no image"])?;
    refused(prepare(&model, &[2, 3, 4, 4], &usual[1..]), &["the output `v0`", "is no image"])?;
    refused(prepare(&model, &[3, 0, 4], &usual), &["an image of 4 x 0"])?;
    refused(
        prepare(&model, &[3, 4, 4], &[ModelImage::output("v0", 9)]),
        &["3 channels, and R8_UNORM has 1"],
    )?;
    refused(
        prepare(&model, &[3, 4, 4], &[ModelImage::output("v0", 126)]),
        &["the VkFormat 126", "R8G8B8A8_SRGB"],
    )?;
    refused(prepare(&model, &[3, 4, 4], &[ModelImage::input("v0")]), &["no input `v0`"])?;
    refused(prepare(&model, &[3, 4, 4], &[usual[0]; 2]), &["is given twice"])?;
    refused(prepare(&sketch.load(cpu(), "")?, &[3, 4, 4], &usual), &["the CPU has no images"])?;
    let (prepared, image) = (prepare(&model, &[3, 4, 6], &usual)?, |view, layout: ImageLayout, width| {
        HostMemory::Image { view, layout: layout.as_raw() as u32, width, height: 4 }
    });
    // SAFETY: each is refused before its handles are used.
    let bind = |output| unsafe { prepared.bind_host(&[image(1, ImageLayout::GENERAL, 6)], &[output], None) };
    refused(bind(image(2, ImageLayout::GENERAL, 5)), &["the output `v0` is too small", "6 x 4 are needed"])?;
    refused(bind(image(1, ImageLayout::GENERAL, 6)), &["is also that of the input `x0`"])?;
    refused(bind(image(2, ImageLayout::SHADER_READ_ONLY_OPTIMAL, 6)), &["the output `v0`", "use GENERAL"])?;
    refused(bind(HostMemory::Buffer { handle: 2, offset: 0, bytes: 1 << 20 }), &["it must be an image"])
}

pub fn add(suite: &mut Suite) {
    if on_cpu() {
        return;
    }
    for texels in COLOURS.into_iter().chain([DEPTH]) {
        suite.add(format!("graphs/images/from/{:?}", texels.format), move || convert(texels, RGBA32));
    }
    for texels in COLOURS {
        suite.add(format!("graphs/images/to/{:?}", texels.format), move || convert(RGBA32, texels));
    }
    for (dtype, shuffles) in [(Type::Float32, false), (Type::Float16, false), (Type::Float16, true)] {
        suite.add(format!("graphs/images/a_network/{dtype}/{shuffles}"), move || a_network(dtype, shuffles));
    }
    suite.add("graphs/images/orders_of_axes_and_channels", orders_of_axes_and_channels);
    suite.add("graphs/images/integers", integers);
    suite.add("graphs/images/mistakes_are_named", mistakes_are_named);
}
