//! The Rust loader, on plugins whose tables are shorter or longer than its own.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each table holds as many bytes as it states")]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;

use anyhow::{Result, ensure};
use vkreduce_api::abi::Versioned;
use vkreduce_api::{Context, ContextOptions, Descriptor, Operator, Plugin, Slot, Status, Type, View, abi};

use crate::harness::{Suite, plugin, refused};

thread_local! {
    static TABLE: Cell<*const abi::Plugin> = const { Cell::new(std::ptr::null()) };
    static RUNTIME: Cell<*const abi::Runtime> = const { Cell::new(std::ptr::null()) };
}

/// A table as a release with another size would have it. Calling anything past the bytes of `table`, or past `size`,
/// would crash.
fn resized<T: Copy>(table: &T, size: usize) -> *const T {
    let words = Box::leak(Box::new([usize::MAX; 128])).as_mut_ptr();
    unsafe {
        words.cast::<u8>().copy_from((&raw const *table).cast(), size.min(size_of::<T>()));
        words.cast::<u32>().write(size as u32);
    }
    words.cast()
}

extern "C" fn entry() -> *const abi::Plugin {
    TABLE.get()
}

/// The real plugin, with these sizes for its table and its runtime extension.
fn plugin_with(table_size: usize, runtime_size: usize) -> vkreduce_api::Result<Plugin> {
    unsafe extern "C" fn extension(name: *const c_char) -> *const c_void {
        let is_runtime = unsafe { CStr::from_ptr(name) } == abi::VKR_EXTENSION_RUNTIME;
        if is_runtime { RUNTIME.get().cast() } else { std::ptr::null() }
    }
    let real = plugin().table();
    let runtime = unsafe { &*(real.extension)(abi::VKR_EXTENSION_RUNTIME.as_ptr()).cast::<abi::Runtime>() };
    TABLE.set(resized(&abi::Plugin { extension, ..*real }, table_size));
    RUNTIME.set(resized(runtime, runtime_size));
    unsafe { Plugin::from_entry(entry) }
}

fn cpu_of(plugin: &Plugin) -> Result<Context> {
    let mut options = ContextOptions::default();
    options.device = Some("cpu".into());
    Ok(plugin.create_context(options)?)
}

fn sum() -> Descriptor {
    Descriptor::new(Operator::Sum, View::dense(Type::Uint8, &[2, 2]), &[1])
}

fn runs_a_sum(context: &Context) -> Result<()> {
    let (input, output) = (context.upload(&[1, 2, 3, 4])?, context.allocate(2)?);
    context.run(&[&context.prepare(&sum())?.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?])?;
    ensure!(output.download()? == [3, 7]);
    Ok(())
}

fn longer() -> Result<()> {
    runs_a_sum(&cpu_of(&plugin_with(size_of::<abi::Plugin>() + 24, size_of::<abi::Runtime>() + 8)?)?)
}

fn shorter() -> Result<()> {
    // Half of an entry counts as none of it.
    for spare in [0, 4] {
        let sizes = [offset_of!(abi::Plugin, execute), offset_of!(abi::Runtime, save_cache)];
        let context = cpu_of(&plugin_with(sizes[0] + spare, sizes[1] + spare)?)?;
        runs_a_sum(&context)?;
        refused(context.save_cache(), &["too old", env!("CARGO_PKG_VERSION")])?;
        let operation = context.prepare(&sum())?;
        refused(
            operation.execute(&[(Slot::Input, &[0; 4])], &mut [(Slot::Output, &mut [0; 2])]),
            &["too old"],
        )?;
        // The plugin's own failures still have their own messages.
        let too_deep = Descriptor::new(Operator::Sum, View::dense(Type::Uint8, &[1; 17]), &[0]);
        refused(context.prepare(&too_deep), &["rank 17"])?;
    }
    Ok(())
}

fn too_short() -> Result<()> {
    refused(plugin_with(8, 8), &["8 bytes", "the least"])?;
    refused(
        cpu_of(&plugin_with(size_of::<abi::Plugin>(), 8)?)?.allocate(4),
        &["vkreduce.runtime/1", "too short"],
    )
}

/// The first release's VkrDeviceInfo ended before `largest_buffer`.
fn listed_devices() -> Result<()> {
    unsafe extern "C" fn list_devices(
        visit: Option<unsafe extern "C" fn(*mut c_void, *const abi::DeviceInfo)>,
        user: *mut c_void,
    ) -> Status {
        let info = abi::DeviceInfo { memory: 5, largest_buffer: 7, ..abi::DeviceInfo::blank() };
        for size in [offset_of!(abi::DeviceInfo, largest_buffer), size_of_val(&info) + 8] {
            unsafe { visit.unwrap()(user, resized(&info, size)) };
        }
        Status::Ok
    }
    TABLE.set(resized(&abi::Plugin { list_devices, ..*plugin().table() }, size_of::<abi::Plugin>()));
    let devices = unsafe { Plugin::from_entry(entry) }?.devices()?;
    let sizes = Vec::from_iter(devices.iter().map(|device| [device.memory, device.largest_buffer]));
    ensure!(sizes == [[5, 0], [5, 7]], "{sizes:?}");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.add("tables/longer", longer);
    suite.add("tables/shorter", shorter);
    suite.add("tables/too_short", too_short);
    suite.add("tables/listed_devices", listed_devices);
}
