//! A checked descriptor, and its plan for a Vulkan device, whichever family runs it.

use vkreduce_api::{Descriptor, Result};
use vkreduce_kernels::descriptor::Entry;
use vkreduce_kernels::{Signature, lowered, reduce};
use vkreduce_program::{Limits, Program};

pub enum Problem {
    Reduce(Box<reduce::Problem>),
    Lowered(lowered::Problem),
}

pub enum Plan {
    Reduce(Box<reduce::Plan>),
    Lowered(lowered::Plan),
}

impl Problem {
    pub fn new(descriptor: &Descriptor) -> Result<Self> {
        Ok(match Entry::of(descriptor.operator).is_a_reduction() {
            true => Self::Reduce(Box::new(reduce::Problem::new(descriptor)?)),
            false => Self::Lowered(lowered::Problem::new(descriptor)?),
        })
    }

    /// With the planner's choices in `forced`.
    pub fn plan(self, limits: &Limits, forced: &str) -> Result<Plan> {
        Ok(match self {
            Self::Reduce(problem) => Plan::Reduce(Box::new(reduce::Plan::new(
                *problem,
                limits,
                &reduce::Tuning::of(limits.profile).with(forced)?,
            )?)),
            Self::Lowered(problem) => Plan::Lowered(lowered::Plan::new(problem, limits, forced)?),
        })
    }
}

impl Plan {
    pub fn signature(&self) -> Signature<'_> {
        match self {
            Self::Reduce(plan) => plan.signature(),
            Self::Lowered(plan) => plan.signature(),
        }
    }

    pub fn program(&self) -> Program {
        match self {
            Self::Reduce(plan) => plan.program(),
            Self::Lowered(plan) => plan.program(),
        }
    }

    pub fn explain(&self) -> String {
        match self {
            Self::Reduce(plan) => plan.explain(),
            Self::Lowered(plan) => plan.explain(),
        }
    }

    pub fn choices(&self) -> String {
        match self {
            Self::Reduce(plan) => plan.choices().to_string(),
            Self::Lowered(plan) => plan.choices().to_string(),
        }
    }
}
