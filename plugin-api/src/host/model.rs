//! Loading an ONNX model, and preparing it for some inputs.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::context::Context;
use super::memory::HostMemory;
use super::owned::{Owned, c_string};
use super::prepared_model::PreparedModel;
use crate::abi::{self, VKR_SLOT_FIRST_INPUT, VKR_SLOT_FIRST_OUTPUT, Versioned};
use crate::{Error, Precision, Result, Status, Type};

/// Fills a slice from an offset of the file that a model names. The model chooses that name, so check that it stays inside
/// the model's folder.
pub type ReadExternal<'a> = &'a mut dyn FnMut(&str, u64, &mut [u8]) -> Result<()>;

/// How to load a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ModelOptions {
    /// What it may give up for speed.
    pub precision: Precision,
    /// Draft: turns fusion off, or forces some of the planners' choices.
    #[doc(hidden)]
    pub force: String,
}

/// An input or an output, as the model declares it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// Its type, if the model states it.
    pub dtype: Option<Type>,
    /// Its shape, if the model states the rank, with `None` for an extent that is open.
    pub shape: Option<Vec<Option<i64>>>,
    /// Whether it is an input with an initializer, which may be left out.
    pub has_default: bool,
    /// Whether it is an input whose values [`Model::prepare`] needs.
    pub decides_shapes: bool,
}

/// What a model is prepared for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ModelInput<'a> {
    /// The input's name.
    pub name: &'a str,
    /// Its type.
    pub dtype: Type,
    /// Its extents.
    pub shape: &'a [i64],
    /// Its elements, dense and row-major.
    pub data: Option<&'a [u8]>,
}

impl<'a> ModelInput<'a> {
    /// With no data.
    pub fn new(name: &'a str, dtype: Type, shape: &'a [i64]) -> Self {
        Self { name, dtype, shape, data: None }
    }

    /// With the data that [`Model::run`] needs of every input, and [`Model::prepare`] of those that decide shapes.
    pub fn with_data(self, data: &'a [u8]) -> Self {
        Self { data: Some(data), ..self }
    }
}

/// A loaded model.
pub struct Model {
    object: Owned<abi::Model>,
    calls: abi::Models,
    info: abi::ModelInfo,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    context: Context,
}

/// The host's reader, and its error, which the ABI has no room for.
struct Reading<'a> {
    read: ReadExternal<'a>,
    failure: Option<Error>,
}

unsafe extern "C" fn read_external(
    user: *mut c_void,
    location: *const c_char,
    offset: u64,
    data: *mut u8,
    bytes: u64,
) -> u32 {
    // SAFETY: `user` is the `Reading` of the call that is under way, and the plugin lends the rest.
    let (reading, location, data) = unsafe {
        (
            &mut *user.cast::<Reading>(),
            CStr::from_ptr(location),
            std::slice::from_raw_parts_mut(data, bytes as usize),
        )
    };
    let outcome =
        catch_unwind(AssertUnwindSafe(|| (reading.read)(&location.to_string_lossy(), offset, data)));
    reading.failure =
        outcome.unwrap_or_else(|_| Err(Error::new(Status::Internal, "the reader panicked"))).err();
    reading.failure.is_some().into()
}

impl Context {
    /// Loads the contents of a `.onnx` file. Without `read`, a model that has external data is refused.
    pub fn load_model(&self, bytes: &[u8], read: Option<ReadExternal>) -> Result<Model> {
        self.load_model_with(bytes, read, &ModelOptions::default())
    }

    /// The same, with options.
    pub fn load_model_with(
        &self,
        bytes: &[u8],
        read: Option<ReadExternal>,
        options: &ModelOptions,
    ) -> Result<Model> {
        let settings = &options.force;
        // SAFETY: that name stands for that table.
        let calls: abi::Models = unsafe { self.plugin().extension(abi::VKR_EXTENSION_MODEL) }?;
        let draft = (!settings.is_empty())
            .then(|| Ok::<_, Error>((self.plugin().draft()?, c_string(settings)?)))
            .transpose()?;
        let mut reading = read.map(|read| Reading { read, failure: None });
        let mut source = abi::ModelSource {
            data: bytes.as_ptr(),
            bytes: bytes.len() as u64,
            precision: options.precision as u64,
            ..abi::ModelSource::blank()
        };
        if let Some(reading) = &mut reading {
            source.read_external = Some(read_external);
            source.user = std::ptr::from_mut(reading).cast();
        }
        // SAFETY: the context is alive, and all that `source` points to outlives the call.
        let loaded = Owned::create(self.plugin(), calls.destroy_model, |out| unsafe {
            match &draft {
                Some((draft, settings)) => (draft.load_model)(self.raw(), &source, settings.as_ptr(), out),
                None => (calls.load)(self.raw(), &source, out),
            }
        });
        let object = loaded.map_err(|error| match reading.and_then(|reading| reading.failure) {
            Some(cause) => Error::new(cause.status, format!("{error}: {cause}")),
            None => error,
        })?;
        let mut model = Model {
            object,
            calls,
            info: abi::ModelInfo::blank(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            context: self.clone(),
        };
        // SAFETY: the model is alive and `info` is a sized struct.
        self.plugin().check(unsafe { (calls.model_info)(model.object.raw, &mut model.info) })?;
        let ports = |first: u32, count| {
            (first..first + count).map(|slot| model.port(slot)).collect::<Result<Vec<_>>>()
        };
        let (inputs, outputs) = (
            ports(VKR_SLOT_FIRST_INPUT, model.info.input_count)?,
            ports(VKR_SLOT_FIRST_OUTPUT, model.info.output_count)?,
        );
        Ok(Model { inputs, outputs, ..model })
    }
}

impl Model {
    fn port(&self, slot: u32) -> Result<Port> {
        let mut info = abi::PortInfo::blank();
        // SAFETY: the model is alive and `info` is a sized struct.
        self.object.plugin.check(unsafe { (self.calls.port_info)(self.object.raw, slot, &mut info) })?;
        let extents =
            info.shape.into_iter().take(info.rank as usize).map(|extent| (extent >= 0).then_some(extent));
        Ok(Port {
            // SAFETY: the name lives as long as the model.
            name: unsafe { CStr::from_ptr(info.name) }.to_string_lossy().into_owned(),
            dtype: Type::from_repr(info.dtype),
            shape: (info.flags & abi::VKR_PORT_ANY_RANK == 0).then(|| extents.collect()),
            has_default: info.flags & abi::VKR_PORT_HAS_DEFAULT != 0,
            decides_shapes: info.flags & abi::VKR_PORT_DECIDES_SHAPES != 0,
        })
    }

