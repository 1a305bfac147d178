//! A context's pipelines and their layouts, each created on first use and kept.

use std::collections::HashSet;
use std::sync::Arc;

use ash::vk;
use vkreduce_api::{Error, LogLevel, Result, Status};
use vkreduce_program::Dispatch;
use vkreduce_program::PipelineKey;
use vkreduce_shaders::{
    Contraction, Descriptor, DescriptorKind, Pushed, Shader, Specialized, Target, Template,
};

use crate::device::{Device, Object};
use crate::memo::Memo;
use crate::rules::Rules;
use crate::threads;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LayoutBinding {
    pub number: u32,
    pub kind: vk::DescriptorType,
}

impl From<&Descriptor> for LayoutBinding {
    fn from(descriptor: &Descriptor) -> Self {
        let kind = match descriptor.kind {
            DescriptorKind::StorageBuffer => vk::DescriptorType::STORAGE_BUFFER,
            DescriptorKind::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
            DescriptorKind::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
            DescriptorKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        };
        Self { number: descriptor.binding, kind }
    }
}

pub struct Layout {
    pub pipeline: Object<vk::PipelineLayout>,
    pub set: Object<vk::DescriptorSetLayout>,
    pub bindings: Vec<LayoutBinding>,
    pub push_bytes: u32,
}

pub struct Pipeline {
    pub object: Object<vk::Pipeline>,
    pub layout: Arc<Layout>,
    /// What ends its push constants.
    pub pushed: Vec<Pushed>,
}

pub struct Pipelines {
    device: Arc<Device>,
    cache: vk::PipelineCache,
    rules: Rules,
    templates: Memo<Shader, Template>,
    /// By their bindings and the bytes of their push constants.
    layouts: Memo<(Vec<LayoutBinding>, u32), Layout>,
    pipelines: Memo<PipelineKey, Pipeline>,
}

impl Pipelines {
    /// `cache` may be null; otherwise it outlives this.
    pub fn new(device: Arc<Device>, cache: vk::PipelineCache, rules: Rules) -> Self {
        Self { device, cache, rules, templates: Memo::new(), layouts: Memo::new(), pipelines: Memo::new() }
    }

    /// The pipeline of each dispatch. Those that are new are created side by side, with those of `foreseen`.
    pub fn of(&self, dispatches: &[Dispatch], foreseen: &[Dispatch]) -> Result<Vec<Arc<Pipeline>>> {
        let get =
            |dispatch: &Dispatch| self.pipelines.get(dispatch.pipeline.clone(), || self.create(dispatch));
        let (mut new, mut seen) = (Vec::from_iter(dispatches.iter().chain(foreseen)), HashSet::new());
        new.retain(|&dispatch| !self.pipelines.has(&dispatch.pipeline) && seen.insert(&dispatch.pipeline));
        // Logged here, so that a host's callback stays on the host's threads.
        for Dispatch { pipeline: PipelineKey { shader, constants, .. }, .. } in &new {
            (self.device.log)(LogLevel::Info, &format!("creating a pipeline for {shader:?}: {constants:?}"));
        }
        threads::try_each(&new, |dispatch| get(dispatch).map(drop))?;
        dispatches.iter().map(get).collect()
    }

    fn create_layout(&self, bindings: Vec<LayoutBinding>, push_bytes: u32) -> Result<Layout> {
        let (device, stage) = (&self.device, vk::ShaderStageFlags::COMPUTE);
        let entry = |binding: &LayoutBinding| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding.number)
                .descriptor_type(binding.kind)
                .descriptor_count(1)
                .stage_flags(stage)
        };
        let entries: Vec<_> = bindings.iter().map(entry).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
        // SAFETY: the planner has checked the count of storage buffers against the device's limit.
        let set =
            device.own(unsafe { device.raw.create_descriptor_set_layout(&info, None) }, "set layout")?;
        let (sets, ranges) =
            ([set.raw], [vk::PushConstantRange::default().stage_flags(stage).size(push_bytes)]);
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&ranges);
        // SAFETY: every device has 128 bytes of push constants, and addresses are used only where they fit too.
        let pipeline =
            device.own(unsafe { device.raw.create_pipeline_layout(&info, None) }, "pipeline layout")?;
        Ok(Layout { pipeline, set, bindings, push_bytes })
    }

    /// `own_push_bytes` are those of the shader's own block.
    fn specialize(&self, key: &PipelineKey, own_push_bytes: u32) -> Result<Specialized> {
        let failed =
            |error| Error::new(Status::Internal, format!("cannot specialize {:?}: {error}", key.shader));
        let template = self.templates.get(key.shader, || key.shader.template().map_err(failed))?;
        let target = Target {
            contraction: if self.rules.allows_contraction {
                Contraction::Allowed
            } else {
                key.shader.contraction()
            },
            special_values: self.rules.special_values,
            texel_format: key.texel_format,
            addresses_at: self.device.uses_addresses().then_some(own_push_bytes),
            disguises_addresses: self.rules.disguises_addresses,
        };
        template.specialize(&key.constants, &target).map_err(failed)
    }

    fn create(&self, dispatch: &Dispatch) -> Result<Pipeline> {
        let (device, key) = (&self.device, &dispatch.pipeline);
        let name = format!("{:?}", key.shader);
        let own_push_bytes = dispatch.push.len().next_multiple_of(8) as u32;
        let Specialized { words, descriptors, pushed } = self.specialize(key, own_push_bytes)?;
        let bindings: Vec<_> = descriptors.iter().map(LayoutBinding::from).collect();
        let push_bytes = own_push_bytes + 8 * pushed.len() as u32;
        let layout =
            self.layouts.get((bindings.clone(), push_bytes), || self.create_layout(bindings, push_bytes))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: the module needs only what the planner found enabled.
        let module = device.own(unsafe { device.raw.create_shader_module(&info, None) }, &name)?;

        let mut pin = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(key.subgroup_size);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module.raw)
            .name(c"main");
        if self.rules.pins_subgroups && key.subgroup_size != 0 {
            stage =
                stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS).push_next(&mut pin);
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.pipeline.raw);
        // SAFETY: the layout matches the module, and the planner kept the constants within the device's limits.
        let created = unsafe { device.raw.create_compute_pipelines(self.cache, &[info], None) };
        let object = device.own(created.map(|pipelines| pipelines[0]).map_err(|(_, code)| code), &name)?;
        Ok(Pipeline { object, layout, pushed })
    }
}
