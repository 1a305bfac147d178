//! Loading an ONNX model.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::context::Context;
use super::memory::HostMemory;
use super::owned::{Owned, c_string};
use crate::abi::{self, VKR_SLOT_FIRST_INPUT, VKR_SLOT_FIRST_OUTPUT, Versioned};
use crate::{Error, Precision, Result, Status, Type};

/// Fills a slice from an offset of the file that a model names. The model chooses that name, so check that it stays inside
/// the model's folder.
pub type ReadExternal<'a> = &'a mut dyn FnMut(&str, u64, &mut [u8]) -> Result<()>;

/// Gives the whole file that a model names, if the host has it.
pub type LendExternal<'a> = &'a dyn Fn(&str) -> Option<&'a [u8]>;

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

/// A loaded model.
pub struct Model {
    pub(super) object: Owned<abi::Model>,
    pub(super) calls: abi::Models,
    pub(super) info: abi::ModelInfo,
    pub(super) inputs: Vec<Port>,
    outputs: Vec<Port>,
    pub(super) context: Context,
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

unsafe extern "C" fn lend_external(user: *mut c_void, location: *const c_char, bytes: *mut u64) -> *const u8 {
    // SAFETY: `user` is the lender of the call that is under way, and the plugin lends the rest.
    let (lend, location, bytes) =
        unsafe { (*user.cast::<LendExternal>(), CStr::from_ptr(location), &mut *bytes) };
    let file = catch_unwind(AssertUnwindSafe(|| lend(&location.to_string_lossy()))).ok().flatten();
    *bytes = file.map_or(0, |file| file.len() as u64);
    file.map_or(std::ptr::null(), <[u8]>::as_ptr)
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
        let (mut reading, mut source) =
            (read.map(|read| Reading { read, failure: None }), abi::ModelSource::blank());
        if let Some(reading) = &mut reading {
            source.read_external = Some(read_external);
            source.user = std::ptr::from_mut(reading).cast();
        }
        // SAFETY: `reading` outlives the call.
        let loaded = unsafe { self.load_source(bytes, source, options) };
        loaded.map_err(|error| match reading.and_then(|reading| reading.failure) {
            Some(cause) => Error::new(cause.status, format!("{error}: {cause}")),
            None => error,
        })
    }

    /// The same for external data that is in memory already. It goes to the device with no copy in between.
    pub fn load_model_lent(
        &self,
        bytes: &[u8],
        mut lend: LendExternal,
        options: &ModelOptions,
    ) -> Result<Model> {
        let user = std::ptr::from_mut(&mut lend).cast();
        let source =
            abi::ModelSource { lend_external: Some(lend_external), user, ..abi::ModelSource::blank() };
        // SAFETY: `lend` and what it gives outlive the call.
        unsafe { self.load_source(bytes, source, options) }
    }

    /// # Safety
    /// The callbacks of `external` can be called with its `user`.
    unsafe fn load_source(
        &self,
        bytes: &[u8],
        external: abi::ModelSource,
        options: &ModelOptions,
    ) -> Result<Model> {
        let settings = &options.force;
        // SAFETY: that name stands for that table.
        let calls: abi::Models = unsafe { self.plugin().extension(abi::VKR_EXTENSION_MODEL) }?;
        let draft = (!settings.is_empty())
            .then(|| Ok::<_, Error>((self.plugin().draft()?, c_string(settings)?)))
            .transpose()?;
        let (data, precision) = (bytes.as_ptr(), options.precision as u64);
        let source = abi::ModelSource { data, bytes: bytes.len() as u64, precision, ..external };
        // SAFETY: the context is alive, and all that `source` points to outlives the call.
        let object = Owned::create(self.plugin(), calls.destroy_model, |out| unsafe {
            match &draft {
                Some((draft, settings)) => (draft.load_model)(self.raw(), &source, settings.as_ptr(), out),
                None => (calls.load)(self.raw(), &source, out),
            }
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
}
