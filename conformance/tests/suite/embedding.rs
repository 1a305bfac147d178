//! What a host that lends its device is promised.

use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use ash::vk::{self, AccessFlags as Access, Handle, PipelineStageFlags as Stage};
use vkreduce_api::{Context, Descriptor, Features, HostDevice, Operator, Slot, Type, View, abi};

use crate::harness::choices::{Choice, Choices};
use crate::harness::gpu::{self, Gpu};
use crate::harness::{Suite, allocations, host, logger, plugin};

/// A context on the host's device, and how many pipelines it has created.
fn counting(device: &HostDevice) -> Result<(Context, Arc<AtomicUsize>)> {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let log = logger(move |message| {
        _ = counter.fetch_add(message.starts_with("creating a pipeline").into(), Relaxed)
    });
    // SAFETY: the callers' devices outlive the context.
    Ok((unsafe { plugin().borrow_device(device, Some(log)) }?, count))
}

fn rows(operator: Operator, shape: [i64; 2]) -> Descriptor {
    Descriptor::new(operator, View::dense(Type::Float32, &shape), &[1])
}

fn warming() -> Result<()> {
    let (context, count) = counting(&host::device_of(host::gpu()))?;
    context.warm(&rows(Operator::Sum, [64, 1]), 1, 1..=8192)?;
    let warmed = count.load(Relaxed);
    ensure!((1..=32).contains(&warmed), "{warmed} pipelines");
    (1..=8192).try_for_each(|length| context.prepare(&rows(Operator::Sum, [64, length])).map(drop))?;
    ensure!(count.load(Relaxed) == warmed, "a pipeline was created after warming");
    Ok(())
}

/// On a device of its own, whose destruction has the validation layer look for leaks.
fn pipeline_cache_and_leaks() -> Result<()> {
    let gpu = Gpu::new(true).map_err(anyhow::Error::from_boxed)?;
    // SAFETY: the cache is the device's, and outlives the context.
    unsafe {
        let cache = gpu.device.create_pipeline_cache(&Default::default(), None)?;
        let device = HostDevice {
            pipeline_cache: cache.as_raw(),
            features: Features(abi::VKR_FEATURE_DEBUG_UTILS),
            ..host::device_of(&gpu)
        };
        let float64 = gpu.instance.get_physical_device_features(gpu.physical).shader_float64 != 0;
        ensure!(plugin().wanted_features(&device)?.has(abi::VKR_FEATURE_FLOAT64) == float64);
        let (context, count) = counting(&device)?;
        context.prepare(&rows(Operator::Softmax, [2, 100]))?;
        drop(context);
        ensure!(count.load(Relaxed) == 1 && !gpu.device.get_pipeline_cache_data(cache)?.is_empty());
        gpu.device.destroy_pipeline_cache(cache, None);
    }
    Ok(())
}

