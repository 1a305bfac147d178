//! A prepared descriptor.

use std::sync::Arc;

use vkreduce_api::{Descriptor, Error, Result, Slot, Storage, Type, View};
use wgpu::TextureFormat;

use crate::binding::Binding;
use crate::device::Device;
use crate::resource::{Attached, Resource, Use};

/// A prepared descriptor, with its scratch.
pub struct Operation {
    operation: vkreduce_api::Operation,
    descriptor: Descriptor,
    scratch: Option<Arc<Attached>>,
    device: Arc<Device>,
}

/// That of an output, if it is an image.
fn stored_format(view: &View) -> Option<TextureFormat> {
    match (view.storage, view.dtype) {
        (Storage::ImageR, Type::Float32) => Some(TextureFormat::R32Float),
        (Storage::ImageR, Type::Float16) => Some(TextureFormat::R16Float),
        (Storage::ImageR, _) => Some(TextureFormat::R8Unorm),
        (Storage::ImageRGBA, Type::Float32) => Some(TextureFormat::Rgba32Float),
        (Storage::ImageRGBA, Type::Float16) => Some(TextureFormat::Rgba16Float),
        (Storage::ImageRGBA, _) => Some(TextureFormat::Rgba8Unorm),
        _ => None,
    }
}

impl Operation {
    pub(crate) fn new(device: &Arc<Device>, descriptor: &Descriptor) -> Result<Self> {
        let operation = device.context.prepare(descriptor)?;
        let scratch = Attached::scratch(device, operation.bytes(Slot::Scratch)?)?.map(Arc::new);
        Ok(Self { operation, descriptor: descriptor.clone(), scratch, device: device.clone() })
    }

    /// The shape in a slot; for an output, as inferred.
    pub fn shape(&self, slot: Slot) -> Result<Vec<i64>> {
        self.operation.shape(slot)
    }

    /// The element type in a slot.
    pub fn dtype(&self, slot: Slot) -> Result<Type> {
        self.operation.dtype(slot)
    }

    /// The least size of a slot's buffer.
    pub fn bytes(&self, slot: Slot) -> Result<u64> {
        self.operation.bytes(slot)
    }

    /// Gives each slot but the scratch its buffer or its texture.
    pub fn bind(&self, resources: &[(Slot, Resource)]) -> Result<Binding> {
        let (mut attached, mut memories) = (Vec::from_iter(self.scratch.clone()), Vec::new());
        memories.extend(self.scratch.as_ref().map(|scratch| (Slot::Scratch, scratch.memory)));
        for (slot, resource) in resources {
            if *slot == Slot::Scratch {
                return Err(Error::invalid("the operation has a scratch of its own: leave Scratch out"));
            }
            let view = self.descriptor.views.get(slot).filter(|_| slot.is_written());
            let usage = Use {
                name: slot.to_string(),
                is_written: slot.is_written(),
                stored_format: view.and_then(stored_format),
            };
            let resource = Attached::new(&self.device, resource, usage)?;
            memories.push((*slot, resource.memory));
            attached.push(Arc::new(resource));
        }
        // SAFETY: wgpu has checked that each is the device's and has its usage, and the binding keeps them.
        Binding::new(&self.device, unsafe { self.operation.bind_host(&memories) }?, attached)
    }
}
