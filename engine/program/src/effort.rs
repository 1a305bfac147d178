//! How long work may take, at worst. A system resets a GPU whose submission runs for too long: Windows after two seconds.
//! So planners cut long work into dispatches, and the Vulkan layer sends a long run to the queue in several *legs*.
//!
//! Effort counts float32 multiply-adds, and all else is converted to those. The figures are estimates from the peak rates
//! of slow devices, with a wide margin.

use crate::dispatch::{Dispatch, Resource};

/// The most effort of a leg on an integrated GPU, or on one of no known kind. At a tenth of the peak of an Intel HD 620,
/// that takes 0.4 s.
pub const LEG_OF_INTEGRATED: u64 = 1 << 33;

/// On a card of unknown size. At a fifth of the peak of a Radeon RX 550, that takes 0.6 s.
pub const LEG_OF_DISCRETE: u64 = 1 << 36;

/// For each of NVIDIA's multiprocessors, which does as much as that integrated GPU. An H100 needs 50 ms for its leg.
pub const LEG_OF_MULTIPROCESSOR: u64 = LEG_OF_INTEGRATED;

/// What a multiply-add of float64 or of int64 counts for: most GPUs have few units for them, or none.
pub const OF_WIDE_TERM: u64 = 32;

const OF_BYTE: u64 = 4;

/// This is all that counts the texels of an image.
const OF_WORKGROUP: u64 = 1 << 10;

/// With its barrier.
const OF_DISPATCH: u64 = 1 << 20;

/// That of a dispatch, as if it moved every byte that it binds.
pub fn of(dispatch: &Dispatch) -> u64 {
    let bytes_of = |resource: &Resource| match resource {
        Resource::Buffer { bytes, .. } => bytes.end - bytes.start,
        Resource::Image { .. } | Resource::Table(_) | Resource::Counters { .. } | Resource::Report(_) => 0,
    };
    let bytes: u64 = dispatch.bindings.iter().map(|binding| bytes_of(&binding.resource)).sum();
    let workgroups: u64 = dispatch.grid.map(u64::from).iter().product();
    dispatch.arithmetic + bytes * OF_BYTE + workgroups * OF_WORKGROUP + OF_DISPATCH
}
