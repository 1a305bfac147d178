//! A dense tensor in host memory, and its elements as numbers.

use half::{bf16, f16};
use prost::bytes::Bytes;
use vkreduce_api::Type;

use crate::{Result, fail};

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
fn round_to_odd(value: f64) -> f32 {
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

/// A row-major, little-endian tensor. Clones share its bytes, which may be a mapped file.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    dtype: Type,
    shape: Vec<i64>,
    bytes: Bytes,
}

impl Array {
    /// The bytes that a shape takes, if it can be one.
    pub fn bytes_for(dtype: Type, shape: &[i64]) -> Result<usize> {
        let product = shape
            .iter()
            .try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(usize::try_from(extent).ok()?));
        let Some(bytes) = product else { fail!("the shape {shape:?} is negative or too large") };
        Ok(bytes)
    }

    /// Checks that `bytes` are as many as the shape needs.
    pub fn new(dtype: Type, shape: Vec<i64>, bytes: impl Into<Bytes>) -> Result<Self> {
        let (bytes, needed) = (bytes.into(), Self::bytes_for(dtype, &shape)?);
        if bytes.len() != needed {
            let cut = if bytes.len() < needed { "the data is cut off: " } else { "" };
            fail!("{cut}{dtype} {shape:?} takes {needed} bytes, but there are {}", bytes.len());
        }
        Ok(Self { dtype, shape, bytes })
    }

    /// From its elements in row-major order.
    pub fn from_numbers(
        dtype: Type,
        shape: Vec<i64>,
        numbers: impl IntoIterator<Item = Number>,
    ) -> Result<Self> {
        let mut bytes = Vec::new();
        numbers.into_iter().for_each(|number| number.write(dtype, &mut bytes));
        Self::new(dtype, shape, bytes)
    }

    /// The elements from `first` on, in another shape.
    pub fn part(&self, first: usize, shape: &[i64]) -> Result<Self> {
        let start = first.saturating_mul(self.dtype.size()).min(self.bytes.len());
        let end = start.saturating_add(Self::bytes_for(self.dtype, shape)?).min(self.bytes.len());
        Self::new(self.dtype, shape.to_vec(), self.bytes.slice(start..end))
    }

    /// Its elements, as a reduction's axes.
    pub fn axes(&self) -> Result<Vec<i64>> {
        if self.dtype != Type::Int64 || self.shape.len() > 1 {
            fail!("the axes are {} {:?}, but must be a list of int64", self.dtype, self.shape);
        }
        Ok(self.numbers().map(|axis| axis.integer() as i64).collect())
    }

    /// Its element type.
    pub fn dtype(&self) -> Type {
        self.dtype
    }

    /// Its extents.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// Its data.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How many elements it has.
    pub fn elements(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// The element at a row-major index.
    #[inline]
    pub fn get(&self, index: usize) -> Number {
        Number::read(self.dtype, &self.bytes[index * self.dtype.size()..])
    }

    /// Its elements in row-major order.
    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        (0..self.elements()).map(|index| self.get(index))
    }
}
