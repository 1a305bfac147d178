//! Tells wgpu what the plugin's commands will read and write.
//!
//! wgpu sees nothing of raw Vulkan commands. It would clear an output that it has not written itself, so that the results
//! read back as zeros, and would leave a texture in the wrong layout. So each resource is first bound to a compute pass of
//! wgpu's own that runs no workgroup. wgpu then checks it, initialises it, orders it and keeps it alive.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use vkreduce_api::Result;
use wgpu::{BindingResource, BindingType};

use crate::errors::caught;

/// One resource, ready for that pass.
pub struct Declaration {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
}

impl Declaration {
    pub fn record(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        pass.dispatch_workgroups(0, 0, 0);
    }
}

/// An empty pipeline for each type of binding, made on first use.
#[derive(Default)]
pub struct Declarer(Mutex<HashMap<BindingType, wgpu::ComputePipeline>>);

fn empty_pipeline(device: &wgpu::Device, ty: BindingType) -> wgpu::ComputePipeline {
    let label = Some("vkreduce");
    let entries = &[wgpu::BindGroupLayoutEntry {
        binding: 0,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty,
        count: None,
    }];
    let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label,
        bind_group_layouts: &[Some(&group)],
        immediate_size: 0,
    });
    // Given the text, a debug build of wgpu would embed it, which older validation layers take for an error.
    let module = wgpu::naga::front::wgsl::parse_str("@compute @workgroup_size(1) fn main() {}");
    let source = wgpu::ShaderSource::Naga(Cow::Owned(module.expect("the shader is valid")));
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&layout),
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}

impl Declarer {
    /// `name` is what messages call the resource's slot.
    pub fn declare(
        &self,
        device: &wgpu::Device,
        name: &str,
        ty: BindingType,
        resource: BindingResource,
    ) -> Result<Declaration> {
        let what = format!("bind {name}");
        let mut pipelines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let pipeline = match pipelines.get(&ty) {
            Some(pipeline) => pipeline.clone(),
            None => caught(device, &what, || empty_pipeline(device, ty))?,
        };
        pipelines.insert(ty, pipeline.clone());
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource }];
        let group = caught(device, &what, || {
            let layout = &pipeline.get_bind_group_layout(0);
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some(name), layout, entries })
        })?;
        Ok(Declaration { pipeline, group })
    }
}
