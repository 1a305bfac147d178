//! Python's values as the API's, and the API's errors as Python's.

use std::collections::HashMap;
use std::fmt::Display;

use pyo3::exceptions::{PyMemoryError, PyNotImplementedError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use vkreduce_api::{Error, Operator, Plugin, Result, Slot, Status, Type};

pub fn plugin() -> Result<Plugin> {
    // SAFETY: the entry is the plugin's own.
    unsafe { Plugin::from_entry(vkreduce_plugin::vkreduce_plugin_entry) }
}

/// Does some work while Python's other threads go on.
pub fn without_gil<T: Send>(python: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    python.detach(work).map_err(|Error { status, message, .. }| match status {
        Status::InvalidArgument | Status::NoDevice => PyValueError::new_err(message),
        Status::Unsupported => PyNotImplementedError::new_err(message),
        Status::OutOfMemory => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    })
}

/// The one of `all` that is displayed so.
pub fn named<T: Display + Copy>(all: &[T], name: &str) -> Result<T> {
    let found = all.iter().copied().find(|value| value.to_string() == name);
    found.ok_or_else(|| Error::new(Status::Internal, format!("nothing is called `{name}`")))
}

/// A range of the host's memory.
#[derive(Clone, Copy, FromPyObject)]
pub struct Span {
    pub address: usize,
    pub bytes: usize,
}

impl Span {
    /// # Safety
    /// The memory is there for `'a`.
    pub unsafe fn as_slice<'a>(self) -> &'a [u8] {
        // An empty array's address may be null.
        if self.bytes == 0 {
            return &[];
        }
        // SAFETY: by the caller's promise.
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.bytes) }
    }

    /// # Safety
    /// The same, and nothing else uses it.
    pub unsafe fn as_mut_slice<'a>(self) -> &'a mut [u8] {
        if self.bytes == 0 {
            return &mut [];
        }
        // SAFETY: by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.bytes) }
    }
}

/// `_descriptor.View`.
#[derive(FromPyObject)]
pub struct View {
    dtype: String,
    shape: Option<Vec<i64>>,
    strides: Option<Vec<i64>>,
    offset: u64,
}

/// `_descriptor.Descriptor`.
#[derive(FromPyObject)]
pub struct Descriptor {
    operator: String,
    axes: Vec<i64>,
    views: HashMap<String, View>,
    keep_dims: bool,
    partial: bool,
    smallest: bool,
    exclusive: bool,
    reverse: bool,
    groups: u32,
    epsilon: f64,
    scale: Option<f64>,
    p: f64,
    k: u64,
    bins: u64,
    low: f64,
    high: f64,
}

impl Descriptor {
    pub fn to_api(&self) -> Result<vkreduce_api::Descriptor> {
        let view = |(slot, view): (&String, &View)| {
            let mut own = vkreduce_api::View::inferred(named(Type::ALL, &view.dtype)?);
            (own.shape, own.strides, own.offset) = (view.shape.clone(), view.strides.clone(), view.offset);
            Ok((named(Slot::ALL, slot)?, own))
        };
        let no_input = vkreduce_api::View::inferred(Type::Float32);
        let mut own =
            vkreduce_api::Descriptor::new(named(Operator::ALL, &self.operator)?, no_input, &self.axes);
        own.views = self.views.iter().map(view).collect::<Result<_>>()?;
        (own.keep_dims, own.partial, own.smallest) = (self.keep_dims, self.partial, self.smallest);
        (own.exclusive, own.reverse, own.groups) = (self.exclusive, self.reverse, self.groups);
        (own.epsilon, own.scale, own.p, own.k) = (self.epsilon, self.scale, self.p, self.k);
        (own.bins, own.low, own.high) = (self.bins, self.low, self.high);
        Ok(own)
    }
}
