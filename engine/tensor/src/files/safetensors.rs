//! One tensor of a safetensors file.

use bytes::Bytes;
use safetensors::{Dtype, SafeTensors};
use vkreduce_api::{Result, Type};

use crate::error::{OrInvalid, unsupported_type};
use crate::{Array, invalid};

/// How many names an error lists.
const LISTED: usize = 20;

pub fn parse(file: &Bytes, name: Option<&str>) -> Result<Array> {
    let tensors = SafeTensors::deserialize(file).or_invalid("the safetensors file is broken or cut off")?;
    let mut names = tensors.names();
    let Some(tensor) =
        name.or((names.len() == 1).then(|| names[0])).and_then(|name| tensors.tensor(name).ok())
    else {
        // The likeliest first: those that share the longest start with what was asked for.
        let shared =
            |other: &str| other.bytes().zip(name.unwrap_or("").bytes()).take_while(|(a, b)| a == b).count();
        names.sort_by_key(|&other| (std::cmp::Reverse(shared(other)), other));
        let more =
            if names.len() > LISTED { format!(", and {} more", names.len() - LISTED) } else { String::new() };
        let fault = name.map_or("name a tensor, as FILE.safetensors:TENSOR".into(), |name| {
            format!("there is no tensor `{name}`")
        });
        invalid!("{fault}; the file holds {}{more}", names[..names.len().min(LISTED)].join(", "));
    };
    let dtype = match tensor.dtype() {
        Dtype::BOOL => Type::Bool,
        Dtype::U8 => Type::Uint8,
        Dtype::I8 => Type::Int8,
        Dtype::U16 => Type::Uint16,
        Dtype::I16 => Type::Int16,
        Dtype::U32 => Type::Uint32,
        Dtype::I32 => Type::Int32,
        Dtype::U64 => Type::Uint64,
        Dtype::I64 => Type::Int64,
        Dtype::F16 => Type::Float16,
        Dtype::BF16 => Type::Bfloat16,
        Dtype::F32 => Type::Float32,
        Dtype::F64 => Type::Float64,
        other => return Err(unsupported_type(other)),
    };
    let shape = tensor.shape().iter().map(|&extent| i64::try_from(extent).unwrap_or(i64::MAX)).collect();
    Array::new(dtype, shape, file.slice_ref(tensor.data()))
}
