//! Runs one fused node, with the shapes of this run.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use vkreduce_api::abi::{self, Versioned};
use vkreduce_api::{
    Binding, Buffer, Context, Error, HostMemory, Model, ModelInput, Port, Precision, PreparedModel, Result,
    TensorInfo,
};

use crate::api::{Tensor, api, check, get, guard, slice};
use crate::device::{Device, lock};
use crate::ffi::*;
use crate::recent::{Form, Key, Recent};
use crate::transfer::contents;

/// Where and how a session works, and where ONNX Runtime keeps its tensors.
#[derive(Clone)]
pub struct Placement {
    pub device: Arc<Device>,
    pub tensors_are_on_host: bool,
    pub precision: Precision,
}

#[repr(C)]
pub struct Compiled {
    table: OrtNodeComputeInfo,
    placement: Placement,
    /// Its inputs and outputs are the fused node's, in the same order.
    model: Model,
    /// The session's own, so that one which was inherited through `fork` gives an error.
    context: Context,
    recent: Recent,
    /// That of the last run. Asking the plugin again takes a microsecond for each input and output.
    last_plan: Mutex<Option<(Vec<Form>, Arc<PreparedModel>)>>,
    /// Whether its shapes have been seen to depend on data.
    needs_stages: AtomicBool,
}

/// Lends the session's threads to the CPU back end. The plugin notices if its tasks did not run.
unsafe extern "C" fn parallel_for(kernel: *mut c_void, count: usize, task: abi::TaskFn, data: *mut c_void) {
    _ = unsafe { check((api().KernelContext_ParallelFor)(kernel.cast(), task, count, 0, data)) };
}

/// Device memory that one run has borrowed. It goes back when the run is over.
struct Borrowed<'a> {
    device: &'a Device,
    addresses: Vec<u64>,
}

impl Borrowed<'_> {
    fn take(&mut self, bytes: u64) -> Result<Buffer> {
        let address = self.device.allocate(bytes)?;
        self.addresses.push(address);
        Ok(self.device.find(address as *mut u8, 0)?.0)
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        // In this order the next run gets the same buffers for the same tensors.
        self.addresses.iter().rev().for_each(|&address| self.device.free(address));
    }
}

