//! The forms that a model has its constants in.

use bytes::Bytes;
use vkreduce_api::{Result, Type};
use vkreduce_tensor::files::tensor_proto::{External, dtype, to_array_with};
use vkreduce_tensor::files::zeros;
use vkreduce_tensor::{Array, Number, invalid, unsupported};

use crate::proto::{Attribute, SparseTensor, Tensor};

/// Gets external data.
pub type Fetch<'a> = &'a mut dyn FnMut(&External) -> Result<Bytes>;

/// A few bytes of a file can name a sparse tensor of any size.
const MOST_SPARSE_BYTES: usize = 1 << 31;

/// A constant as the model has it. It is read only if something uses it.
#[derive(Clone)]
pub(crate) enum Stored<'a> {
    Dense(&'a Tensor),
    Sparse(&'a SparseTensor),
    /// The attribute of a Constant node, under its name there.
    Attribute(&'a str, &'a Attribute),
}

/// Refuses constants whose sparse ones would be too large together, once they are dense.
pub(crate) fn check_sparse_bytes<'a>(constants: impl Iterator<Item = &'a Stored<'a>>) -> Result<()> {
    let dense_bytes = |constant: &Stored| {
        let sparse = match *constant {
            Stored::Sparse(sparse) => sparse,
            Stored::Attribute(_, attribute) => attribute.sparse_tensor.as_deref()?,
            Stored::Dense(_) => return None,
        };
        // One that is broken is refused when it is read.
        Array::bytes_for(dtype(sparse.values.as_ref()?.data_type).ok()?, &sparse.dims).ok()
    };
    match constants.filter_map(dense_bytes).fold(0, usize::saturating_add) {
        ..=MOST_SPARSE_BYTES => Ok(()),
        bytes => unsupported!(
            "the sparse constants take {bytes} bytes when they are made dense: the most is {MOST_SPARSE_BYTES}"
        ),
    }
}

fn densified(sparse: &SparseTensor, fetch: Fetch) -> Result<Array> {
    let (Some(values), Some(indices)) = (&sparse.values, &sparse.indices) else {
        invalid!("it lacks its values or its indices")
    };
    let (values, indices) = (to_array_with(values, fetch)?, to_array_with(indices, fetch)?);
    let (size, bytes) = (values.dtype().size(), Array::bytes_for(values.dtype(), &sparse.dims)?);
    // An index is one row-major offset, or a position on each axis.
    let extents = if indices.shape().len() == 1 { vec![(bytes / size) as i64] } else { sparse.dims.clone() };
    if indices.elements() != values.elements() * extents.len() {
        invalid!("it has {} values, but indices of shape {:?}", values.elements(), indices.shape());
    }
    let (mut data, mut positions) = (zeros(bytes as u64)?, indices.numbers().map(Number::integer));
    for value in values.bytes().chunks(size) {
        let step = |offset: usize, (&extent, position): (&i64, i128)| {
            (0..extent.into()).contains(&position).then(|| offset * extent as usize + position as usize)
        };
        let Some(offset) = extents.iter().zip(&mut positions).try_fold(0, step) else {
            invalid!("an index is out of range")
        };
        data[offset * size..][..size].copy_from_slice(value);
    }
    Array::new(values.dtype(), sparse.dims.clone(), data)
}

impl Stored<'_> {
    pub fn read(&self, fetch: Fetch) -> Result<Array> {
        let integers = |shape, values: &[i64]| {
            Array::from_numbers(Type::Int64, shape, values.iter().map(|&value| Number::Integer(value.into())))
        };
        let reals = |shape, values: &[f32]| {
            Array::from_numbers(Type::Float32, shape, values.iter().map(|&value| Number::Real(value.into())))
        };
        match *self {
            Self::Dense(tensor) => to_array_with(tensor, fetch),
            Self::Sparse(sparse) => densified(sparse, fetch),
            Self::Attribute("value", Attribute { t: Some(tensor), .. }) => to_array_with(tensor, fetch),
            Self::Attribute("sparse_value", Attribute { sparse_tensor: Some(sparse), .. }) => {
                densified(sparse, fetch)
            }
            Self::Attribute("value_int", attribute) => integers(Vec::new(), &[attribute.i.unwrap_or(0)]),
            Self::Attribute("value_ints", attribute) => {
                integers(vec![attribute.ints.len() as i64], &attribute.ints)
            }
            Self::Attribute("value_float", attribute) => reals(Vec::new(), &[attribute.f.unwrap_or(0.0)]),
            Self::Attribute("value_floats", attribute) => {
                reals(vec![attribute.floats.len() as i64], &attribute.floats)
            }
            Self::Attribute(name, _) => unsupported!("the attribute `{name}` is not supported"),
        }
    }
}
