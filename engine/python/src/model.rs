//! Whole models.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use vkreduce_api::{Error, HostMemory, ModelInput, ModelOptions, ReadExternal, Result, Type};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::files::data_folders;
use vkreduce_tensor::files::tensor_proto::External;

use crate::context::{Context, Memory};
use crate::convert::{named, without_gil};

/// `_native.Port`.
#[derive(IntoPyObject)]
pub struct Port {
    name: String,
    dtype: Option<String>,
    shape: Option<Vec<Option<i64>>>,
    has_default: bool,
    decides_shapes: bool,
}

fn ports(ports: &[vkreduce_api::Port]) -> Vec<Port> {
    let port = |vkreduce_api::Port { name, dtype, shape, has_default, decides_shapes, .. }| Port {
        name,
        dtype: dtype.as_ref().map(Type::to_string),
        shape,
        has_default,
        decides_shapes,
    };
    ports.iter().cloned().map(port).collect()
}

/// `_model.Input`.
#[derive(FromPyObject)]
pub struct Input {
    name: String,
    dtype: String,
    shape: Vec<i64>,
    memory: Memory,
    values: Option<PyBackedBytes>,
}

fn all_to_api<'a>(memories: impl IntoIterator<Item = &'a Memory>) -> Result<Vec<HostMemory>> {
    memories.into_iter().map(Memory::to_api).collect()
}

#[pyclass(frozen)]
pub struct Model {
    inner: vkreduce_api::Model,
    context: Context,
}

#[pymethods]
impl Model {
    /// `path` is where the bytes came from, and so where their external data is.
    #[new]
    fn new(
        python: Python,
        context: &Context,
        bytes: &[u8],
        path: Option<PathBuf>,
        precision: &str,
    ) -> PyResult<Self> {
        without_gil(python, || {
            let mut options = ModelOptions::default();
            options.precision = (precision.parse()).map_err(|_| {
                Error::invalid(format!("the precision is {precision:?}: use \"full\" or \"half\""))
            })?;
            let inner = match &path {
                None => {
                    let refuse: ReadExternal = &mut |_, _, _| {
                        Err(Error::invalid("external data needs the model's path, and not its bytes"))
                    };
                    context.inner.load_model_with(bytes, Some(refuse), &options)
                }
                Some(path) => {
                    let folders = data_folders(path);
                    let read: ReadExternal = &mut |location, offset, data| {
                        External { location, offset, length: data.len() as u64 }.read_into(&folders, data)
                    };
                    context.inner.load_model_with(bytes, Some(read), &options).within(path.display())
                }
            }?;
            Ok(Self { inner, context: context.clone() })
        })
    }

    fn inputs(&self) -> Vec<Port> {
        ports(self.inner.inputs())
    }

    fn outputs(&self) -> Vec<Port> {
        ports(self.inner.outputs())
    }

    fn prepare(&self, python: Python, inputs: Vec<Input>) -> PyResult<PreparedModel> {
        without_gil(python, || {
            let mut lent = Vec::new();
            for Input { name, dtype, shape, values, .. } in &inputs {
                let mut input = ModelInput::new(name, named(Type::ALL, dtype)?, shape);
                input.data = values.as_deref();
                lent.push(input);
            }
            let memories = all_to_api(inputs.iter().map(|input| &input.memory))?;
            // SAFETY: the package vouches for the memories, and has checked that each is on this device.
            let inner = unsafe { self.inner.prepare_in_stages_with(&lent, &memories) }?;
            Ok(PreparedModel { inner, context: self.context.clone() })
        })
    }
}

#[pyclass(frozen)]
pub struct PreparedModel {
    inner: vkreduce_api::PreparedModel,
    context: Context,
}

#[pymethods]
impl PreparedModel {
    fn outputs(&self) -> Vec<(String, Vec<i64>)> {
        self.inner.outputs().iter().map(|output| (output.dtype.to_string(), output.shape.clone())).collect()
    }

    fn run(&self, python: Python, inputs: Vec<Memory>, outputs: Vec<Memory>) -> PyResult<()> {
        without_gil(python, || {
            self.context.run(self.inner.scratch_bytes(), |scratch| {
                // SAFETY: as in `prepare`.
                unsafe { self.inner.bind_host(&all_to_api(&inputs)?, &all_to_api(&outputs)?, scratch) }
            })
        })
    }
}