impl Compiled {
    pub fn new(placement: Placement, model: Model, context: Context) -> Self {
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
            guard(|| unsafe { (*this.cast::<Compiled>()).run(kernel) })
        }
        let table = OrtNodeComputeInfo {
            version: VERSION,
            CreateState: create_state,
            Compute: compute,
            ReleaseState: release_state,
        };
        Self {
            table,
            placement,
            model,
            context,
            recent: Recent::default(),
            last_plan: Mutex::default(),
            needs_stages: AtomicBool::new(false),
        }
    }

    /// A copy of a tensor's elements.
    unsafe fn contents(&self, tensor: &Tensor) -> Result<Vec<u8>> {
        match self.placement.tensors_are_on_host {
            true => Ok(unsafe { slice(tensor.address, tensor.bytes) }.to_vec()),
            false => contents(&self.placement.device, tensor),
        }
    }

    /// `memories` hold the inputs. The plan is for the forms that are given with it, unless shapes depend on data: it is then
    /// for this run alone.
    unsafe fn prepare(
        &self,
        inputs: &[Tensor],
        memories: &[HostMemory],
    ) -> Result<(Arc<PreparedModel>, Option<Vec<Form>>)> {
        let ports = || self.model.inputs().iter().zip(inputs);
        let form = |(port, tensor): (&Port, &Tensor)| {
            let values = port.decides_shapes.then(|| unsafe { self.contents(tensor) }).transpose()?;
            Ok(Form { shape: tensor.shape.clone(), values })
        };
        let (forms, mut described) = (ports().map(form).collect::<Result<Vec<Form>>>()?, Vec::new());
        if let Some((_, prepared)) = lock(&self.last_plan).as_ref().filter(|(own, _)| *own == forms) {
            return Ok((prepared.clone(), Some(forms)));
        }
        for ((port, tensor), Form { values, .. }) in ports().zip(&forms) {
            let dtype = tensor.dtype.ok_or_else(|| {
                Error::invalid(format!("the input `{}` has a type that is not supported", port.name))
            })?;
            let mut input = ModelInput::new(&port.name, dtype, &tensor.shape);
            input.data = values.as_deref();
            described.push(input);
        }
        if !self.needs_stages.load(Relaxed) {
            match self.model.prepare(&described).map(Arc::new) {
                Ok(prepared) => {
                    *lock(&self.last_plan) = Some((forms.clone(), prepared.clone()));
                    return Ok((prepared, Some(forms)));
                }
                // If stages are not what it lacks, they fail in the same way.
                Err(error) if error.status == vkreduce_api::Status::Unsupported => {}
                Err(error) => return Err(error),
            }
        }
        let prepared = unsafe { self.model.prepare_in_stages_with(&described, memories) }?;
        self.needs_stages.store(true, Relaxed);
        Ok((Arc::new(prepared), None))
    }

    unsafe fn run(&self, kernel: *mut OrtKernelContext) -> Result<()> {
        let input = |index| unsafe { Tensor::new(get!(api(), KernelContext_GetInput(kernel, index))?) };
        let inputs = (0..self.model.inputs().len()).map(input).collect::<Result<Vec<_>>>()?;
        match self.placement.device.is_cpu() {
            true => unsafe { self.on_cpu(kernel, &inputs) },
            false => unsafe { self.on_vulkan(kernel, &inputs) },
        }
    }

    /// Has ONNX Runtime allocate them.
    unsafe fn outputs(&self, kernel: *mut OrtKernelContext, prepared: &PreparedModel) -> Result<Vec<Tensor>> {
        let output = |(index, TensorInfo { dtype, shape, .. }): (usize, &TensorInfo)| {
            let tensor = unsafe {
                Tensor::new(get!(api(), KernelContext_GetOutput(kernel, index, shape.as_ptr(), shape.len()))?)
            }?;
            let wrong = || {
                Error::invalid(format!(
                    "`{}` has another type than its node gives",
                    self.model.outputs()[index].name
                ))
            };
            Some(tensor).filter(|tensor| tensor.dtype == Some(*dtype)).ok_or_else(wrong)
        };
        prepared.outputs().iter().enumerate().map(output).collect()
    }

    unsafe fn on_cpu(&self, kernel: *mut OrtKernelContext, inputs: &[Tensor]) -> Result<()> {
        let memories =
            |tensors: &[Tensor]| {
                Vec::from_iter(tensors.iter().map(|tensor| HostMemory::Pointer {
                    address: tensor.address,
                    bytes: tensor.bytes as u64,
                }))
            };
        let (prepared, _) = unsafe { self.prepare(inputs, &memories(inputs)) }?;
        let outputs = &unsafe { self.outputs(kernel, &prepared) }?;
        let (scratches, bytes) = (&self.placement.device.scratches, prepared.scratch_bytes());
        let mut room = lock(scratches).pop().unwrap_or_default();
        room.resize(room.len().max(bytes as usize), 0);
        let scratch = HostMemory::Pointer { address: room.as_mut_ptr(), bytes };
        let threads =
            abi::Parallel { run: Some(parallel_for), user: kernel.cast(), ..abi::Parallel::blank() };
        unsafe {
            prepared.bind_host(&memories(inputs), &memories(outputs), Some(scratch))?.execute(Some(&threads))
        }?;
        lock(scratches).push(room);
        Ok(())
    }

    /// A tensor's own memory, if it is on the device where it can be bound.
    fn in_place(&self, tensor: &Tensor) -> Result<Option<HostMemory>> {
        if tensor.bytes == 0 {
            return Ok(Some(HostMemory::Buffer { handle: 0, offset: 0, bytes: 0 }));
        }
        if self.placement.tensors_are_on_host {
            return Ok(None);
        }
        let (buffer, offset) = self.placement.device.find(tensor.address, tensor.bytes)?;
        Ok(match buffer.host_memory()? {
            HostMemory::Buffer { handle, bytes, .. } if offset.is_multiple_of(self.model.alignment()) => {
                Some(HostMemory::Buffer { handle, offset, bytes: bytes - offset })
            }
            _ => None,
        })
    }

    /// The uploads go in the same submission as the run. A tensor that is not in place goes through a buffer of ours.
    unsafe fn on_vulkan(&self, kernel: *mut OrtKernelContext, inputs: &[Tensor]) -> Result<()> {
        let Placement { device, tensors_are_on_host, .. } = &self.placement;
        let mut borrowed = Borrowed { device, addresses: Vec::new() };
        let mut place = |tensor: &Tensor| match self.in_place(tensor)? {
            Some(memory) => Ok::<_, Error>((memory, None)),
            None => borrowed
                .take(tensor.bytes as u64)
                .and_then(|buffer| Ok((buffer.host_memory()?, Some(buffer)))),
        };
        let (mut read, mut written, mut results) = (Vec::new(), Vec::new(), Vec::new());
        for tensor in inputs {
            let (memory, buffer) = place(tensor)?;
            read.push(memory);
            match (buffer, tensors_are_on_host) {
                (Some(buffer), true) => buffer.write(0, unsafe { slice(tensor.address, tensor.bytes) })?,
                (Some(buffer), false) => buffer.write(0, &unsafe { self.contents(tensor) }?)?,
                (None, _) => {}
            }
        }
        let (prepared, forms) = unsafe { self.prepare(inputs, &read) }?;
        for tensor in unsafe { self.outputs(kernel, &prepared) }? {
            let (memory, buffer) = place(&tensor)?;
            written.push(memory);
            results.extend(buffer.map(|buffer| (tensor, buffer)));
        }
        let scratch = (prepared.scratch_bytes() > 0)
            .then(|| borrowed.take(prepared.scratch_bytes())?.host_memory())
            .transpose()?;
        let (bind, run) = (
            || unsafe { prepared.bind_host(&read, &written, scratch) },
            |binding: &Binding| self.context.run(&[binding]).map(drop),
        );
        match forms {
            Some(forms) => self.recent.with(
                Key::new(device.epoch(), forms, read.iter().chain(&written).chain(&scratch)),
                bind,
                run,
            )?,
            None => run(&bind()?)?,
        }
        for (tensor, buffer) in results {
            if *tensors_are_on_host {
                buffer.read(0, unsafe { std::slice::from_raw_parts_mut(tensor.address, tensor.bytes) })?;
            } else {
                let (target, offset) = device.find(tensor.address, tensor.bytes)?;
                target.write(offset, &buffer.download()?[..tensor.bytes])?;
            }
        }
        Ok(())
    }
}
