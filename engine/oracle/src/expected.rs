//! What one element should be, and how far from that it may lie.

use vkreduce_api::{Slot, Type};
use vkreduce_tensor::Number;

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
    pub(crate) fn exactly(slot: Slot, index: usize, value: Number) -> Self {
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
