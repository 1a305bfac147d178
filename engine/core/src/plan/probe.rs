//! Plans for the kernels that measure a device.

use vkreduce_api::{Descriptor, Error, Operator, Result, Slot, Type, View};
use vkreduce_shaders::Variant;
use vkreduce_shaders::interface::{ADDRESSED, INPUT, OUTPUT, Push, Specialization, UPDATE};

use super::encode::bit;
use super::{Dispatch, Limits, PipelineKey, Plan, Window};
use crate::problem::Problem;

const QUADS_PER_THREAD: u32 = 4;

/// The bytes of a probe come in multiples of this: one row of its grid.
const GRAIN: u64 = 1 << 20;

impl Plan {
    /// An "empty" dispatch, or a "read" or "copy" of `bytes` from Input to Output.
    pub fn probe(kind: &str, bytes: u64, limits: &Limits) -> Result<Self> {
        if !["empty", "read", "copy"].contains(&kind)
            || bytes == 0
            || !bytes.is_multiple_of(GRAIN)
            || bytes > limits.window.into()
        {
            return Err(Error::invalid(format!(
                "a probe is empty, read or copy, of whole MiB that fit one binding; not {kind} of {bytes} bytes"
            )));
        }
        let view = View::dense(Type::Uint8, &[bytes as i64]);
        let problem =
            Problem::new(&Descriptor::new(Operator::Max, view, if kind == "copy" { &[] } else { &[0] }))?;
        let threads = limits.threads.min(256);
        let specialization = Specialization {
            threads,
            steps: QUADS_PER_THREAD,
            vector: 4,
            options: bit(kind == "copy", UPDATE) | bit(limits.addresses, ADDRESSED),
            ..Default::default()
        };
        let row = GRAIN as u32 / (16 * QUADS_PER_THREAD * threads);
        let dispatch = Dispatch {
            pipeline: PipelineKey { variant: Variant::Probe, texels: None, specialization },
            push: Push { steps: if kind == "empty" { 0 } else { (bytes / 16) as u32 }, ..Default::default() },
            spill: Vec::new(),
            arrivals: 0,
            groups: if kind == "empty" { [1, 1] } else { [row, (bytes / GRAIN) as u32] },
            windows: vec![
                Window { binding: INPUT, slot: Slot::Input, bytes: 0..bytes },
                Window { binding: OUTPUT, slot: Slot::Output, bytes: 0..problem.output().bytes() },
            ],
        };
        Ok(Self { problem, scratch_bytes: 0, dispatches: vec![dispatch], layout: None })
    }
}
