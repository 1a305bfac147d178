//! Runs a model whose shapes depend on data, up to its last stage.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use vkreduce_api::abi::{self, VKR_SLOT_FIRST_OUTPUT};
use vkreduce_api::{Result, Slot, Status};
use vkreduce_onnx::{Given, Images, Progress, Source};
use vkreduce_tensor::unsupported;

use super::buffer::{Buffer, StageBuffers};
use super::context::Context;
use super::lock::lock;
use super::model::Model;
use super::operation::{Operation, bind_model};
use super::prepared_model::PreparedModel;
use super::stage_plans::Stage;

impl Model {
    fn stage(&self, progress: &Progress) -> Result<Arc<Stage>> {
        let plans = || lock(&self.stages.plans);
        if let Some(stage) = plans().get(progress) {
            return Ok(stage.clone());
        }
        let (graph, handover) = self.onnx.trace_stage(progress, self.target())?;
        let outputs = graph.outputs.iter().map(Given::form_of).collect();
        let prepared = Arc::new(self.plan_graph(graph, &progress.inputs, outputs, handover.is_none())?);
        let stage = Arc::new(Stage { prepared, handover });
        plans().put(progress.clone(), stage.clone());
        Ok(stage)
    }

    /// Gives the stage's outputs.
    ///
    /// # Safety
    /// The memories are of the model's device, and as described.
    unsafe fn run_stage(
        &self,
        prepared: &Arc<PreparedModel>,
        mut memories: Vec<abi::Memory>,
    ) -> Result<Vec<Arc<Buffer>>> {
        let outputs = (VKR_SLOT_FIRST_OUTPUT..).take(prepared.tensors.len() - prepared.inputs);
        let mut buffers = Vec::new();
        for slot in outputs.chain([Slot::Scratch as u32]) {
            let buffer = self.context.allocate(prepared.slot(slot)?.bytes)?;
            memories.push(buffer.memory(slot));
            buffers.push(Arc::new(buffer));
        }
        // SAFETY: by the caller's promise, and the other buffers outlive the run.
        unsafe { self.context.run(&[&bind_model(prepared, &memories, StageBuffers::default())?]) }?;
        Ok(buffers)
    }

    /// As `prepare`. `offered` has the memory of the inputs.
    ///
    /// # Safety
    /// That is of the model's device, and as described.
    pub unsafe fn prepare_in_stages(
        &self,
        mut inputs: Vec<Option<Given>>,
        offered: &[abi::Memory],
    ) -> Result<Operation> {
        if matches!(&self.context, Context::Vulkan(context) if !context.has_queue()) {
            unsupported!(
                "stages run only on the plugin's own device or on a queue that it is lent, since they wait for their results"
            );
        }
        if !self.stages.were_needed.load(Relaxed) {
            match self.prepare(inputs.clone(), Images::new()) {
                // If stages are not what it lacks, they fail in the same way.
                Err(error) if error.status == Status::Unsupported => {}
                whole => return whole.map(|prepared| Operation::Model(prepared, StageBuffers::default())),
            }
        }
        self.onnx.accept(&mut inputs)?;
        let (mut held, mut has_run_one) = (StageBuffers(vec![None; inputs.len()]), false);
        let mut progress = self.onnx.no_progress(inputs);
        loop {
            let stage = self.stage(&progress)?;
            let Some(handover) = &stage.handover else {
                self.stages.were_needed.store(has_run_one, Relaxed);
                return Ok(Operation::Model(stage.prepared.clone(), held));
            };
            // SAFETY: by the caller's promise.
            let outputs = unsafe { self.run_stage(&stage.prepared, held.with(offered)) }?;
            (progress, has_run_one) = (handover.progress.clone(), true);
            let buffer_of = |(source, given): (&Option<Source>, &mut Option<Given>)| match (*source, given) {
                (Some(Source::Input(number)), _) => Ok(held.0[number].clone()),
                (Some(Source::Output(number)), _) => Ok(Some(outputs[number].clone())),
                (Some(Source::ReadBack(number)), Some(Given { dtype, shape, values })) => {
                    let bytes = shape.iter().product::<u64>() as usize * dtype.size();
                    outputs[number].download(0, values.insert(vec![0; bytes])).map(|()| None)
                }
                _ => Ok(None),
            };
            held = StageBuffers(
                handover.sources.iter().zip(&mut progress.inputs).map(buffer_of).collect::<Result<_>>()?,
            );
        }
    }
}
