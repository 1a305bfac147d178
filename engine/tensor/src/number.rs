//! One element of any type.

use half::{bf16, f16};
use vkreduce_api::Type;

/// An element of any type, exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Of a floating-point type.
    Real(f64),
    /// Of an integer type, or a boolean as 0 or 1.
    Integer(i128),
}

/// The float32 from which a narrower type rounds as it would from `value`. `half`'s own conversions from float64 drop
/// the low bits, and so misround what is just past a tie.
pub fn round_to_odd(value: f64) -> f32 {
    let near = value as f32;
    match f64::from(near) {
        back if back == value || near.to_bits() % 2 == 1 || !near.is_finite() => near,
        back if back < value => near.next_up(),
        _ => near.next_down(),
    }
}

impl Number {
    /// The element that `bytes` begins with.
    #[inline]
    pub fn read(dtype: Type, bytes: &[u8]) -> Self {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            std::array::from_fn(|index| bytes[index])
        }
        match dtype {
            Type::Float16 => Self::Real(f16::from_le_bytes(first(bytes)).to_f64()),
            Type::Bfloat16 => Self::Real(bf16::from_le_bytes(first(bytes)).to_f64()),
            Type::Float32 => Self::Real(f32::from_le_bytes(first(bytes)).into()),
            Type::Float64 => Self::Real(f64::from_le_bytes(first(bytes))),
            Type::Bool => Self::Integer((bytes[0] != 0).into()),
            _ => {
                let size = dtype.size();
                let mut wide = [if dtype.is_signed() && bytes[size - 1] >= 0x80 { 0xff } else { 0 }; 16];
                wide[..size].copy_from_slice(&bytes[..size]);
                Self::Integer(i128::from_le_bytes(wide))
            }
        }
    }

    /// Appends it as an element of `dtype`, rounding or wrapping.
    #[inline]
    pub fn write(self, dtype: Type, bytes: &mut Vec<u8>) {
        match dtype {
            Type::Float16 => bytes.extend(f16::from_f32(round_to_odd(self.real())).to_le_bytes()),
            Type::Bfloat16 => bytes.extend(bf16::from_f32(round_to_odd(self.real())).to_le_bytes()),
            Type::Float32 => bytes.extend((self.real() as f32).to_le_bytes()),
            Type::Float64 => bytes.extend(self.real().to_le_bytes()),
            Type::Bool => bytes.push((self.integer() != 0).into()),
            _ => bytes.extend(&self.integer().to_le_bytes()[..dtype.size()]),
        }
    }

    /// The nearest float64.
    #[inline]
    pub fn real(self) -> f64 {
        match self {
            Self::Real(value) => value,
            Self::Integer(value) => value as f64,
        }
    }

    /// The integer, or a real truncated to int64.
    #[inline]
    pub fn integer(self) -> i128 {
        match self {
            Self::Real(value) => (value as i64).into(),
            Self::Integer(value) => value,
        }
    }
}
