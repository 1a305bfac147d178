//! Units in the last place of an accumulator, and a sum that is good to the last one of float64.

#[derive(Clone, Copy)]
pub struct Precision {
    /// The unit in the last place of 1.
    pub epsilon: f64,
    /// Anything below this may be flushed to zero.
    pub least: f64,
    /// The greatest finite number.
    pub greatest: f64,
}

impl Precision {
    pub fn new(float64: bool) -> Self {
        match float64 {
            true => Self { epsilon: f64::EPSILON, least: f64::MIN_POSITIVE, greatest: f64::MAX },
            false => Self {
                epsilon: f32::EPSILON.into(),
                least: f32::MIN_POSITIVE.into(),
                greatest: f32::MAX.into(),
            },
        }
    }

    pub fn ulp(self, value: f64) -> f64 {
        (f64::from_bits(value.to_bits() & f64::INFINITY.to_bits()) * self.epsilon).max(self.least)
    }

    /// A tolerance that is stated for float32, in this precision.
    pub fn like(self, tolerance: f64) -> f64 {
        tolerance * self.epsilon / f64::from(f32::EPSILON)
    }
}

/// Neumaier's sum.
pub fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (high, low) = terms.fold((0.0f64, 0.0), |(high, low), term| {
        let next = high + term;
        (next, low + if high.abs() >= term.abs() { (high - next) + term } else { (term - next) + high })
    });
    if high.is_finite() { high + low } else { high }
}
