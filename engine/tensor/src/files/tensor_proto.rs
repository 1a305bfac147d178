//! ONNX's TensorProto, with raw, typed or external data.

use std::path::Path;

use bytes::Bytes;
use prost::encoding::{WireType, encode_key, encode_varint};
use vkreduce_api::{Result, Type};

use super::mapping::contents;
use crate::error::{OrInvalid, unsupported_type};
use crate::proto::{Message, Tensor};
use crate::{Array, invalid};

const EXTERNAL: i32 = 1;
const RAW_DATA_TAG: u32 = 9;

pub(super) fn parse(file: Bytes, folder: &Path) -> Result<Array> {
    to_array(&Tensor::decode(file).or_invalid("the TensorProto is broken or cut off")?, folder)
}

/// The type that an ONNX DataType number stands for.
pub fn dtype(number: i32) -> Result<Type> {
    Type::from_repr(number as u32).ok_or_else(|| {
        unsupported_type(match number {
            0 => "undefined".into(),
            8 => "string".into(),
            14 | 15 => "complex".into(),
            _ => format!("with the ONNX number {number}"),
        })
    })
}

/// External data is looked for in `folder`.
pub fn to_array(tensor: &Tensor, folder: &Path) -> Result<Array> {
    let dtype = dtype(tensor.data_type)?;
    let low_bytes = |value: u64| value.to_le_bytes().into_iter().take(dtype.size());
    let bytes: Bytes = match (&tensor.raw_data, dtype) {
        _ if tensor.data_location == EXTERNAL => {
            external(tensor, folder, Array::bytes_for(dtype, &tensor.dims)?)?
        }
        (Some(raw), _) if !raw.is_empty() => raw.clone(),
        (_, Type::Float32) => tensor.float_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (_, Type::Float64) => tensor.double_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (_, Type::Int64) => tensor.int64_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (_, Type::Uint32 | Type::Uint64) => {
            tensor.uint64_data.iter().flat_map(|&value| low_bytes(value)).collect()
        }
        _ => tensor.int32_data.iter().flat_map(|&value| low_bytes(value as u64)).collect(),
    };
    Array::new(dtype, tensor.dims.clone(), bytes)
}

fn external(tensor: &Tensor, folder: &Path, needed: usize) -> Result<Bytes> {
    let entry = |key: &str| {
        tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    };
    let number = |key: &str, default: usize| {
        entry(key).map_or(Ok(default), str::parse).or_invalid(format!("the external data's {key}"))
    };
    let Some(location) = entry("location") else { invalid!("the external data has no location") };
    let place = format!("the external data `{location}`");
    let path = folder.join(location).canonicalize().or_invalid(&place)?;
    if !path.starts_with(folder.canonicalize().or_invalid(&place)?) || !path.is_file() {
        invalid!("{place} is not a file inside the model's folder");
    }
    let (file, offset, length) =
        (contents(&path).or_invalid(&place)?, number("offset", 0)?, number("length", needed)?);
    match offset.checked_add(length) {
        Some(end) if end <= file.len() => Ok(file.slice(offset..end)),
        _ => invalid!(
            "{place} is cut off: it has {} bytes, and {length} are needed from offset {offset}",
            file.len()
        ),
    }
}

/// What goes before the array's bytes, which are the message's last field.
pub(super) fn header(name: &str, array: &Array) -> Vec<u8> {
    let tensor = Tensor {
        dims: array.shape().to_vec(),
        data_type: array.dtype() as i32,
        name: name.into(),
        ..Default::default()
    };
    let mut bytes = tensor.encode_to_vec();
    encode_key(RAW_DATA_TAG, WireType::LengthDelimited, &mut bytes);
    encode_varint(array.bytes().len() as u64, &mut bytes);
    bytes
}
