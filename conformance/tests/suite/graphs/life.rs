//! A model from loading to running: on the host's device, over changing shapes, and with wrong memory.

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use anyhow::{Error, Result, ensure};
use ash::vk::{self, AccessFlags as Access, Handle, PipelineStageFlags as Stage};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{HostMemory, ModelInput, Type};
use vkreduce_onnx::proto;
use vkreduce_tensor::Array;

use super::plain::Plain;
use crate::harness::model::{Sketch, lend, run};
use crate::harness::process::stays_flat;
use crate::harness::{Suite, context, host, on_cpu, options, refused, tap};

/// tanh(x w) w, with no input yet, and w.
fn two_layers() -> (Sketch, Plain) {
    let (mut sketch, weights) = (Sketch::default(), Plain::random(&mut Pcg64::seed_from_u64(1), &[80, 80]));
    let (x, w) = (sketch.input(weights.array(Type::Float32)), sketch.constant(&weights.array(Type::Float32)));
    let hidden = sketch.op("MatMul", &[&x, &w]);
    let active = sketch.op("Tanh", &[&hidden]);
    let result = sketch.op("MatMul", &[&active, &w]);
    sketch.output(&result);
    (sketch, weights)
}

fn input_and_result(weights: &Plain, rows: i64) -> (Array, Plain) {
    let x = Plain::random(&mut Pcg64::seed_from_u64(rows as u64), &[rows, 80]);
    (x.array(Type::Float32), x.times(weights).map(f64::tanh).times(weights))
}

/// The upload and the first run are in one command buffer, on a device with no optional feature.
fn on_the_hosts_device(supplies_memory: bool) -> Result<()> {
    let ((sketch, weights), gpu) = (two_layers(), host::gpu());
    let (x, expected) = input_and_result(&weights, 7);
    let model = host::context().load_model(&sketch.bytes(), None)?;
    let prepared = model.prepare(&lend(&model, std::slice::from_ref(&x)))?;
    let buffer = |bytes| gpu.buffer(bytes).map_err(Error::from_boxed);
    let (mut input, mut output) = (buffer(x.bytes().len() as u64)?, buffer(prepared.outputs()[0].bytes())?);
    let (scratch, room) = (buffer(prepared.scratch_bytes())?, buffer(256 + model.weight_bytes())?);
    input.contents().copy_from_slice(x.bytes());
    let (supplied, frame) = (
        HostMemory::Buffer { handle: room.raw.as_raw(), offset: 256, bytes: model.weight_bytes() },
        gpu.frame().map_err(Error::from_boxed)?,
    );
    frame.begin().map_err(Error::from_boxed)?;
    // SAFETY: the memory, the model and the binding outlive the wait.
    unsafe {
        let bind = || {
            prepared.bind_host(&[host::whole(&input)], &[host::whole(&output)], Some(host::whole(&scratch)))
        };
        refused(bind(), &["record_upload"])?;
        refused(
            model.record_upload(Some(host::whole(&input)), frame.commands.as_raw()),
            &["the weights is too small"],
        )?;
        model.record_upload(supplies_memory.then_some(supplied), frame.commands.as_raw())?;
        let binding = bind()?;
        binding.record(frame.commands.as_raw())?;
        frame.barrier((Stage::COMPUTE_SHADER, Access::SHADER_WRITE), (Stage::HOST, Access::HOST_READ));
        frame.submit().map_err(Error::from_boxed)?;
        frame.wait().map_err(Error::from_boxed)?;
        model.finish_upload()?;
    }
    expected.compare(&Array::new(Type::Float32, expected.shape.clone(), output.contents().to_vec())?, 1e-5)
}

/// More shapes than the model keeps plans for.
fn changing_shapes_on_eight_threads() -> Result<()> {
    let (sketch, weights) = two_layers();
    let model = context().load_model(&sketch.bytes(), None)?;
    let work = |thread: i64| {
        (0..24)
            .map(|round| input_and_result(&weights, (round + 7 * thread) % 24))
            .try_for_each(|(x, expected)| expected.compare(&run(&model, &[x])?[0], 1e-5))
    };
    std::thread::scope(|scope| {
        Vec::from_iter((0..8).map(|thread| scope.spawn(move || work(thread))))
            .into_iter()
            .try_for_each(|one| one.join().unwrap())
    })
}

/// How many VkDeviceMemory objects there are.
static MEMORIES: AtomicIsize = AtomicIsize::new(0);

fn count_memories(name: &'static str, call: &dyn Fn() -> vk::Result) -> vk::Result {
    MEMORIES
        .fetch_add(isize::from(name == "vkAllocateMemory") - isize::from(name == "vkFreeMemory"), Relaxed);
    call()
}

/// With more shapes than the model keeps plans for. The test above has the same under the validation layer, whose own
/// records would be measured here.
fn ten_thousand_runs_keep_memory_flat() -> Result<()> {
    const SHAPES: usize = 24;
    crate::harness::not_on_swiftshader("adds to its pool of 1 MiB stacks at any time")?;
    let (_turn, mut options) = (tap::listen(count_memories)?, options());
    options.validate = false;
    let (sketch, weights) = two_layers();
    let model = tap::own_device(options)?.load_model(&sketch.bytes(), None)?;
    let cases = Vec::from_iter((1..=SHAPES as i64).map(|rows| input_and_result(&weights, rows)));
    let most_when_warm = AtomicIsize::new(0);
    stays_flat(10_000, |number| {
        let (x, expected) = &cases[number * 7 % SHAPES];
        expected.compare(&run(&model, std::slice::from_ref(x))?[0], 1e-5)?;
        let memories = MEMORIES.load(Relaxed);
        if number < 10 * SHAPES {
            most_when_warm.fetch_max(memories, Relaxed);
        }
        ensure!(
            memories <= most_when_warm.load(Relaxed) && (memories == 0) == on_cpu(),
            "{memories} memories"
        );
        Ok(())
    })
}

