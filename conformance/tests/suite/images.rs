//! Images as inputs and outputs, on a host's device: frames, and NC4HW4 tensors stored as texels.

use anyhow::{Result, ensure};
use ash::vk::{self, Handle};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Descriptor, HostMemory, Layout, Operator, Slot, Storage, Type, View};

use crate::harness::{Case, Suite, gpu, host, is_a_reduction, not_on_swiftshader, plugin, reals};
use crate::properties::{Maker, output_shape, rounds};

fn into_image(view: &mut View, storage: Storage, layout: Layout) {
    (view.storage, view.layout) = (storage, layout);
}

fn random_case(operator: Operator, seed: u64, packed: bool) -> Result<()> {
    let mut maker = Maker { random: Pcg64::seed_from_u64(seed) };
    let (dtype, one_channel) = (maker.pick(&[Type::Float32, Type::Float16]), maker.chance(0.4));
    let shape = match (packed, one_channel) {
        (true, _) => [&[1, 2, 3][..], &[1, 3, 4, 6, 8, 13], &[1, 5, 16], &[1, 7, 32]]
            .map(|extents| maker.pick(extents))
            .to_vec(),
        (false, true) => maker.shape(2),
        (false, false) => vec![maker.pick(&[1, 9, 64]), maker.pick(&[1, 33, 120]), maker.pick(&[1, 3, 4])],
    };
    let mut case = loop {
        let case = maker.dense(operator, dtype, &shape)?;
        let tiles_channels = case.descriptor.tiles.is_some()
            && case.descriptor.axes.iter().any(|axis| axis.rem_euclid(4) == 1);
        if !(packed && (case.has_bounds() || tiles_channels)) {
            break case;
        }
    };
    let has_texels = matches!(case.view(Slot::Output).dtype, Type::Float32 | Type::Float16);
    let image_out =
        has_texels && output_shape(&case, &shape).len() == if packed { 4 } else { 2 } && maker.chance(0.7);
    if packed {
        if image_out {
            into_image(case.view(Slot::Output), Storage::ImageRGBA, Layout::NC4HW4);
        }
        if !image_out || maker.chance(0.7) {
            into_image(case.view(Slot::Input), Storage::ImageRGBA, Layout::NC4HW4);
        }
    } else {
        into_image(
            case.view(Slot::Input),
            if one_channel { Storage::ImageR } else { Storage::ImageRGBA },
            Layout::Strided,
        );
        if image_out {
            case.view(Slot::Output).storage = Storage::ImageR;
        }
    }
    for view in case.descriptor.views.values_mut().filter(|view| view.storage != Storage::Buffer) {
        (view.x, view.y) = maker.pick(&[(0, 0), (0, 0), (0, 2), (3, 0), (5, 7)]);
    }
    case.force = maker.force(&case);
    let has_half_texels = image_out && case.view(Slot::Output).dtype == Type::Float16;
    let oracle = vkreduce_oracle::Oracle::new(&case.descriptor, &case.arrays);
    if has_half_texels && oracle.all().any(|expected| expected.value.real().is_infinite()) {
        not_on_swiftshader("stores infinity into a float16 image as NaN")?;
    }
    case.check()
}

/// Each level is half the last, rounded down as a mip level is, so that no texel of an odd edge may be lost.
fn depth_pyramid(dtype: Type) -> Result<()> {
    let mut level = reals(dtype, &[45, 83], |index| (index * 7919 % 1013) as f64 / 1024.0);
    let farthest = level.numbers().map(|depth| depth.real()).fold(0.0, f64::max);
    while level.elements() > 1 {
        let next =
            View::dense(dtype, &Vec::from_iter(level.shape().iter().map(|extent| (extent / 2).max(1))));
        let mut case = Case::new(Operator::Max, level, &[0, 1]);
        case.descriptor.tiles = Some(vec![2, 2]);
        case.descriptor.views.insert(Slot::Output, next.with_storage(Storage::ImageR));
        case.view(Slot::Input).storage = Storage::ImageR;
        let mut outputs = case.run()?;
        case.compare(&outputs)?;
        level = outputs.remove(&Slot::Output).unwrap();
    }
    ensure!(level.get(0).real() == farthest);
    Ok(())
}

/// 8-bit texels count as fractions of 255.
fn normalised_input(storage: Storage, shape: &[i64]) -> Result<()> {
    let texel = |index: usize| (index * 37 % 256) as f64;
    let mut case = Case::new(Operator::Average, reals(Type::Uint8, shape, texel), &[0, 1]);
    case.view(Slot::Input).storage = storage;
    Case::new(Operator::Average, reals(Type::Float32, shape, |index| texel(index) / 255.0), &[0, 1])
        .compare(&case.run()?)
}

