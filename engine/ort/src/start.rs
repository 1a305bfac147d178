//! Starts a device. A driver takes 0.2 s for that, about as long as ONNX Runtime takes to read a small model, so the first
//! device of a process may be started meanwhile.

use std::io::Write;
use std::sync::Mutex;

use vkreduce_api::{Context, ContextOptions, Device, DeviceKind, LogLevel, Plugin, Result};
use vkreduce_cache::CacheFile;

use crate::device::lock;

/// A context, and where its pipelines are kept.
pub struct Started {
    pub context: Context,
    pub cache: CacheFile,
}

/// The first Vulkan device of the process.
enum First {
    NotStarted,
    /// By the name of a Vulkan device, or as "auto".
    Wanted(String),
    Early(Started),
    /// "auto" found none, and need not look again for each session.
    NoGpu,
    InUse,
}

static FIRST: Mutex<First> = Mutex::new(First::NotStarted);

pub fn plugin() -> Result<Plugin> {
    unsafe { Plugin::from_entry(vkreduce_plugin::vkreduce_plugin_entry) }
}

/// VKREDUCE_VALIDATE turns on Vulkan's validation layer, whose messages go to stderr. VKREDUCE_RESTRICT makes a Vulkan
/// device look poorer, for the benchmark.
fn start_now(plugin: &Plugin, name: &str) -> Result<Started> {
    let (mut options, cache) = (ContextOptions::default(), CacheFile::of(name));
    options.device = Some(name.into());
    options.cache = cache.read();
    options.restrict = std::env::var("VKREDUCE_RESTRICT").ok().filter(|_| name != "cpu");
    options.validate = std::env::var_os("VKREDUCE_VALIDATE").is_some();
    options.log = Some(Box::new(|level, message| {
        if level != LogLevel::Info {
            _ = std::io::stderr().write_all(format!("vkreduce: {message}\n").as_bytes());
        }
    }));
    Ok(Started { context: plugin.create_context(options)?, cache })
}

/// Names the device to start early. Its cache file then has this name, whichever thread gets to start it.
pub fn want(name: &str) {
    let mut first = lock(&FIRST);
    if matches!(*first, First::NotStarted) {
        *first = First::Wanted(name.into());
    }
}

/// Starts the device that is wanted, unless that has been done. If it fails, a session tries again and has the error.
pub fn start_wanted() {
    let mut first = lock(&FIRST);
    let First::Wanted(name) = &*first else { return };
    let is_the_cpu = |context: &Context| context.device().is_ok_and(|device| device.kind == DeviceKind::Cpu);
    *first = match plugin().and_then(|plugin| start_now(&plugin, name)) {
        Ok(started) if is_the_cpu(&started.context) => First::NoGpu,
        Ok(started) => First::Early(started),
        Err(_) => First::NotStarted,
    };
}

/// Takes the context that was started early, if that is the device's.
pub fn start(plugin: &Plugin, device: &Device) -> Result<Started> {
    let first = (device.kind != DeviceKind::Cpu).then(|| {
        start_wanted();
        std::mem::replace(&mut *lock(&FIRST), First::InUse)
    });
    match first {
        Some(First::Early(early))
            if early.context.device().is_ok_and(|own| own.selector == device.selector) =>
        {
            Ok(early)
        }
        _ => start_now(plugin, &device.selector),
    }
}