    /// In the model's order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// In the model's order.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The device memory that its weights take.
    pub fn weight_bytes(&self) -> u64 {
        self.info.weight_bytes
    }

    /// What the offset of any bound range must be a multiple of.
    pub fn alignment(&self) -> u64 {
        self.info.alignment.into()
    }

    /// On the host's device, records the copy of the weights. [`abi::Models::record_upload`] has the rules.
    ///
    /// # Safety
    /// The command buffer is recording on the context's device, and the model outlives its execution. `weights` is as
    /// described, and outlives all of the model's work.
    pub unsafe fn record_upload(&self, weights: Option<HostMemory>, command_buffer: u64) -> Result<()> {
        let weights = weights.map(|memory| memory.to_abi(0));
        let weights = weights.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: by the caller's promise.
        self.object.plugin.check(unsafe {
            (self.calls.record_upload)(self.object.raw, weights, command_buffer as *mut c_void)
        })
    }

    /// Frees the memory that the weights were copied from.
    ///
    /// # Safety
    /// The command buffer of [`Self::record_upload`] has completed.
    pub unsafe fn finish_upload(&self) -> Result<()> {
        // SAFETY: by the caller's promise.
        self.object.plugin.check(unsafe { (self.calls.finish_upload)(self.object.raw) })
    }

    /// Plans the model for these inputs, in any order, and creates the pipelines that the context does not have yet.
    pub fn prepare(&self, inputs: &[ModelInput]) -> Result<PreparedModel> {
        let (mut views, mut values) = (Vec::new(), Vec::new());
        for (place, &ModelInput { name, dtype, shape, data }) in inputs.iter().enumerate() {
            // Inputs usually come in the model's order, and there can be thousands.
            let numbers = [place].into_iter().chain(0..self.inputs.len());
            let Some(number) = numbers
                .into_iter()
                .find(|&number| self.inputs.get(number).is_some_and(|port| port.name == name))
            else {
                let names: Vec<_> = self.inputs.iter().map(|port| port.name.as_str()).collect();
                return Err(Error::invalid(format!(
                    "the model has no input `{name}`: its inputs are {}",
                    names.join(", ")
                )));
            };
            let (slot, rank) =
                (VKR_SLOT_FIRST_INPUT + number as u32, u32::try_from(shape.len()).unwrap_or(u32::MAX));
            views.push(abi::View {
                slot,
                dtype: dtype as u32,
                rank,
                shape: shape.as_ptr(),
                ..abi::View::blank()
            });
            let data = data.filter(|_| self.inputs[number].decides_shapes);
            values.extend(data.map(|data| {
                HostMemory::Pointer { address: data.as_ptr().cast_mut(), bytes: data.len() as u64 }
                    .to_abi(slot)
            }));
        }
        // SAFETY: the model is alive, and the shapes and the values are lent for the call.
        let operation = self.context.operation(|out| unsafe {
            (self.calls.prepare)(
                self.object.raw,
                views.as_ptr(),
                views.len() as u32,
                values.as_ptr(),
                values.len() as u32,
                out,
            )
        })?;
        PreparedModel::new(operation, views.iter().map(|view| view.slot).collect(), self.info.output_count)
    }

    /// On the plugin's own device: prepares, uploads, runs, and gives each output with its elements.
    pub fn run(&self, inputs: &[ModelInput]) -> Result<Vec<(super::TensorInfo, Vec<u8>)>> {
        let prepared = self.prepare(inputs)?;
        let upload = |input: &ModelInput| {
            let needed = input
                .shape
                .iter()
                .try_fold(input.dtype.size(), |bytes, &extent| bytes.checked_mul(extent as usize));
            let data = input.data.filter(|data| Some(data.len()) == needed).ok_or_else(|| {
                Error::invalid(format!(
                    "the input `{}` needs the data of {} {:?}",
                    input.name, input.dtype, input.shape
                ))
            });
            self.context.upload(data?)
        };
        let inputs = inputs.iter().map(upload).collect::<Result<Vec<_>>>()?;
        let outputs = prepared
            .outputs()
            .iter()
            .map(|output| self.context.allocate(output.bytes()))
            .collect::<Result<Vec<_>>>()?;
        self.context.run(&[&prepared.bind(&Vec::from_iter(&inputs), &Vec::from_iter(&outputs))?])?;
        drop(inputs);
        prepared
            .outputs()
            .iter()
            .zip(outputs)
            .map(|(info, buffer)| Ok((info.clone(), buffer.download()?)))
            .collect()
    }
}
