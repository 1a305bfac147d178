//! A loaded model, and its plans for the shapes that it was last given.

use std::ffi::CString;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use lru::LruCache;
use vkreduce_api::{Precision, Result, Type};
use vkreduce_graph::outline::Outline;
use vkreduce_graph::vulkan::Settings;
use vkreduce_graph::{Graph, Schedule, Target, cpu, passes, vulkan};
use vkreduce_onnx::{Fetch, Given, Images, Lines, Port};
use vkreduce_program::Limits;
use vkreduce_program::Profile;
use vkreduce_tensor::unsupported;
use vkreduce_vulkan::Prepared;

use super::context::Context;
use super::lock::lock;
use super::pieces::Pieces;
use super::prepared_model::{Form, Plan, PreparedModel};
use super::stage_plans::Stages;
use super::weights::DeviceWeights;

const KEPT_PLANS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

/// What a plan is for.
type Request = (Vec<Option<Given>>, Images);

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
    pub stages: Stages,
    plans: Mutex<LruCache<Request, Arc<PreparedModel>>>,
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
        let profile =
            if let Context::Vulkan(context) = context { context.limits.profile } else { Profile::Unmeasured };
        let mut settings = Settings::new(forced, profile, vec![("fuse", &mut fuse), ("lines", &mut lines)])?;
        settings.may_round = precision == Precision::Half;
        let is_vulkan = matches!(context, Context::Vulkan(_));
        // The CPU's product copies a right factor fastest along its columns, in any type.
        let best = if is_vulkan { Lines::Best } else { Lines::AlongColumns };
        let lines = [best, Lines::AlongDepth, Lines::AlongColumns][lines as usize % 3];
        let (onnx, weights) = vkreduce_onnx::load(bytes, fetch, (fuse != 0).then_some(lines))?;
        let pieces = is_vulkan.then(|| Pieces::of(&onnx)).flatten();
        settings.may_grow = pieces.is_some();
        let name = |port: &Port| CString::new(port.name.replace('\0', " ")).unwrap_or_default();
        let inputs = onnx.inputs.iter().map(|port| format!("the input `{}`", port.name));
        let outputs = onnx.outputs.iter().map(|port| format!("the output `{}`", port.name));
        Ok(Self {
            labels: inputs.chain(outputs).map(Arc::from).collect(),
            names: onnx.inputs.iter().chain(&onnx.outputs).map(name).collect(),
            pieces,
            stages: Stages::new(),
            onnx,
            context: context.clone(),
            weights: Arc::new(DeviceWeights::new(context, &weights)?),
            passes: if fuse == 0 { &[] } else { passes::ALL },
            settings,
            plans: Mutex::new(LruCache::new(KEPT_PLANS)),
        })
    }

    /// `inputs` has an entry for each of the model's.
    pub fn prepare(&self, mut inputs: Vec<Option<Given>>, images: Images) -> Result<Arc<PreparedModel>> {
        self.onnx.accept(&mut inputs)?;
        if !images.is_empty() && matches!(self.context, Context::Cpu(_)) {
            unsupported!("the CPU has no images");
        }
        let request = (inputs, images);
        // The lock is not held while planning, so that a thread with known shapes never waits for a driver.
        let plans = || lock(&self.plans);
        if let Some(prepared) = plans().get(&request) {
            return Ok(prepared.clone());
        }
        let prepared = Arc::new(self.plan(&request)?);
        plans().put(request, prepared.clone());
        Ok(prepared)
    }

    fn schedule(&self, mut graph: Graph) -> Result<Schedule> {
        passes::run(&mut graph, self.passes, self.target())?;
        Schedule::new(graph, &|origin| self.onnx.label(origin))
    }

    pub fn target(&self) -> Target {
        match &self.context {
            Context::Vulkan(context) => Target::of(&context.limits),
            Context::Cpu(_) => Target::CPU,
        }
    }

    fn plan_for_vulkan(&self, graph: Graph, inputs: usize, limits: &Limits) -> Result<vulkan::Plan> {
        vulkan::Plan::new(self.schedule(graph)?, inputs, limits, &self.settings)
    }

    fn plan(&self, (inputs, images): &Request) -> Result<PreparedModel> {
        let (Context::Vulkan(context), Some(pieces), true) = (&self.context, &self.pieces, images.is_empty())
        else {
            let (graph, outputs) = self.onnx.trace(inputs, images, self.target())?;
            let mut prepared = self.plan_graph(graph, inputs, outputs, true)?;
            for (&port, image) in images {
                let [height, width, _] = image.extents(&prepared.tensors[port].shape)?;
                (prepared.tensors[port].texels, prepared.tensors[port].needs_memory) =
                    (Some([width as u32, height as u32]), false);
            }
            return Ok(prepared);
        };
        let planner = |graph, inputs| self.plan_for_vulkan(graph, inputs, &context.limits);
        let (vulkan::Plan { program, steps, outline }, rest, outputs) =
            pieces.plan(context, &self.onnx, inputs, &planner)?;
        let plan = Plan::Vulkan { prepared: Prepared::new(context, program)?, rest: Some(rest), steps };
        Ok(self.prepared(plan, outline, inputs, outputs, true))
    }

    /// `inputs` begin with the model's. Only a graph that `is_last` has its outputs.
    pub fn plan_graph(
        &self,
        graph: Graph,
        inputs: &[Option<Given>],
        outputs: Vec<Given>,
        is_last: bool,
    ) -> Result<PreparedModel> {
        let (plan, outline) = match &self.context {
            Context::Vulkan(context) => {
                let vulkan::Plan { program, steps, outline } =
                    self.plan_for_vulkan(graph, inputs.len(), &context.limits)?;
                (Plan::Vulkan { prepared: Prepared::new(context, program)?, rest: None, steps }, outline)
            }
            Context::Cpu(context) => {
                let plan = cpu::Plan::new(context, self.schedule(graph)?)?;
                (Plan::Cpu(plan.clone()), plan.outline.clone())
            }
        };
        Ok(self.prepared(plan, outline, inputs, outputs, is_last))
    }

    fn prepared(
        &self,
        plan: Plan,
        outline: Outline,
        inputs: &[Option<Given>],
        outputs: Vec<Given>,
        is_last: bool,
    ) -> PreparedModel {
        let (input_labels, output_labels) = self.labels.split_at(self.onnx.inputs.len());
        let label = |own: Option<&Arc<str>>| own.cloned().unwrap_or_else(|| "a value between stages".into());
        let input = |(number, given): (usize, &Option<Given>)| Form {
            label: label(input_labels.get(number)),
            dtype: given
                .as_ref()
                .map_or_else(|| self.onnx.inputs[number].dtype.unwrap_or(Type::Uint8), |given| given.dtype),
            shape: given.as_ref().map_or_else(|| vec![0], |given| given.shape.clone()),
            texels: None,
            needs_memory: given.as_ref().is_some_and(|given| given.values.is_none()),
        };
        let output = |(number, Given { dtype, shape, .. }): (usize, Given)| Form {
            label: label(output_labels.get(number).filter(|_| is_last)),
            dtype,
            shape,
            texels: None,
            needs_memory: true,
        };
        let tensors =
            inputs.iter().enumerate().map(input).chain(outputs.into_iter().enumerate().map(output)).collect();
        let (weights, alignment) = (self.weights.clone(), self.context.alignment());
        PreparedModel { plan, outline, tensors, inputs: inputs.len(), alignment, weights }
    }
}
