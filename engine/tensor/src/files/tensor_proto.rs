//! ONNX's TensorProto, with raw, typed or external data.

use std::path::PathBuf;

use bytes::Bytes;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use vkreduce_api::{Result, Type};

use super::listed::Listed;
use super::store::Store;
use super::tensor_file::{Order, TensorFile};
use crate::array::Array;
use crate::error::{OrInvalid, Within, unsupported_type};
use crate::invalid;
use crate::narrow::Narrow;
use crate::proto::{Message, Tensor};

const EXTERNAL: i32 = 1;
const RAW_DATA_TAG: u32 = 9;

/// By ONNX's numbers.
const NARROW_TYPES: [(i32, Narrow); 8] = [
    (17, Narrow::Float8E4M3Fn),
    (18, Narrow::Float8E4M3Fnuz),
    (19, Narrow::Float8E5M2),
    (20, Narrow::Float8E5M2Fnuz),
    (21, Narrow::Uint4),
    (22, Narrow::Int4),
    (23, Narrow::Float4E2M1),
    (24, Narrow::Float8E8M0),
];

/// Only a shape, a type and a name come before raw data, and they take less than this.
const BYTES_BEFORE_RAW_DATA: usize = 4096;

/// Where the field of raw data starts, where its data does, and how long that is.
fn place_of_raw_data(head: &[u8]) -> Option<[u64; 3]> {
    let mut rest = head;
    loop {
        let field = (head.len() - rest.len()) as u64;
        let ((tag, wire_type), value) = (decode_key(&mut rest).ok()?, decode_varint(&mut rest).ok()?);
        match wire_type {
            WireType::Varint => {}
            WireType::LengthDelimited if tag == RAW_DATA_TAG => {
                return Some([field, (head.len() - rest.len()) as u64, value]);
            }
            WireType::LengthDelimited => rest = rest.get(usize::try_from(value).ok()?..)?,
            _ => return None,
        }
    }
}

/// Raw and external data stay in their files.
pub(super) fn find(file: &Store, folders: &[PathBuf]) -> Result<TensorFile> {
    let decode = |bytes| Tensor::decode(bytes).or_invalid("the TensorProto is broken or cut off");
    let (tensor, raw_data) = match place_of_raw_data(&file.head(BYTES_BEFORE_RAW_DATA)?) {
        Some([field, start, length]) if length > 0 && length <= file.after(start).length() => {
            let others = [file.part(0, field).contents()?, file.after(start + length).contents()?].concat();
            (decode(Bytes::from(others))?, Some(file.part(start, length)))
        }
        _ => (decode(file.contents()?)?, None),
    };
    open(tensor, raw_data, folders)
}

/// `raw_data` is the tensor's own, if that has been left in its file.
fn open(tensor: Tensor, raw_data: Option<Store>, folders: &[PathBuf]) -> Result<TensorFile> {
    let dtype = dtype(tensor.data_type)?;
    let needed = Array::bytes_for(dtype, &tensor.dims)?;
    let data = match raw_data {
        _ if tensor.data_location == EXTERNAL => open_external(&External::of(&tensor, needed)?, folders)?,
        Some(raw_data) => raw_data,
        None => to_array(&tensor, folders)?.bytes().to_vec().into(),
    };
    if data.length() > needed as u64 {
        invalid!("{dtype} {:?} takes {needed} bytes, but there are {}", tensor.dims, data.length());
    }
    TensorFile::new(dtype, tensor.dims, Order::default(), data)
}

/// One of a model's tensors, of any type. External data stays in its file.
pub fn list(name: &str, tensor: &Tensor, folders: &[PathBuf]) -> Listed {
    let (number, shape) = (tensor.data_type, tensor.dims.clone());
    if let Some(&(_, narrow)) = NARROW_TYPES.iter().find(|(own, _)| *own == number) {
        // In every field that can hold them, their bytes lie as those of uint8 do.
        let as_bytes = |bytes| Tensor { data_type: Type::Uint8 as i32, dims: vec![bytes], ..tensor.clone() };
        return Listed::narrow(name, narrow, shape, |bytes| open(as_bytes(bytes), None, folders));
    }
    let dtype = match (dtype(number), number) {
        (Ok(dtype), _) => dtype.to_string(),
        (_, 8) => "string".into(),
        (_, 14) => "complex64".into(),
        (_, 15) => "complex128".into(),
        _ => format!("ONNX type {number}"),
    };
    Listed::stated(name, dtype, shape, open(tensor.clone(), None, folders))
}

/// The type that an ONNX DataType number stands for.
pub fn dtype(number: i32) -> Result<Type> {
    Type::from_repr(number as u32).ok_or_else(|| {
        unsupported_type(match number {
            0 => "undefined".into(),
            8 => "string".into(),
            14 | 15 => "complex".into(),
            17..=20 | 24 => "float8".into(),
            21 | 22 => "of 4-bit integers".into(),
            23 => "float4".into(),
            _ => format!("with the ONNX number {number}"),
        })
    })
}

/// External data is looked for in `folders`, as [`data_folders`](super::data_folders) gives them.
pub fn to_array(tensor: &Tensor, folders: &[PathBuf]) -> Result<Array> {
    to_array_with(tensor, &mut |place| place.read(folders))
}

/// The same, with external data from `fetch`.
pub fn to_array_with(tensor: &Tensor, fetch: &mut dyn FnMut(&External) -> Result<Bytes>) -> Result<Array> {
    let dtype = dtype(tensor.data_type)?;
    let low_bytes = |value: u64| value.to_le_bytes().into_iter().take(dtype.size());
    let bytes: Bytes = match (&tensor.raw_data, dtype) {
        _ if tensor.data_location == EXTERNAL => {
            fetch(&External::of(tensor, Array::bytes_for(dtype, &tensor.dims)?)?)?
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

/// Where a tensor's data is, in another file.
#[allow(missing_docs)]
pub struct External<'a> {
    pub location: &'a str,
    pub offset: u64,
    pub length: u64,
}

impl<'a> External<'a> {
    fn of(tensor: &'a Tensor, needed: usize) -> Result<Self> {
        let entry = |key: &str| {
            tensor.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
        };
        let number = |key: &str, default: u64| {
            entry(key).map_or(Ok(default), str::parse).or_invalid(format!("the external data's {key}"))
        };
        let Some(location) = entry("location") else { invalid!("the external data has no location") };
        Ok(Self { location, offset: number("offset", 0)?, length: number("length", needed as u64)? })
    }

    /// Fills `data`, which has its length, from one of `folders`.
    pub fn read_into(&self, folders: &[PathBuf], data: &mut [u8]) -> Result<()> {
        open_external(self, folders)?.fill(0, data)
    }

    /// Its bytes, from one of `folders`.
    pub fn read(&self, folders: &[PathBuf]) -> Result<Bytes> {
        open_external(self, folders)?.contents()
    }
}

fn open_external(&External { location, offset, length }: &External, folders: &[PathBuf]) -> Result<Store> {
    let place = format!("the external data `{location}`");
    let Some(path) = folders.iter().find_map(|folder| folder.join(location).canonicalize().ok()) else {
        invalid!("{place} is not in the model's folder");
    };
    if !folders.iter().any(|folder| path.starts_with(folder)) || !path.is_file() {
        invalid!("{place} is not a file inside the model's folder");
    }
    let file = Store::open(&path).within(&place)?;
    match file.part(offset, length) {
        data if data.length() == length => Ok(data),
        _ => invalid!(
            "{place} is cut off: it has {} bytes, and {length} are needed from offset {offset}",
            file.length()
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