fn normalised_output() -> Result<()> {
    let shape = [2, 6, 5, 7];
    let mut case =
        Case::new(Operator::Softmax, reals(Type::Float32, &shape, |index| (index as f64).sin() * 3.0), &[1]);
    let expected = vkreduce_oracle::Oracle::new(&case.descriptor, &case.arrays).all().collect::<Vec<_>>();
    into_image(
        case.descriptor.views.entry(Slot::Output).or_insert(View::inferred(Type::Uint8)),
        Storage::ImageRGBA,
        Layout::NC4HW4,
    );
    let output = &case.run()?[&Slot::Output];
    // Vulkan may take either neighbour.
    ensure!(expected.iter().all(|one| (output.get(one.index).real() - 255.0 * one.value.real()).abs() < 1.0));
    Ok(())
}

/// The channels lie too far apart for one thread, so the sums go through scratch. They are past float16 until updated.
fn update_through_scratch() -> Result<()> {
    let mut case = Case::new(Operator::Sum, reals(Type::Float32, &[1, 3, 16, 16], |_| 280.0), &[2, 3])
        .with(Slot::Output, reals(Type::Float16, &[1, 3, 1, 1], |_| -60_000.0));
    (case.descriptor.keep_dims, case.descriptor.update) = (true, true);
    into_image(case.view(Slot::Output), Storage::ImageRGBA, Layout::NC4HW4);
    case.forced("binding_bytes=4096").check()
}

/// The same for the update that is no sum, with infinities on both sides.
fn log_sum_exp_through_scratch() -> Result<()> {
    let infinite = |channel: usize| [f64::NEG_INFINITY, 1.5, f64::INFINITY, -3.0, 90.0][channel % 5];
    let mut case = Case::new(
        Operator::LogSumExp,
        reals(Type::Float32, &[1, 6, 16, 16], |index| infinite(index / 256)),
        &[2, 3],
    )
    .with(Slot::Output, reals(Type::Float32, &[1, 6, 1, 1], |channel| infinite(channel % 4)));
    (case.descriptor.keep_dims, case.descriptor.update) = (true, true);
    into_image(case.view(Slot::Output), Storage::ImageRGBA, Layout::NC4HW4);
    case.forced("binding_bytes=4096").check()
}

/// In the layout that renderers keep a sampled depth buffer in.
fn depth() -> gpu::Result<()> {
    let (gpu, [width, height], layout) =
        (host::gpu(), [5, 3], vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL);
    let usage = vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT;
    let image = gpu.image(vk::Format::D32_SFLOAT, [width, height], usage)?;
    let (mut depths, mut nearest, frame) = (gpu.buffer(60)?, gpu.buffer(12)?, gpu.frame()?);
    depths.contents().iter_mut().zip(0..).for_each(|(depth, index)| *depth = index as f32 / 16.0);
    let input = View::dense(Type::Float32, &[3, 5]).with_storage(Storage::ImageR);
    let operation = host::context().prepare(&Descriptor::new(Operator::Max, input, &[1]))?;
    let sampled =
        HostMemory::Image { view: image.view.as_raw(), layout: layout.as_raw() as u32, width, height };
    // SAFETY: the memory and the binding outlive the wait.
    let binding =
        unsafe { operation.bind_host(&[(Slot::Input, sampled), (Slot::Output, host::whole(&nearest))]) }?;
    frame.begin()?;
    frame.fill(&image, &depths, layout);
    // SAFETY: the frame is recording.
    unsafe { binding.record(frame.commands.as_raw()) }?;
    frame.barrier(
        (vk::PipelineStageFlags::COMPUTE_SHADER, vk::AccessFlags::SHADER_WRITE),
        (vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ),
    );
    frame.submit()?;
    frame.wait()?;
    assert_eq!(nearest.contents::<f32>(), [4.0 / 16.0, 9.0 / 16.0, 14.0 / 16.0]);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("images/depth", || depth().map_err(anyhow::Error::from_boxed));
    for dtype in [Type::Float32, Type::Float16] {
        suite.add(format!("images/depth_pyramid/{dtype}"), move || depth_pyramid(dtype));
    }
    suite.add("images/update_through_scratch", update_through_scratch);
    suite.add("images/log_sum_exp_through_scratch", log_sum_exp_through_scratch);
    suite.add("images/unorm/r", || normalised_input(Storage::ImageR, &[45, 80]));
    suite.add("images/unorm/rgba", || normalised_input(Storage::ImageRGBA, &[45, 80, 4]));
    suite.add("images/unorm/output", normalised_output);
    for &operator in Operator::ALL
        .iter()
        .filter(|&&operator| plugin().operator_info(operator).unwrap().types.contains(&Type::Float32))
        .filter(|&&operator| is_a_reduction(operator) || operator == Operator::Histogram)
    {
        for round in 0..rounds() * 5 {
            let (seed, packed) = (round << 8 | operator as u64, round % 3 != 0 && is_a_reduction(operator));
            let form = if packed { "nc4hw4" } else { "frame" };
            suite.add(format!("images/{operator}/{form}/{round}"), move || {
                random_case(operator, seed, packed)
            });
        }
    }
}
