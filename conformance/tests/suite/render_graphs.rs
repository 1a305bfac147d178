//! What an engine's render graph is promised: binds that create nothing, its own allocator, and its own queue.

use std::mem::take;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use ash::vk::{self, AccessFlags as Access, Handle, PipelineStageFlags as Stage};
use vkreduce_api::{
    Binding, Context, Descriptor, HostDevice, HostMemory, HostServices, Operator, Slot, Type, View, abi,
};
use vkreduce_tensor::Array;

use crate::harness::gpu::{Buffer, Gpu};
use crate::harness::model::{Sketch, integers, lend};
use crate::harness::services::{Allocator, holds_the_queue, queue_of};
use crate::harness::{Suite, context, cpu, host, logger, plugin, refused, tap};

const LENGTH: usize = 100_000;

/// Has the last workgroup merge the others' partials, which takes counters.
const WITH_COUNTERS: &str = "split_chunks=1,merging_workgroups=100";

static CALLS: Mutex<Vec<&str>> = Mutex::new(Vec::new());

fn note(name: &'static str, call: &dyn Fn() -> vk::Result) -> vk::Result {
    let is_unguarded = name.starts_with("vkQueue") && !holds_the_queue();
    CALLS.lock().unwrap().push(if is_unguarded { "a use of the queue without its lock" } else { name });
    call()
}

/// The calls since this was last asked whose names begin with one of `starts`.
fn calls(starts: &[&str]) -> Vec<&'static str> {
    let mut all = take(&mut *CALLS.lock().unwrap());
    all.retain(|name| starts.iter().any(|start| name.starts_with(start)));
    all
}

const CREATING: &[&str] = &["vkCreate", "vkAllocate"];

/// On the host's device, with its calls noted.
fn borrow(allocator: Option<abi::Allocator>, queue: Option<abi::Queue>) -> vkreduce_api::Result<Context> {
    let device =
        HostDevice { get_instance_proc_addr: tap::instance_function as _, ..host::device_of(host::gpu()) };
    let mut services = HostServices::default();
    (services.allocator, services.queue) = (allocator, queue);
    calls(&[]);
    // SAFETY: the device is never destroyed, and the callers' allocators outlive their contexts.
    unsafe { plugin().borrow_device_with(&device, &services, Some(logger(|_| ()))) }
}

fn buffer_of<T: bytemuck::Pod>(values: &[T]) -> Buffer<'static> {
    let mut buffer = host::gpu().buffer(size_of_val(values) as u64).unwrap();
    buffer.contents().copy_from_slice(values);
    buffer
}

/// Records some work of the host's, and waits for it.
fn frame(record: impl FnOnce(&Gpu, vk::CommandBuffer) -> vkreduce_api::Result<()>) -> Result<()> {
    let run = || {
        let frame = host::gpu().frame()?;
        frame.begin()?;
        record(host::gpu(), frame.commands)?;
        frame.barrier((Stage::ALL_COMMANDS, Access::MEMORY_WRITE), (Stage::HOST, Access::HOST_READ));
        frame.submit()?;
        frame.wait()
    };
    run().map_err(anyhow::Error::from_boxed)
}

fn run(binding: &Binding) -> Result<()> {
    // SAFETY: the command buffer is recording, and is waited for.
    frame(|_, commands| unsafe { binding.record(commands.as_raw()) })
}

/// Of one long row, which takes scratch.
fn long_sum() -> Descriptor {
    Descriptor::new(Operator::Sum, View::dense(Type::Float32, &[1, LENGTH as i64]), &[1])
}

/// Looks two indices up in the squares from 0 to 99, and so has weights and a report.
fn lookup() -> Sketch {
    let mut sketch = Sketch::default();
    let squares = sketch.constant(&integers(Type::Int32, &[100], (0..100).map(|number| number * number)));
    let indices = sketch.input(integers(Type::Int32, &[2], [3, 9]));
    let found = sketch.op("Gather", &[&squares, &indices]);
    sketch.output(&found);
    sketch
}

fn an_operator_binds_without_creating() -> Result<()> {
    let _turn = tap::listen(note)?;
    let operation = borrow(None, None)?.prepare_forced(&long_sum(), WITH_COUNTERS)?;
    let mut in_flight = Vec::new();
    for number in 0..8 {
        let scratch = host::gpu().buffer(operation.bytes(Slot::Scratch)?).unwrap();
        let (input, mut output) = (buffer_of(&vec![number as f32; LENGTH]), buffer_of(&[-1f32]));
        let memories = [(Slot::Input, &input), (Slot::Output, &output), (Slot::Scratch, &scratch)];
        in_flight.truncate(1);
        calls(&[]);
        // SAFETY: the buffers outlive the run.
        let binding =
            unsafe { operation.bind_host(&memories.map(|(slot, buffer)| (slot, host::whole(buffer)))) }?;
        let (created, is_warm) = (calls(CREATING), number >= 2);
        ensure!(created.is_empty() == is_warm, "frame {number} has made {created:?}");
        ensure!(is_warm || created.contains(&"vkCreateBuffer"), "the binding has no counters");
        run(&binding)?;
        ensure!(output.contents::<f32>()[0] == (number * LENGTH) as f32, "frame {number} is wrong");
        in_flight.insert(0, binding);
    }
    Ok(())
}

