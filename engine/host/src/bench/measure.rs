//! The method: calls back to back with a barrier between them, rotating over copies of the input, timed on the device.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use vkreduce_api::{Binding, Buffer, Context, Descriptor, DeviceKind, Operation, Slot, View};

use super::check::Sample;
use super::pool::Pool;

const CALLS: usize = 20;
const REPEATS: usize = 7;

/// The copies of an input add up to this, which no cache holds; there are at least 2.
const ROTATED_BYTES: u64 = 1 << 30;

/// Where the tensors of a workload are apart, they start on multiples of this.
const ALIGNMENT: u64 = 512;

/// Microseconds for one call.
#[derive(Clone, Copy)]
pub struct Time {
    pub device: f64,
    /// The host's time in recording, for one dispatch.
    pub record: f64,
}

/// A GPU that has rested for this long has slowed its clock, and needs about that much work to raise it again.
const REST: Duration = Duration::from_millis(150);
const WARM_UP: Duration = Duration::from_millis(700);

/// The median of several runs, after warming up.
fn time(context: &Context, bindings: &[Binding]) -> Result<Time> {
    static LAST_RUN: Mutex<Option<Instant>> = Mutex::new(None);
    let calls: Vec<&Binding> = bindings.iter().cycle().take(CALLS).collect();
    let (mut last_run, start) = (LAST_RUN.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
    let rested = context.device()?.kind == DeviceKind::Gpu && last_run.is_none_or(|last| start - last > REST);
    while rested && start.elapsed() < WARM_UP {
        context.run(&calls)?;
    }
    let runs = (0..=REPEATS).map(|_| context.run(&calls)).collect::<Result<Vec<_>, _>>()?;
    *last_run = Some(Instant::now());
    let median = |of: &dyn Fn(&vkreduce_api::Timing) -> f64| {
        let mut values: Vec<f64> = runs[1..].iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        values[REPEATS / 2] * 1e6
    };
    Ok(Time {
        device: median(&|run| run.device.as_secs_f64() / CALLS as f64),
        record: median(&|run| run.record.as_secs_f64() / f64::from(run.dispatches.max(1))),
    })
}

/// What the device can do at best.
#[derive(Clone, Copy, Serialize)]
pub struct Limit {
    pub empty_us: f64,
    pub read_gbps: f64,
    pub copy_gbps: f64,
}

impl Limit {
    pub fn measure(context: &Context) -> Result<Self> {
        let device = context.device()?;
        // The least that a device binds is 128 MiB.
        let sizes = if device.kind == DeviceKind::Gpu {
            [(device.memory / 8).min(1 << 30) >> 20 << 20, 1 << 27]
        } else {
            [8 << 20; 2]
        };
        let bytes = if context.prepare_probe("empty", sizes[0]).is_ok() { sizes[0] } else { sizes[1] };
        let buffers =
            [(); 2].map(|()| Pool::new(context, vkreduce_api::Type::Float32, bytes.min(16 << 20), bytes));
        let [a, b] = buffers.map(|pool| pool.map(|pool| pool.device));
        let (a, b) = (a?, b?);
        let probe = |kind| -> Result<f64> {
            let operation = context.prepare_probe(kind, bytes)?;
            let bind = |from, to| operation.bind(&[(Slot::Input, from), (Slot::Output, to)]);
            Ok(time(context, &[bind(&a, &b)?, bind(&b, &a)?])?.device)
        };
        let (copy, read, empty_us) = (probe("copy")?, probe("read")?, probe("empty")?);
        let rate = |bytes: u64, us: f64| bytes as f64 / (us - empty_us).max(1e-3) / 1e3;
        Ok(Self { empty_us, read_gbps: rate(bytes, read), copy_gbps: rate(2 * bytes, copy) })
    }

    pub fn microseconds(&self, bytes: u64, normalizes: bool) -> f64 {
        self.empty_us + bytes as f64 / if normalizes { self.copy_gbps } else { self.read_gbps } / 1e3
    }
}

/// A workload whose inputs have their places in a pool.
pub struct Placed {
    /// For the first copy of the inputs.
    pub descriptor: Descriptor,
    /// The bytes of one copy.
    pub stride: u64,
    pub copies: u64,
    /// Each input read once and each output written once; a norm's scale and bias do not count.
    pub bytes: u64,
    pub scratch_bytes: u64,
    operation: Operation,
}

fn dtype_size(view: &View) -> u64 {
    view.dtype.size() as u64
}

impl Placed {
    pub fn new(context: &Context, mut descriptor: Descriptor) -> Result<Self> {
        let (operation, mut stride, mut bytes) = (context.prepare(&descriptor)?, 0, 0);
        for (&slot, view) in descriptor.views.iter_mut().filter(|(slot, _)| !slot.is_written()) {
            view.offset = stride / dtype_size(view);
            stride += operation.bytes(slot)?.next_multiple_of(ALIGNMENT);
        }
        for &slot in Slot::ALL.iter().filter(|slot| ![Slot::Scale, Slot::Bias, Slot::Scratch].contains(slot))
        {
            if let Ok(dtype) = operation.dtype(slot) {
                bytes += operation.shape(slot)?.iter().product::<i64>() as u64 * dtype.size() as u64;
            }
        }
        let (copies, scratch_bytes) =
            ((ROTATED_BYTES / stride.max(1)).clamp(2, CALLS as u64), operation.bytes(Slot::Scratch)?);
        Ok(Self { descriptor, stride, copies, bytes, scratch_bytes, operation })
    }

    pub fn sample(&self, pool: &Pool) -> Result<Sample> {
        Sample::new(&self.descriptor, &self.operation, &pool.host)
    }

    pub fn allocate_outputs(&self, context: &Context) -> Result<BTreeMap<Slot, Buffer>> {
        let written = Slot::ALL.iter().filter(|&&slot| slot.is_written() && slot != Slot::Scratch);
        written
            .filter_map(|&slot| Some((slot, self.operation.bytes(slot).ok()?)))
            .map(|(slot, bytes)| Ok((slot, context.allocate(bytes)?)))
            .collect()
    }

    /// Checks and then times it, with the planner's choices forced.
    pub fn measure(
        &self,
        context: &Context,
        pool: &Pool,
        sample: &Sample,
        outputs: &BTreeMap<Slot, Buffer>,
        force: &str,
    ) -> Result<Time> {
        let scratch =
            context.allocate(context.prepare_forced(&self.descriptor, force)?.bytes(Slot::Scratch)?)?;
        let bind = |copy: u64| -> Result<Binding> {
            let mut descriptor = self.descriptor.clone();
            let mut buffers: Vec<_> = outputs
                .iter()
                .map(|(&slot, buffer)| (slot, buffer))
                .chain([(Slot::Scratch, &scratch)])
                .collect();
            for (&slot, view) in descriptor.views.iter_mut().filter(|(slot, _)| !slot.is_written()) {
                // All copies share a norm's scale and bias, as the calls of a model's layer do.
                view.offset += if [Slot::Scale, Slot::Bias].contains(&slot) {
                    0
                } else {
                    copy * self.stride / dtype_size(view)
                };
                buffers.push((slot, &pool.device));
            }
            Ok(context.prepare_forced(&descriptor, force)?.bind(&buffers)?)
        };
        let bindings = (0..self.copies).map(bind).collect::<Result<Vec<_>>>()?;
        sample.check(context, &self.operation, &bindings[0], outputs)?;
        time(context, &bindings)
    }
}
