//! The product of two matrices in memory, in each type that is summed in.

use fearless_simd::Simd;
use vkreduce_api::Type;

use super::factors::Factors;
use super::{many_rows, one_row};
use crate::cpu::simd::{Level, with_token};

/// What a product is summed in.
pub trait Term: Copy + Default {
    /// The type of elements that can be read where they lie.
    const TYPE: Type;

    fn from_register(bits: u64) -> Self;
    fn to_register(self) -> u64;

    /// Sets the `sums`, in rows of the factors' pitch. It may use `room` as it likes.
    ///
    /// # Safety
    /// The factors have their extents.
    unsafe fn multiply(level: Level, factors: &Factors<Self>, room: &mut Vec<Self>, sums: &mut [Self]);
}

macro_rules! float_term {
    ($float:ident, $dtype:ident, $vectors:ident) => {
        impl Term for $float {
            const TYPE: Type = Type::$dtype;

            fn from_register(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn to_register(self) -> u64 {
                self.to_bits() as _
            }

            unsafe fn multiply(level: Level, factors: &Factors<Self>, room: &mut Vec<Self>, sums: &mut [Self]) {
                /// The type of a token's vectors can be named only in a generic function.
                unsafe fn with<S: Simd>(simd: S, factors: &Factors<$float>, room: &mut [$float], sums: &mut [$float]) {
                    // SAFETY: by the caller's promise.
                    unsafe { many_rows::multiply::<S::$vectors>(simd, factors, room, sums) }
                }
                // SAFETY: by the caller's promise.
                unsafe {
                    if !one_row::multiply(factors, &mut sums[..factors.columns]) {
                        room.resize(many_rows::ROOM, 0.0);
                        with_token!(level, simd => with(simd, factors, room, sums))
                    }
                }
            }
        }
    };
}

float_term!(f32, Float32, f32s);
float_term!(f64, Float64, f64s);

impl Term for u64 {
    const TYPE: Type = Type::Int64;

    fn from_register(bits: u64) -> Self {
        bits
    }

    fn to_register(self) -> u64 {
        self
    }

    unsafe fn multiply(_: Level, factors: &Factors<Self>, _: &mut Vec<Self>, sums: &mut [Self]) {
        let Factors { left, right, depth, columns, .. } = *factors;
        for (row, sums) in sums.chunks_mut(factors.pitch()).enumerate() {
            for (column, sum) in sums[..columns].iter_mut().enumerate() {
                let product = |term: usize| {
                    let factor = left.at(row, term / left.line_terms, term % left.line_terms);
                    // SAFETY: by the caller's promise.
                    unsafe { (*factor).wrapping_mul(*right.at(term, column)) }
                };
                *sum = (0..depth).map(product).fold(0, u64::wrapping_add);
            }
        }
    }
}
