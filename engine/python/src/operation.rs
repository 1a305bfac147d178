//! Single operators, and their partial states.

use std::collections::HashMap;

use pyo3::prelude::*;
use vkreduce_api::{Operator, Result, Slot};

use crate::context::{Context, Memory};
use crate::convert::{Descriptor, Span, named, plugin, without_gil};

#[pyclass(frozen)]
pub struct Operation {
    inner: vkreduce_api::Operation,
    context: Context,
}

#[pymethods]
impl Operation {
    #[new]
    fn new(python: Python, context: &Context, descriptor: Descriptor) -> PyResult<Self> {
        without_gil(python, || {
            Ok(Self { inner: context.inner.prepare(&descriptor.to_api()?)?, context: context.clone() })
        })
    }

    fn shape(&self, python: Python, slot: &str) -> PyResult<Vec<i64>> {
        without_gil(python, || self.inner.shape(named(Slot::ALL, slot)?))
    }

    fn run(&self, python: Python, memories: HashMap<String, Memory>) -> PyResult<()> {
        let in_slot = |(slot, memory): (&String, &Memory)| Ok((named(Slot::ALL, slot)?, memory.to_api()?));
        without_gil(python, || {
            self.context.run(self.inner.bytes(Slot::Scratch)?, |scratch| {
                let mut all = memories.iter().map(in_slot).collect::<Result<Vec<_>>>()?;
                all.extend(scratch.map(|scratch| (Slot::Scratch, scratch)));
                // SAFETY: the package vouches for the memories, and has checked that each is on this device.
                unsafe { self.inner.bind_host(&all) }
            })
        })
    }
}

#[pyfunction]
pub fn input_types(python: Python, operator: &str) -> PyResult<Vec<String>> {
    without_gil(python, || {
        let info = plugin()?.operator_info(named(Operator::ALL, operator)?)?;
        Ok(info.types.iter().map(ToString::to_string).collect())
    })
}

#[pyfunction]
pub fn merge_states(
    python: Python,
    whole: Descriptor,
    states: Span,
    other: Span,
    offset: u64,
) -> PyResult<()> {
    // SAFETY: the package vouches for the spans, of which `states` is of a copy of its own.
    without_gil(python, || unsafe {
        plugin()?.merge_states(&whole.to_api()?, states.as_mut_slice(), other.as_slice(), offset)
    })
}

#[pyfunction]
pub fn finish_states(
    python: Python,
    whole: Descriptor,
    states: Span,
    outputs: HashMap<String, Span>,
) -> PyResult<()> {
    // SAFETY: the package vouches for the spans, of which the outputs are of new arrays.
    without_gil(python, || unsafe {
        let in_slot = |(slot, span): (&String, &Span)| Ok((named(Slot::ALL, slot)?, span.as_mut_slice()));
        let mut outputs = outputs.iter().map(in_slot).collect::<Result<Vec<_>>>()?;
        plugin()?.finish_states(&whole.to_api()?, states.as_slice(), &[], &mut outputs)
    })
}