/// Each thread has two frames in flight, all from one operation.
fn threads_and_frames() -> Result<()> {
    const LENGTH: usize = 100_000;
    let operation = host::context().prepare(&rows(Operator::Sum, [1, LENGTH as i64]))?;
    let render = |thread: usize| -> gpu::Result<()> {
        let mut slots = Vec::new();
        for _ in 0..2 {
            let [input, output, scratch] = [4 * LENGTH as u64, 4, operation.bytes(Slot::Scratch)?]
                .map(|bytes| host::gpu().buffer(bytes).unwrap());
            let memories = [(Slot::Input, &input), (Slot::Output, &output), (Slot::Scratch, &scratch)];
            // SAFETY: the buffers are kept beside the binding until its last frame has been waited for.
            let binding =
                unsafe { operation.bind_host(&memories.map(|(slot, buffer)| (slot, host::whole(buffer)))) }?;
            slots.push((host::gpu().frame()?, binding, input, output, scratch));
        }
        for number in 0..12 {
            let (frame, binding, input, output, _) = &mut slots[number % 2];
            frame.wait()?;
            assert!(number < 2 || output.contents::<f32>()[0] == ((thread + number - 2) * LENGTH) as f32);
            if number < 10 {
                input.contents().fill((thread + number) as f32);
                frame.begin()?;
                // SAFETY: the frame is recording.
                unsafe { binding.record(frame.commands.as_raw()) }?;
                frame
                    .barrier((Stage::COMPUTE_SHADER, Access::SHADER_WRITE), (Stage::HOST, Access::HOST_READ));
                frame.submit()?;
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..4).map(|thread| scope.spawn(move || render(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap()).map_err(anyhow::Error::from_boxed)
    })
}

/// The host's vkGetInstanceProcAddr, with every vkCmd function replaced by one that only counts: a driver allocates
/// for its command buffers, and that is not what is being measured.
mod stubbed {
    use super::*;

    pub static COMMANDS: AtomicUsize = AtomicUsize::new(0);

    unsafe extern "system" fn command() {
        COMMANDS.fetch_add(1, Relaxed);
    }

    unsafe extern "system" fn device_function(
        device: vk::Device,
        name: *const c_char,
    ) -> vk::PFN_vkVoidFunction {
        // SAFETY: the arguments are those of vkGetDeviceProcAddr.
        unsafe {
            let is_command = CStr::from_ptr(name).to_bytes().starts_with(b"vkCmd");
            if is_command { Some(command) } else { host::gpu().instance.get_device_proc_addr(device, name) }
        }
    }

    pub unsafe extern "system" fn instance_function(
        instance: vk::Instance,
        name: *const c_char,
    ) -> vk::PFN_vkVoidFunction {
        // SAFETY: the arguments are those of vkGetInstanceProcAddr, whose caller casts the result back.
        unsafe {
            if CStr::from_ptr(name) == c"vkGetDeviceProcAddr" {
                return std::mem::transmute::<vk::PFN_vkGetDeviceProcAddr, vk::PFN_vkVoidFunction>(
                    device_function,
                );
            }
            host::gpu().entry.get_instance_proc_addr(instance, name)
        }
    }
}

fn recording_allocates_nothing(operator: Operator) -> Result<()> {
    let features = Features(abi::VKR_FEATURE_DEBUG_UTILS);
    let device = HostDevice {
        get_instance_proc_addr: stubbed::instance_function as _,
        features,
        ..host::device_of(host::gpu())
    };
    let (context, _) = counting(&device)?;
    let operation = context.prepare(&rows(operator, [1, 300_000]))?;
    let slots = [Slot::Input, Slot::Output, Slot::Scratch];
    let buffers = slots.map(|slot| host::gpu().buffer(operation.bytes(slot).unwrap()).unwrap());
    let memories: Vec<_> = slots.into_iter().zip(buffers.iter().map(host::whole)).collect();
    // SAFETY: nothing is run.
    let bind = || unsafe { operation.bind_host(&memories) }.unwrap();
    ensure!(allocations::during(|| drop(bind()))? > 0, "the counter does not see the plugin's allocations");
    let (binding, before) = (bind(), stubbed::COMMANDS.load(Relaxed));
    // SAFETY: the stubs ignore the command buffer.
    let allocated = allocations::during(|| unsafe { binding.record(1) }.unwrap())?;
    ensure!(allocated == 0, "{allocated} allocations");
    // A label around them all, four commands a dispatch, and a barrier between two dispatches or before one that counts
    // its workgroups or uses the board.
    let commands = stubbed::COMMANDS.load(Relaxed) - before;
    let choices = Choices::of(&operation)?;
    let starts_with_a_barrier = choices.has(Choice::LastMerges) || choices.has(Choice::UsesBoard);
    ensure!(commands > 6 && commands % 5 == 1 + usize::from(starts_with_a_barrier), "{commands} commands");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("embedding/warming", warming);
    suite.add("embedding/pipeline_cache_and_leaks", pipeline_cache_and_leaks);
    suite.add("embedding/threads_and_frames", threads_and_frames);
    suite.add("embedding/recording_allocates_nothing", || {
        [Operator::Softmax, Operator::Sum].into_iter().try_for_each(recording_allocates_nothing)
    });
}
