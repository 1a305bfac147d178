//! Units in the last place of an accumulator, and sums and products that are good to the last one of float64.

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
#[derive(Clone, Copy, Default)]
pub struct RunningSum {
    high: f64,
    low: f64,
}

impl RunningSum {
    pub fn with(self, term: f64) -> Self {
        let (Self { high, low }, next) = (self, self.high + term);
        Self {
            high: next,
            low: low + if high.abs() >= term.abs() { (high - next) + term } else { (term - next) + high },
        }
    }

    pub fn value(self) -> f64 {
        if self.high.is_finite() { self.high + self.low } else { self.high }
    }
}

pub fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    terms.fold(RunningSum::default(), RunningSum::with).value()
}

/// A product with its power of two apart, so that float64 does not overflow on the way.
#[derive(Clone, Copy)]
pub struct RunningProduct {
    mantissa: f64,
    exponent: i64,
}

impl RunningProduct {
    pub const ONE: Self = Self { mantissa: 1.0, exponent: 0 };

    pub fn with(self, factor: f64) -> Self {
        let next = self.mantissa * factor;
        let twos = if next.is_normal() { (next.to_bits() >> 52 & 0x7ff) as i32 - 1023 } else { 0 };
        Self { mantissa: next / 2f64.powi(twos), exponent: self.exponent + i64::from(twos) }
    }

    pub fn value(self) -> f64 {
        let twos = self.exponent.clamp(-2000, 2000) as i32;
        self.mantissa * 2f64.powi(twos / 2) * 2f64.powi(twos - twos / 2)
    }
}
