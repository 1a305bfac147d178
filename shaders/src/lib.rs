//! The compute shaders, compiled to SPIR-V by the build and stored compressed.

#![forbid(unsafe_code)]

pub mod interface;
mod manifest;
mod specialize;

use std::io::Read;

pub use manifest::{Accumulator, Kernel, Needs, State, Variant};
pub use specialize::{CONSTANTS_SET, Contraction, Error, Pushed, Source, Specialized, Target, TexelFormat};

/// For each of [`Variant::groups`]: its modules in one zstd frame, and their lengths in words.
static GROUPS: &[(&[u8], &[usize])] = include!(concat!(env!("OUT_DIR"), "/groups.rs"));

impl Variant {
    /// The module of a pipeline with these constants, and with `texel_format` as that of its output image.
    pub fn spirv(
        self,
        constants: &interface::Specialization,
        texel_format: Option<TexelFormat>,
    ) -> Result<Specialized, Error> {
        let words = self.stored().ok_or_else(|| Error("it was not built".into()))?;
        let addresses_at =
            (constants.options & interface::ADDRESSED != 0).then_some(size_of::<interface::Push>() as u32);
        let target = Target { contraction: Contraction::Forbidden, texel_format, addresses_at };
        Source::new(&words)?.specialize(bytemuck::cast_slice(std::slice::from_ref(constants)), &target)
    }

    fn stored(self) -> Option<Vec<u32>> {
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
        Some(words.split_off(skipped))
    }
}