fn a_model_binds_without_creating() -> Result<()> {
    let _turn = tap::listen(note)?;
    let (sketch, context) = (lookup(), borrow(None, Some(queue_of(host::gpu())))?);
    let model = sketch.load(&context, "")?;
    for (number, index) in [1000, 4, 1000, 7].into_iter().enumerate() {
        let (input, mut output) = (buffer_of(&[2, index]), buffer_of(&[-1, -1]));
        calls(&[]);
        let prepared = model.prepare(&lend(&model, &sketch.inputs))?;
        // SAFETY: the buffers outlive the run.
        let binding = unsafe { prepared.bind_host(&[host::whole(&input)], &[host::whole(&output)], None) }?;
        let created = calls(CREATING);
        ensure!(created.is_empty() == (number > 0), "frame {number} has made {created:?}");
        // Recorded work leaves its report unread. The next binding must not inherit it.
        let is_out_of_range = index > 99;
        if is_out_of_range {
            run(&binding)?
        } else {
            context.run(&[&binding]).map(drop)?
        }
        ensure!(output.contents::<i32>() == [4, if is_out_of_range { 0 } else { index * index }]);
    }
    Ok(())
}

fn a_run_reports_only_its_own_faults() -> Result<()> {
    let sketch = lookup();
    let model = sketch.load(context(), "")?;
    let (input, output) = (context().upload(bytemuck::bytes_of(&[2, 1000]))?, context().allocate(8)?);
    let binding = model.prepare(&lend(&model, &sketch.inputs))?.bind(&[&input], &[&output])?;
    refused(context().run(&[&binding]), &["out of range"])?;
    // SAFETY: the run comes after it, and waits.
    unsafe { context().submit(&[&binding]) }?;
    input.write(0, bytemuck::bytes_of(&[2, 3]))?;
    context().run(&[&binding])?;
    ensure!(output.download()? == bytemuck::bytes_of(&[4, 9]));
    input.write(0, bytemuck::bytes_of(&[2, 1000]))?;
    refused(context().run(&[&binding]), &["out of range"])
}

/// A render thread holds the engine's lock and polls, while a worker is in the plugin and waits for that lock.
fn polling_under_the_hosts_lock() -> Result<()> {
    let _turn = tap::listen(note)?;
    let context = borrow(None, Some(queue_of(host::gpu())))?;
    // SAFETY: it has no bindings.
    let number = unsafe { context.submit(&[]) }?;
    std::thread::scope(|scope| {
        let held = host::gpu().queue.lock().unwrap();
        calls(&[]);
        let worker = scope.spawn(|| context.run(&[]));
        while calls(&["vkEndCommandBuffer"]).is_empty() {
            std::thread::yield_now();
        }
        let (sender, answer) = std::sync::mpsc::channel();
        let context = &context;
        scope.spawn(move || sender.send(context.wait(number, Duration::MAX)));
        let answer = answer.recv_timeout(Duration::from_secs(60));
        drop(held);
        worker.join().unwrap()?;
        ensure!(answer??);
        Ok(())
    })
}

fn the_host_allocates() -> Result<()> {
    let _turn = tap::listen(note)?;
    let allocator = Allocator::new(host::gpu());
    {
        let (sketch, context) = (lookup(), borrow(Some(allocator.to_abi()), Some(queue_of(host::gpu())))?);
        ensure!(sketch.run_on(&context, "")?[0].bytes() == bytemuck::bytes_of(&[9, 81]));
        let operation = context.prepare_forced(&long_sum(), WITH_COUNTERS)?;
        let (input, output) =
            (context.upload(bytemuck::cast_slice(&vec![2f32; LENGTH]))?, context.allocate(4)?);
        context.run(&[&operation.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?])?;
        ensure!(output.download()? == (2.0 * LENGTH as f32).to_le_bytes());
        ensure!(allocator.living.load(Relaxed) > 0);
    }
    let own = calls(&["vkAllocateMemory", "vkMapMemory"]);
    ensure!(own.is_empty(), "the plugin has called {own:?}");
    ensure!(allocator.seen.lock().unwrap().len() == 3, "not every residence was asked for");
    ensure!(allocator.living.load(Relaxed) == 0, "some memory was not given back");
    Ok(())
}

