//! The instruction sets that kernels are compiled for, and vectors of either float type.

use fearless_simd::prelude::*;
use fearless_simd::{ExtractToken, SimdFloatElement};
use vkreduce_api::Type;

/// What every CPU of the target has.
#[cfg(target_arch = "x86_64")]
pub type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
pub type Baseline = fearless_simd::Neon;
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub type Baseline = fearless_simd::Fallback;

pub fn baseline() -> Baseline {
    // SAFETY: SSE2 and NEON are part of these architectures.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    return unsafe { Baseline::assume_supported() };
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Baseline::new()
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy)]
pub enum Level {
    Baseline(Baseline),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

/// Evaluates `body` with `simd` as the token of a level.
macro_rules! with_token {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            $crate::cpu::simd::Level::Baseline($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::simd::Level::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::simd::Level::Avx512($simd) => $body,
        }
    };
}
pub(crate) use with_token;

/// Compiles `body`, and all that is inlined into it, for the instruction set of a token.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// The same for plain loops, which the compiler makes vectors of, at a level.
macro_rules! with_widest_vectors {
    ($level:expr, $body:expr) => {
        $crate::cpu::simd::with_token!($level, simd => $crate::cpu::simd::vectorized!(simd, $body))
    };
}
pub(crate) use with_widest_vectors;

/// A closure that is compiled into its caller, and so for its caller's instruction set.
macro_rules! inlined {
    ($closure:expr) => {
        std::convert::identity(
            #[inline(always)]
            $closure,
        )
    };
}
pub(crate) use inlined;

impl Level {
    /// The best whose vectors have at most `bits` bits.
    pub fn detect(bits: u64) -> Self {
        #[cfg(target_arch = "x86_64")]
        match (fearless_simd::Level::new().as_avx512(), fearless_simd::Level::new().as_avx2()) {
            (Some(simd), _) if bits >= 512 => return Self::Avx512(simd),
            (_, Some(simd)) if bits >= 256 => return Self::Avx2(simd),
            _ => {}
        }
        let _ = bits;
        Self::Baseline(baseline())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline(_) if cfg!(target_arch = "x86_64") => "SSE2",
            Self::Baseline(_) if cfg!(target_arch = "aarch64") => "NEON",
            Self::Baseline(_) => "no SIMD",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
        }
    }
}

/// The most lanes in a vector of any level.
pub const WIDEST: usize = 16;

/// An accumulator's type. Integers travel as the bits of a float64.
pub trait Scalar: SimdFloatElement + bytemuck::Pod + Send + Sync {
    const TYPE: Type;
    const MANTISSA: u32;
    const BIAS: u64;
    const EXPONENT: u64 = (2 * Self::BIAS + 1) << Self::MANTISSA;
    const SIGN: u64 = 1 << (8 * size_of::<Self>() - 1);

    fn of(value: f64) -> Self;
    fn real(self) -> f64;
    fn from_word(word: u64) -> Self;
    fn word(self) -> u64;
}

macro_rules! scalar {
    ($float:ident, $type:ident) => {
        impl Scalar for $float {
            const TYPE: Type = Type::$type;
            const MANTISSA: u32 = $float::MANTISSA_DIGITS - 1;
            const BIAS: u64 = $float::MAX_EXP as u64 - 1;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as _
            }
            #[inline(always)]
            fn real(self) -> f64 {
                self.into()
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_bits(word as _)
            }
            #[inline(always)]
            fn word(self) -> u64 {
                self.to_bits().into()
            }
        }
    };
}
scalar!(f32, Float32);
scalar!(f64, Float64);

/// A vector of an accumulator. It carries its level's token, so constants are made from one that is at hand.
pub trait Vector: SimdFloat<<Self as Vector>::Simd, Element = <Self as Vector>::Scalar> {
    type Simd: Simd;
    type Scalar: Scalar;

