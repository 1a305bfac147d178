//! Fails the Nth Vulkan call that can fail, for every N, through the vkGetInstanceProcAddr that a host supplies.

use std::mem::take;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use ash::vk::{self, AccessFlags as Access, Handle, PipelineStageFlags as Stage};
use vkreduce_api::{Descriptor, HostDevice, HostServices, Operator, Slot, Status, Type, View};

use crate::harness::gpu::Gpu;
use crate::harness::model::{self, Sketch, integers};
use crate::harness::tap::{self, instance_function};
use crate::harness::{Suite, host, logger, options, options_with, plugin, services};

/// The plugin may go on without a name, and the allocator may try other memory.
const SURVIVABLE: [&str; 3] = ["vkSetDebugUtilsObjectNameEXT", "vkAllocateMemory", "vkMapMemory"];

#[derive(Clone, Copy)]
struct Fault {
    code: vk::Result,
    status: Status,
    lasting: bool,
    /// The calls that succeed before it.
    after: usize,
}

/// What the calls of one sweep share.
#[derive(Default)]
struct Seen {
    fault: Option<Fault>,
    failed: Vec<&'static str>,
    /// Instances and devices. The validation layer reports all else that is left when they are destroyed.
    living: i32,
}

fn seen() -> MutexGuard<'static, Seen> {
    static SEEN: LazyLock<Mutex<Seen>> = LazyLock::new(Mutex::default);
    SEEN.lock().unwrap()
}

fn intercept(name: &'static str, call: &dyn Fn() -> vk::Result) -> vk::Result {
    let mut seen = seen();
    match seen.fault {
        _ if name == "vkFreeMemory" => {}
        _ if name.starts_with("vkDestroy") => seen.living -= 1,
        Some(fault @ Fault { after: 0, .. }) => {
            seen.fault = fault.lasting.then_some(fault);
            seen.failed.push(name);
            // Where no wait can succeed, the work is over, as it is on a device that is really lost.
            if fault.lasting && name == "vkQueueWaitIdle" {
                _ = call();
            }
            return fault.code;
        }
        fault => {
            seen.fault = fault.map(|fault| Fault { after: fault.after - 1, ..fault });
            seen.living += i32::from(["vkCreateInstance", "vkCreateDevice"].contains(&name));
        }
    }
    drop(seen);
    call()
}

/// One call of the plugin. A failure must be the fault's; after running out of memory, a retry must work.
fn step<T>(fault: Fault, call: impl Fn() -> vkreduce_api::Result<T>) -> Result<T> {
    let earlier = seen().failed.len();
    let (outcome, failed) = (call(), seen().failed[earlier..].to_vec());
    match outcome {
        Ok(value) if failed.iter().all(|name| SURVIVABLE.contains(name)) => Ok(value),
        Ok(_) => bail!("the failure of {failed:?} was passed over"),
        Err(error) if failed.is_empty() || error.status != fault.status => bail!("{failed:?} gave {error:?}"),
        Err(error) if error.status == Status::DeviceLost => Err(error.into()),
        Err(_) => {
            seen().fault = None;
            call().map_err(|error| anyhow::anyhow!("the retry after {failed:?} gave {error:?}"))
        }
    }
}

/// Has two dispatches, scratch, and too many axes for the push constants.
fn descriptor() -> Descriptor {
    Descriptor::new(Operator::Sum, View::dense(Type::Float32, &[2, 2, 2, 2, 2, 8192]), &[1, 3, 5])
}

fn on_its_own_device(fault: Fault, _: &Gpu) -> Result<()> {
    let context = step(fault, || tap::own_device(options()))?;
    let operation = step(fault, || context.prepare_forced(&descriptor(), "split_chunks=1"))?;
    let input = step(fault, || context.upload(bytemuck::cast_slice(&vec![0.5f32; 1 << 18])))?;
    let output = step(fault, || context.allocate(32))?;
    let binding = step(fault, || operation.bind(&[(Slot::Input, &input), (Slot::Output, &output)]))?;
    step(fault, || context.run(&[&binding]))?;
    ensure!(step(fault, || output.download())? == bytemuck::bytes_of(&[16384f32; 8]), "a wrong result");
    step(fault, || context.save_cache()).map(drop)
}

fn on_the_hosts_device(fault: Fault, gpu: &Gpu) -> Result<()> {
    let device = HostDevice { get_instance_proc_addr: instance_function as _, ..host::device_of(gpu) };
    let buffers = [(); 3].map(|()| gpu.buffer(1 << 20).unwrap());
    let memories: Vec<_> =
        [Slot::Input, Slot::Output, Slot::Scratch].into_iter().zip(buffers.iter().map(host::whole)).collect();
    // SAFETY: the device and the buffers outlive all that is made here, and nothing is run.
    unsafe {
        step(fault, || plugin().wanted_features(&device))?;
        let context = step(fault, || plugin().borrow_device(&device, Some(logger(|_| ()))))?;
        step(fault, || context.warm(&descriptor(), 5, 1..=1))?;
        let operation = step(fault, || context.prepare(&descriptor()))?;
        step(fault, || operation.bind_host(&memories)).map(drop)
    }
}

