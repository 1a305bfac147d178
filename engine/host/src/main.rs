//! The `vkreduce` command: a small host engine, which reaches the kernels only through the plugin's ABI.

#![deny(unsafe_code)]

mod allocator;
mod arguments;
mod bench;
mod inspect;
mod job;
mod model;
mod operators;
mod print;
mod reduce;
mod run;
mod session;
mod stream;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use arguments::{Arguments, Command, Subject};
use clap::Parser;
use session::Session;
use vkreduce_api::{DeviceKind, Plugin, abi};

#[global_allocator]
static ALLOCATOR: allocator::ExitsWhenFull = allocator::ExitsWhenFull;

fn devices(plugin: &Plugin, out: &mut impl Write) -> Result<()> {
    for device in plugin.devices()? {
        if device.kind == DeviceKind::Cpu {
            writeln!(out, "{:<8}  {}", device.selector, device.name)?;
            continue;
        }
        let features = [
            (abi::VKR_FEATURE_FLOAT64, ", float64"),
            (abi::VKR_FEATURE_STORAGE_16BIT, ", 16-bit storage"),
            (abi::VKR_FEATURE_COOPERATIVE_MATRIX, ", cooperative matrices"),
        ];
        let features: String =
            features.iter().filter(|(bit, _)| device.features.has(*bit)).map(|(_, name)| *name).collect();
        let kind = if device.kind == DeviceKind::Gpu { "GPU" } else { "software" };
        let (gibibytes, subgroup) = (device.memory as f64 / f64::from(1 << 30), device.subgroup_size);
        writeln!(
            out,
            "{}  {} ({kind}, {gibibytes:.1} GiB, subgroups of {subgroup}{features})",
            device.selector, device.name
        )?;
    }
    Ok(())
}

fn execute(Arguments { common, command }: &Arguments) -> Result<()> {
    let (plugin, out) = (session::load_plugin(common)?, &mut std::io::stdout().lock());
    let session = Session::new(plugin.clone(), common);
    match command {
        Command::Run(arguments) => run::run(&session, arguments, out),
        Command::Reduce(arguments) => reduce::reduce(&session, arguments, out),
        Command::Explain(arguments) => match &arguments.subject {
            Subject::Operator(operator) => reduce::explain(&session, *operator, arguments, out),
            Subject::Model(path) => model::explain(&session, path, arguments, out),
        },
        Command::Inspect(arguments) => inspect::inspect(arguments, out),
        Command::Example => reduce::example(&session, out),
        Command::Devices => devices(&plugin, out),
        Command::Bench(arguments) => bench::bench(&session, arguments, out),
    }?;
    out.flush()?;
    session.finish()
}

fn main() -> ExitCode {
    match execute(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading has all that they want.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            print::note(format_args!("vkreduce: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
