//! What a plan is like from outside, on either device.

use std::sync::Arc;

use crate::schedule::{Carried, Schedule};

/// The numbers of a plan's memories. Each input follows, and then each output.
pub const WEIGHTS: usize = 0;
/// As above.
pub const SCRATCH: usize = 1;
/// As above.
pub const FIRST_TENSOR: usize = 2;

/// What a host is told of a plan, and what its memory is checked against.
#[derive(Clone, Default)]
pub struct Outline {
    /// For each step, what it computes and for whom.
    pub captions: Vec<Arc<str>>,
    /// The inputs that may share their memory with an output.
    pub carried: Vec<Carried>,
    /// How long the scratch must be.
    pub scratch_bytes: u64,
}

impl Outline {
    /// With no working memory yet.
    pub(crate) fn of(schedule: &Schedule) -> Self {
        Self {
            captions: schedule.captions().into_iter().map(Arc::from).collect(),
            carried: schedule.carried.clone(),
            scratch_bytes: schedule.scratch_bytes,
        }
    }
}