    #[inline(always)]
    fn real(self, value: f64) -> Self {
        Self::splat(self.token(), Scalar::of(value))
    }

    #[inline(always)]
    fn words(self, word: u64) -> Self::Bits {
        Self::splat(self.token(), Scalar::from_word(word)).to_bits()
    }

    #[inline(always)]
    fn lane_numbers(self) -> Self::Bits {
        Self::from_fn(self.token(), |lane| Scalar::from_word(lane as u64)).to_bits()
    }

    #[inline(always)]
    fn last_lanes(self, count: usize) -> Self::Mask {
        self.lane_numbers().simd_ge(self.words((Self::LEN - count) as u64))
    }

    /// Lane by lane in float64, for what happens once for each result.
    #[inline(always)]
    fn map(self, other: Self, function: impl Fn(Self::Scalar, Self::Scalar) -> f64) -> Self {
        let mut result = self;
        (0..Self::LEN).for_each(|lane| result[lane] = Scalar::of(function(self[lane], other[lane])));
        result
    }

    /// The power of two at or below it. Its inverse is a normal number too, so that scaling by either is exact.
    #[inline(always)]
    fn unit(self) -> Self {
        let (least, exponent) = (1 << Self::Scalar::MANTISSA, Self::Scalar::EXPONENT);
        let bits = self.to_bits() & self.words(exponent);
        Self::from_bits(bits.max(self.words(least)).min(self.words(exponent - 2 * least)))
    }

    #[inline(always)]
    fn inverse_of_unit(self) -> Self {
        Self::from_bits(self.words((2 * Self::Scalar::BIAS) << Self::Scalar::MANTISSA) - self.to_bits())
    }

    /// exp of a value at most 0, to about 1 ULP; 0 where that would be subnormal.
    #[inline(always)]
    fn decay(self) -> Self {
        use std::f64::consts::{LN_2, LOG2_E};
        const LN_2_HIGH: f64 = 0.693359375;
        const LN_2_LOW: f64 = -2.121_944_400_546_905_7e-4;
        let (mantissa, bias) = (Self::Scalar::MANTISSA, Self::Scalar::BIAS as f64);
        let least = self.real(-bias * LN_2);
        // The `max` of these two architectures gives a NaN that is its second operand.
        let keeps_nan = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
        let x = if keeps_nan { least.max(self) } else { self.simd_lt(least).select(least, self) };
        // Adding this rounds to a whole number, and leaves that in the low bits as a biased exponent.
        let rounder = self.real((3u64 << (mantissa - 1)) as f64 + bias);
        let shifted = x.mul_add(self.real(LOG2_E), rounder);
        let twos = shifted - rounder;
        let rest = twos.mul_add(self.real(-LN_2_LOW), twos.mul_add(self.real(-LN_2_HIGH), x));
        // Two terms at a time, which halves the chain of dependent operations.
        let (pairs, square) = (if mantissa < 32 { 3 } else { 7 }, rest * rest);
        let mut series = self.real(TAYLOR[2 * pairs]);
        for pair in (0..pairs).rev() {
            series = series
                .mul_add(square, rest.mul_add(self.real(TAYLOR[2 * pair + 1]), self.real(TAYLOR[2 * pair])));
        }
        series * Self::from_bits(shifted.to_bits() << mantissa)
    }
}

/// 1 / n!
const TAYLOR: [f64; 15] = {
    let (mut terms, mut n) = ([1.0; 15], 1);
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

impl<S: Simd, T: Scalar, V: ExtractToken<S = S> + SimdFloat<S, Element = T>> Vector for V {
    type Simd = S;
    type Scalar = T;
}

/// `select` for the bits of a vector.
#[inline(always)]
pub fn select_bits<V: Vector>(mask: V::Mask, yes: V::Bits, no: V::Bits) -> V::Bits {
    mask.select(V::from_bits(yes), V::from_bits(no)).to_bits()
}
