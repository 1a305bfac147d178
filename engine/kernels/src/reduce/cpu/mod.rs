//! The CPU twin of the reduce family: runs a problem in place on the host's memory.
//!
//! From the bottom up: `operators` work on SIMD vectors, a `reducer` runs one over tiles, an `accessor` loads and stores
//! tiles, a `task` does one band of segments, and `schedule` shares those among threads. A segment is one result here.

mod accessor;
mod band;
mod binding;
mod elementwise;
mod lanes;
mod loading;
mod operators;
mod partials;
mod plan;
mod reducer;
mod schedule;
mod select;
mod sizes;
mod states;
mod task;
mod tile;
mod tiling;
mod walk;

pub use binding::{Binding, Operation};
pub use partials::{finish_states, merge_states};
