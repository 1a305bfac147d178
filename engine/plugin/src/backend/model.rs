//! A loaded model, and its plans for the shapes that it was last given.

use std::ffi::CString;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use lru::LruCache;
use vkreduce_api::{Precision, Result, Type};
use vkreduce_graph::outline::Outline;
use vkreduce_graph::vulkan::Settings;
use vkreduce_graph::{Graph, Schedule, Target, cpu, passes, vulkan};
use vkreduce_onnx::{Fetch, Given, Lines, Port};
use vkreduce_vulkan::Prepared;

use super::context::Context;
use super::pieces::Pieces;
use super::prepared_model::{Form, Plan, PreparedModel};
use super::weights::DeviceWeights;

const KEPT_PLANS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

pub struct Model {
    pub onnx: vkreduce_onnx::Model,
    pub context: Context,
    pub weights: Arc<DeviceWeights>,
    /// Of the inputs and then the outputs.
    pub names: Vec<CString>,
    /// How messages refer to the same.
    labels: Vec<Arc<str>>,
    passes: &'static [passes::Pass],
    settings: Settings,
    pieces: Option<Pieces>,
    plans: Mutex<LruCache<Vec<Option<Given>>, Arc<PreparedModel>>>,
}

impl Model {
    /// `forced` has the draft extension's settings: `fuse` (0 or 1), `lines` (1 along the depth, 2 along the columns), and those of [`Settings`].
    pub fn load(
        context: &Context,
        bytes: Bytes,
        fetch: Fetch,
        precision: Precision,
        forced: &str,
    ) -> Result<Self> {
        let (mut fuse, mut lines) = (1, 0);
        let mut settings = Settings::new(forced, vec![("fuse", &mut fuse), ("lines", &mut lines)])?;
        settings.may_round = precision == Precision::Half;
        let (is_vulkan, lines) = (
            matches!(context, Context::Vulkan(_)),
            [Lines::Best, Lines::AlongDepth, Lines::AlongColumns][lines as usize % 3],
        );
        let (onnx, weights) = vkreduce_onnx::load(bytes, fetch, (is_vulkan && fuse != 0).then_some(lines))?;
        let pieces = is_vulkan.then(|| Pieces::of(&onnx)).flatten();
        settings.may_grow = pieces.is_some();
        let name = |port: &Port| CString::new(port.name.replace('\0', " ")).unwrap_or_default();
        let inputs = onnx.inputs.iter().map(|port| format!("the input `{}`", port.name));
        let outputs = onnx.outputs.iter().map(|port| format!("the output `{}`", port.name));
        Ok(Self {
            labels: inputs.chain(outputs).map(Arc::from).collect(),
            names: onnx.inputs.iter().chain(&onnx.outputs).map(name).collect(),
            pieces,
            onnx,
            context: context.clone(),
            weights: Arc::new(DeviceWeights::new(context, &weights)?),
            passes: if fuse == 0 { &[] } else { passes::ALL },
            settings,
            plans: Mutex::new(LruCache::new(KEPT_PLANS)),
        })
    }

    /// `inputs` has an entry for each of the model's.
    pub fn prepare(&self, mut inputs: Vec<Option<Given>>) -> Result<Arc<PreparedModel>> {
        self.onnx.accept(&mut inputs)?;
        // The lock is not held while planning, so that a thread with known shapes never waits for a driver.
        let plans = || self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(prepared) = plans().get(&inputs) {
            return Ok(prepared.clone());
        }
        let prepared = Arc::new(self.plan(&inputs)?);
        plans().put(inputs, prepared.clone());
        Ok(prepared)
    }

    fn schedule(&self, mut graph: Graph, target: Target) -> Result<Schedule> {
        passes::run(&mut graph, self.passes, target)?;
        Schedule::new(graph, &|origin| self.onnx.label(origin))
    }

    /// The graph of the whole model, and its outputs.
    fn trace(&self, inputs: &[Option<Given>], target: Target) -> Result<(Graph, Vec<Given>)> {
        let graph = self.onnx.trace(inputs, target)?;
        let outputs = graph.outputs.iter().map(|tensor| Given {
            dtype: tensor.dtype,
            shape: tensor.shape().to_vec(),
            values: None,
        });
        let outputs = outputs.collect();
        Ok((graph, outputs))
    }

    fn plan_for_vulkan(
        &self,
        context: &Arc<vkreduce_vulkan::Context>,
        inputs: &[Option<Given>],
    ) -> Result<(Plan, Outline, Vec<Given>)> {
        let (limits, target) = (&context.limits, Target::of(&context.limits));
        let planner =
            |graph, inputs| vulkan::Plan::new(self.schedule(graph, target)?, inputs, limits, &self.settings);
        let (vulkan::Plan { program, steps, outline }, rest, outputs) = match &self.pieces {
            Some(pieces) => {
                let (prologue, rest, outputs) = pieces.plan(context, &self.onnx, inputs, &planner)?;
                (prologue, Some(rest), outputs)
            }
            None => {
                let (graph, outputs) = self.trace(inputs, target)?;
                (planner(graph, inputs.len())?, None, outputs)
            }
        };
        Ok((Plan::Vulkan { prepared: Prepared::new(context, program)?, rest, steps }, outline, outputs))
    }

    fn plan(&self, inputs: &[Option<Given>]) -> Result<PreparedModel> {
        let (plan, outline, outputs) = match &self.context {
            Context::Vulkan(context) => self.plan_for_vulkan(context, inputs)?,
            Context::Cpu(context) => {
                let (graph, outputs) = self.trace(inputs, Target::CPU)?;
                let plan = cpu::Plan::new(context, self.schedule(graph, Target::CPU)?)?;
                (Plan::Cpu(plan.clone()), plan.outline.clone(), outputs)
            }
        };
        let input = |(number, given): (usize, &Option<Given>)| Form {
            label: self.labels[number].clone(),
            dtype: given
                .as_ref()
                .map(|given| given.dtype)
                .or(self.onnx.inputs[number].dtype)
                .unwrap_or(Type::Uint8),
            shape: given.as_ref().map_or_else(|| vec![0], |given| given.shape.clone()),
            needs_memory: given.as_ref().is_some_and(|given| given.values.is_none()),
        };
        let output = |(number, Given { dtype, shape, .. }): (usize, Given)| Form {
            label: self.labels[number].clone(),
            dtype,
            shape,
            needs_memory: true,
        };
        let tensors =
            inputs.iter().enumerate().map(input).chain((inputs.len()..).zip(outputs).map(output)).collect();
        let (weights, alignment) = (self.weights.clone(), self.context.alignment());
        Ok(PreparedModel { plan, outline, tensors, inputs: inputs.len(), alignment, weights })
    }
}
