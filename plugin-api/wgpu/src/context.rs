//! The plugin on one of wgpu's devices.

use std::sync::Arc;

use vkreduce_api::{Descriptor, ModelOptions, ReadExternal, Result};

use crate::device::Device;
use crate::encoder::Encoder;
use crate::model::Model;
use crate::operation::Operation;

/// The pipelines that vkreduce has on one device. Clones share them.
#[derive(Clone)]
pub struct Context(Arc<Device>);

impl Context {
    /// On a device that you have. It uses those of `SHADER_F64` and `SHADER_F16` that the device was created with.
    pub fn new(device: &wgpu::Device) -> Result<Self> {
        Ok(Self(Arc::new(Device::borrow(device, false)?)))
    }

    /// In place of `Adapter::request_device`. The device also gets full subgroups, for which wgpu has no feature. Without
    /// them, only NVIDIA's driver gets subgroup operations, and no driver gets `EXPERIMENTAL_COOPERATIVE_MATRIX`.
    pub fn request_device(
        adapter: &wgpu::Adapter,
        descriptor: &wgpu::DeviceDescriptor,
    ) -> Result<(Self, wgpu::Device, wgpu::Queue)> {
        let (device, queue) = Device::request(adapter, descriptor)?;
        let wgpu = device.wgpu.clone();
        Ok((Self(Arc::new(device)), wgpu, queue))
    }

    /// The device, with the features that are in use.
    pub fn device(&self) -> Result<vkreduce_api::Device> {
        self.0.context.device()
    }

    /// Checks and plans a descriptor, and creates its pipelines and its scratch.
    pub fn prepare(&self, descriptor: &Descriptor) -> Result<Operation> {
        Operation::new(&self.0, descriptor)
    }

    /// Loads the contents of a `.onnx` file, and submits the copy of its weights to the device's queue.
    pub fn load_model(&self, queue: &wgpu::Queue, bytes: &[u8]) -> Result<Model> {
        self.load_model_with(queue, bytes, None, &ModelOptions::default())
    }

    /// The same, with options. Without `read`, a model that has external data is refused.
    pub fn load_model_with(
        &self,
        queue: &wgpu::Queue,
        bytes: &[u8],
        read: Option<ReadExternal>,
        options: &ModelOptions,
    ) -> Result<Model> {
        Model::upload(&self.0, queue, self.0.context.load_model_with(bytes, read, options)?)
    }

    /// An encoder with no commands yet.
    pub fn encoder(&self) -> Encoder {
        self.continue_encoder(self.0.wgpu.create_command_encoder(&Default::default()))
    }

    /// An encoder that begins with the commands of one of wgpu's.
    pub fn continue_encoder(&self, encoder: wgpu::CommandEncoder) -> Encoder {
        Encoder::new(&self.0, encoder)
    }
}
