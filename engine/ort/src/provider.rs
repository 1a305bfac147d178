//! A session's provider: claims groups of nodes, and loads each as a model.

use vkreduce_api::{ModelOptions, Result, abi};
use vkreduce_onnx::proto::Message;
use vkreduce_onnx::survey::{self, Appetite};

use crate::api::{check, ep_api, guard, name, release, slice};
use crate::compute::{Compiled, Placement};
use crate::ffi::*;
use crate::outline::{Outline, names};

#[repr(C)]
pub struct Provider {
    table: OrtEp,
    placement: Placement,
    kernels: Opaque,
}

impl Provider {
    pub fn new(placement: Placement, kernels: Opaque) -> Self {
        let table = OrtEp {
            version: VERSION,
            GetName: name,
            GetCapability: claim,
            Compile: compile,
            ReleaseNodeComputeInfos: release_compiled,
            GetPreferredDataLayout: 0,
            ShouldConvertDataLayoutForOp: 0,
            SetDynamicOptions: 0,
            OnRunStart: 0,
            OnRunEnd: 0,
            CreateAllocator: 0,
            CreateSyncStreamForDevice: 0,
            GetCompiledModelCompatibilityInfo: 0,
            GetKernelRegistry: registry,
            IsConcurrentRunSupported: 0,
        };
        Self { table, placement, kernels }
    }
}

unsafe extern "system" fn claim(this: *mut OrtEp, graph: *const OrtGraph, support: Opaque) -> Status {
    guard(|| unsafe {
        let (device, outline) = (&(*this.cast::<Provider>()).placement.device, Outline::new(graph, true)?);
        if !(1..=vkreduce_onnx::NEWEST_OPSET).contains(&outline.opset) {
            return Ok(());
        }
        // On the CPU, ONNX Runtime's own kernels are as fast at all else.
        let appetite = if device.is_cpu() { Appetite::Reductions } else { Appetite::Partitions };
        let has_float64 = device.context()?.device()?.features.has(abi::VKR_FEATURE_FLOAT64);
        // The models have copies of the constants.
        let options = OrtNodeFusionOptions { version: VERSION, drop_constant_initializers: true };
        for group in survey::groups(&outline.for_survey(), &outline.declared, appetite, has_float64)? {
            let nodes: Vec<_> = group.into_iter().map(|number| outline.raw_nodes[number]).collect();
            check((ep_api().EpGraphSupportInfo_AddNodesToFuse)(
                support,
                nodes.as_ptr(),
                nodes.len(),
                &options,
            ))?;
        }
        Ok(())
    })
}

unsafe fn compile_one(
    placement: &Placement,
    graph: *const OrtGraph,
    fused: *const OrtNode,
) -> Result<Compiled> {
    let (outline, [inputs, outputs]) = unsafe { (Outline::new(graph, false)?, names(fused)?) };
    let lend =
        |name: &str| outline.constants.get(name).map(|tensor| unsafe { slice(tensor.address, tensor.bytes) });
    let (context, bytes) =
        (placement.device.context()?, outline.for_loading(&inputs, &outputs).encode_to_vec());
    let mut options = ModelOptions::default();
    options.precision = placement.precision;
    Ok(Compiled::new(placement.clone(), context.load_model_lent(&bytes, &lend, &options)?, context))
}

unsafe extern "system" fn compile(
    this: *mut OrtEp,
    graphs: *const *const OrtGraph,
    fused: *const *const OrtNode,
    count: usize,
    out: *mut *mut OrtNodeComputeInfo,
    _contexts: Opaque,
) -> Status {
    guard(|| unsafe {
        let (provider, parts) =
            (&*this.cast::<Provider>(), slice(graphs, count).iter().zip(slice(fused, count)));
        let compiled = parts.map(|(&graph, &node)| compile_one(&provider.placement, graph, node));
        for (index, compiled) in compiled.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            *out.add(index) = Box::into_raw(Box::new(compiled)).cast();
        }
        Ok(())
    })
}

unsafe extern "system" fn release_compiled(
    this: Opaque,
    compiled: *mut *mut OrtNodeComputeInfo,
    count: usize,
) {
    unsafe { (*this.cast::<Provider>()).placement.device.save_cache() };
    unsafe { slice(compiled, count).iter().for_each(|&one| release::<Compiled, _>(this, one)) }
}

unsafe extern "system" fn registry(this: *mut OrtEp, out: *mut Opaque) -> Status {
    unsafe {
        let provider = &*this.cast::<Provider>();
        *out = if provider.placement.tensors_are_on_host { std::ptr::null() } else { provider.kernels };
    }
    Status::default()
}
