//! A device, and its buffers.

use std::io::Write;

use pyo3::prelude::*;
use vkreduce_api::{Binding, ContextOptions, Device, DeviceKind, HostMemory, LogLevel, Result};
use vkreduce_cache::CacheFile;

use crate::convert::{Span, plugin, without_gil};

/// The fields of `_device.Device`.
#[derive(IntoPyObject)]
pub struct Described {
    selector: String,
    name: String,
    kind: &'static str,
    memory: u64,
}

impl From<Device> for Described {
    fn from(Device { selector, name, kind, memory, .. }: Device) -> Self {
        let kind = match kind {
            DeviceKind::Gpu => "gpu",
            DeviceKind::Cpu => "cpu",
            _ => "software",
        };
        Self { selector, name, kind, memory }
    }
}

#[pyfunction]
pub fn devices(python: Python) -> PyResult<Vec<Described>> {
    without_gil(python, || Ok(plugin()?.devices()?.into_iter().map(Described::from).collect()))
}

#[pyclass(frozen)]
#[derive(Clone)]
pub struct Context {
    pub inner: vkreduce_api::Context,
    #[pyo3(get)]
    selector: String,
    #[pyo3(get)]
    is_cpu: bool,
}

#[pymethods]
impl Context {
    #[new]
    fn new(python: Python, device: String, validate: bool) -> PyResult<Self> {
        without_gil(python, || {
            let mut options = ContextOptions::default();
            options.cache = CacheFile::of(&device).read();
            (options.device, options.validate) = (Some(device), validate);
            // Not through Python's logging, which would need the GIL on the driver's threads.
            options.log = Some(Box::new(|level, message| {
                if level != LogLevel::Info {
                    _ = writeln!(std::io::stderr(), "vkreduce: {message}");
                }
            }));
            let inner = plugin()?.create_context(options)?;
            let Device { selector, kind, .. } = inner.device()?;
            Ok(Self { inner, selector, is_cpu: kind == DeviceKind::Cpu })
        })
    }

    /// `device` is the name that it was made for.
    fn save_cache(&self, python: Python, device: &str) {
        python.detach(|| CacheFile::of(device).save(&self.inner));
    }

    fn allocate(&self, python: Python, bytes: u64) -> PyResult<Buffer> {
        without_gil(python, || self.inner.allocate(bytes).map(Buffer))
    }

    fn upload(&self, python: Python, from: Span) -> PyResult<Buffer> {
        // SAFETY: the package vouches for the span.
        without_gil(python, || self.inner.upload(unsafe { from.as_slice() }).map(Buffer))
    }
}

impl Context {
    /// Binds some work to a new scratch of this size, and runs it.
    pub fn run(
        &self,
        scratch_bytes: u64,
        bind: impl FnOnce(Option<HostMemory>) -> Result<Binding>,
    ) -> Result<()> {
        let scratch = (scratch_bytes > 0).then(|| self.inner.allocate(scratch_bytes)).transpose()?;
        let binding = bind(scratch.as_ref().map(vkreduce_api::Buffer::host_memory).transpose()?)?;
        if self.is_cpu {
            // SAFETY: the outputs and the scratch are this run's alone. Unlike `run`, this lets threads work side by side.
            unsafe { binding.execute(None) }
        } else {
            self.inner.run(&[&binding]).map(drop)
        }
    }
}

#[pyclass(frozen)]
pub struct Buffer(vkreduce_api::Buffer);

#[pymethods]
impl Buffer {
    fn download(&self, python: Python, to: Span) -> PyResult<()> {
        // SAFETY: the package vouches for the span, which is of a new array.
        without_gil(python, || self.0.read(0, unsafe { to.as_mut_slice() }))
    }
}

/// Where a tensor's elements are.
#[derive(FromPyObject)]
pub enum Memory {
    Buffer(Py<Buffer>),
    Span(Span),
}

impl Memory {
    pub fn to_api(&self) -> Result<HostMemory> {
        match self {
            Self::Buffer(buffer) => buffer.get().0.host_memory(),
            Self::Span(span) => {
                Ok(HostMemory::Pointer { address: span.address as *mut u8, bytes: span.bytes as u64 })
            }
        }
    }
}