fn on_the_hosts_queue(fault: Fault, gpu: &Gpu) -> Result<()> {
    let device = HostDevice { get_instance_proc_addr: instance_function as _, ..host::device_of(gpu) };
    let mut lent = HostServices::default();
    lent.queue = Some(services::queue_of(gpu));
    // SAFETY: the device outlives all that is made here.
    let context =
        step(fault, || unsafe { plugin().borrow_device_with(&device, &lent, Some(logger(|_| ()))) })?;
    let operation = step(fault, || context.prepare(&descriptor()))?;
    let input = step(fault, || context.upload(bytemuck::cast_slice(&vec![0.5f32; 1 << 18])))?;
    let output = step(fault, || context.allocate(32))?;
    let binding = step(fault, || operation.bind(&[(Slot::Input, &input), (Slot::Output, &output)]))?;
    // SAFETY: the binding outlives the wait for the queue below.
    let submit = || step(fault, || unsafe { context.submit(&[&binding]) });
    let waited =
        submit().and_then(|_| submit()).and_then(|last| step(fault, || context.wait(last, Duration::MAX)));
    // SAFETY: the lock keeps others off the queue. On a device that is really lost, the work would be over.
    unsafe { gpu.device.queue_wait_idle(*gpu.queue.lock().unwrap()) }?;
    ensure!(waited?, "the wait ended early");
    ensure!(step(fault, || output.download())? == bytemuck::bytes_of(&[16384f32; 8]), "a wrong result");
    Ok(())
}

/// Looks numbers up in a table, and finds those that are not zero. So it has weights, a report and two stages.
fn staged_model() -> Sketch {
    let mut sketch = Sketch::default();
    let table = sketch.constant(&integers(Type::Int32, &[5000], (0..5000).map(|number| number % 2)));
    let indices = sketch.input(integers(Type::Int32, &[4], [3, 8, 10, 4999]));
    let found = sketch.op("Gather", &[&table, &indices]);
    let places = sketch.op("NonZero", &[&found]);
    sketch.output(&places);
    sketch
}

/// Each dispatch has a leg of its own.
fn a_model_on_its_own_device(fault: Fault, _: &Gpu) -> Result<()> {
    let (context, sketch) =
        (step(fault, || tap::own_device(options_with("leg_effort=1000000")))?, staged_model());
    let model = step(fault, || sketch.load(&context, ""))?;
    let places = step(fault, || model::run(&model, &sketch.inputs))?;
    ensure!(places == [integers(Type::Int64, &[1, 2], [0, 3])], "a wrong result");
    Ok(())
}

fn a_model_on_the_hosts_device(fault: Fault, gpu: &Gpu) -> Result<()> {
    let device = HostDevice { get_instance_proc_addr: instance_function as _, ..host::device_of(gpu) };
    let mut sketch = staged_model();
    sketch.graph.output[0].name = "v0".into();
    let ([mut input, mut output], frame) = ([(); 2].map(|()| gpu.buffer(16).unwrap()), gpu.frame().unwrap());
    input.contents().copy_from_slice(sketch.inputs[0].bytes());
    frame.begin().unwrap();
    // SAFETY: the device and the buffers outlive all that is made here, and the frame is waited for if it is submitted.
    unsafe {
        let context = step(fault, || plugin().borrow_device(&device, Some(logger(|_| ()))))?;
        let model = step(fault, || sketch.load(&context, ""))?;
        step(fault, || model.record_upload(None, frame.commands.as_raw()))?;
        let prepared = step(fault, || model.prepare(&model::lend(&model, &sketch.inputs)))?;
        let binding =
            step(fault, || prepared.bind_host(&[host::whole(&input)], &[host::whole(&output)], None))?;
        binding.record(frame.commands.as_raw())?;
        frame.barrier((Stage::COMPUTE_SHADER, Access::SHADER_WRITE), (Stage::HOST, Access::HOST_READ));
        frame.submit().and_then(|()| frame.wait()).unwrap();
    }
    ensure!(output.contents::<i32>() == [1, 0, 0, 1], "a wrong result");
    Ok(())
}

type Scenario = fn(Fault, &Gpu) -> Result<()>;

fn sweep(scenario: Scenario, mut fault: Fault) -> Result<()> {
    let _turn = tap::listen(intercept)?;
    let gpu = Gpu::new(true).map_err(anyhow::Error::from_boxed)?;
    loop {
        seen().fault = Some(fault);
        let outcome = scenario(fault, &gpu);
        seen().fault = None;
        let failed = take(&mut seen().failed);
        if !outcome.as_ref().is_err_and(|error| {
            error.downcast_ref().is_some_and(|error: &vkreduce_api::Error| error.status == Status::DeviceLost)
        }) {
            outcome.with_context(|| format!("after {} calls", fault.after))?;
        }
        ensure!(take(&mut seen().living) == 0, "an instance or a device is left after {failed:?}");
        if failed.is_empty() {
            ensure!(fault.after > 10, "only {} calls were seen", fault.after);
            println!("{} faults injected", fault.after);
            return Ok(());
        }
        fault.after += 1;
    }
}

pub fn add(suite: &mut Suite) {
    let faults = [
        ("out_of_memory/once", vk::Result::ERROR_OUT_OF_HOST_MEMORY, Status::OutOfMemory, false),
        ("out_of_memory/lasting", vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, Status::OutOfMemory, true),
        ("device_lost/once", vk::Result::ERROR_DEVICE_LOST, Status::DeviceLost, false),
        ("device_lost/lasting", vk::Result::ERROR_DEVICE_LOST, Status::DeviceLost, true),
    ];
    let scenarios: [(&str, Scenario); 5] = [
        ("own_device", on_its_own_device),
        ("hosts_device", on_the_hosts_device),
        ("hosts_queue", on_the_hosts_queue),
        ("model/own_device", a_model_on_its_own_device),
        ("model/hosts_device", a_model_on_the_hosts_device),
    ];
    for (name, code, status, lasting) in faults {
        let fault = Fault { code, status, lasting, after: 0 };
        for (place, scenario) in scenarios {
            suite.add(format!("faults/{place}/{name}"), move || sweep(scenario, fault));
        }
    }
}
