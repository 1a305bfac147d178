//! Simulated devices.

use vkreduce_api::{Descriptor, Result};
use vkreduce_program::Limits;

use crate::reduce::{Plan, Problem, Tuning};

pub const NVIDIA: Limits = Limits::H100;

pub const LAVAPIPE: Limits = Limits {
    workgroup_size: 1024,
    shared_bytes: 32768,
    subgroup_size: 8,
    float64: true,
    storage_16bit: true,
    ..Limits::LEAST
};

pub fn plan_on(limits: &Limits, descriptor: &Descriptor) -> Result<Plan> {
    Plan::new(Problem::new(descriptor)?, limits, &Tuning::of(limits.profile))
}
