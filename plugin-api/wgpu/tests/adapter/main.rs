//! The adapter, as a wgpu program uses it.

#[allow(dead_code, reason = "its `main` is the example's")]
#[path = "../../examples/frame.rs"]
mod example;
mod gpu;

use gpu::{Gpu, adapter};
use vkreduce_onnx::proto::{self, Message};
use vkreduce_wgpu::api::{
    Descriptor, ModelImage, ModelInput, Operator, Result, Slot, Storage, Type, View, abi,
};
use vkreduce_wgpu::{Binding, Context, Resource, output_image, wgpu};
use wgpu::{TextureFormat as Format, TextureUsages as Usage};

fn along_rows(operator: Operator, shape: &[i64]) -> Descriptor {
    Descriptor::new(operator, View::dense(Type::Float32, shape), &[-1])
}

fn bind(
    gpu: &Gpu,
    descriptor: &Descriptor,
    input: impl Into<Resource>,
    output: impl Into<Resource>,
) -> Result<Binding> {
    gpu.context.prepare(descriptor)?.bind(&[(Slot::Input, input.into()), (Slot::Output, output.into())])
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let message = result.err().expect("it was accepted").message;
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// y = x OP weights.
fn model_of(op_type: &str, dtype: Type, dims: &[i64], weights: &[u8]) -> Vec<u8> {
    let value = |name: &str| vec![proto::ValueInfo { name: name.into(), r#type: None }];
    let (input, output) = (vec!["x".into(), "w".into()], vec!["y".into()]);
    let raw_data = Some(weights.to_vec().into());
    let graph = proto::Graph {
        node: vec![proto::Node { op_type: op_type.into(), input, output, ..Default::default() }],
        initializer: vec![proto::Tensor {
            name: "w".into(),
            dims: dims.into(),
            data_type: dtype as i32,
            raw_data,
            ..Default::default()
        }],
        input: value("x"),
        output: value("y"),
        ..Default::default()
    };
    let opset_import = vec![proto::OperatorSet { domain: String::new(), version: 21 }];
    proto::Model { graph: Some(graph), opset_import, functions: Vec::new() }.encode_to_vec()
}

#[test]
fn the_example() {
    let (_validation, adapter) = adapter();
    let Gpu { context, device, queue } = &Gpu::new(&adapter, Default::default());
    let onnx = std::fs::read("../../conformance/generated/test_softmax_example/model.onnx").unwrap();
    let numbers = example::run(context, device, queue, &onnx).unwrap();
    let total: f64 = [1.0, 2.0, 3.0].map(f64::exp).iter().sum();
    for (colour, mean) in [1f64, 2.0, 3.0].into_iter().enumerate() {
        assert_eq!(f64::from(numbers[colour]), mean);
        assert!((f64::from(numbers[3 + colour]) - mean.exp() / total).abs() < 1e-6, "{numbers:?}");
    }
}

/// Also where a buffer is longer than wgpu's largest binding.
#[test]
fn an_output_that_wgpu_has_never_written_keeps_its_results() {
    let (_validation, adapter) = adapter();
    let gpu =
        Gpu::new(&adapter, wgpu::Limits { max_storage_buffer_binding_size: 4096, ..Default::default() });
    let (input, output) = (gpu.upload(&[1f32; 3000]), gpu.buffer(12_000));
    gpu.run(&[&bind(&gpu, &along_rows(Operator::CumSum, &[3000]), &input, &output).unwrap()]);
    assert_eq!(gpu.read::<f32>(&output), Vec::from_iter((1..=3000).map(|count| count as f32)));
}

#[test]
fn an_input_that_was_never_written_is_zeros() {
    let (_validation, adapter) = adapter();
    let gpu = Gpu::new(&adapter, Default::default());
    // The next buffer is likely to get this one's memory.
    assert_eq!(gpu.read::<f32>(&gpu.upload(&[7f32; 1024]))[0], 7.0);
    let output = gpu.upload(&[-1f32]);
    gpu.run(&[&bind(&gpu, &along_rows(Operator::L1, &[1024]), &gpu.buffer(4096), &output).unwrap()]);
    assert_eq!(gpu.read::<f32>(&output), [0.0]);
}

#[test]
fn work_keeps_its_place_among_wgpus_commands() {
    const LENGTH: usize = 100_000;
    let (_validation, adapter) = adapter();
    let gpu = Gpu::new(&adapter, Default::default());
    let (input, sum, sums) = (gpu.buffer(4 * LENGTH as u64), gpu.buffer(4), gpu.buffer(12));
    let binding = bind(&gpu, &along_rows(Operator::Sum, &[LENGTH as i64]), &input, &sum).unwrap();
    let mut encoder = gpu.context.continue_encoder(gpu.device.create_command_encoder(&Default::default()));
    for number in 0..3 {
        encoder.copy_buffer_to_buffer(&gpu.upload(&vec![number as f32 + 1.0; LENGTH]), 0, &input, 0, None);
        encoder.push_debug_group("around the work");
        encoder.record(&binding).unwrap();
        encoder.pop_debug_group();
        encoder.copy_buffer_to_buffer(&sum, 0, &sums, 4 * number, 4);
    }
    // The work alone now holds these.
    drop((binding, input, sum));
    // SAFETY: they are submitted together.
    gpu.queue.submit(unsafe { encoder.finish() });
    assert_eq!(gpu.read::<f32>(&sums), [1e5, 2e5, 3e5]);
}

#[test]
fn slices_of_one_buffer() {
    let (_validation, adapter) = adapter();
    let gpu = Gpu::new(&adapter, Default::default());
    let buffer = gpu.upload(&[2f32; 128]);
    let scan =
        bind(&gpu, &along_rows(Operator::CumSum, &[3]), buffer.slice(..12), buffer.slice(..12)).unwrap();
    let sum =
        bind(&gpu, &along_rows(Operator::Sum, &[3]), buffer.slice(..12), buffer.slice(256..260)).unwrap();
    gpu.run(&[&scan, &sum]);
    let numbers = gpu.read::<f32>(&buffer);
    assert_eq!((&numbers[..4], &numbers[63..66]), (&[2.0, 4.0, 6.0, 2.0][..], &[2.0, 12.0, 2.0][..]));
}

fn halving(side: i64) -> Descriptor {
    let image = |side| View::dense(Type::Float32, &[side, side]).with_storage(Storage::ImageR);
    let mut descriptor =
        Descriptor::new(Operator::Max, image(side), &[0, 1]).with(Slot::Output, image(side / 2));
    descriptor.tiles = Some(vec![2, 2]);
    descriptor
}

#[test]
fn a_pyramid_in_the_mip_levels_of_one_texture() {
    let (_validation, adapter) = adapter();
    let gpu = Gpu::new(&adapter, Default::default());
    let usage = Usage::TEXTURE_BINDING | Usage::STORAGE_BINDING | Usage::COPY_SRC | Usage::COPY_DST;
    let pyramid = gpu.texture(8, 3, Format::R32Float, usage);
    gpu.fill(&pyramid, &Vec::from_iter((0..64).map(|number| number as f32)));
    let level = |number| Resource::MipLevel(pyramid.clone(), number);
    let steps = [0, 1].map(|from| bind(&gpu, &halving(8 >> from), level(from), level(from + 1)).unwrap());
    gpu.run(&[&steps[0], &steps[1]]);
    assert_eq!(gpu.read_row::<f32>(&pyramid, 1), [9.0, 11.0, 13.0, 15.0]);
    assert_eq!(gpu.read_row::<f32>(&pyramid, 2), [27.0, 31.0]);
    assert_refused(bind(&gpu, &halving(8), level(0), level(0)), &["texture of Output is also that of Input"]);
    assert_refused(bind(&gpu, &halving(8), level(1), level(0)), &["Input", "4 x 4"]);
    assert_refused(bind(&gpu, &halving(8), level(0), level(3)), &["Output", "mip level"]);
}

#[test]
fn a_depth_buffer() {
    let (_validation, adapter) = adapter();
    let gpu = Gpu::new(&adapter, Default::default());
    for format in [Format::Depth32Float, Format::Depth24PlusStencil8] {
        let (depth, mean) =
            (gpu.texture(16, 1, format, Usage::TEXTURE_BINDING | Usage::RENDER_ATTACHMENT), gpu.buffer(4));
        let texels = View::dense(Type::Float32, &[16, 16]).with_storage(Storage::ImageR);
        let binding =
            bind(&gpu, &Descriptor::new(Operator::Average, texels, &[0, 1]), &depth, &mean).unwrap();
        for value in [0.25, 0.75] {
            let mut encoder = gpu.context.encoder();
            let depth_stencil_attachment = Some(wgpu::RenderPassDepthStencilAttachment {
                view: &depth.create_view(&Default::default()),
                depth_ops: Some(wgpu::Operations {
                    load: wgpu::LoadOp::Clear(value),
                    store: wgpu::StoreOp::Store,
                }),
                stencil_ops: format.has_stencil_aspect().then(Default::default),
            });
            encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                depth_stencil_attachment,
                ..Default::default()
            });
            encoder.record(&binding).unwrap();
            encoder.submit(&gpu.queue);
            assert!((gpu.read::<f32>(&mean)[0] - value).abs() < 1e-6, "{format:?}");
        }
    }
}

#[test]
fn a_model_from_one_texture_to_another() {
    let (_validation, adapter) = adapter();
    let gpu = Gpu::new(&adapter, Default::default());
    let onnx = model_of("Mul", Type::Float32, &[3, 1, 1], bytemuck::bytes_of(&[1f32, 2.0, 3.0]));
    let model = gpu.context.load_model(&gpu.queue, &onnx).unwrap();
    let (input, images) = (
        ModelInput::new("x", Type::Float32, &[1, 3, 2, 2]),
        [ModelImage::input("x"), output_image("y", Format::Rgba8Unorm).unwrap()],
    );
    let prepared = model.prepare_with_images(&[input], &images).unwrap();
    let from = gpu.texture(2, 1, Format::Bgra8Unorm, Usage::TEXTURE_BINDING | Usage::COPY_DST);
    let to = gpu.texture(2, 1, Format::Rgba8Unorm, Usage::STORAGE_BINDING | Usage::COPY_SRC);
    gpu.fill(&from, &[[10u8, 20, 50, 0]; 4]);
    gpu.run(&[&prepared.bind(&[(&from).into()], &[(&to).into()]).unwrap()]);
    assert_eq!(gpu.read_row::<u8>(&to, 0), [50, 40, 30, 255, 50, 40, 30, 255]);

    assert_refused(output_image("y", Format::Bgra8UnormSrgb), &["`y`", "Bgra8UnormSrgb", "Rgba8Unorm"]);
    assert_refused(prepared.bind(&[(&from).into()], &[]), &["0 outputs"]);
    assert_refused(prepared.bind(&[(&gpu.buffer(48)).into()], &[(&to).into()]), &["`x`", "image"]);
    assert_refused(gpu.context.load_model(&gpu.queue, b"no model"), &["ONNX"]);
}

#[test]
fn a_device_that_the_adapter_requests() {
    let (_validation, adapter) = adapter();
    let required_features =
        adapter.features() & (wgpu::Features::SHADER_F16 | wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    // SAFETY: no shader of wgpu's own uses them.
    let experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
    let descriptor =
        wgpu::DeviceDescriptor { required_features, experimental_features, ..Default::default() };
    let (context, device, queue) = Context::request_device(&adapter, &descriptor).unwrap();
    let in_use = context.device().unwrap();
    assert!(
        in_use.subgroup_size > 0 && in_use.features.has(abi::VKR_FEATURE_SUBGROUP_SIZE_CONTROL),
        "{in_use:?}"
    );
    assert_eq!(
        in_use.features.has(abi::VKR_FEATURE_COOPERATIVE_MATRIX),
        required_features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
    );
    // Ones times ones in float16, which is 64 everywhere.
    let (gpu, ones) = (Gpu { context, device, queue }, [0x3c00u16; 64 * 64]);
    let model = gpu
        .context
        .load_model(&gpu.queue, &model_of("MatMul", Type::Float16, &[64, 64], bytemuck::cast_slice(&ones)));
    let (prepared, output) = (
        model.unwrap().prepare(&[ModelInput::new("x", Type::Float16, &[64, 64])]).unwrap(),
        gpu.buffer(8192),
    );
    gpu.run(&[&prepared.bind(&[(&gpu.upload(&ones)).into()], &[(&output).into()]).unwrap()]);
    assert_eq!(gpu.read::<u16>(&output), [0x5400; 64 * 64]);

    let greedy = wgpu::DeviceDescriptor { required_features: wgpu::Features::all(), ..Default::default() };
    assert_refused(Context::request_device(&adapter, &greedy), &["the adapter lacks"]);
    if required_features.contains(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX) {
        let careless = wgpu::DeviceDescriptor { required_features, ..Default::default() };
        assert_refused(Context::request_device(&adapter, &careless), &["`experimental_features`"]);
    }
}

#[test]
fn wrong_resources_are_errors_and_not_panics() {
    let (_validation, adapter) = adapter();
    let (gpu, other) = (Gpu::new(&adapter, Default::default()), Gpu::new(&adapter, Default::default()));
    let (sum, input, output) = (&along_rows(Operator::Sum, &[4]), gpu.upload(&[1f32; 4]), gpu.buffer(4));
    assert_refused(
        bind(&gpu, sum, &gpu.buffer_for(16, wgpu::BufferUsages::VERTEX), &output),
        &["Input", "STORAGE"],
    );
    assert_refused(bind(&gpu, sum, &other.buffer(16), &output), &["Input", "Device"]);
    assert_refused(bind(&gpu, sum, &gpu.buffer(8), &output), &["Input", "16"]);
    assert_refused(bind(&gpu, sum, Resource::Buffer(input.clone(), 0..32), &output), &["0..32", "16"]);
    assert_refused(bind(&gpu, sum, &input, &input), &["overlap"]);
    let texture = |format| gpu.texture(4, 1, format, Usage::TEXTURE_BINDING | Usage::STORAGE_BINDING);
    assert_refused(bind(&gpu, sum, &input, &texture(Format::R32Float)), &["Output needs a buffer"]);
    assert_refused(
        bind(&gpu, &halving(4), &texture(Format::R32Uint), &texture(Format::R32Float)),
        &["Input", "Uint"],
    );
    assert_refused(
        bind(&gpu, &halving(4), &texture(Format::R32Float), &texture(Format::Rgba8Unorm)),
        &["R32Float", "Rgba8Unorm"],
    );
    assert_refused(
        gpu.context.prepare(&Descriptor::new(Operator::Sum, View::dense(Type::Float64, &[4]), &[0])),
        &["float64"],
    );

    let doomed = gpu.buffer(4);
    let (good, bad) = (bind(&gpu, sum, &input, &output).unwrap(), bind(&gpu, sum, &input, &doomed).unwrap());
    assert_refused(other.context.encoder().record(&good), &["another device"]);
    doomed.destroy();
    let mut encoder = gpu.context.encoder();
    assert_refused(encoder.record(&bad), &["Output has been destroyed"]);
    encoder.record(&good).unwrap();
    encoder.submit(&gpu.queue);
    assert_eq!(gpu.read::<f32>(&output), [4.0]);
}
