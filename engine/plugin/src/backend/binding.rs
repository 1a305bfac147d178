//! Work with its memory, and the ways to run it.

use std::sync::Arc;
use std::time::Instant;

use vkreduce_api::abi::{self, Versioned};
use vkreduce_api::{Error, Result};
use vkreduce_kernels::{lowered, reduce};
use vkreduce_vulkan::Bound;

use super::buffer::StageBuffers;
use super::context::Context;
use super::prepared_model::{Plan, PreparedModel};

/// How often a step is run on Vulkan for its time, so that the cost of the submission is lost.
const REPEATS: usize = 20;

/// What the binding of a model keeps alive: its weights, and what earlier stages gave.
pub struct Kept {
    pub model: Arc<PreparedModel>,
    pub _held: StageBuffers,
}

/// An operation and its memory.
pub enum Binding {
    Vulkan(Bound, Option<Kept>),
    Cpu(reduce::cpu::Binding),
    CpuLowered(lowered::Binding),
    CpuModel(vkreduce_graph::cpu::Binding, Kept),
}

fn on_vulkan<'a>(bindings: &[&'a Binding]) -> Vec<&'a Bound> {
    let bound =
        |binding: &&'a Binding| if let Binding::Vulkan(bound, _) = binding { Some(bound) } else { None };
    bindings.iter().filter_map(bound).collect()
}

impl Context {
    fn check_own(&self, bindings: &[&Binding]) -> Result<()> {
        let is_own = |binding: &&Binding| match (self, binding) {
            (Self::Vulkan(context), Binding::Vulkan(bound, _)) => {
                Arc::ptr_eq(context, &bound.prepared.context)
            }
            (Self::Cpu(context), Binding::Cpu(binding)) => Arc::ptr_eq(context, &binding.operation.context),
            (Self::Cpu(context), Binding::CpuLowered(binding)) => {
                Arc::ptr_eq(context, &binding.operation.context)
            }
            (Self::Cpu(context), Binding::CpuModel(binding, _)) => {
                Arc::ptr_eq(context, &binding.plan.context)
            }
            _ => false,
        };
        if !bindings.iter().all(is_own) {
            return Err(Error::invalid("a binding belongs to another context"));
        }
        Ok(())
    }

    fn for_submissions(&self) -> Result<&vkreduce_vulkan::Context> {
        match self {
            Self::Vulkan(context) => Ok(context),
            Self::Cpu(_) => {
                Err(Error::unsupported("the CPU has no queue to submit to: use `run` or `execute`"))
            }
        }
    }

    /// Submits bindings in order, and gives the number of that submission.
    ///
    /// # Safety
    /// They and their memory outlive the work.
    pub unsafe fn submit(&self, bindings: &[&Binding]) -> Result<u64> {
        self.check_own(bindings)?;
        // SAFETY: by the caller's promise, and they are this context's.
        unsafe { self.for_submissions()?.submit(&on_vulkan(bindings)) }
    }

    /// Whether a submission has completed within this time.
    pub fn wait(&self, number: u64, nanoseconds: u64) -> Result<bool> {
        self.for_submissions()?.wait(number, nanoseconds)
    }

    /// Runs bindings in order.
    ///
    /// # Safety
    /// Their memory is still there.
    pub unsafe fn run(&self, bindings: &[&Binding]) -> Result<abi::Timing> {
        self.check_own(bindings)?;
        match self {
            // SAFETY: by the caller's promise, and they are this context's.
            Self::Vulkan(context) => unsafe { context.run(&on_vulkan(bindings)) },
            Self::Cpu(context) => {
                let (_turn, started) = (context.take_turn(), Instant::now());
                // SAFETY: by the caller's promise, and nothing else has the turn.
                bindings.iter().try_for_each(|binding| unsafe { binding.execute(None) })?;
                Ok(abi::Timing { device_seconds: started.elapsed().as_secs_f64(), ..abi::Timing::blank() })
            }
        }
    }
}

impl Binding {
    /// Records the work of a Vulkan device.
    ///
    /// # Safety
    /// The command buffer is recording on the operation's device, and `self` outlives its execution.
    pub unsafe fn record(&self, commands: u64) -> Result<()> {
        let Self::Vulkan(binding, _) = self else {
            return Err(Error::invalid("the binding is for the CPU: use `execute`"));
        };
        // SAFETY: by the caller's promise.
        unsafe { binding.record(commands) };
        Ok(())
    }

    /// Does the work of the CPU.
    ///
    /// # Safety
    /// The memory is still there, and nothing else uses what is written. `host` keeps to the ABI.
    pub unsafe fn execute(&self, host: Option<&abi::Parallel>) -> Result<()> {
        match self {
            Self::Vulkan(..) => Err(Error::invalid("the binding is for a Vulkan device: use `record`")),
            // SAFETY: by the caller's promise.
            Self::Cpu(binding) => unsafe { binding.execute(host) },
            // SAFETY: by the caller's promise.
            Self::CpuLowered(binding) => unsafe { binding.execute(host) },
            // SAFETY: by the caller's promise, and `bind` has checked the lengths.
            Self::CpuModel(binding, _) => unsafe { binding.execute(binding.all_steps(), host) },
        }
    }

    /// Runs the steps of a model one by one, and gives the seconds and the caption of each.
    ///
    /// # Safety
    /// The memory is still there.
    pub unsafe fn time_steps(&self) -> Result<Vec<(f64, &str)>> {
        let (Self::Vulkan(_, Some(Kept { model, .. })) | Self::CpuModel(_, Kept { model, .. })) = self else {
            return Err(Error::invalid("only a model's binding has steps"));
        };
        let seconds = |step: usize| match (self, &model.plan) {
            (Self::Vulkan(bound, _), Plan::Vulkan { steps, .. }) => {
                // SAFETY: by the caller's promise.
                let (timing, _) = unsafe {
                    bound.prepared.context.run_parts(&vec![(bound, steps[step].clone()); REPEATS])
                }?;
                Ok(timing.device_seconds / REPEATS as f64)
            }
            (Self::CpuModel(binding, _), _) => {
                let (_turn, started) = (binding.plan.context.take_turn(), Instant::now());
                // SAFETY: by the caller's promise, and nothing else has the turn.
                unsafe { binding.execute(step..step + 1, None) }.map(|()| started.elapsed().as_secs_f64())
            }
            _ => unreachable!("a binding and its model are for one device"),
        };
        model
            .outline
            .captions
            .iter()
            .enumerate()
            .map(|(step, caption)| Ok((seconds(step)?, &**caption)))
            .collect()
    }
}