fn a_binding_outlives_its_model() -> Result<()> {
    let (sketch, weights) = two_layers();
    let (x, expected) = input_and_result(&weights, 3);
    let (input, output) = (context().upload(x.bytes())?, context().allocate(x.bytes().len() as u64)?);
    let model = context().load_model(&sketch.bytes(), None)?;
    let binding = model.prepare(&lend(&model, &[x]))?.bind(&[&input], &[&output])?;
    drop(model);
    context().run(&[&binding])?;
    expected.compare(&Array::new(Type::Float32, expected.shape.clone(), output.download()?)?, 1e-5)
}

fn wrong_inputs_and_memory() -> Result<()> {
    let model = context().load_model(&two_layers().0.bytes(), None)?;
    let x = |shape| ModelInput::new("x0", Type::Float32, shape);
    refused(model.prepare(&[]), &["`x0` is missing"])?;
    refused(model.prepare(&[ModelInput::new("y", Type::Float32, &[1])]), &["no input `y`", "x0"])?;
    refused(model.prepare(&[x(&[-1, 80])]), &["the input `x0`", "negative"])?;
    refused(model.prepare(&[x(&[1 << 50, 80])]), &["the input `x0`", "too large"])?;
    refused(model.run(&[x(&[1, 80]).with_data(&[0; 4])]), &["`x0` needs the data"])?;
    let (prepared, whole, short) =
        (model.prepare(&[x(&[2, 80])])?, context().allocate(640)?, context().allocate(636)?);
    refused(prepared.bind(&[&short], &[&whole]), &["the input `x0` is too small"])?;
    refused(prepared.bind(&[&whole], &[&whole]), &["the input `x0`", "the output `v2`", "overlaps"])?;
    refused(prepared.bind(&[&whole], &[]), &["0 outputs"])
}

fn external_data() -> Result<()> {
    let (mut sketch, weights) = two_layers();
    let (stored, entry) = (&mut sketch.graph.initializer[0], |key: &str, value: &str| proto::Entry {
        key: key.into(),
        value: value.into(),
    });
    let file = [&[0; 8][..], &stored.raw_data.take().unwrap()].concat();
    (stored.data_location, stored.external_data) =
        (1, vec![entry("location", "w.bin"), entry("offset", "8")]);
    refused(context().load_model(&sketch.bytes(), None), &["the initializer `c0`", "w.bin"])?;
    let mut fail = |_: &str, _, _: &mut [u8]| Err(vkreduce_api::Error::invalid("the disk is gone"));
    refused(
        context().load_model(&sketch.bytes(), Some(&mut fail)),
        &["the initializer `c0`", "the disk is gone"],
    )?;
    let mut names = Vec::new();
    let mut read = |name: &str, offset, data: &mut [u8]| {
        names.push(name.to_owned());
        data.copy_from_slice(&file[offset as usize..]);
        Ok(())
    };
    let (model, (x, expected)) =
        (context().load_model(&sketch.bytes(), Some(&mut read))?, input_and_result(&weights, 2));
    ensure!(names == ["w.bin"]);
    expected.compare(&run(&model, std::slice::from_ref(&x))?[0], 1e-5)?;

    let load_lent =
        |file: Option<&[u8]>| context().load_model_lent(&sketch.bytes(), &|_| file, &Default::default());
    refused(load_lent(None), &["the initializer `c0`", "w.bin"])?;
    refused(load_lent(Some(&file[1..])), &["the initializer `c0`", "w.bin", "cut off"])?;
    let mut lent = file.clone();
    let model = load_lent(Some(&lent))?;
    // The host has its memory back.
    lent.fill(0xff);
    expected.compare(&run(&model, &[x])?[0], 1e-5)
}

/// A run takes along the download that followed the run before, which must never give what has changed since.
fn a_download_is_never_stale() -> Result<()> {
    let number = |value: f64| Plain::new(&[4], |_| value).array(Type::Float32);
    let sketch = Sketch::single("Neg", &[number(0.0)], Vec::new());
    let (model, [input, output]) =
        (sketch.load(context(), "")?, [context().allocate(16)?, context().allocate(16)?]);
    let binding = model.prepare(&lend(&model, &sketch.inputs))?.bind(&[&input], &[&output])?;
    for value in (1..8).map(f64::from) {
        input.write(0, number(value).bytes())?;
        context().run(&[&binding])?;
        match value {
            3.0 => output.write(0, number(30.0).bytes())?,
            5.0 => ensure!(input.download()? == number(value).bytes()),
            _ => {}
        }
        ensure!(
            output.download()? == number(if value == 3.0 { 30.0 } else { -value }).bytes(),
            "run {value}"
        );
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("graphs/life/a_download_is_never_stale", a_download_is_never_stale);
    if !on_cpu() {
        suite.add("graphs/life/on_the_hosts_device", || on_the_hosts_device(false));
        suite.add("graphs/life/in_the_hosts_memory", || on_the_hosts_device(true));
    }
    suite.add("graphs/life/changing_shapes_on_eight_threads", changing_shapes_on_eight_threads);
    suite.add("graphs/life/a_binding_outlives_its_model", a_binding_outlives_its_model);
    suite.add("graphs/life/wrong_inputs_and_memory", wrong_inputs_and_memory);
    suite.add_alone("lifetime/ten_thousand_runs_of_a_model", ten_thousand_runs_keep_memory_flat);
    suite.add("graphs/life/external_data", external_data);
}
