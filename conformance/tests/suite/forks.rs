//! A process that forks after it has used the plugin.

use anyhow::{Result, ensure};
use vkreduce_api::{Binding, Buffer, Context, Descriptor, Operator, Slot, Type, View};

use crate::harness::{Suite, options, plugin, refused};

/// Long enough to use the threads of the CPU.
const LENGTH: usize = 1 << 22;

fn sum() -> Descriptor {
    Descriptor::new(Operator::Sum, View::dense(Type::Float32, &[LENGTH as i64]), &[0])
}

/// A new context, a sum that has run on it, and the output of that.
pub fn sum_on_a_new_context() -> Result<(Context, Binding, Buffer)> {
    let mut options = options();
    options.threads = 4;
    let context = plugin().create_context(options)?;
    let (input, output) = (context.upload(bytemuck::cast_slice(&vec![1f32; LENGTH]))?, context.allocate(4)?);
    let binding = context.prepare(&sum())?.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?;
    context.run(&[&binding])?;
    ensure!(output.download()? == (LENGTH as f32).to_le_bytes(), "a wrong result");
    Ok((context, binding, output))
}

/// Fails if `work` fails or hangs in a child.
///
/// # Safety
/// The test runs alone.
unsafe fn in_a_child(work: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: by the caller's promise no other test holds a lock, and the child ends with `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it has no conditions. It ends a child that hangs.
        unsafe { libc::alarm(60) };
        let failed = work().inspect_err(|error| eprintln!("in the child: {error:#}")).is_err();
        // SAFETY: it has no conditions.
        unsafe { libc::_exit(failed.into()) }
    }
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let waited_for = unsafe { libc::waitpid(child, &mut status, 0) };
    ensure!(waited_for == child && status == 0, "the child's status is {status}");
    Ok(())
}

fn with_a_context() -> Result<()> {
    let (context, binding, output) = sum_on_a_new_context()?;
    // On these, a new context must be refused, and not hang.
    let name = context.device()?.name;
    let driver_cannot_fork = ["NVIDIA", "SwiftShader"].iter().any(|driver| name.contains(driver));
    // The child takes these out to drop them, and the parent keeps its own.
    let mut inherited = Some((context, binding, output));
    let work = || {
        let (context, binding, output) = inherited.take().unwrap();
        refused(context.run(&[&binding]), &["before a fork"])?;
        refused(output.download(), &["before a fork"])?;
        refused(context.supports(&sum()), &["before a fork"])?;
        drop((context, binding, output));
        match sum_on_a_new_context() {
            outcome @ Err(_) if driver_cannot_fork => refused(outcome, &["after a fork"]),
            outcome => outcome.map(drop),
        }
    };
    // SAFETY: the test runs alone.
    unsafe { in_a_child(work) }?;
    let (context, binding, _output) = inherited.unwrap();
    Ok(context.run(&[&binding]).map(drop)?)
}

/// A listing starts every driver, and must leave none behind that a child cannot use.
fn after_listing_devices() -> Result<()> {
    plugin().devices()?;
    // SAFETY: the test runs alone.
    unsafe { in_a_child(|| sum_on_a_new_context().map(drop)) }
}

fn after_the_last_context() -> Result<()> {
    drop(sum_on_a_new_context()?);
    // SAFETY: the test runs alone.
    unsafe { in_a_child(|| sum_on_a_new_context().map(drop)) }
}

pub fn add(suite: &mut Suite) {
    suite.add_alone("forks/with_a_context", with_a_context);
    suite.add_alone("forks/after_listing_devices", after_listing_devices);
    suite.add_alone("forks/after_the_last_context", after_the_last_context);
}
