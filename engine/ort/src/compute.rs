//! Runs one fused node, with the shapes of this run.

use std::ffi::c_void;
use std::sync::Arc;

use vkreduce_api::abi::{self, Versioned};
use vkreduce_api::{Context, Descriptor, Error, HostMemory, Operation, Result, Slot, Type, View};
use vkreduce_onnx::{Lowered, Step};
use vkreduce_tensor::Array;
use vkreduce_tensor::error::Within;

use crate::api::{Tensor, api, check, get, guard};
use crate::device::{Device, lock};
use crate::ffi::*;
use crate::transfer::contents;

pub struct Claim {
    pub step: Step,
    /// Its axes, if they are a constant input.
    pub axes: Option<Array>,
}

#[repr(C)]
pub struct Compiled {
    table: OrtNodeComputeInfo,
    device: Arc<Device>,
    /// The session's own, so that one which was inherited through `fork` gives an error.
    context: Context,
    claim: Arc<Claim>,
    /// The names of the fused node's values, in its order.
    inputs: Vec<String>,
    outputs: Vec<String>,
}

/// Each slot's tensor. An output that the graph does not use has none.
type Tensors = Vec<(Slot, Option<Tensor>)>;

/// Lends the session's threads to the CPU back end. The plugin notices if its tasks did not run.
unsafe extern "C" fn parallel_for(kernel: *mut c_void, count: usize, task: abi::TaskFn, data: *mut c_void) {
    _ = unsafe { check((api().KernelContext_ParallelFor)(kernel.cast(), task, count, 0, data)) };
}

impl Compiled {
    pub fn new(
        device: Arc<Device>,
        context: Context,
        claim: Arc<Claim>,
        inputs: Vec<String>,
        outputs: Vec<String>,
    ) -> Self {
        unsafe extern "system" fn create_state(_: Opaque, _: Opaque, state: *mut Opaque) -> Status {
            unsafe { *state = std::ptr::null() };
            Status::default()
        }
        unsafe extern "system" fn release_state(_: Opaque, _: Opaque) {}
        unsafe extern "system" fn compute(
            this: *mut OrtNodeComputeInfo,
            _: Opaque,
            kernel: *mut OrtKernelContext,
        ) -> Status {
            let this = unsafe { &*this.cast::<Compiled>() };
            guard(|| unsafe { this.run(kernel) }.within(&this.claim.step.label))
        }
        let table = OrtNodeComputeInfo {
            version: VERSION,
            CreateState: create_state,
            Compute: compute,
            ReleaseState: release_state,
        };
        Self { table, device, context, claim, inputs, outputs }
    }

    unsafe fn input(&self, kernel: *mut OrtKernelContext, name: &str) -> Result<Tensor> {
        let index = self
            .inputs
            .iter()
            .position(|input| input == name)
            .ok_or_else(|| Error::invalid(format!("`{name}` is not among its inputs")))?;
        unsafe { Tensor::new(get!(api(), KernelContext_GetInput(kernel, index))?) }
    }

    unsafe fn axes(&self, kernel: *mut OrtKernelContext, name: &str) -> Result<Vec<i64>> {
        if let Some(constant) = &self.claim.axes {
            return constant.axes();
        }
        let tensor = unsafe { self.input(kernel, name) }?;
        Array::new(Type::Int64, tensor.shape.clone(), unsafe { contents(&self.device, &tensor) }?)?.axes()
    }

    unsafe fn run(&self, kernel: *mut OrtKernelContext) -> Result<()> {
        let step = &self.claim.step;
        let axes = step.axes_input().map(|name| unsafe { self.axes(kernel, name) }).transpose()?;
        let view = |name: &str| {
            unsafe { self.input(kernel, name) }
                .ok()
                .and_then(|tensor| Some(View::dense(tensor.dtype?, &tensor.shape)))
        };
        step.lower(view, axes)?.into_iter().try_for_each(|lowered| unsafe { self.operate(kernel, lowered) })
    }

