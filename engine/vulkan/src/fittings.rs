//! The Vulkan objects that one binding has to itself. They pass from a binding that is destroyed to the next one of its
//! program, so that a host which binds anew in every frame creates none.

use std::mem::take;
use std::sync::{Arc, Mutex};

use ash::vk;
use vkreduce_api::Result;
use vkreduce_api::abi::Residence;
use vkreduce_program::{Binding, Dispatch, Resource};

use crate::buffer::Buffer;
use crate::descriptors;
use crate::device::{Device, Object};
use crate::pipelines::Pipeline;
use crate::reports::Reports;
use crate::support::lock;

#[derive(Default)]
pub struct Fittings {
    /// One for each dispatch that has descriptors, in order.
    pub sets: Vec<vk::DescriptorSet>,
    _pool: Option<Object<vk::DescriptorPool>>,
    /// As many words as any dispatch counts with.
    pub counters: Option<Buffer>,
    pub reports: Option<Reports>,
}

impl Fittings {
    /// For a program's dispatches, each with its pipeline.
    pub fn new(device: &Arc<Device>, dispatches: &[Dispatch], pipelines: &[Arc<Pipeline>]) -> Result<Self> {
        let words = |binding: &Binding| {
            if let Resource::Counters { words } = binding.resource { Some(words) } else { None }
        };
        let most_words = dispatches.iter().flat_map(|dispatch| &dispatch.bindings).filter_map(words).max();
        let counters = most_words
            .map(|words| Buffer::new(device, 4 * words, Residence::Shared, "counter"))
            .transpose()?;
        let mut layouts: Vec<_> = pipelines.iter().map(|pipeline| &*pipeline.layout).collect();
        layouts.retain(|layout| !layout.bindings.is_empty());
        let (pool, sets) =
            (!layouts.is_empty()).then(|| descriptors::allocate(device, &layouts)).transpose()?.unzip();
        Ok(Self {
            sets: sets.unwrap_or_default(),
            _pool: pool,
            counters,
            reports: Reports::new(device, dispatches)?,
        })
    }
}

/// The fittings of a program's bindings that have been destroyed: never more than were alive at once.
pub type Spares = Arc<Mutex<Vec<Fittings>>>;

/// Fittings in use. They go back to their program on drop, by when the host has waited for their work.
pub struct Loan {
    pub fittings: Fittings,
    lender: Spares,
}

impl Loan {
    /// Spare ones or else those of `create`, with counters of zero and no report.
    pub fn new(spares: &Spares, create: impl FnOnce() -> Result<Fittings>) -> Result<Self> {
        let spare = lock(spares).pop();
        let mut fittings = spare.map_or_else(create, Ok)?;
        if let Some(counters) = &mut fittings.counters {
            counters.mapped()?.fill(0);
        }
        if let Some(reports) = &fittings.reports {
            reports.clear()?;
        }
        Ok(Self { fittings, lender: spares.clone() })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&self.lender).push(take(&mut self.fittings));
    }
}
