//! A long life in someone else's process: many threads, many operations, and many loads.

use anyhow::{Result, ensure};
use vkreduce_api::{Context, Descriptor, Operator, Plugin, Slot, Type, View};

use crate::harness::process::stays_flat;
use crate::harness::{Suite, context, host, on_cpu, options, plugin_path};

const LONGEST: usize = 600;

fn rows(operator: Operator, rows: usize, length: usize) -> Descriptor {
    Descriptor::new(operator, View::dense(Type::Float32, &[rows as i64, length as i64]), &[1])
}

/// Prepares, runs, checks and destroys one operation for each of `numbers`, whose shape follows from it.
fn operate(context: &Context, numbers: std::ops::Range<usize>) -> Result<()> {
    let input = context.upload(bytemuck::cast_slice(&[2f32; 7 * LONGEST]))?;
    let mut work = Vec::new();
    for number in numbers {
        let (operator, length) = ([Operator::Sum, Operator::Max][number % 2], 1 + number * 37 % LONGEST);
        let (operation, output) =
            (context.prepare(&rows(operator, 1 + number % 7, length))?, context.allocate(28)?);
        let expected = if operator == Operator::Sum { 2.0 * length as f32 } else { 2.0 };
        work.push((operation.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?, output, expected));
    }
    context.run(&work.iter().map(|(binding, ..)| binding).collect::<Vec<_>>())?;
    for (_, output, expected) in work.iter().step_by(25) {
        ensure!(output.download()?[..4] == expected.to_le_bytes(), "a wrong result, for {expected}");
    }
    Ok(())
}

fn eight_threads() -> Result<()> {
    let work = |thread: usize| {
        (0..100).try_for_each(|round| operate(context(), thread * 100 + round..thread * 100 + round + 1))
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

/// Debian 12's lavapipe keeps 1.3 MB of each pipeline that is destroyed. Version 26 does not.
fn leaks_pipelines() -> bool {
    // SAFETY: it is the instance's device.
    let device = unsafe { host::gpu().instance.get_physical_device_properties(host::gpu().physical) };
    device.vendor_id == ash::vk::VendorId::MESA.as_raw() as u32
        && device.api_version < ash::vk::make_api_version(0, 1, 4, 0)
}

/// The same operations run under the validation layer in `eight_threads`. Here its own records would be measured.
fn soak() -> Result<()> {
    let mut options = options();
    options.validate = false;
    let context = crate::harness::plugin().create_context(options)?;
    stays_flat(1000, |round| operate(&context, 100 * round..100 * (round + 1)))
}

fn load_and_unload() -> Result<()> {
    let folder = tempfile::tempdir()?;
    // A copy, which the suite does not hold open.
    let path = folder.path().join(plugin_path().file_name().unwrap());
    std::fs::copy(plugin_path(), &path)?;
    let cycle = || {
        // SAFETY: it is the plugin, and the host's device outlives the context.
        unsafe {
            let (plugin, sum) = (Plugin::load(&path)?, rows(Operator::Sum, 1, 1 << 20));
            if !on_cpu() {
                let context = plugin.borrow_device(&host::device_of(host::gpu()), None)?;
                let tried =
                    if leaks_pipelines() { context.supports(&sum) } else { context.prepare(&sum).map(drop) };
                return Ok(tried?);
            }
            let mut options = options();
            options.threads = 4;
            let operation = plugin.create_context(options)?.prepare(&sum)?;
            Ok(operation.execute(&[(Slot::Input, &vec![0; 4 << 20])], &mut [(Slot::Output, &mut [0; 4])])?)
        }
    };
    // Each on a thread that ends after the library is gone.
    stays_flat(100, |_| std::thread::scope(|scope| scope.spawn(cycle).join().unwrap()))
}

pub fn add(suite: &mut Suite) {
    suite.add("lifetime/eight_threads", eight_threads);
    suite.add_alone("lifetime/soak", soak);
    suite.add_alone("lifetime/load_and_unload", load_and_unload);
}
