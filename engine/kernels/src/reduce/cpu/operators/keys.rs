//! Keys: unsigned integers that order elements so that the one wanted is the greatest, with NaN above all.

use fearless_simd::prelude::*;
use vkreduce_api::Type;

use crate::cpu::simd::{Scalar, Vector, select_bits};

/// Which element of what type is wanted.
#[derive(Clone, Copy)]
pub struct Ranking {
    pub input: Type,
    pub least_wins: bool,
}

#[derive(Clone, Copy)]
pub struct Keys<V: Vector> {
    like: V,
    input: Type,
    integer: bool,
    /// All ones where the least wins.
    flip: u64,
    /// What puts an integer's sign in order.
    sign: u64,
}

impl<V: Vector> Keys<V> {
    #[inline(always)]
    pub fn new(like: V, Ranking { input, least_wins }: Ranking) -> Self {
        let flip = if least_wins { !0 } else { 0 };
        let integer = V::Scalar::TYPE == Type::Float64 && !input.is_float();
        Self { like, input, integer, flip, sign: u64::from(input.is_signed()) << 63 }
    }

    /// The key of the far end of the input's type.
    #[inline(always)]
    pub fn lowest(&self) -> V::Bits {
        let input = self.input;
        let bits = if input == Type::Bool { 1 } else { 8 * input.size() - usize::from(input.is_signed()) };
        let highest = u64::MAX >> (64 - bits);
        let far = if self.flip != 0 { highest } else { u64::from(input.is_signed()) * !highest };
        self.like.words(if self.integer { far ^ self.sign ^ self.flip } else { 0 })
    }

    /// Sign and magnitude as signed order, and back.
    #[inline(always)]
    fn ordered(bits: V::Bits) -> V::Bits {
        bits ^ ((bits.cast_signed() >> V::Scalar::SIGN.ilog2()).cast_unsigned() >> 1)
    }

    /// A key that gives the element back.
    #[inline(always)]
    pub fn exact(&self, x: V) -> V::Bits {
        match self.integer {
            true => x.to_bits() ^ x.words(self.sign ^ self.flip),
            false => (Self::ordered(x.to_bits()) ^ x.words(self.flip)) + x.words(V::Scalar::EXPONENT + 1),
        }
    }

    #[inline(always)]
    pub fn value(&self, key: V::Bits) -> V {
        let like = self.like;
        V::from_bits(match self.integer {
            true => key ^ like.words(self.sign ^ self.flip),
            false => Self::ordered((key - like.words(V::Scalar::EXPONENT + 1)) ^ like.words(self.flip)),
        })
    }

    /// The element that has a canonical key: 0 for both zeros, and one NaN for all.
    #[inline(always)]
    pub fn value_of_canonical(&self, key: V::Bits) -> V {
        if self.integer {
            return self.value(key);
        }
        let (like, zero) = (self.like, self.like.words(V::Scalar::EXPONENT));
        let size = V::from_bits(key.max(zero) - key.min(zero));
        let is_negative = if self.flip == 0 { key.simd_lt(zero) } else { key.simd_gt(zero) };
        key.simd_gt(zero + zero).select(like.real(f64::NAN), is_negative.select(-size, size))
    }

    /// A key that is the same for -0 and 0, and for all NaNs.
    #[inline(always)]
    pub fn canonical(&self, x: V) -> V::Bits {
        if self.integer {
            return self.exact(x);
        }
        let (zero, size) = (x.words(V::Scalar::EXPONENT), x.abs().to_bits());
        let below = V::from_bits(x.to_bits() ^ x.words(self.flip)).is_sign_negative();
        select_bits::<V>(below, zero - size, zero + size).min(x.words(2 * V::Scalar::EXPONENT + 1))
    }
}
