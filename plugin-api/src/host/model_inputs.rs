//! Preparing a model for some inputs, and running it on them.

use std::mem::offset_of;

use super::buffer::Buffer;
use super::memory::HostMemory;
use super::model::Model;
use super::prepared_model::PreparedModel;
use crate::abi::{self, VKR_SLOT_FIRST_INPUT, Versioned};
use crate::{Error, Result, Status, Type};

/// What a model is prepared for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ModelInput<'a> {
    /// The input's name.
    pub name: &'a str,
    /// Its type.
    pub dtype: Type,
    /// Its extents.
    pub shape: &'a [i64],
    /// Its elements, dense and row-major.
    pub data: Option<&'a [u8]>,
}

impl<'a> ModelInput<'a> {
    /// With no data.
    pub fn new(name: &'a str, dtype: Type, shape: &'a [i64]) -> Self {
        Self { name, dtype, shape, data: None }
    }

    /// With the data that [`Model::run`] needs of every input, and [`Model::prepare`] of those that decide shapes.
    pub fn with_data(self, data: &'a [u8]) -> Self {
        Self { data: Some(data), ..self }
    }
}

/// Inputs as the ABI takes them. They point into the [`ModelInput`]s that they were made from.
pub(super) struct Described {
    pub views: Vec<abi::View>,
    pub values: Vec<abi::Memory>,
}

impl Model {
    pub(super) fn describe(&self, inputs: &[ModelInput]) -> Result<Described> {
        let (mut views, mut values) = (Vec::new(), Vec::new());
        for (place, &ModelInput { name, dtype, shape, data }) in inputs.iter().enumerate() {
            // Inputs usually come in the model's order, and there can be thousands.
            let numbers = [place].into_iter().chain(0..self.inputs.len());
            let Some(number) = numbers
                .into_iter()
                .find(|&number| self.inputs.get(number).is_some_and(|port| port.name == name))
            else {
                let names: Vec<_> = self.inputs.iter().map(|port| port.name.as_str()).collect();
                return Err(Error::invalid(format!(
                    "the model has no input `{name}`: its inputs are {}",
                    names.join(", ")
                )));
            };
            let (slot, rank) =
                (VKR_SLOT_FIRST_INPUT + number as u32, u32::try_from(shape.len()).unwrap_or(u32::MAX));
            views.push(abi::View {
                slot,
                dtype: dtype as u32,
                rank,
                shape: shape.as_ptr(),
                ..abi::View::blank()
            });
            let data = data.filter(|_| self.inputs[number].decides_shapes);
            values.extend(data.map(|data| {
                HostMemory::Pointer { address: data.as_ptr().cast_mut(), bytes: data.len() as u64 }
                    .to_abi(slot)
            }));
        }
        Ok(Described { views, values })
    }

    /// What one of the calls that prepare gives for some views.
    pub(super) fn prepared(
        &self,
        views: &[abi::View],
        call: impl FnOnce(*mut *mut abi::Operation) -> Status,
    ) -> Result<PreparedModel> {
        PreparedModel::new(
            self.context.operation(call)?,
            views.iter().map(|view| view.slot).collect(),
            self.info.output_count,
        )
    }

    /// Plans the model for these inputs, in any order, and creates the pipelines that the context does not have yet.
    pub fn prepare(&self, inputs: &[ModelInput]) -> Result<PreparedModel> {
        let Described { views, values } = self.describe(inputs)?;
        // SAFETY: the model is alive, and the shapes and the values are lent for the call.
        self.prepared(&views, |out| unsafe {
            (self.calls.prepare)(
                self.object.raw,
                views.as_ptr(),
                views.len() as u32,
                values.as_ptr(),
                values.len() as u32,
                out,
            )
        })
    }

    /// The same where the plugin has a queue, and also where shapes depend on data. `buffers` hold the inputs, in their order. It
    /// runs as much of the model as it needs to know all shapes, and the result is the rest, for the same contents of those.
    pub fn prepare_in_stages(&self, inputs: &[ModelInput], buffers: &[&Buffer]) -> Result<PreparedModel> {
        buffers
            .iter()
            .try_for_each(|buffer| buffer.memory(&self.context, 0, "an input of the model").map(drop))?;
        let memories = buffers.iter().map(|buffer| buffer.host_memory()).collect::<Result<Vec<_>>>()?;
        // SAFETY: the buffers are this context's, and are lent for the call.
        unsafe { self.prepare_in_stages_with(inputs, &memories) }
    }

    /// The same with raw memory.
    ///
    /// # Safety
    /// That belongs to the context's device, and is as described.
    pub unsafe fn prepare_in_stages_with(
        &self,
        inputs: &[ModelInput],
        memories: &[HostMemory],
    ) -> Result<PreparedModel> {
        if memories.len() != inputs.len() {
            return Err(Error::invalid(format!(
                "there is memory for {} of {} inputs",
                memories.len(),
                inputs.len()
            )));
        }
        let Described { views, values } = self.describe(inputs)?;
        let memories =
            Vec::from_iter(memories.iter().zip(&views).map(|(memory, view)| memory.to_abi(view.slot)));
        let (count, model) = (views.len() as u32, self.object.raw);
        // SAFETY: by the caller's promise, and as in `prepare`.
        self.prepared(&views, |out| unsafe {
            (self.calls.prepare_in_stages)(
                model,
                views.as_ptr(),
                count,
                values.as_ptr(),
                values.len() as u32,
                memories.as_ptr(),
                count,
                out,
            )
        })
    }

    /// On the plugin's own device or a lent queue: uploads, prepares, runs, and gives each output with its elements.
    pub fn run(&self, inputs: &[ModelInput]) -> Result<Vec<(super::TensorInfo, Vec<u8>)>> {
        let upload = |input: &ModelInput| {
            let needed = input
                .shape
                .iter()
                .try_fold(input.dtype.size(), |bytes, &extent| bytes.checked_mul(extent as usize));
            let data = input.data.filter(|data| Some(data.len()) == needed).ok_or_else(|| {
                Error::invalid(format!(
                    "the input `{}` needs the data of {} {:?}",
                    input.name, input.dtype, input.shape
                ))
            });
            self.context.upload(data?)
        };
        let buffers = inputs.iter().map(upload).collect::<Result<Vec<_>>>()?;
        let plugin_has_stages = self.calls.size as usize > offset_of!(abi::Models, prepare_in_stages);
        let prepared = if plugin_has_stages {
            self.prepare_in_stages(inputs, &Vec::from_iter(&buffers))
        } else {
            self.prepare(inputs)
        }?;
        let outputs = prepared
            .outputs()
            .iter()
            .map(|output| self.context.allocate(output.bytes()))
            .collect::<Result<Vec<_>>>()?;
        self.context.run(&[&prepared.bind(&Vec::from_iter(&buffers), &Vec::from_iter(&outputs))?])?;
        drop(buffers);
        prepared
            .outputs()
            .iter()
            .zip(outputs)
            .map(|(info, buffer)| Ok((info.clone(), buffer.download()?)))
            .collect()
    }
}
