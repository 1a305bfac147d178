//! A loaded model, and its plans for the shapes that it was last given.

use std::ffi::CString;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use lru::LruCache;
use vkreduce_api::{Precision, Result, Type};
use vkreduce_graph::vulkan::Settings;
use vkreduce_graph::{Schedule, Target, cpu, passes, vulkan};
use vkreduce_onnx::{Fetch, Given, Port};
use vkreduce_vulkan::Prepared;

use super::context::Context;
use super::prepared_model::{Form, Plan, PreparedModel};
use super::weights::DeviceWeights;

const KEPT_PLANS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

pub struct Model {
    pub onnx: vkreduce_onnx::Model,
    pub context: Context,
    pub weights: Arc<DeviceWeights>,
    /// Of the inputs and then the outputs.
    pub names: Vec<CString>,
    passes: &'static [passes::Pass],
    settings: Settings,
    plans: Mutex<LruCache<Vec<Option<Given>>, Arc<PreparedModel>>>,
}

impl Model {
    /// `forced` has the draft extension's settings: `fuse` (0 or 1), and those of [`Settings`].
    pub fn load(
        context: &Context,
        bytes: Bytes,
        fetch: Fetch,
        precision: Precision,
        forced: &str,
    ) -> Result<Self> {
        let mut fuse = 1;
        let mut settings = Settings::new(forced, vec![("fuse", &mut fuse)])?;
        settings.may_round = precision == Precision::Half;
        let (onnx, weights) = vkreduce_onnx::load(bytes, fetch)?;
        let name = |port: &Port| CString::new(port.name.replace('\0', " ")).unwrap_or_default();
        Ok(Self {
            names: onnx.inputs.iter().chain(&onnx.outputs).map(name).collect(),
            onnx,
            context: context.clone(),
            weights: Arc::new(DeviceWeights::new(context, &weights)?),
            passes: if fuse == 0 { &[] } else { passes::ALL },
            settings,
            plans: Mutex::new(LruCache::new(KEPT_PLANS)),
        })
    }

    /// `inputs` has an entry for each of the model's.
    pub fn prepare(&self, inputs: Vec<Option<Given>>) -> Result<Arc<PreparedModel>> {
        // The lock is not held while planning, so that a thread with known shapes never waits for a driver.
        let plans = || self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(prepared) = plans().get(&inputs) {
            return Ok(prepared.clone());
        }
        let prepared = Arc::new(self.plan(&inputs)?);
        plans().put(inputs, prepared.clone());
        Ok(prepared)
    }

    fn plan(&self, inputs: &[Option<Given>]) -> Result<PreparedModel> {
        let target = if let Context::Vulkan(context) = &self.context {
            Target::of(&context.limits)
        } else {
            Target::CPU
        };
        let mut graph = self.onnx.trace(inputs, target)?;
        passes::run(&mut graph, self.passes, target)?;
        let input = |(port, given): (&Port, &Option<Given>)| Form {
            label: format!("the input `{}`", port.name),
            dtype: given.as_ref().map(|given| given.dtype).or(port.dtype).unwrap_or(Type::Uint8),
            shape: given.as_ref().map_or(vec![0], |given| given.shape.clone()),
            needs_memory: given.as_ref().is_some_and(|given| !given.must_have_values(port)),
        };
        let outputs = self.onnx.outputs.iter().zip(&graph.outputs).map(|(port, tensor)| Form {
            label: format!("the output `{}`", port.name),
            dtype: tensor.dtype,
            shape: tensor.shape().to_vec(),
            needs_memory: true,
        });
        let tensors = self.onnx.inputs.iter().zip(inputs).map(input).chain(outputs).collect();
        let schedule = Schedule::new(graph, &|origin| self.onnx.label(origin))?;
        let captions = schedule.captions();
        let (scratch_bytes, plan) = match &self.context {
            Context::Vulkan(context) => {
                let vulkan::Plan { program, steps, scratch_bytes } =
                    vulkan::Plan::new(schedule, inputs.len(), &context.limits, &self.settings)?;
                (scratch_bytes, Plan::Vulkan { prepared: Prepared::new(context, program)?, steps })
            }
            Context::Cpu(context) => {
                cpu::Plan::new(context, schedule).map(|plan| (plan.scratch_bytes, Plan::Cpu(plan)))?
            }
        };
        let (weights, alignment) = (self.weights.clone(), self.context.alignment());
        Ok(PreparedModel { plan, captions, tensors, inputs: inputs.len(), scratch_bytes, alignment, weights })
    }
}
