//! The Vulkan layer: runs programs on the host's device or on one of its own. It knows no operator.
//!
//! A [`Context`] turns a program into a [`Prepared`] one, with its pipelines. That and some memory make a [`Bound`] one,
//! which can be recorded.

mod allocator;
mod bound;
mod buffer;
mod cache;
mod capacity;
mod context;
mod descriptors;
mod device;
mod driver_locks;
mod fittings;
mod flights;
mod fork;
mod instance;
mod legs;
mod matrices;
mod memo;
mod memory;
mod parcel;
mod physical;
mod pipelines;
mod prepared;
mod queue;
mod quirks;
mod read_ahead;
mod replay;
mod reports;
mod restrictions;
mod rules;
mod runs;
mod runtime;
mod staging;
mod submitter;
mod support;
mod threads;
mod timestamps;

pub use bound::Bound;
pub use buffer::Buffer;
pub use context::{Context, OwnDevice};
pub use instance::Checks;
pub use memory::Memory;
pub use parcel::Parcel;
pub use physical::features::wanted_features;
pub use physical::listing::devices;
pub use prepared::Prepared;
pub use restrictions::Restrictions;
pub use staging::Fill;
pub use support::Log;
