//! A session's provider: claims the operators that its device supports, each as one fused node.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use vkreduce_api::{Context, Error, Result, Type, abi};
use vkreduce_onnx::{Outline, Step};

use crate::api::{check, ep_api, guard, slice};
use crate::compute::{Claim, Compiled};
use crate::device::{Device, lock};
use crate::factory::{name, release};
use crate::ffi::*;
use crate::outline::{names, outline};

#[repr(C)]
pub struct Provider {
    table: OrtEp,
    device: Arc<Device>,
    kernels: Opaque,
    /// By the name of each result. ONNX Runtime compiles a graph's claims before it asks about another graph.
    claims: Mutex<HashMap<String, Arc<Claim>>>,
}

impl Provider {
    pub fn new(device: Arc<Device>, kernels: Opaque) -> Self {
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
        Self { table, device, kernels, claims: Mutex::default() }
    }
}

/// Whether the registry and the device take a step's types, and its rank as far as that is known.
fn is_supported(context: &Context, graph: &Outline, step: &Step) -> Result<bool> {
    let (Some(operator), float64) =
        (step.operator(), context.device()?.features.has(abi::VKR_FEATURE_FLOAT64))
    else {
        return Ok(false);
    };
    let (types, dtype) =
        (context.plugin().operator_info(operator)?.types, |name: &str| graph.values.get(name)?.dtype);
    let fits = |name: &str| {
        let rank = graph.values.get(name).and_then(|known| known.shape.as_ref()).map_or(0, Vec::len);
        rank <= abi::VKR_MAX_RANK && dtype(name).is_some_and(|dtype| float64 || dtype != Type::Float64)
    };
    Ok(dtype(step.input()).is_some_and(|dtype| types.contains(&dtype))
        && step.inputs().chain([step.output()]).all(fits))
}

unsafe extern "system" fn claim(this: *mut OrtEp, graph: *const OrtGraph, support: Opaque) -> Status {
    guard(|| unsafe {
        let (provider, (graph, raw)) = (&*this.cast::<Provider>(), outline(graph)?);
        let (context, mut claims) = (provider.device.context()?, lock(&provider.claims));
        claims.clear();
        if graph.opset > vkreduce_onnx::NEWEST_OPSET {
            return Ok(());
        }
        for step in graph.steps() {
            if is_supported(&context, &graph, &step)? {
                let nodes: Vec<_> = step.nodes.iter().map(|&index| raw[index]).collect();
                check((ep_api().EpGraphSupportInfo_AddNodesToFuse)(
                    support,
                    nodes.as_ptr(),
                    nodes.len(),
                    std::ptr::null(),
                ))?;
                let results: Vec<_> =
                    step.nodes.iter().flat_map(|&index| &graph.nodes[index].output).collect();
                let axes = step.axes_input().and_then(|name| graph.values.get(name)?.constant.clone());
                let claim = Arc::new(Claim { step, axes });
                claims.extend(results.into_iter().map(|name| (name.clone(), claim.clone())));
            }
        }
        Ok(())
    })
}

unsafe extern "system" fn compile(
    this: *mut OrtEp,
    _graphs: Opaque,
    fused: *const *const OrtNode,
    count: usize,
    out: *mut *mut OrtNodeComputeInfo,
    _contexts: Opaque,
) -> Status {
    guard(|| unsafe {
        let provider = &*this.cast::<Provider>();
        let compile = |&node| {
            let [inputs, outputs] = names(node)?;
            let claim = outputs.iter().find_map(|name| lock(&provider.claims).get(name).cloned());
            let claim =
                claim.ok_or_else(|| Error::invalid(format!("nothing that was claimed gives {outputs:?}")))?;
            Ok(Compiled::new(provider.device.clone(), provider.device.context()?, claim, inputs, outputs))
        };
        for (index, compiled) in
            slice(fused, count).iter().map(compile).collect::<Result<Vec<_>>>()?.into_iter().enumerate()
        {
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
    unsafe { slice(compiled, count).iter().for_each(|&one| release::<Compiled, _>(this, one)) }
}

unsafe extern "system" fn registry(this: *mut OrtEp, out: *mut Opaque) -> Status {
    unsafe {
        let provider = &*this.cast::<Provider>();
        *out = if provider.device.is_cpu() { std::ptr::null() } else { provider.kernels };
    }
    Status::default()
}