fn an_allocator_fails() -> Result<()> {
    type Spoil = fn(&mut abi::Allocation) -> u32;
    let _turn = tap::listen(note)?;
    let allocator = Allocator::new(host::gpu());
    let context = borrow(Some(allocator.to_abi()), None)?;
    let faults: [(Spoil, &str); 4] = [
        (|_| 1, "has refused"),
        (|given| u32::from(take(&mut given.memory) == 0), "no `memory`"),
        (|given| u32::from(std::mem::replace(&mut given.offset, 1) == 0), "`alignment`"),
        (|given| u32::from(take(&mut given.mapped).is_null()), "not `mapped`"),
    ];
    for (spoil, words) in faults {
        *allocator.spoil.lock().unwrap() = spoil;
        refused(lookup().load(&context, ""), &["the host's allocator", words])?;
        ensure!(allocator.living.load(Relaxed) == 0, "memory is left after `{words}`");
    }
    *allocator.spoil.lock().unwrap() = |_| 0;
    lookup().load(&context, "")?;
    refused(borrow(Some(abi::Allocator { release: None, ..allocator.to_abi() }), None), &["`release`"])
}

/// As in Godot: the host's frames and the plugin's submissions take turns on one queue, and nobody waits in between.
fn frames_on_the_hosts_queue() -> Result<()> {
    const FRAMES: u64 = 6;
    let _turn = tap::listen(note)?;
    let (gpu, context) = (host::gpu(), borrow(None, Some(queue_of(host::gpu())))?);
    let operation = context.prepare(&long_sum())?;
    let slots = [Slot::Input, Slot::Output, Slot::Scratch];
    let buffers = slots.map(|slot| gpu.buffer(operation.bytes(slot).unwrap()).unwrap());
    let mut results = buffer_of(&[-1f32; FRAMES as usize]);
    // SAFETY: the buffers outlive the last wait.
    let binding = unsafe {
        operation.bind_host(&Vec::from_iter(slots.into_iter().zip(buffers.iter().map(host::whole))))
    }?;
    let mut frames = Vec::new();
    for number in 1..=FRAMES {
        let [before, after] = [(); 2].map(|()| gpu.frame().unwrap());
        // SAFETY: each frame is recording, and all outlives the last wait.
        unsafe {
            before.begin().unwrap();
            gpu.device.cmd_fill_buffer(
                before.commands,
                buffers[0].raw,
                0,
                vk::WHOLE_SIZE,
                (number as f32).to_bits(),
            );
            before.submit().unwrap();
            ensure!(context.submit(&[&binding])? == number);
            after.begin().unwrap();
            let copy = vk::BufferCopy { src_offset: 0, dst_offset: 4 * (number - 1), size: 4 };
            gpu.device.cmd_copy_buffer(after.commands, buffers[1].raw, results.raw, &[copy]);
            after.barrier((Stage::TRANSFER, Access::TRANSFER_WRITE), (Stage::HOST, Access::HOST_READ));
            after.submit().unwrap();
        }
        frames.extend([before, after]);
    }
    ensure!(context.wait(FRAMES, Duration::MAX)? && context.wait(1, Duration::ZERO)?);
    frames.iter().for_each(|frame| frame.wait().unwrap());
    ensure!(results.contents::<f32>() == [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|value| value * LENGTH as f32));
    ensure!(calls(&["vkQueue", "a use"]) == ["vkQueueSubmit"; FRAMES as usize]);
    // SAFETY: it is waited for at once.
    ensure!(context.wait(unsafe { context.submit(&[&binding]) }?, Duration::MAX)?);
    ensure!(calls(CREATING).is_empty(), "a warm submission has created something");
    refused(context.wait(FRAMES + 2, Duration::ZERO), &["no submission 8", "the last was 7"])
}

/// While this holds, the plugin waits for every fence in vain. A queue cannot really be stalled in Vulkan 1.1: the
/// host may not set an event that submitted work waits for.
static IS_STALLED: AtomicBool = AtomicBool::new(false);

fn note_or_stall(name: &'static str, call: &dyn Fn() -> vk::Result) -> vk::Result {
    if name == "vkWaitForFences" && IS_STALLED.load(Relaxed) { vk::Result::TIMEOUT } else { note(name, call) }
}

fn submitting_does_not_wait() -> Result<()> {
    let _turn = tap::listen(note_or_stall)?;
    let context = borrow(None, Some(queue_of(host::gpu())))?;
    // SAFETY: there is no binding, and so no memory to keep.
    let number = unsafe { context.submit(&[]) }?;
    let made = calls(&["vkQueue", "vkWait", "vkDeviceWait"]);
    ensure!(made == ["vkQueueSubmit"], "{made:?}");
    IS_STALLED.store(true, Relaxed);
    let is_done_early = context.wait(number, Duration::from_millis(1));
    IS_STALLED.store(false, Relaxed);
    ensure!(!is_done_early?, "it is done before its fence");
    ensure!(context.wait(number, Duration::MAX)?, "it is not done after its fence");
    Ok(())
}

