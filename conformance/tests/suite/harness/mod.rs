//! What the suites share: the plugin and its context, and the rule that any validation message fails a test.

pub mod allocations;
mod case;
pub mod choices;
pub mod disguise;
#[path = "../../../../plugin-api/examples/frames/gpu.rs"]
pub mod gpu;
pub mod host;
pub mod memory;
pub mod model;
pub mod process;
pub mod services;
mod skip;
pub mod tap;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
pub use case::{Arrays, Case, is_a_reduction, random_array, reals, takes_one_axis};
use libtest_mimic::{Arguments, Completion, Trial};
pub use skip::Skip;
use vkreduce_api::{Context, ContextOptions, LogLevel, Logger, Plugin, Type, abi};

/// The conformance folder, in the checkout that the tests are run from or else the one they were built in.
pub fn folder() -> PathBuf {
    let here = Path::new("conformance");
    if here.join("cases").is_dir() { here } else { Path::new(env!("CARGO_MANIFEST_DIR")) }.into()
}

pub fn plugin_path() -> PathBuf {
    let name = format!("{}vkreduce_plugin{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    std::env::var_os("VKREDUCE_PLUGIN")
        .map_or_else(|| std::env::current_exe().unwrap().with_file_name(name), PathBuf::from)
}

pub fn plugin() -> &'static Plugin {
    // SAFETY: the file is the plugin that was just built.
    static PLUGIN: LazyLock<Plugin> = LazyLock::new(|| unsafe { Plugin::load(plugin_path()) }.unwrap());
    &PLUGIN
}

/// Keeps warnings and errors for the end of the test, and gives the rest to `inform`.
pub fn logger(inform: impl Fn(&str) + Send + Sync + 'static) -> Logger {
    Box::new(move |level, message| match level {
        LogLevel::Info => inform(message),
        _ => gpu::MESSAGES.lock().unwrap().push(message.into()),
    })
}

/// For the device under test.
pub fn options() -> ContextOptions {
    let mut options = ContextOptions::default();
    options.device = Some(std::env::var("VKREDUCE_TEST_DEVICE").unwrap_or("vulkan".into()));
    options.restrict = std::env::var("VKREDUCE_TEST_RESTRICT").ok();
    options.validate = true;
    options.log = Some(logger(|_| ()));
    options
}

/// The same, for a poorer device.
pub fn options_with(restriction: &str) -> ContextOptions {
    let mut options = options();
    options.restrict = Some(format!("{},{restriction}", options.restrict.unwrap_or_default()));
    options
}

/// The context that most tests share.
pub fn context() -> &'static Context {
    static CONTEXT: LazyLock<vkreduce_api::Result<Context>> =
        LazyLock::new(|| plugin().create_context(options()));
    CONTEXT.as_ref().unwrap()
}

/// The CPU, whichever device is under test.
pub fn cpu() -> &'static Context {
    static CPU: LazyLock<Context> = LazyLock::new(|| {
        let mut options = ContextOptions::default();
        options.device = Some("cpu".into());
        plugin().create_context(options).unwrap()
    });
    &CPU
}

/// Whether the device under test is the CPU back end, whose planner has no choices to force.
pub fn on_cpu() -> bool {
    options().device.as_deref() == Some("cpu")
}

/// Whether the device under test is real hardware.
pub fn on_a_gpu() -> bool {
    context().device().unwrap().kind == vkreduce_api::DeviceKind::Gpu
}

/// Skips the test on SwiftShader, which has this `fault`.
pub fn not_on_swiftshader(fault: &str) -> Result<()> {
    ensure!(!context().device()?.name.contains("SwiftShader"), Skip(format!("SwiftShader {fault}")));
    Ok(())
}

/// Whether the device under test takes a type.
pub fn has_type(dtype: Type) -> bool {
    dtype != Type::Float64 || context().device().unwrap().features.has(abi::VKR_FEATURE_FLOAT64)
}

/// Fails unless `result` is an error whose message holds each of `words`.
pub fn refused<T, E: std::fmt::Display>(result: Result<T, E>, words: &[&str]) -> Result<()> {
    let message =
        result.err().ok_or_else(|| anyhow!("it was accepted; wanted an error with {words:?}"))?.to_string();
    ensure!(words.iter().all(|word| message.contains(word)), "`{message}` lacks some of {words:?}");
    Ok(())
}

