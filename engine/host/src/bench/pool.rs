//! Random data of one type, on the host and on the device. Every input of every workload is a part of it.

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rayon::prelude::*;
use vkreduce_api::{Buffer, Context, Type};
use vkreduce_onnx::{Array, Number};

const BLOCK_BYTES: usize = 1 << 20;

pub struct Pool {
    /// The start of the device's data.
    pub host: Array,
    pub device: Buffer,
}

impl Pool {
    /// Floats are uniform from -2 to 2, and integers are small. Past `host_bytes` the data repeats.
    pub fn new(context: &Context, dtype: Type, host_bytes: u64, device_bytes: u64) -> Result<Self> {
        let device = context.allocate(device_bytes.max(1).next_multiple_of(BLOCK_BYTES as u64))?;
        let mut bytes = vec![0; (host_bytes.max(1) as usize).next_multiple_of(BLOCK_BYTES)];
        bytes.par_chunks_mut(BLOCK_BYTES).enumerate().for_each(|(seed, block)| {
            let (mut random, mut made) = (Pcg64::seed_from_u64(seed as u64), Vec::with_capacity(BLOCK_BYTES));
            (0..BLOCK_BYTES / dtype.size())
                .for_each(|_| Number::Real(random.random_range(-2.0..2.0)).write(dtype, &mut made));
            block.copy_from_slice(&made);
        });
        for offset in (0..device.bytes()).step_by(bytes.len()) {
            device.write(offset, &bytes[..bytes.len().min((device.bytes() - offset) as usize)])?;
        }
        Ok(Self { host: Array::new(dtype, vec![(bytes.len() / dtype.size()) as i64], bytes)?, device })
    }
}
