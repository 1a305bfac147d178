//! A whole ONNX model.

use std::sync::Arc;

use vkreduce_api::{Error, ModelImage, ModelInput, Port, Result, TensorInfo};
use wgpu::TextureFormat;

use crate::binding::Binding;
use crate::device::Device;
use crate::encoder::{raw_commands, when_done};
use crate::errors::caught;
use crate::resource::{Attached, Resource, STORED_FORMATS, Use};

/// A loaded model, with its weights on the device. Clones share it.
#[derive(Clone)]
pub struct Model(Arc<Loaded>);

struct Loaded {
    model: vkreduce_api::Model,
    device: Arc<Device>,
}

/// A model that is planned for some inputs, with its scratch.
pub struct PreparedModel {
    prepared: vkreduce_api::PreparedModel,
    input_names: Vec<String>,
    /// For each output, if it is an image.
    stored_formats: Vec<Option<TextureFormat>>,
    scratch: Option<Arc<Attached>>,
    model: Model,
}

/// For [`Model::prepare_with_images`]: an output that is stored to a texture of this format.
pub fn output_image(name: &str, format: TextureFormat) -> Result<ModelImage<'_>> {
    let found = STORED_FORMATS.iter().find(|(own, _)| *own == format);
    found
        .map(|(_, raw)| ModelImage::output(name, raw.as_raw() as u32))
        .ok_or_else(|| cannot_store(name, &format))
}

fn cannot_store(name: &str, format: &dyn std::fmt::Debug) -> Error {
    let formats = STORED_FORMATS.map(|(format, _)| format);
    Error::unsupported(format!("the output `{name}` cannot be stored as {format:?}: use one of {formats:?}"))
}

impl Model {
    pub(crate) fn upload(
        device: &Arc<Device>,
        queue: &wgpu::Queue,
        model: vkreduce_api::Model,
    ) -> Result<Self> {
        let loaded = Arc::new(Loaded { model, device: device.clone() });
        // SAFETY: the command buffer is recording, and the callback keeps the model until it has completed.
        let commands =
            raw_commands(device, |commands| unsafe { loaded.model.record_upload(None, commands) })?;
        // SAFETY: it has completed. The call fails only where no upload was recorded.
        when_done(&commands, loaded.clone(), |loaded| drop(unsafe { loaded.model.finish_upload() }));
        caught(&device.wgpu, "submit the weights", || queue.submit([commands]))?;
        Ok(Self(loaded))
    }

    /// In the model's order.
    pub fn inputs(&self) -> &[Port] {
        self.0.model.inputs()
    }

    /// In the model's order.
    pub fn outputs(&self) -> &[Port] {
        self.0.model.outputs()
    }

    /// Plans the model for these inputs, and creates its pipelines and its scratch.
    pub fn prepare(&self, inputs: &[ModelInput]) -> Result<PreparedModel> {
        self.prepare_with_images(inputs, &[])
    }

    /// The same, with some inputs and outputs as textures: see [`ModelImage::input`] and [`output_image`].
    pub fn prepare_with_images(&self, inputs: &[ModelInput], images: &[ModelImage]) -> Result<PreparedModel> {
        let stored_format = |port: &Port| {
            let number =
                images.iter().filter(|image| image.name == port.name).find_map(|image| image.format)?;
            let found = STORED_FORMATS.iter().find(|(_, raw)| raw.as_raw() as u32 == number);
            let stated = ash::vk::Format::from_raw(number as i32);
            Some(found.map(|&(format, _)| format).ok_or_else(|| cannot_store(&port.name, &stated)))
        };
        let stored_formats =
            self.outputs().iter().map(|port| stored_format(port).transpose()).collect::<Result<_>>()?;
        let prepared = self.0.model.prepare_with_images(inputs, images)?;
        Ok(PreparedModel {
            scratch: Attached::scratch(&self.0.device, prepared.scratch_bytes())?.map(Arc::new),
            prepared,
            input_names: inputs.iter().map(|input| input.name.into()).collect(),
            stored_formats,
            model: self.clone(),
        })
    }
}

impl PreparedModel {
    /// In the model's order. A buffer for one needs its bytes rounded up to a multiple of 4.
    pub fn outputs(&self) -> &[TensorInfo] {
        self.prepared.outputs()
    }

    /// `inputs` are in the order in which they were prepared, and `outputs` in the model's.
    pub fn bind(&self, inputs: &[Resource], outputs: &[Resource]) -> Result<Binding> {
        let device = &self.model.0.device;
        let (given, wanted) = ([inputs.len(), outputs.len()], [self.input_names.len(), self.outputs().len()]);
        if given != wanted {
            let ([inputs, outputs], [own_inputs, own_outputs]) = (given, wanted);
            return Err(Error::invalid(format!(
                "there are {inputs} inputs and {outputs} outputs, and the model has {own_inputs} and {own_outputs}"
            )));
        }
        let reads = (self.input_names.iter()).map(|name| Use {
            name: format!("the input `{name}`"),
            is_written: false,
            stored_format: None,
        });
        let writes = self.model.outputs().iter().zip(&self.stored_formats).map(|(port, &stored_format)| {
            Use { name: format!("the output `{}`", port.name), is_written: true, stored_format }
        });
        let attach = |(resource, usage)| Attached::new(device, resource, usage).map(Arc::new);
        let mut attached =
            inputs.iter().chain(outputs).zip(reads.chain(writes)).map(attach).collect::<Result<Vec<_>>>()?;
        let memories = Vec::from_iter(attached.iter().map(|resource| resource.memory));
        let (inputs, outputs) = memories.split_at(inputs.len());
        let scratch = self.scratch.as_ref().map(|scratch| scratch.memory);
        attached.extend(self.scratch.clone());
        // SAFETY: wgpu has checked that each is the device's and has its usage, and the binding keeps them.
        Binding::new(device, unsafe { self.prepared.bind_host(inputs, outputs, scratch) }?, attached)
    }
}
