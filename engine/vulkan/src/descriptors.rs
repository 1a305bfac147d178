//! Descriptor sets: one for each dispatch that needs one, from a pool of their own.

use std::sync::Arc;

use ash::vk;
use vkreduce_api::Result;

use crate::device::{Device, Object};
use crate::pipelines::Layout;
use crate::support::Checked;

/// What a descriptor points to.
#[derive(Clone, Copy)]
pub enum Target {
    Buffer(vk::DescriptorBufferInfo),
    Image(vk::DescriptorImageInfo),
}

/// A set for each of `layouts`, of which there is at least one. They live as long as the pool.
pub fn allocate(
    device: &Arc<Device>,
    layouts: &[&Layout],
) -> Result<(Object<vk::DescriptorPool>, Vec<vk::DescriptorSet>)> {
    let mut sizes: Vec<vk::DescriptorPoolSize> = Vec::new();
    for ty in layouts.iter().flat_map(|layout| &layout.bindings).map(|binding| binding.kind) {
        match sizes.iter_mut().find(|size| size.ty == ty) {
            Some(size) => size.descriptor_count += 1,
            None => sizes.push(vk::DescriptorPoolSize { ty, descriptor_count: 1 }),
        }
    }
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
    // SAFETY: no count is 0.
    let pool = device.own(unsafe { device.raw.create_descriptor_pool(&info, None) }, "binding")?;
    let layouts: Vec<_> = layouts.iter().map(|layout| layout.set.raw).collect();
    let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw).set_layouts(&layouts);
    // SAFETY: the pool was sized for these layouts.
    let sets = unsafe { device.raw.allocate_descriptor_sets(&info) }.or_name("vkAllocateDescriptorSets")?;
    Ok((pool, sets))
}

/// Points each binding of a set at what `target_of` gives for its number.
///
/// # Safety
/// The set has this layout and nothing uses it, and each target is valid and of its binding's type.
pub unsafe fn write(
    device: &Device,
    set: vk::DescriptorSet,
    layout: &Layout,
    target_of: impl Fn(u32) -> Result<Target>,
) -> Result<()> {
    for binding in &layout.bindings {
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(binding.number)
            .descriptor_type(binding.kind);
        let target = target_of(binding.number)?;
        let write = match &target {
            Target::Buffer(range) => write.buffer_info(std::slice::from_ref(range)),
            Target::Image(image) => write.image_info(std::slice::from_ref(image)),
        };
        // SAFETY: by the caller's promise.
        unsafe { device.raw.update_descriptor_sets(&[write], &[]) };
    }
    Ok(())
}
