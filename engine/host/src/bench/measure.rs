//! The method: calls back to back with a barrier between them, rotating over copies of the input, timed on the device.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};
use vkreduce_api::{Binding, Buffer, Context, Descriptor, DeviceKind, Operation, Slot, Type, View};
use vkreduce_tensor::Array;

use super::check::Sample;
use super::workload::Workload;

const CALLS: usize = 20;
const REPEATS: usize = 7;

/// The copies of an input add up to this, which no cache holds; there are at least 2.
const ROTATED_BYTES: u64 = 1 << 30;

/// A scale or a bias of more than this is an input like any other: it is rotated, and its bytes count.
const CACHED_BYTES: u64 = 16 << 20;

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
pub fn time(context: &Context, bindings: &[Binding]) -> Result<Time> {
    static LAST_RUN: Mutex<Option<Instant>> = Mutex::new(None);
    // On the CPU, once round the copies takes long enough.
    let kind = context.device()?.kind;
    let calls: Vec<&Binding> =
        bindings.iter().cycle().take(if kind == DeviceKind::Gpu { CALLS } else { bindings.len() }).collect();
    let (mut last_run, start) = (LAST_RUN.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
    let rested = kind == DeviceKind::Gpu && last_run.is_none_or(|last| start - last > REST);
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
        device: median(&|run| run.device.as_secs_f64() / calls.len() as f64),
        record: median(&|run| run.record.as_secs_f64() / f64::from(run.dispatches.max(1))),
    })
}

/// A workload whose inputs have their places in a pool.
pub struct Placed {
    /// For the first copy of the inputs.
    pub descriptor: Descriptor,
    /// The bytes of one copy.
    pub stride: u64,
    pub copies: u64,
    /// Each input read once and each output written once; a scale or bias that a cache can hold does not count,
    /// nor what lies past a length.
    pub bytes: u64,
    pub scratch_bytes: u64,
    operation: Operation,
    /// Lengths or offsets, which are not in the pool.
    bounds: Option<(Slot, Array)>,
}

/// Whether a slot is read from the pool.
fn is_pooled(slot: Slot) -> bool {
    !slot.is_written() && ![Slot::Lengths, Slot::Offsets].contains(&slot)
}

/// Whether all calls use the same memory in a slot, as those of a model's layer do for its scale and bias.
fn is_shared(operation: &Operation, slot: Slot) -> bool {
    [Slot::Scale, Slot::Bias].contains(&slot)
        && operation.bytes(slot).is_ok_and(|bytes| bytes <= CACHED_BYTES)
}

fn dtype_size(view: &View) -> u64 {
    view.dtype.size() as u64
}

impl Placed {
    pub fn new(context: &Context, workload: &Workload) -> Result<Self> {
        let (mut descriptor, bounds) = (workload.descriptor()?, workload.bounds()?);
        descriptor
            .views
            .extend(bounds.iter().map(|(slot, array)| (*slot, View::dense(array.dtype(), array.shape()))));
        let (operation, mut stride, mut bytes) = (context.prepare(&descriptor)?, 0, 0);
        for (&slot, view) in descriptor.views.iter_mut().filter(|(slot, _)| is_pooled(**slot)) {
            view.offset = stride / dtype_size(view);
            stride += operation.bytes(slot)?.next_multiple_of(ALIGNMENT);
        }
        for &slot in Slot::ALL.iter().filter(|&&slot| slot != Slot::Scratch) {
            if let Ok(dtype) = operation.dtype(slot) {
                let own = operation.shape(slot)?.iter().product::<i64>() as u64 * dtype.size() as u64;
                bytes += if is_shared(&operation, slot) { 0 } else { own };
            }
        }
        if let (Some(length), &[axis]) = (workload.length, &descriptor.axes[..]) {
            let extent = workload.shape[axis.rem_euclid(workload.shape.len() as i64) as usize];
            bytes = (bytes as f64 * (f64::from(length) / extent as f64).min(1.0)) as u64;
        }
        let (copies, scratch_bytes) =
            ((ROTATED_BYTES / stride.max(1)).clamp(2, CALLS as u64), operation.bytes(Slot::Scratch)?);
        Ok(Self { descriptor, stride, copies, bytes, scratch_bytes, operation, bounds })
    }

    /// Refuses a workload that the host cannot hold, before the system ends the process for trying.
    pub fn check_room(&self, context: &Context) -> Result<()> {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
        let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
        let copies_on_host = if context.device()?.kind == DeviceKind::Gpu { 1 } else { 1 + self.copies };
        let (needed, room) = (self.stride * copies_on_host, memory + system.total_swap());
        ensure!(
            needed <= room,
            "its inputs take {needed} bytes of memory to measure, and the host has {room}"
        );
        Ok(())
    }

    pub fn dtype(&self) -> Type {
        self.descriptor.views[&Slot::Input].dtype
    }

    pub fn sample(&self, pool: &Array) -> Result<Sample> {
        Sample::new(&self.descriptor, &self.operation, pool, self.bounds.clone())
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
        pool: &Buffer,
        sample: &Sample,
        outputs: &BTreeMap<Slot, Buffer>,
        force: &str,
    ) -> Result<Time> {
        let scratch =
            context.allocate(context.prepare_forced(&self.descriptor, force)?.bytes(Slot::Scratch)?)?;
        let bounds = self
            .bounds
            .as_ref()
            .map(|(slot, array)| context.upload(array.bytes()).map(|buffer| (*slot, buffer)));
        let bounds = bounds.transpose()?;
        let bind = |copy: u64| -> Result<Binding> {
            let mut descriptor = self.descriptor.clone();
            let mut buffers: Vec<_> = outputs
                .iter()
                .map(|(&slot, buffer)| (slot, buffer))
                .chain([(Slot::Scratch, &scratch)])
                .chain(bounds.iter().map(|(slot, buffer)| (*slot, buffer)))
                .collect();
            for (&slot, view) in descriptor.views.iter_mut().filter(|(slot, _)| is_pooled(**slot)) {
                view.offset +=
                    if is_shared(&self.operation, slot) { 0 } else { copy * self.stride / dtype_size(view) };
                buffers.push((slot, pool));
            }
            Ok(context.prepare_forced(&descriptor, force)?.bind(&buffers)?)
        };
        let bindings = (0..self.copies).map(bind).collect::<Result<Vec<_>>>()?;
        sample.check(context, &self.operation, &bindings[0], outputs)?;
        time(context, &bindings)
    }
}
