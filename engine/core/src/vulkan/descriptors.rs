//! How each dispatch of a binding reaches its memory: by a descriptor set, by addresses, or by both.

use ash::vk::{self, Handle};
use vkreduce_api::{Result, Slot};
use vkreduce_shaders::Pushed;
use vkreduce_shaders::interface::{ARRIVALS, Addresses, BIAS, EXTRA, INPUT, SCALE, SPILL};

use super::context::{Operation, SPILL_BYTES};
use super::device::{Device, Object};
use super::pipelines::Layout;
use super::{Buffer, Checked};
use crate::memory::Memories;
use crate::plan::{Dispatch, Window};

/// All the memory of a binding.
pub struct Resources<'a> {
    pub operation: &'a Operation,
    pub memories: Memories,
    pub arrivals: Option<&'a Buffer>,
}

/// A set for each dispatch that needs one, and the pool that they came from.
#[derive(Default)]
pub struct Sets {
    pub each: Vec<Option<vk::DescriptorSet>>,
    _pool: Option<Object<vk::DescriptorPool>>,
}

impl Resources<'_> {
    /// # Safety
    /// The handles belong to the operation's device and are as described.
    pub unsafe fn sets(&self) -> Result<Sets> {
        let Operation { context, plan, pipelines, spills, .. } = self.operation;
        let work = || {
            let layouts = pipelines.iter().map(|pipeline| &*pipeline.layout);
            plan.dispatches.iter().zip(layouts).map(|(dispatch, layout)| {
                (!dispatch.spill.is_empty() || layout.bindings.iter().any(|&(binding, _)| binding != SPILL))
                    .then_some((dispatch, layout))
            })
        };
        let layouts: Vec<&Layout> = work().flatten().map(|(_, layout)| layout).collect();
        if layouts.is_empty() {
            return Ok(Sets { each: vec![None; pipelines.len()], _pool: None });
        }
        let (pool, sets) = allocate(&context.device, &layouts)?;

        let mut spilled = 0;
        for ((dispatch, layout), &set) in work().flatten().zip(&sets) {
            let spill = match spills {
                Some(spills) if !dispatch.spill.is_empty() => {
                    spilled += 1;
                    self.placeholder().buffer(spills.raw()).offset((spilled - 1) * SPILL_BYTES)
                }
                _ => self.placeholder(),
            };
            // SAFETY: the set is new and has this layout, and the caller vouches for the handles.
            unsafe { self.write(set, layout, dispatch, spill) };
        }
        let mut sets = sets.into_iter();
        Ok(Sets { each: work().map(|needed| needed.and_then(|_| sets.next())).collect(), _pool: Some(pool) })
    }

    /// Zeros on a device that does not use them.
    ///
    /// # Safety
    /// As for [`Self::sets`].
    pub unsafe fn addresses(&self, dispatch: &Dispatch, pushed: &[Pushed]) -> Addresses {
        let (device, mut addresses) = (&self.operation.context.device, Addresses::default());
        let Some(address_of) = device.address_of else { return addresses };
        let windows = dispatch.windows.iter().filter(|window| !window.bytes.is_empty());
        let ranges = windows.map(|window| (window.binding, self.range(window)));
        for (binding, range) in ranges.chain(self.counters().map(|counters| (ARRIVALS, counters))) {
            let info = vk::BufferDeviceAddressInfo::default().buffer(range.buffer);
            // SAFETY: with this feature, every buffer has the usage for it.
            let address = unsafe { address_of(device.raw.handle(), &info) } + range.offset;
            for (place, &member) in addresses.iter_mut().zip(pushed) {
                if member == Pushed::Address(binding) {
                    *place = address;
                } else if member == Pushed::Words(binding) {
                    *place = range.range / 4;
                }
            }
        }
        addresses
    }

    /// # Safety
    /// Nothing uses the set, and the handles are as described.
    unsafe fn write(
        &self,
        set: vk::DescriptorSet,
        layout: &Layout,
        dispatch: &Dispatch,
        spill: vk::DescriptorBufferInfo,
    ) {
        for &(binding, kind) in &layout.bindings {
            let window = dispatch.windows.iter().find(|window| window.binding == binding);
            let buffers = [match (window, binding) {
                (Some(window), _) => self.range(window),
                (None, SPILL) => spill,
                (None, ARRIVALS) => self.counters().unwrap_or_default(),
                (None, INPUT | EXTRA | SCALE | BIAS) => self.placeholder(),
                (None, _) => self.range(&self.written_window(dispatch)),
            }];
            let memory = self.memories.of(window.map_or(Slot::Input, |window| window.slot));
            let images = [vk::DescriptorImageInfo::default()
                .image_view(vk::ImageView::from_raw(memory.handle))
                .image_layout(vk::ImageLayout::from_raw(memory.image_layout as i32))];
            let write =
                vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding).descriptor_type(kind);
            let is_image =
                [vk::DescriptorType::SAMPLED_IMAGE, vk::DescriptorType::STORAGE_IMAGE].contains(&kind);
            let write = if is_image { write.image_info(&images) } else { write.buffer_info(&buffers) };
            // SAFETY: by the caller's promise; the ranges have been checked.
            unsafe { self.operation.context.device.raw.update_descriptor_sets(&[write], &[]) };
        }
    }

    fn range(&self, window: &Window) -> vk::DescriptorBufferInfo {
        let memory = self.memories.of(window.slot);
        vk::DescriptorBufferInfo {
            buffer: vk::Buffer::from_raw(memory.handle),
            offset: memory.offset.wrapping_add(window.bytes.start),
            range: window.bytes.end - window.bytes.start,
        }
    }

    fn counters(&self) -> Option<vk::DescriptorBufferInfo> {
        self.arrivals
            .map(|buffer| vk::DescriptorBufferInfo::default().buffer(buffer.raw()).range(vk::WHOLE_SIZE))
    }

    fn placeholder(&self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo::default()
            .buffer(self.operation.context.placeholder.raw())
            .range(SPILL_BYTES)
    }

    /// What a writable binding that is not in use points to. Synchronisation validation counts it as written, so it must
    /// be memory that the host's barriers cover: something that the dispatch does write, or else the scratch.
    fn written_window(&self, dispatch: &Dispatch) -> Window {
        let written =
            dispatch.windows.iter().find(|window| window.slot.is_written() && !window.bytes.is_empty());
        written.cloned().unwrap_or(Window {
            binding: 0,
            slot: Slot::Scratch,
            bytes: 0..self.operation.plan.scratch_bytes.min(16),
        })
    }
}

/// A set for each of `layouts`, of which there is at least one.
fn allocate(
    device: &std::sync::Arc<Device>,
    layouts: &[&Layout],
) -> Result<(Object<vk::DescriptorPool>, Vec<vk::DescriptorSet>)> {
    let mut sizes: Vec<vk::DescriptorPoolSize> = Vec::new();
    for &(_, ty) in layouts.iter().flat_map(|layout| &layout.bindings) {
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
