//! The descriptors that a finished module declares.

use rspirv::dr::{Module, Operand};
use rspirv::spirv::{Decoration, ImageFormat, StorageClass, Word};

use super::template::decorations;

/// A VkDescriptorType.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum DescriptorKind {
    StorageBuffer,
    UniformBuffer,
    SampledImage,
    StorageImage,
}

/// One binding of descriptor set 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub struct Descriptor {
    pub binding: u32,
    pub kind: DescriptorKind,
}

/// In the order of their bindings.
pub fn descriptors(module: &Module) -> Vec<Descriptor> {
    let global = |id: Word| module.types_global_values.iter().find(|global| global.result_id == Some(id));
    let descriptor = |(variable, binding)| {
        let [Operand::StorageClass(class), Operand::IdRef(pointee)] =
            global(global(variable)?.result_type?)?.operands[..]
        else {
            return None;
        };
        let kind = match class {
            StorageClass::StorageBuffer => DescriptorKind::StorageBuffer,
            StorageClass::Uniform => DescriptorKind::UniformBuffer,
            // Only a storage image has a format.
            _ if global(pointee)?.operands.contains(&ImageFormat::Unknown.into()) => {
                DescriptorKind::SampledImage
            }
            _ => DescriptorKind::StorageImage,
        };
        Some(Descriptor { binding, kind })
    };
    let mut all: Vec<_> = decorations(module, Decoration::Binding).filter_map(descriptor).collect();
    all.sort_unstable();
    all.dedup();
    all
}