    unsafe fn operate(&self, kernel: *mut OrtKernelContext, lowered: Lowered) -> Result<()> {
        let context = &self.context;
        let (operation, mut tensors) = (context.prepare(&lowered.descriptor)?, Tensors::new());
        for (slot, name) in lowered.names {
            let output = |index| unsafe {
                let shape = operation.shape(slot)?;
                Tensor::new(get!(api(), KernelContext_GetOutput(kernel, index, shape.as_ptr(), shape.len()))?)
            };
            let tensor = match slot.is_written() {
                true => self.outputs.iter().position(|output| output == name).map(output).transpose()?,
                false => Some(unsafe { self.input(kernel, name) }?),
            };
            if tensor.as_ref().is_some_and(|tensor| tensor.dtype != operation.dtype(slot).ok()) {
                return Err(Error::invalid(format!("`{name}` has another type than the operator gives")));
            }
            tensors.push((slot, tensor));
        }
        match self.device.is_cpu() {
            true => unsafe { self.on_cpu(kernel, &operation, &tensors) },
            false => self.on_vulkan(context, operation, lowered.descriptor, &tensors),
        }
    }

    unsafe fn on_cpu(
        &self,
        kernel: *mut OrtKernelContext,
        operation: &Operation,
        tensors: &Tensors,
    ) -> Result<()> {
        // The scratch, and after it the outputs that nothing uses.
        let unused = tensors.iter().filter(|(_, tensor)| tensor.is_none()).map(|&(slot, _)| slot);
        let own = [Slot::Scratch]
            .into_iter()
            .chain(unused)
            .map(|slot| Ok((slot, operation.bytes(slot)?)))
            .collect::<Result<Vec<_>>>()?;
        let mut room = lock(&self.device.scratches).pop().unwrap_or_default();
        room.resize(room.len().max(own.iter().map(|&(_, bytes)| bytes as usize).sum()), 0);
        let (mut memories, mut address) = (Vec::new(), room.as_mut_ptr());
        for (slot, bytes) in own {
            memories.push((slot, HostMemory::Pointer { address, bytes }));
            address = address.wrapping_add(bytes as usize);
        }
        memories.extend(tensors.iter().filter_map(|(slot, tensor)| {
            tensor.as_ref().map(|tensor| {
                (*slot, HostMemory::Pointer { address: tensor.address, bytes: tensor.bytes as u64 })
            })
        }));
        let threads =
            abi::Parallel { run: Some(parallel_for), user: kernel.cast(), ..abi::Parallel::blank() };
        unsafe { operation.bind_host(&memories)?.execute(Some(&threads)) }?;
        lock(&self.device.scratches).push(room);
        Ok(())
    }

    fn on_vulkan(
        &self,
        context: &Context,
        mut operation: Operation,
        plain: Descriptor,
        tensors: &Tensors,
    ) -> Result<()> {
        let (mut descriptor, mut buffers) = (plain.clone(), Vec::new());
        for (slot, tensor) in tensors {
            let (buffer, offset) = match tensor {
                Some(tensor) if tensor.bytes == 0 => continue,
                Some(tensor) => self.device.find(tensor.address, tensor.bytes)?,
                None => (context.allocate(operation.bytes(*slot)?)?, 0),
            };
            if offset > 0 {
                let dtype = operation.dtype(*slot)?;
                descriptor.views.entry(*slot).or_insert(View::inferred(dtype)).offset =
                    offset / dtype.size() as u64;
            }
            buffers.push((*slot, buffer));
        }
        if descriptor != plain {
            operation = context.prepare(&descriptor)?;
        }
        context.run(&[
            &operation.bind(&buffers.iter().map(|(slot, buffer)| (*slot, buffer)).collect::<Vec<_>>())?
        ])?;
        Ok(())
    }
}
