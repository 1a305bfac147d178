//! The compute shaders, compiled to SPIR-V by the build and stored compressed.

#![forbid(unsafe_code)]

pub mod interface;
mod manifest;
#[allow(dead_code, reason = "the build uses the rest")]
mod spirv;

use std::io::Read;

pub use manifest::{Accumulator, Kernel, Needs, Variant};
pub use spirv::TexelFormat;

/// For each of [`Variant::groups`]: its modules in one zstd frame, and their lengths in words.
static GROUPS: &[(&[u8], &[usize])] = include!(concat!(env!("OUT_DIR"), "/groups.rs"));

impl Variant {
    /// The module, with `texels` as the format of its output image. `None` if the manifest lacks the variant.
    pub fn spirv(self, texels: Option<TexelFormat>) -> Option<Vec<u32>> {
        let groups = Self::groups();
        let (index, &(frame, lengths)) = groups
            .iter()
            .zip(GROUPS)
            .find_map(|(group, stored)| Some((group.iter().position(|&variant| variant == self)?, stored)))?;
        let skipped: usize = lengths[..index].iter().sum();
        let mut words = vec![0u32; skipped + lengths[index]];
        ruzstd::decoding::StreamingDecoder::new(frame)
            .ok()?
            .read_exact(bytemuck::cast_slice_mut(&mut words))
            .ok()?;
        words.drain(..skipped);
        if let Some(format) = texels {
            spirv::set_texel_format(&mut words, format);
        }
        Some(words)
    }
}
