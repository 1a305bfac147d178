//! A safetensors file: the length of a JSON header, that header, and the data.

use std::io;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use vkreduce_api::{Result, Type};

use super::listed::Listed;
use super::names;
use super::store::Store;
use super::tensor_file::{Order, TensorFile};
use crate::array::Array;
use crate::error::{OrInvalid, unsupported_type};
use crate::invalid;
use crate::narrow::Narrow;

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

const BROKEN: &str = "the safetensors file is broken or cut off";

const TYPES: [(Dtype, Type); 13] = [
    (Dtype::BOOL, Type::Bool),
    (Dtype::U8, Type::Uint8),
    (Dtype::I8, Type::Int8),
    (Dtype::U16, Type::Uint16),
    (Dtype::I16, Type::Int16),
    (Dtype::U32, Type::Uint32),
    (Dtype::I32, Type::Int32),
    (Dtype::U64, Type::Uint64),
    (Dtype::I64, Type::Int64),
    (Dtype::F16, Type::Float16),
    (Dtype::BF16, Type::Bfloat16),
    (Dtype::F32, Type::Float32),
    (Dtype::F64, Type::Float64),
];

const NARROW_TYPES: [(Dtype, Narrow); 6] = [
    (Dtype::F8_E4M3, Narrow::Float8E4M3Fn),
    (Dtype::F8_E4M3FNUZ, Narrow::Float8E4M3Fnuz),
    (Dtype::F8_E5M2, Narrow::Float8E5M2),
    (Dtype::F8_E5M2FNUZ, Narrow::Float8E5M2Fnuz),
    (Dtype::F8_E8M0, Narrow::Float8E8M0),
    (Dtype::F4, Narrow::Float4E2M1),
];

/// The header, and the data that follows it.
fn split_header(file: &Store) -> Result<(Metadata, Store)> {
    let length = match file.head(8)?.first_chunk().map(|&length| u64::from_le_bytes(length)) {
        Some(length @ ..=LONGEST_HEADER) => length,
        _ => invalid!("{BROKEN}: it does not start with the length of a header"),
    };
    let header: Metadata = serde_json::from_slice(&file.part(8, length).contents()?).or_invalid(BROKEN)?;
    let data = file.after(8 + length);
    if data.length() != header.data_len() as u64 {
        invalid!("{BROKEN}: its tensors take {} bytes, but there are {}", header.data_len(), data.length());
    }
    Ok((header, data))
}

fn shape_of(info: &TensorInfo) -> Vec<i64> {
    info.shape.iter().map(|&extent| i64::try_from(extent).unwrap_or(i64::MAX)).collect()
}

fn open(info: &TensorInfo, data: &Store) -> Result<TensorFile> {
    let dtype = match TYPES.iter().find(|(stated, _)| *stated == info.dtype) {
        Some(&(_, dtype)) => dtype,
        None if info.dtype.bitsize() == 8 => {
            return Err(unsupported_type(format!("float8 ({})", info.dtype)));
        }
        None => return Err(unsupported_type(info.dtype)),
    };
    TensorFile::new(dtype, shape_of(info), Order::default(), data.after(info.data_offsets.0 as u64))
}

pub fn find(file: &Store, name: Option<&str>) -> Result<TensorFile> {
    let (header, data) = split_header(file)?;
    let name = names::pick(name, header.offset_keys(), "safetensors")?;
    open(header.info(&name).expect("the name is one of the header's"), &data)
}

/// All, or the one that is named.
pub fn list(file: &Store, name: Option<&str>) -> Result<Vec<Listed>> {
    let (header, data) = split_header(file)?;
    let names = if name.is_some() {
        vec![names::pick(name, header.offset_keys(), "safetensors")?]
    } else {
        header.offset_keys()
    };
    let listed = |name: &String| {
        let info = header.info(name).expect("the name is one of the header's");
        if let Some(&(_, narrow)) = NARROW_TYPES.iter().find(|(stated, _)| *stated == info.dtype) {
            let own = data.after(info.data_offsets.0 as u64);
            let open = |bytes| TensorFile::new(Type::Uint8, vec![bytes], Order::default(), own);
            return Listed::narrow(name, narrow, shape_of(info), open);
        }
        match open(info, &data) {
            Ok(file) => Listed::plain(name, file),
            refused => Listed::stated(name, info.dtype.to_string(), shape_of(info), refused),
        }
    };
    Ok(names.iter().map(listed).collect())
}

/// What goes before the array's bytes, in a file that holds nothing else.
pub fn header(name: &str, array: &Array) -> io::Result<Vec<u8>> {
    let &(dtype, _) =
        TYPES.iter().find(|(_, own)| *own == array.dtype()).ok_or(io::ErrorKind::Unsupported)?;
    let shape = array.shape().iter().map(|&extent| extent as usize).collect();
    let info = TensorInfo { dtype, shape, data_offsets: (0, array.bytes().len()) };
    let mut text =
        serde_json::to_vec(&Metadata::new(None, vec![(name.into(), info)]).map_err(io::Error::other)?)?;
    // Readers that map the file want its data aligned.
    text.resize(text.len().next_multiple_of(8), b' ');
    Ok([&(text.len() as u64).to_le_bytes(), &text[..]].concat())
}
