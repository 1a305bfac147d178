//! `vkreduce bench --compile`: the wait for each workload's pipelines, on a context that has none.

use std::io::Write;
use std::time::Instant;

use anyhow::{Context, Result};

use super::workload::Workload;
use crate::session::Session;

fn milliseconds(session: &Session, workload: &Workload) -> Result<f64> {
    let (context, descriptor) = (session.context_with(Vec::new())?, workload.descriptor()?);
    let extent = workload.shape.first().context("its shape is empty")?.unsigned_abs();
    let start = Instant::now();
    // This is a prepare that needs no device memory, so a compiler with no card behind it can be measured too.
    context.warm(&descriptor, 0, extent..=extent)?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

pub fn measure(session: &Session, workloads: &[Workload], out: &mut impl Write) -> Result<()> {
    // This one keeps the driver loaded. NVIDIA's fails when it has been unloaded some thirty times.
    session.context()?;
    let mut times = Vec::new();
    for workload in workloads {
        let time = milliseconds(session, workload).context(workload.name.clone())?;
        writeln!(out, "{:<26}{time:>8.1} ms", workload.name)?;
        times.push(time);
    }
    times.sort_by(f64::total_cmp);
    if let Some(worst) = times.last() {
        writeln!(
            out,
            "first prepare of {}: median {:.0} ms, worst {worst:.0} ms",
            times.len(),
            times[times.len() / 2]
        )?;
    }
    Ok(())
}