/// Skips the test on a device that does not take a type.
pub fn need_type(dtype: Type) -> Result<()> {
    if has_type(dtype) { Ok(()) } else { Err(Skip(format!("the device has no {dtype}")).into()) }
}

/// Skips the test on a device that lacks a feature which works on subgroups.
pub fn need_feature(feature: u32, name: &str) -> Result<()> {
    let device = context().device()?;
    let has_it = device.features.has(feature) && device.subgroup_size > 0;
    if has_it { Ok(()) } else { Err(Skip(format!("the device has no {name}")).into()) }
}

pub fn need_cooperative_matrices() -> Result<()> {
    need_feature(abi::VKR_FEATURE_COOPERATIVE_MATRIX, "cooperative matrices")
}

/// The variable that is set in a process which runs one test alone.
const ALONE: &str = "VKREDUCE_TEST_ALONE";

#[derive(Default)]
pub struct Suite(Vec<Trial>);

/// From the line that a run prints for a skipped test: `test NAME ... ignored (REASON)`.
fn reason_for_skipping(printed: &str) -> Option<&str> {
    printed.lines().find_map(|line| line.split_once("... ignored (")?.1.strip_suffix(')'))
}

impl Suite {
    pub fn add(&mut self, name: impl Into<String>, test: impl FnOnce() -> Result<()> + Send + 'static) {
        self.0.push(Trial::ignorable_test(name, move || {
            let outcome = test();
            let messages = std::mem::take(&mut *gpu::MESSAGES.lock().unwrap());
            match outcome.map_err(anyhow::Error::downcast::<Skip>) {
                _ if !messages.is_empty() => {
                    Err(format!("in this test or one beside it: {}", messages.join("\n")).into())
                }
                Ok(()) => Ok(Completion::Completed),
                Err(Ok(skip)) => Ok(Completion::ignored_with(skip)),
                Err(Err(error)) => Err(format!("{error:#}").into()),
            }
        }));
    }

    /// A test that runs in a process of its own.
    pub fn add_alone(&mut self, name: &'static str, test: impl FnOnce() -> Result<()> + Send + 'static) {
        if std::env::var_os(ALONE).is_some() {
            return self.add(name, test);
        }
        self.add(name, move || {
            let is_emulated = std::env::var_os("VKREDUCE_TEST_EMULATED").is_some();
            ensure!(
                !is_emulated,
                Skip("under an emulator, a process can neither be started nor measured".into())
            );
            process::Usage::now()?;
            let mut command = std::process::Command::new(std::env::current_exe()?);
            let output =
                command.args(["--exact", name]).env(ALONE, "1").env_remove("VKREDUCE_TEST_EVERY").output()?;
            let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if let Some(reason) = reason_for_skipping(&printed).filter(|_| output.status.success()) {
                return Err(Skip(reason.into()).into());
            }
            ensure!(output.status.success() && printed.contains(" 1 passed"), "{}: {printed}", output.status);
            Ok(())
        })
    }

    /// With VKREDUCE_TEST_EVERY=N/M, only every Mth test from the Nth on is there. With VKREDUCE_TEST_QUICK, a
    /// Vulkan device gets an eighth of the suites that compile a pipeline for each test.
    pub fn run(mut self) -> ExitCode {
        // It keeps the driver loaded: NVIDIA's fails after some thirty loads. A test that is alone may need no context yet.
        if std::env::var_os(ALONE).is_none() {
            context();
        }
        if std::env::var_os("VKREDUCE_TEST_QUICK").is_some() && !on_cpu() {
            let (slow, random) = (
                [
                    "hard/",
                    "alignment/",
                    "strides/",
                    "properties/",
                    "invariance/",
                    "partials/",
                    "images/",
                    "graphs/",
                    "faults/",
                    "waiting/",
                    "left_out/",
                    "models/onnx-node/",
                    "models/expanded/",
                ],
                &mut rand_pcg::Pcg64::new(1, 1),
            );
            self.0.retain(|test| {
                !slow.iter().any(|suite| test.name().starts_with(suite))
                    || rand::RngExt::random_ratio(random, 1, 8)
            });
        }
        let every = std::env::var("VKREDUCE_TEST_EVERY").unwrap_or("0/1".into());
        let (first, step) = every
            .split_once('/')
            .and_then(|(first, step)| Some((first.parse().ok()?, step.parse().ok()?)))
            .unwrap();
        libtest_mimic::run(&Arguments::from_args(), self.0.into_iter().skip(first).step_by(step).collect())
            .exit_code()
    }
}
