//! What a device can do at best, measured by code that shares nothing with the kernels.

use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use vkreduce_api::{Context, DeviceKind, Slot};

use super::measure::time;
use super::pool;

#[derive(Clone, Copy, Serialize)]
pub struct Limit {
    pub empty_us: f64,
    pub read_gbps: f64,
    pub copy_gbps: f64,
}

impl Limit {
    /// The best of several passes over 1 GiB, on the threads of the current pool.
    fn of_cpu() -> Result<Self> {
        const BYTES: usize = 1 << 30;
        let pages = || -> Result<_> {
            let mut pages = memmap2::MmapMut::map_anon(BYTES)?;
            // As the plugin's buffers have.
            #[cfg(target_os = "linux")]
            drop(pages.advise(memmap2::Advice::HugePage));
            pages.par_chunks_mut(1 << 21).for_each(|part| part.fill(1));
            Ok(pages)
        };
        let (from, mut to, part) =
            (pages()?, pages()?, BYTES.div_ceil(rayon::current_num_threads()).next_multiple_of(64));
        let gbps = |bytes: usize, pass: &mut dyn FnMut()| {
            let once = |_| {
                let start = Instant::now();
                pass();
                bytes as f64 / start.elapsed().as_secs_f64() / 1e9
            };
            (0..7).map(once).fold(0.0, f64::max)
        };
        let read = |bytes: &[u8]| _ = black_box(bytes.iter().fold(0, |folded, byte| folded ^ byte));
        let read_gbps = gbps(BYTES, &mut || from.par_chunks(part).for_each(read));
        let copy_gbps = gbps(2 * BYTES, &mut || {
            to.par_chunks_mut(part)
                .zip(from.par_chunks(part))
                .for_each(|(to, from)| black_box(to).copy_from_slice(from))
        });
        Ok(Self { empty_us: 0.0, read_gbps, copy_gbps })
    }

    pub fn measure(context: &Context) -> Result<Self> {
        let device = context.device()?;
        if device.kind == DeviceKind::Cpu {
            return Self::of_cpu();
        }
        // The least that a device binds is 128 MiB.
        let sizes = if device.kind == DeviceKind::Gpu {
            [(device.memory / 8).min(1 << 30) >> 20 << 20, 1 << 27]
        } else {
            [8 << 20; 2]
        };
        let bytes = if context.prepare_probe("empty", sizes[0]).is_ok() { sizes[0] } else { sizes[1] };
        let data = pool::random(vkreduce_api::Type::Float32, bytes.min(16 << 20))?;
        let (a, b) = (pool::repeated(context, &data, bytes)?, pool::repeated(context, &data, bytes)?);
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