/// The plugin cannot see the host's work on its buffers, so it must neither put an upload off nor read ahead.
fn transfers_beside_the_hosts_work() -> Result<()> {
    let _turn = tap::listen(note)?;
    let context = borrow(None, Some(queue_of(host::gpu())))?;
    let (buffer, mut copy) = (context.upload(&[1, 2, 3, 4])?, buffer_of(&[0u8; 4]));
    let HostMemory::Buffer { handle, .. } = buffer.host_memory()? else { unreachable!() };
    let (raw, region) = (vk::Buffer::from_raw(handle), vk::BufferCopy::default().size(4));
    frame(|gpu, commands| {
        // SAFETY: the command buffer is recording, and is waited for.
        unsafe { gpu.device.cmd_copy_buffer(commands, raw, copy.raw, &[region]) };
        Ok(())
    })?;
    ensure!(copy.contents::<u8>() == [1, 2, 3, 4] && buffer.download()? == [1, 2, 3, 4]);
    context.run(&[])?;
    frame(|gpu, commands| {
        // SAFETY: as above.
        unsafe { gpu.device.cmd_fill_buffer(commands, raw, 0, 4, 0x0707_0707) };
        Ok(())
    })?;
    ensure!(buffer.download()? == [7; 4]);
    Ok(())
}

fn stages_on_the_hosts_queue() -> Result<()> {
    let _turn = tap::listen(note)?;
    let sketch = Sketch::single("NonZero", &[integers(Type::Int32, &[5], [0, 3, 0, 0, 8])], Vec::new());
    let found: Vec<Array> = sketch.run_on(&borrow(None, Some(queue_of(host::gpu())))?, "")?;
    ensure!(found[0].shape() == [1, 2] && found[0].bytes() == bytemuck::bytes_of(&[1i64, 4]));
    Ok(())
}

fn submissions_on_the_plugins_own_device() -> Result<()> {
    let operation = context().prepare(&long_sum())?;
    let (input, output) = (context().allocate(4 * LENGTH as u64)?, context().allocate(4)?);
    let binding = operation.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?;
    for value in [1f32, 3.0] {
        input.write(0, bytemuck::cast_slice(&vec![value; LENGTH]))?;
        // SAFETY: the download comes after it, and waits.
        unsafe { context().submit(&[&binding]) }?;
        ensure!(output.download()? == (value * LENGTH as f32).to_le_bytes());
    }
    // SAFETY: each is refused.
    unsafe {
        refused(cpu().submit(&[]), &["the CPU has no queue"])?;
        refused(host::context().submit(&[]), &["`queue` in the VkrVulkanDevice"])?;
        refused(host::context().submit(&[&binding]), &["another context"])
    }
}

fn a_wrong_queue() -> Result<()> {
    let _turn = tap::listen(note)?;
    let queue = queue_of(host::gpu());
    refused(borrow(None, Some(abi::Queue { family: 99, ..queue })), &["no queue family 99"])?;
    refused(borrow(None, Some(abi::Queue { queue: std::ptr::null_mut(), ..queue })), &["`queue` is null"])?;
    refused(borrow(None, Some(abi::Queue { unlock: None, ..queue })), &["`unlock`"])?;
    refused(borrow(None, Some(abi::Queue { size: 0, ..queue })), &["sizeof(VkrQueue)"])
}

pub fn add(suite: &mut Suite) {
    suite.add("render_graphs/an_operator_binds_without_creating", an_operator_binds_without_creating);
    suite.add("render_graphs/a_model_binds_without_creating", a_model_binds_without_creating);
    suite.add("render_graphs/a_run_reports_only_its_own_faults", a_run_reports_only_its_own_faults);
    suite.add("render_graphs/polling_under_the_hosts_lock", polling_under_the_hosts_lock);
    suite.add("render_graphs/the_host_allocates", the_host_allocates);
    suite.add("render_graphs/an_allocator_fails", an_allocator_fails);
    suite.add("render_graphs/frames_on_the_hosts_queue", frames_on_the_hosts_queue);
    suite.add("render_graphs/submitting_does_not_wait", submitting_does_not_wait);
    suite.add("render_graphs/transfers_beside_the_hosts_work", transfers_beside_the_hosts_work);
    suite.add("render_graphs/stages_on_the_hosts_queue", stages_on_the_hosts_queue);
    suite.add("render_graphs/submissions_on_the_plugins_own_device", submissions_on_the_plugins_own_device);
    suite.add("render_graphs/a_wrong_queue", a_wrong_queue);
}
