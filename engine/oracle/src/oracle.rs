//! The tensors of one descriptor, as the operators' rules read them.

use std::collections::BTreeMap;

use vkreduce_api::{Descriptor, Slot, Type};
use vkreduce_tensor::{Array, Number};

use crate::indexing::Walk;
use crate::precision::Precision;

/// A descriptor and the contents of its tensors, each dense whatever its view says.
pub struct Oracle<'a> {
    pub(crate) descriptor: &'a Descriptor,
    /// The inputs and, with `update`, what the Output holds before.
    pub(crate) arrays: &'a BTreeMap<Slot, Array>,
    pub(crate) walk: Walk<'a>,
    pub(crate) most_outputs: usize,
}

impl<'a> Oracle<'a> {
    /// The descriptor is one that the plugin accepts.
    pub fn new(descriptor: &'a Descriptor, arrays: &'a BTreeMap<Slot, Array>) -> Self {
        Self { descriptor, arrays, walk: Walk::new(descriptor, arrays), most_outputs: usize::MAX }
    }

    /// Gives only about `most_outputs` of each reduction that is normalised, spread over all of it.
    pub fn sampling(self, most_outputs: usize) -> Self {
        Self { most_outputs, ..self }
    }

    pub(crate) fn sampled(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        (0..count).rev().step_by((count / self.most_outputs) | 1)
    }

    /// How many independent reductions there are.
    pub fn reductions(&self) -> usize {
        self.walk.reductions()
    }

    /// A tensor's elements along one reduction, broadcast; `None` if the slot is empty.
    pub(crate) fn gather<T>(
        &self,
        slot: Slot,
        reduction: usize,
        convert: impl Fn(Number) -> T,
    ) -> Option<Vec<T>> {
        let array = self.arrays.get(&slot)?;
        Some(self.walk.gather(slot, array.shape(), reduction, |index| convert(array.get(index))))
    }

    /// The same without those that a mask leaves out, each with its place in the reduction.
    pub(crate) fn gather_live<T>(
        &self,
        slot: Slot,
        reduction: usize,
        convert: impl Fn(Number) -> T,
    ) -> Option<Vec<(usize, T)>> {
        let mask = self.gather(Slot::Mask, reduction, |mark| mark.integer() != 0);
        let is_live = |(at, _): &(usize, T)| mask.as_ref().is_none_or(|mask| mask[*at]);
        Some(self.gather(slot, reduction, convert)?.into_iter().enumerate().filter(is_live).collect())
    }

    /// The same without their places.
    pub(crate) fn gather_terms<T>(
        &self,
        slot: Slot,
        reduction: usize,
        convert: impl Fn(Number) -> T,
    ) -> Option<Vec<T>> {
        if !self.arrays.contains_key(&Slot::Mask) {
            return self.gather(slot, reduction, convert);
        }
        Some(self.gather_live(slot, reduction, convert)?.into_iter().map(|(_, term)| term).collect())
    }

    /// The scale of a reduction, as a constant or from its tensor.
    pub(crate) fn scale(&self) -> Option<Number> {
        self.arrays.get(&Slot::Scale).map(|array| array.get(0)).or(self.descriptor.scale.map(Number::Real))
    }

    /// What the output held, if the result is to update it.
    pub(crate) fn previous(&self, reduction: usize) -> Option<Number> {
        self.descriptor.update.then(|| self.arrays[&Slot::Output].get(reduction))
    }

    pub(crate) fn precision(&self) -> Precision {
        Precision::new(self.descriptor.views.values().any(|view| view.dtype == Type::Float64))
    }
}
