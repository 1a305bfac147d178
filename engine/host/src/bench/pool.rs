//! Random data of one type, on the host and on the device. Every input of every workload is a part of it.

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use rayon::prelude::*;
use vkreduce_api::{Buffer, Context, Type};
use vkreduce_tensor::{Array, Number};

const BLOCK_BYTES: usize = 1 << 20;

/// Whole blocks of at least `bytes`. Floats are uniform from -2 to 2, and integers are small.
pub fn random(dtype: Type, bytes: u64) -> Result<Array> {
    let mut bytes = vec![0; (bytes.max(1) as usize).next_multiple_of(BLOCK_BYTES)];
    bytes.par_chunks_mut(BLOCK_BYTES).enumerate().for_each(|(seed, block)| {
        let (mut random, mut made) = (Pcg64::seed_from_u64(seed as u64), Vec::with_capacity(BLOCK_BYTES));
        (0..BLOCK_BYTES / dtype.size())
            .for_each(|_| Number::Real(random.random_range(-2.0..2.0)).write(dtype, &mut made));
        block.copy_from_slice(&made);
    });
    Ok(Array::new(dtype, vec![(bytes.len() / dtype.size()) as i64], bytes)?)
}

/// A buffer of at least `bytes`, which holds `data` over and over.
pub fn repeated(context: &Context, data: &Array, bytes: u64) -> Result<Buffer> {
    let (buffer, data) = (context.allocate(bytes.max(1).next_multiple_of(BLOCK_BYTES as u64))?, data.bytes());
    for offset in (0..buffer.bytes()).step_by(data.len()) {
        buffer.write(offset, &data[..data.len().min((buffer.bytes() - offset) as usize)])?;
    }
    Ok(buffer)
}
