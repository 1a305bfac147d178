//! Buffer addresses, on a device that a host lends and on the plugin's own.

use anyhow::{Context as _, Result, ensure};
use ash::vk::{self, Handle};
use vkreduce_api::abi::VKR_FEATURE_BUFFER_ADDRESSES;
use vkreduce_api::{Descriptor, Features, HostDevice, HostMemory, Operator, Slot, Type, View};

use crate::harness::{Case, Skip, Suite, context, host, logger, plugin, reals, refused};

const FEATURES: Features = Features(VKR_FEATURE_BUFFER_ADDRESSES);
const LENGTH: usize = 100_001;

/// The bytes of the one buffer that each of the input, the output and the scratch has.
const PART: u64 = 1 << 20;

fn need_addresses() -> Result<()> {
    let gpu = host::gpu();
    // SAFETY: these only read.
    let (limits, extensions) = unsafe {
        let properties = gpu.instance.get_physical_device_properties(gpu.physical);
        (properties.limits, gpu.instance.enumerate_device_extension_properties(gpu.physical)?)
    };
    let name = Ok(ash::khr::buffer_device_address::NAME);
    let offered = extensions.iter().any(|extension| extension.extension_name_as_c_str() == name);
    ensure!(
        offered && limits.max_push_constants_size >= 224,
        Skip("the device has no buffer addresses, or too few push constants for them".into())
    );
    Ok(())
}

/// Has `record` record its work on a mapped buffer of three parts, and gives the words of the buffer afterwards.
///
/// # Safety
/// The device has addresses, and a queue of family 0.
unsafe fn run<T>(
    device: &ash::Device,
    input: &[f32],
    record: impl FnOnce(vk::Buffer, vk::CommandBuffer) -> Result<T>,
) -> Result<Vec<f32>> {
    use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Memory};
    // SAFETY: each object is the device's, and is destroyed after the wait.
    unsafe {
        let info =
            vk::BufferCreateInfo::default().usage(Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS);
        let buffer = device.create_buffer(&info.size(3 * PART), None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).push_next(&mut flags);
        let kind = host::gpu().memory_type(needs, Memory::HOST_VISIBLE | Memory::HOST_COHERENT);
        let memory =
            device.allocate_memory(&info.memory_type_index(kind.context("no memory type")?), None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        let mapped = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast::<f32>();
        mapped.add(PART as usize / 4).copy_from(input.as_ptr(), input.len());

        let pool = device.create_command_pool(&Default::default(), None)?;
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?;
        device.begin_command_buffer(commands[0], &Default::default())?;
        let _recorded = record(buffer, commands[0])?;
        let done = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (before, after) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        device.cmd_pipeline_barrier(commands[0], before, after, Default::default(), &[done], &[], &[]);
        device.end_command_buffer(commands[0])?;
        let submission = vk::SubmitInfo::default().command_buffers(&commands);
        device.queue_submit(device.get_device_queue(0, 0), &[submission], vk::Fence::null())?;
        device.device_wait_idle()?;

        let words = std::slice::from_raw_parts(mapped, 3 * PART as usize / 4).to_vec();
        device.destroy_command_pool(pool, None);
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
        Ok(words)
    }
}

fn ranges_of_one_buffer() -> Result<()> {
    need_addresses()?;
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let (core, extensions) = (
        vk::PhysicalDeviceFeatures::default().shader_int16(true),
        [ash::khr::buffer_device_address::NAME.as_ptr()],
    );
    let mut addresses = vk::PhysicalDeviceBufferDeviceAddressFeatures::default().buffer_device_address(true);
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&core);
    let info = info.enabled_extension_names(&extensions).push_next(&mut addresses);
    let input: Vec<f32> = (0..2 * LENGTH).map(|index| (1 + index / LENGTH) as f32).collect();
    // SAFETY: the device has what is asked for, and outlives the context; `run` keeps the binding until it has waited.
    let words = unsafe {
        let device = host::gpu().instance.create_device(host::gpu().physical, &info, None)?;
        let lent = HostDevice {
            device: device.handle().as_raw(),
            features: FEATURES,
            ..host::device_of(host::gpu())
        };
        let words = run(&device, &input, |buffer, commands| {
            let context = plugin().borrow_device(&lent, Some(logger(|_| ())))?;
            ensure!(context.device()?.features == FEATURES);
            let view = View::dense(Type::Float32, &[2, LENGTH as i64]);
            let operation = context.prepare(&Descriptor::new(Operator::Sum, view, &[1]))?;
            let part =
                |index| HostMemory::Buffer { handle: buffer.as_raw(), offset: index * PART, bytes: PART };
            let binding = operation.bind_host(&[
                (Slot::Scratch, part(0)),
                (Slot::Input, part(1)),
                (Slot::Output, part(2)),
            ])?;
            binding.record(commands.as_raw())?;
            Ok(binding)
        });
        device.destroy_device(None);
        words?
    };
    let sums = &words[PART as usize / 2..][..2];
    ensure!(sums == [LENGTH as f32, 2.0 * LENGTH as f32], "{sums:?}");
    Ok(())
}

fn named_but_not_enabled() -> Result<()> {
    need_addresses()?;
    let lent = HostDevice { features: FEATURES, ..host::device_of(host::gpu()) };
    // SAFETY: the handles are valid, and nothing is made of them.
    unsafe {
        ensure!(!plugin().wanted_features(&lent)?.has(VKR_FEATURE_BUFFER_ADDRESSES));
        refused(plugin().borrow_device(&lent, None), &["VKR_FEATURE_BUFFER_ADDRESSES"])
    }
}

/// With one lane to a group, all invocations read the same scale at once. The second reading goes backwards, so an iteration of
/// its loop after the last would read the scale of a negative step, gigabytes away.
fn shared_by_all_invocations() -> Result<()> {
    ensure!(
        context().device()?.features.has(FEATURES.0),
        Skip("the device does not use buffer addresses".into())
    );
    let ramp = |shape: &[i64]| reals(Type::Float32, shape, |index| index as f64);
    let mut case =
        Case::new(Operator::GroupNormalization, ramp(&[3, 6, 3]), &[]).with(Slot::Scale, ramp(&[6]));
    case.descriptor.groups = 1;
    case.forced("lanes=1,tile_steps=3").check()
}

pub fn add(suite: &mut Suite) {
    suite.add("addresses/ranges_of_one_buffer", ranges_of_one_buffer);
    suite.add("addresses/named_but_not_enabled", named_but_not_enabled);
    suite.add("addresses/shared_by_all_invocations", shared_by_all_invocations);
}
