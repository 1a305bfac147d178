//! The compute shaders, compiled to SPIR-V by the build and stored compressed.

#![forbid(unsafe_code)]

pub mod interface;
mod manifest;
mod specialize;

use std::io::Read;

pub use manifest::{Accumulator, Kernel, Needs, State, Variant};
pub use specialize::TexelFormat;

/// For each of [`Variant::groups`]: its modules in one zstd frame, and their lengths in words.
static GROUPS: &[(&[u8], &[usize])] = include!(concat!(env!("OUT_DIR"), "/groups.rs"));

impl Variant {
    /// The module of a pipeline with these constants, and with `texels` as the format of its output image.
    /// `None` if the manifest lacks the variant.
    pub fn spirv(
        self,
        constants: &interface::Specialization,
        texels: Option<TexelFormat>,
    ) -> Option<Vec<u32>> {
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
        specialize::specialize(&words[skipped..], constants, texels)
    }
}
