//! The modules that the build has stored.

use std::io::Read;

use crate::catalog::Shader;
use crate::specialize::{Contraction, Error, Template};

/// A zstd frame for each of [`Shader::all`].
static FRAMES: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/frames.rs"));

impl Shader {
    /// Unpacks and reads its module.
    pub fn template(self) -> Result<Template, Error> {
        let unpack = || {
            let (_, &frame) = Self::all().zip(FRAMES).find(|&(shader, _)| shader == self)?;
            let mut bytes = Vec::new();
            ruzstd::decoding::StreamingDecoder::new(frame).ok()?.read_to_end(&mut bytes).ok()?;
            Some(bytemuck::pod_collect_to_vec::<u8, u32>(&bytes))
        };
        Template::new(&unpack().ok_or_else(|| Error("it was not stored".into()))?)
    }

    /// What its family lets a driver do with floating-point arithmetic.
    pub fn contraction(self) -> Contraction {
        match self {
            // Compensated sums need this, and so does batch invariance: a driver could otherwise fuse or reorder
            // differently in each pipeline.
            Self::Reduce(_) | Self::Scan(_) => Contraction::Forbidden,
            // So that an expression gives the same bits fused as in pieces. A product's sums ask for `fma` by name.
            Self::Map(_)
            | Self::Scatter(_)
            | Self::Product(_)
            | Self::IntegerProduct
            | Self::CooperativeProduct(_)
            | Self::FewRows
            | Self::SlidingWindow(_)
            | Self::ListedWindow(_)
            | Self::Attention(_) => Contraction::Forbidden,
            Self::TopK | Self::Histogram | Self::Probe => Contraction::Allowed,
        }
    }
}
