//! A dense tensor in host memory.

use bytes::Bytes;
use vkreduce_api::{Result, Type};

use crate::invalid;
use crate::number::Number;

/// A row-major, little-endian tensor. Clones share its bytes.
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
        let Some(bytes) = product else { invalid!("the shape {shape:?} is negative or too large") };
        Ok(bytes)
    }

    /// Checks that `bytes` are as many as the shape needs.
    pub fn new(dtype: Type, shape: Vec<i64>, bytes: impl Into<Bytes>) -> Result<Self> {
        let (bytes, needed) = (bytes.into(), Self::bytes_for(dtype, &shape)?);
        if bytes.len() != needed {
            let cut = if bytes.len() < needed { "the data is cut off: " } else { "" };
            invalid!("{cut}{dtype} {shape:?} takes {needed} bytes, but there are {}", bytes.len());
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
            invalid!("the axes are {} {:?}, but must be a list of int64", self.dtype, self.shape);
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
