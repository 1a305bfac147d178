//! Running sums and products, and compaction.

use vkreduce_api::Slot;
use vkreduce_tensor::Number;

use crate::expected::Expected;
use crate::oracle::Oracle;
use crate::precision::{Precision, RunningProduct, RunningSum};
use crate::rules::Reduction;

/// All that is known of the elements so far.
#[derive(Clone, Copy)]
struct Prefix {
    count: usize,
    integer: i128,
    sum: RunningSum,
    /// That of the magnitudes of the finite elements.
    sizes: RunningSum,
    product: RunningProduct,
}

impl Prefix {
    fn with(self, rule: Reduction, element: Number) -> Self {
        let (real, integer) = (element.real(), element.integer());
        Self {
            count: self.count + 1,
            integer: if rule == Reduction::Prod {
                self.integer.wrapping_mul(integer)
            } else {
                self.integer.wrapping_add(integer)
            },
            sum: self.sum.with(real),
            sizes: self.sizes.with(if real.is_finite() { real.abs() } else { 0.0 }),
            product: if rule == Reduction::Prod { self.product.with(real) } else { self.product },
        }
    }

    fn real(self, rule: Reduction, precision: Precision, index: usize) -> Expected {
        let (value, tolerance, may_overflow) = match rule {
            Reduction::Prod => {
                (self.product.value(), (self.count + 1) as f64 * precision.ulp(self.product.value()), false)
            }
            _ => (
                self.sum.value(),
                8.0 * precision.ulp(self.sizes.value()),
                self.sizes.value() > precision.greatest,
            ),
        };
        Expected { slot: Slot::Output, index, value: Number::Real(value), tolerance, may_overflow }
    }
}

pub fn running(oracle: &Oracle, rule: Reduction, reduction: usize) -> Vec<Expected> {
    let x = oracle.gather(Slot::Input, reduction, |element| element).unwrap_or_default();
    let (descriptor, is_float) = (oracle.descriptor, oracle.arrays[&Slot::Input].dtype().is_float());
    let (precision, every) = (oracle.precision(), (x.len() / oracle.most_outputs) | 1);
    let (sum, product) = (RunningSum::default(), RunningProduct::ONE);
    let mut before = Prefix { count: 0, integer: (rule == Reduction::Prod).into(), sum, sizes: sum, product };
    let mut expected = Vec::new();
    for step in 0..x.len() {
        let at = if descriptor.reverse { x.len() - 1 - step } else { step };
        let after = before.with(rule, x[at]);
        if (x.len() - 1 - step).is_multiple_of(every) {
            let (prefix, index) = (
                if descriptor.exclusive { before } else { after },
                oracle.walk.index(Slot::Input, &[], reduction, at),
            );
            expected.push(match is_float {
                true => prefix.real(rule, precision, index),
                false => Expected::exactly(Slot::Output, index, Number::Integer(prefix.integer)),
            });
        }
        before = after;
    }
    expected
}

pub fn compaction(oracle: &Oracle, reduction: usize) -> Vec<Expected> {
    let marks = oracle.gather(Slot::Input, reduction, |element| element.real() != 0.0).unwrap_or_default();
    let found = Vec::from_iter((0..marks.len()).filter(|&at| marks[at]));
    let index = |place: usize| {
        Expected::exactly(
            Slot::Output,
            oracle.walk.index(Slot::Input, &[], reduction, place),
            Number::Integer(found[place] as i128),
        )
    };
    let count = Expected::exactly(Slot::Count, reduction, Number::Integer(found.len() as i128));
    oracle.sampled(found.len()).map(index).chain([count]).collect()
}
