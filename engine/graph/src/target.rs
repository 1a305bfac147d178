//! A device, as far as it shapes a graph.

use vkreduce_program::Limits;

/// What the shape of a graph depends on in a device.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The bytes that one operand of a dispatch can span.
    pub binding_bytes: u32,
    /// The operands in memory that one dispatch can have.
    pub storage_buffers: usize,
    /// Only Vulkan has formulas, packed weights and attention in one pass. The CPU runs their parts one after another.
    pub is_vulkan: bool,
}

impl Target {
    /// The CPU. It has no such limits, but a graph for it is cut as for a large device.
    pub const CPU: Self = Self { binding_bytes: u32::MAX, storage_buffers: usize::MAX, is_vulkan: false };

    /// A Vulkan device.
    pub fn of(limits: &Limits) -> Self {
        Self {
            binding_bytes: limits.binding_bytes,
            storage_buffers: limits.storage_buffers as usize,
            is_vulkan: true,
        }
    }
}
