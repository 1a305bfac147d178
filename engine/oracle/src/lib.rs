//! What each operator should give, in plain float64 and exact integers, with the error that docs/results.md allows.
//! It shares no code with the planner or the kernels. The tests and the benchmark check results against it.

#![forbid(unsafe_code)]

mod exact;
mod indexing;
mod precision;
mod real;
mod rules;
mod scans;
mod selections;

use std::collections::BTreeMap;

pub use indexing::Placement;
use indexing::Walk;
use precision::Precision;
use rules::{Reduction, Rule, rule_of};
use vkreduce_api::{Descriptor, Operator, Slot, Type};
use vkreduce_tensor::{Array, Number};

/// One element of an output.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    /// Which output.
    pub slot: Slot,
    /// Its row-major index there.
    pub index: usize,
    /// Before it is rounded or wrapped to the output's type.
    pub value: Number,
    /// The error allowed before that rounding.
    pub tolerance: f64,
    /// Whether a sum may overflow on its way, so that infinity and NaN are right too.
    pub may_overflow: bool,
}

impl Expected {
    fn exactly(slot: Slot, index: usize, value: Number) -> Self {
        Self { slot, index, value, tolerance: 0.0, may_overflow: false }
    }

    /// Whether `actual`, an element of `dtype`, is right.
    pub fn accepts(&self, dtype: Type, actual: Number) -> bool {
        let stored = |value: Number| {
            let mut bytes = Vec::with_capacity(8);
            value.write(dtype, &mut bytes);
            Number::read(dtype, &bytes)
        };
        let (Number::Real(value), true) = (self.value, dtype.is_float()) else {
            return actual == stored(self.value);
        };
        let actual = actual.real();
        if self.may_overflow && !value.is_nan() && !actual.is_finite() {
            return true;
        }
        if value.is_nan() || actual.is_nan() {
            return value.is_nan() && actual.is_nan();
        }
        let tolerance = if value.is_finite() && !self.tolerance.is_nan() { self.tolerance } else { 0.0 };
        let bound = |sign: f64| stored(Number::Real(value + sign * tolerance)).real();
        (bound(-1.0)..=bound(1.0)).contains(&actual)
    }
}

/// A descriptor and the contents of its tensors, each dense whatever its view says.
pub struct Oracle<'a> {
    descriptor: &'a Descriptor,
    /// The inputs and, with `update`, what the Output holds before.
    arrays: &'a BTreeMap<Slot, Array>,
    walk: Walk<'a>,
    most_outputs: usize,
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

    fn sampled(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        (0..count).rev().step_by((count / self.most_outputs) | 1)
    }

    /// How many independent reductions there are.
    pub fn reductions(&self) -> usize {
        self.walk.reductions()
    }

    /// Every element that is written, of every output.
    pub fn all(&self) -> impl Iterator<Item = Expected> {
        (0..self.reductions()).flat_map(|reduction| self.expect(reduction))
    }

    /// The output elements that one reduction gives.
    pub fn expect(&self, reduction: usize) -> Vec<Expected> {
        let (descriptor, input) = (self.descriptor, self.arrays[&Slot::Input].dtype());
        let gives_floats = descriptor.views.get(&Slot::Output).is_some_and(|output| output.dtype.is_float());
        let is_mean_of_bool = input == Type::Bool && descriptor.operator == Operator::Average;
        let is_float = input.is_float() || gives_floats || is_mean_of_bool;
        let reduce = |rule| {
            if is_float { real::reduce(self, rule, reduction) } else { exact::reduce(self, rule, reduction) }
        };
        match rule_of(descriptor.operator) {
            Rule::Arg => exact::arg(self, reduction),
            Rule::Reduction(rule) => vec![reduce(rule)],
            Rule::MinMax => {
                vec![reduce(Reduction::Min), Expected { slot: Slot::Maximum, ..reduce(Reduction::Max) }]
            }
            Rule::Normalization(rule) => real::normalize(self, rule, reduction),
            Rule::TopK => selections::top_k(self, reduction),
            Rule::Scan(rule) => scans::running(self, rule, reduction),
            Rule::Compaction => scans::compaction(self, reduction),
            Rule::Histogram => selections::histogram(self, reduction),
        }
    }

    /// A tensor's elements along one reduction, broadcast; `None` if the slot is empty.
    fn gather<T>(&self, slot: Slot, reduction: usize, convert: impl Fn(Number) -> T) -> Option<Vec<T>> {
        let array = self.arrays.get(&slot)?;
        Some(self.walk.gather(slot, array.shape(), reduction, |index| convert(array.get(index))))
    }

    /// The same without those that a mask leaves out, each with its place in the reduction.
    fn gather_live<T>(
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
    fn gather_terms<T>(&self, slot: Slot, reduction: usize, convert: impl Fn(Number) -> T) -> Option<Vec<T>> {
        if !self.arrays.contains_key(&Slot::Mask) {
            return self.gather(slot, reduction, convert);
        }
        Some(self.gather_live(slot, reduction, convert)?.into_iter().map(|(_, term)| term).collect())
    }

    /// The scale of a reduction, as a constant or from its tensor.
    fn scale(&self) -> Option<Number> {
        self.arrays.get(&Slot::Scale).map(|array| array.get(0)).or(self.descriptor.scale.map(Number::Real))
    }

    /// What the output held, if the result is to update it.
    fn previous(&self, reduction: usize) -> Option<Number> {
        self.descriptor.update.then(|| self.arrays[&Slot::Output].get(reduction))
    }

    fn precision(&self) -> Precision {
        Precision::new(self.descriptor.views.values().any(|view| view.dtype == Type::Float64))
    }
}
