//! The C table, called as a careless or an old host would call it.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each call passes null or what the ABI asks for")]

use std::ffi::CStr;
use std::mem::offset_of;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use ash::vk::Handle;
use vkreduce_api::abi::{self, Versioned};
use vkreduce_api::{Descriptor, HostMemory, Operator, Slot, Status, Type, View};

use crate::harness::{Suite, context, host, options, plugin, refused};

fn fails(status: Status, wanted: Status, word: &str) -> Result<()> {
    let message = unsafe { CStr::from_ptr((plugin().table().last_error)()) }.to_string_lossy();
    ensure!(
        status == wanted && message.contains(word),
        "got {status:?} and `{message}`, for {wanted:?} and `{word}`"
    );
    Ok(())
}

fn null_pointers() -> Result<()> {
    let (table, invalid) = (plugin().table(), Status::InvalidArgument);
    unsafe {
        fails((table.create_context)(null(), &mut null_mut()), invalid, "VkrContextInfo")?;
        fails((table.create_context)(&abi::ContextInfo::blank(), null_mut()), invalid, "null")?;
        fails((table.supports)(null(), null()), invalid, "VkrDescriptor")?;
        fails(
            (table.supports)(null(), &abi::Descriptor { view_count: 1, ..abi::Descriptor::blank() }),
            invalid,
            "VkrView",
        )?;
        fails((table.prepare)(null(), &abi::Descriptor::blank(), &mut null_mut()), invalid, "context")?;
        fails((table.prepare_nne)(null(), null(), &mut null_mut()), invalid, "null")?;
        fails((table.warm)(null(), null(), 0, 1, 1), invalid, "null")?;
        fails((table.slot_info)(null(), 0, &mut abi::SlotInfo::blank()), invalid, "operation")?;
        fails((table.bind)(null(), null(), 0, &mut null_mut()), invalid, "operation")?;
        fails((table.record)(null(), null_mut()), invalid, "command_buffer")?;
        fails((table.operator_info)(0, null_mut()), invalid, "VkrOperatorInfo")?;
        fails((table.list_devices)(None, null_mut()), invalid, "visit")?;
        fails(
            (table.wanted_features)(&abi::VulkanDevice::blank(), &mut 0),
            invalid,
            "get_instance_proc_addr",
        )?;
        (table.destroy_context)(null_mut());
        (table.destroy_operation)(null_mut());
        (table.destroy_binding)(null_mut());
        ensure!(
            (table.extension)(null()).is_null()
                && (table.extension)(c"vkreduce.runtime/9".as_ptr()).is_null()
        );
    }
    Ok(())
}

fn versions() -> Result<()> {
    let table = plugin().table();
    let newer = abi::ContextInfo { abi_version: abi::VKR_ABI_VERSION + 1, ..abi::ContextInfo::blank() };
    unsafe {
        fails((table.create_context)(&newer, &mut null_mut()), Status::WrongVersion, "version 2")?;
        fails(
            (table.create_context)(&abi::ContextInfo { size: 0, ..newer }, &mut null_mut()),
            Status::InvalidArgument,
            "sizeof",
        )?;
        // A host of a later release, with a field that this plugin lacks.
        let longer = [abi::ContextInfo { size: size_of_val(&newer) as u32 + 8, ..newer }, newer];
        fails((table.create_context)(longer.as_ptr(), &mut null_mut()), Status::Unsupported, "newer plugin")
    }
}

/// The fields past each struct's stated size hold nonsense, which must be neither read nor written.
fn shorter_structs() -> Result<()> {
    let (table, device, shape) = (plugin().table(), host::device_of(host::gpu()).to_abi(), [6, 5]);
    let device = abi::VulkanDevice {
        size: offset_of!(abi::VulkanDevice, pipeline_cache) as u32,
        pipeline_cache: 77,
        ..device
    };
    let info = abi::ContextInfo {
        abi_version: abi::VKR_ABI_VERSION,
        vulkan: &device,
        cache_bytes: 77,
        ..abi::ContextInfo::blank()
    };
    let info = abi::ContextInfo { size: offset_of!(abi::ContextInfo, log) as u32, ..info };
    let view = abi::View {
        dtype: Type::Float32 as u32,
        rank: 2,
        shape: shape.as_ptr(),
        layout: 77,
        ..abi::View::blank()
    };
    let view = abi::View { size: offset_of!(abi::View, strides) as u32, ..view };
    let descriptor = abi::Descriptor {
        views: &view,
        view_count: 1,
        axes: &1,
        axis_count: 1,
        flags: !0,
        ..abi::Descriptor::blank()
    };
    let descriptor = abi::Descriptor { size: offset_of!(abi::Descriptor, flags) as u32, ..descriptor };
    let mut output = abi::SlotInfo {
        size: offset_of!(abi::SlotInfo, alignment) as u32,
        rank: 77,
        ..abi::SlotInfo::blank()
    };
    let (mut context, mut operation) = (null_mut(), null_mut());
    unsafe {
        ensure!((table.create_context)(&info, &mut context) == Status::Ok);
        ensure!((table.prepare)(context, &descriptor, &mut operation) == Status::Ok);
        // In any order.
        (table.destroy_context)(context);
        ensure!((table.slot_info)(operation, Slot::Output as u32, &mut output) == Status::Ok);
        (table.destroy_operation)(operation);
    }
    ensure!((output.bytes, output.rank) == (24, 77), "{output:?}");
    Ok(())
}

