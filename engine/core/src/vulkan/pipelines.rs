//! A context's pipelines and their layouts, each created on first use and kept.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use ash::vk;
use vkreduce_api::{Error, LogLevel, Result, Status};
use vkreduce_shaders::interface::{ADDRESSED, ARRIVALS, INPUT, LAST_MERGES, OUTPUT, SPILL};
use vkreduce_shaders::{Pushed, Specialized, Variant};

use super::device::{Device, Object};
use super::lock;
use crate::plan::PipelineKey;

/// Makes each value once. Threads that want different values do not wait for each other.
struct Memo<K, V>(Mutex<HashMap<K, Cell<V>>>);

type Cell<V> = Arc<Mutex<Option<Arc<V>>>>;

impl<K: Hash + Eq, V> Memo<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let cell = lock(&self.0).entry(key).or_default().clone();
        match &mut *lock(&cell) {
            Some(value) => Ok(value.clone()),
            empty => Ok(empty.insert(Arc::new(make()?)).clone()),
        }
    }
}

pub struct Layout {
    pub pipeline: Object<vk::PipelineLayout>,
    pub set: Object<vk::DescriptorSetLayout>,
    pub bindings: Vec<(u32, vk::DescriptorType)>,
}

pub struct Pipeline {
    pub object: Object<vk::Pipeline>,
    pub layout: Arc<Layout>,
    pub pushed: Vec<Pushed>,
}

pub struct Pipelines {
    device: Arc<Device>,
    cache: vk::PipelineCache,
    pin_subgroups: bool,
    layouts: Memo<Vec<(u32, vk::DescriptorType)>, Layout>,
    pipelines: Memo<PipelineKey, Pipeline>,
}

fn bindings_of(&PipelineKey { variant, specialization, .. }: &PipelineKey) -> Vec<(u32, vk::DescriptorType)> {
    let kind = |binding| match binding {
        INPUT if variant.needs().input_image => vk::DescriptorType::SAMPLED_IMAGE,
        OUTPUT if variant.needs().output_image => vk::DescriptorType::STORAGE_IMAGE,
        SPILL => vk::DescriptorType::UNIFORM_BUFFER,
        _ => vk::DescriptorType::STORAGE_BUFFER,
    };
    let declared =
        variant.bindings() | 1 << SPILL | u32::from(specialization.options & LAST_MERGES != 0) << ARRIVALS;
    (0..=ARRIVALS)
        .filter(|binding| declared >> binding & 1 != 0)
        .map(|binding| (binding, kind(binding)))
        .filter(|&(_, kind)| {
            specialization.options & ADDRESSED == 0 || kind != vk::DescriptorType::STORAGE_BUFFER
        })
        .collect()
}

impl Pipelines {
    /// `cache` may be null; otherwise it outlives this.
    pub fn new(device: Arc<Device>, cache: vk::PipelineCache, pin_subgroups: bool) -> Self {
        Self {
            device,
            cache,
            pin_subgroups,
            layouts: Memo(Mutex::default()),
            pipelines: Memo(Mutex::default()),
        }
    }

    pub fn get(&self, key: &PipelineKey) -> Result<Arc<Pipeline>> {
        self.pipelines.get(*key, || self.create(key))
    }

    fn create_layout(&self, bindings: Vec<(u32, vk::DescriptorType)>) -> Result<Layout> {
        let (device, stage) = (&self.device, vk::ShaderStageFlags::COMPUTE);
        let entry = |&(binding, kind)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(stage)
        };
        let entries: Vec<_> = bindings.iter().map(entry).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries);
        // SAFETY: the planner has checked the count of storage buffers against the device's limit.
        let set =
            device.own(unsafe { device.raw.create_descriptor_set_layout(&info, None) }, "set layout")?;
        let (sets, ranges) = (
            [set.raw],
            [vk::PushConstantRange::default().stage_flags(stage).size(device.push_bytes() as u32)],
        );
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&ranges);
        // SAFETY: every device has 128 bytes of push constants, and addresses are used only where they fit too.
        let pipeline =
            device.own(unsafe { device.raw.create_pipeline_layout(&info, None) }, "pipeline layout")?;
        Ok(Layout { pipeline, set, bindings })
    }

    fn create(&self, key: &PipelineKey) -> Result<Pipeline> {
        let (device, constants) = (&self.device, &key.specialization);
        let name = match key.variant {
            Variant::Kernel(kernel, _) => format!("{} {:?}", kernel.operator, kernel.accumulator),
            Variant::Probe => "probe".into(),
        };
        (device.log)(LogLevel::Info, &format!("creating a pipeline for {name}: {constants:x?}"));
        let bindings = bindings_of(key);
        let layout = self.layouts.get(bindings.clone(), || self.create_layout(bindings))?;
        let Specialized { words, pushed, .. } = (key.variant.spirv(constants, key.texels))
            .map_err(|error| Error::new(Status::Internal, format!("cannot specialize {name}: {error}")))?;
        // SAFETY: the module needs only what the planner found enabled.
        let module = device.own(
            unsafe {
                device.raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
            },
            &name,
        )?;

        let mut pin = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(constants.subgroup);
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module.raw)
            .name(c"main");
        if self.pin_subgroups && constants.subgroup != 0 {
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
