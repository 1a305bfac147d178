//! A tensor of any type that a file can hold.

use vkreduce_api::{Error, Result, Type};

use super::tensor_file::TensorFile;
use crate::array::Array;
use crate::narrow::Narrow;

/// A tensor as its file states it.
pub struct Listed {
    /// Empty where the format has none.
    pub name: String,
    /// The name of its type, if that could be read.
    pub dtype: Option<String>,
    /// Its extents, if those could be read.
    pub shape: Option<Vec<i64>>,
    /// The error is `Unsupported` for a type that is no number here, such as strings.
    pub elements: Result<Elements>,
}

/// The way to a listed tensor's data.
pub enum Elements {
    /// Of a type that operators take.
    Plain(TensorFile),
    /// The file is of its bytes. `count` says whether the last of those is full.
    #[allow(missing_docs)]
    Narrow { dtype: Narrow, count: u64, bytes: TensorFile },
}

impl Listed {
    /// One that has been opened.
    pub fn plain(name: &str, file: TensorFile) -> Self {
        let (dtype, shape) = (Some(file.dtype().to_string()), Some(file.shape().to_vec()));
        Self { name: name.into(), dtype, shape, elements: Ok(Elements::Plain(file)) }
    }

    /// `open` gives the file of so many bytes.
    pub(super) fn narrow(
        name: &str,
        dtype: Narrow,
        shape: Vec<i64>,
        open: impl FnOnce(i64) -> Result<TensorFile>,
    ) -> Self {
        let elements = Array::bytes_for(Type::Uint8, &shape).and_then(|count| {
            let count = count as u64;
            Ok(Elements::Narrow { dtype, count, bytes: open(count.div_ceil(dtype.in_a_byte()) as i64)? })
        });
        Self { name: name.into(), dtype: Some(dtype.to_string()), shape: Some(shape), elements }
    }

    pub(super) fn unreadable(name: &str, error: Error) -> Self {
        Self { name: name.into(), dtype: None, shape: None, elements: Err(error) }
    }

    /// `dtype` is the name of its type.
    pub(super) fn stated(name: &str, dtype: String, shape: Vec<i64>, file: Result<TensorFile>) -> Self {
        Self {
            name: name.into(),
            dtype: Some(dtype),
            shape: Some(shape),
            elements: file.map(Elements::Plain),
        }
    }
}
