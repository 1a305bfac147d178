//! Prod: a mantissa, and a signed 32-bit exponent apart from it.

use fearless_simd::prelude::*;

use super::twin::{Index, Twin};
use crate::cpu::simd::{Scalar, Vector};
use crate::reduce::cpu::tile::Strip;

/// The exponent stays within this, on either side of 0.
const MOST: u64 = 1 << 29;

pub struct Product;

/// Moves a value's power of two into `exponent`. Zero, infinity and NaN stay what they are.
#[inline(always)]
fn split<V: Vector>(value: V, exponent: &mut V::Bits) -> V {
    let unit = value.unit();
    *exponent += (unit.to_bits() >> V::Scalar::MANTISSA) - value.words(V::Scalar::BIAS);
    value * unit.inverse_of_unit()
}

impl<V: Vector> Twin<V, 2> for Product {
    const NARROW_FIELDS: u32 = 0b10;

    #[inline(always)]
    fn identity(&self, like: V) -> [V; 2] {
        [like.real(1.0), like.real(0.0)]
    }

    #[inline(always)]
    fn accumulate(&self, x: Strip<V>, _: Option<Strip<V>>, _: Index<V>) -> [V; 2] {
        let (mut mantissa, mut exponent) = (x.like.real(1.0), x.like.words(0));
        for step in 0..x.count() {
            mantissa *= split(x.prefetching().get(step), &mut exponent);
            if step % 16 == 3 || step + 1 == x.count() {
                mantissa = split(mantissa, &mut exponent);
            }
        }
        [mantissa, V::from_bits(exponent)]
    }

    #[inline(always)]
    fn merge(&self, a: [V; 2], b: [V; 2]) -> [V; 2] {
        let (like, mut exponent) = (a[0], a[1].to_bits() + b[1].to_bits());
        let mantissa = split(a[0] * b[0], &mut exponent);
        let raised = (exponent + like.words(4 * MOST)) & like.words(u32::MAX.into());
        [
            mantissa,
            V::from_bits(raised.max(like.words(3 * MOST)).min(like.words(5 * MOST)) - like.words(4 * MOST)),
        ]
    }

    #[inline(always)]
    fn finish(&self, [mantissa, exponent]: [V; 2]) -> V {
        mantissa.map(exponent, |mantissa, exponent| {
            let twos = i64::from((exponent.word() as i32).clamp(-2000, 2000));
            let power = |twos: i64| f64::from_bits(((twos + 1023) as u64) << 52);
            mantissa.real() * power(twos / 2) * power(twos - twos / 2)
        })
    }
}