fn wrong_memory() -> Result<()> {
    let operation = host::context().prepare(&Descriptor::new(
        Operator::Sum,
        View::dense(Type::Float32, &[8, 16]),
        &[1],
    ))?;
    let buffer = host::gpu().buffer(4096).map_err(anyhow::Error::from_boxed)?;
    let range = |offset, bytes| HostMemory::Buffer { handle: buffer.raw.as_raw(), offset, bytes };
    let bind =
        |input, output| unsafe { operation.bind_host(&[(Slot::Input, input), (Slot::Output, output)]) };
    bind(range(0, 512), range(1024, 32))?;
    refused(bind(range(0, 508), range(1024, 32)), &["Input", "too small", "512"])?;
    refused(bind(range(0, 512), range(1028, 32)), &["Output", "misaligned", "1028"])?;
    refused(bind(range(0, 512), range(256, 32)), &["overlaps"])?;
    refused(
        bind(HostMemory::Image { view: 1, layout: 1, width: 16, height: 8 }, range(0, 32)),
        &["must be a buffer"],
    )?;
    refused(unsafe { operation.bind_host(&[(Slot::Input, range(0, 512))]) }, &["Output needs memory"])?;
    refused(host::context().allocate(16), &["plugin's own"])
}

fn wrong_descriptors() -> Result<()> {
    let floats = |shape: &[i64]| View::dense(Type::Float32, shape);
    let sum = |view, axes: &[i64]| Descriptor::new(Operator::Sum, view, axes);
    let cases: [(Descriptor, &[&str]); 9] = [
        (sum(floats(&[2, 3, 4]), &[4]), &["axis 4", "[2, 3, 4]", "-3 to 2"]),
        (sum(floats(&[2, -3]), &[0]), &["negative"]),
        (sum(floats(&[1; 17]), &[0]), &["rank 17", "16"]),
        (sum(floats(&[1 << 40, 1 << 40]), &[0]), &["too large"]),
        (sum(floats(&[4]).strided(&[-1], 2), &[0]), &["before its memory"]),
        (sum(floats(&[2, 3]), &[0]).with(Slot::Output, floats(&[2])), &["[2]", "[3]"]),
        (sum(floats(&[2, 3]), &[0]).with(Slot::Output, floats(&[3]).strided(&[0], 0)), &["overlap"]),
        (sum(floats(&[2, 3]), &[0]).with(Slot::Weights, floats(&[2])), &["broadcast"]),
        (Descriptor::new(Operator::LogSum, View::dense(Type::Int32, &[2]), &[0]), &["int32", "float32"]),
    ];
    cases.iter().try_for_each(|(descriptor, words)| {
        refused(plugin().supports(descriptor), words)?;
        refused(context().prepare(descriptor), words)
    })
}

pub fn add(suite: &mut Suite) {
    suite.add("abi/null_pointers", null_pointers);
    suite.add("abi/versions", versions);
    suite.add("abi/shorter_structs", shorter_structs);
    suite.add("abi/wrong_memory", wrong_memory);
    suite.add("abi/wrong_descriptors", wrong_descriptors);
    suite.add("abi/float64_without_the_feature", || {
        refused(
            host::context().prepare(&Descriptor::new(Operator::Sum, View::dense(Type::Float64, &[4]), &[0])),
            &["shaderFloat64"],
        )
    });
    suite.add("abi/no_such_device", || {
        let mut options = options();
        options.device = Some("vulkan:99".into());
        refused(plugin().create_context(options), &["vulkan:99", "vulkan:0"])
    });
}
