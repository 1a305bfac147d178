//! Tensor files: `.npy`, ONNX TensorProto `.pb`, and `FILE.safetensors:TENSOR`.

mod mapping;
mod npy;
mod paths;
mod safetensors;
pub mod tensor_proto;
mod write;

use std::path::Path;

use bytes::Bytes;
pub use mapping::{Pages, contents};
pub use paths::folder_of;
use paths::has_extension;
use vkreduce_api::Result;
pub use write::Pending;

use crate::error::{OrInvalid, Within};
use crate::{Array, invalid};

/// Reads a tensor. A safetensors file that holds only one needs no name.
pub fn read(source: &Path) -> Result<Array> {
    open(source).map(|(array, _)| array)
}

/// The same, for a tensor that is too large to stay in memory.
pub fn open(source: &Path) -> Result<(Array, Pages)> {
    const NAMED: &str = ".safetensors:";
    let (path, name) = match source.to_str().and_then(|text| Some((text, text.rfind(NAMED)? + NAMED.len()))) {
        Some((text, name)) if !source.exists() => (Path::new(&text[..name - 1]), Some(&text[name..])),
        _ => (source, None),
    };
    let (bytes, pages) = Pages::open(path).or_invalid(path.display())?;
    Ok((parse(path, name, bytes).within(path.display())?, pages))
}

/// The tensor in the contents of the file at `path`.
pub fn parse(path: &Path, name: Option<&str>, bytes: Bytes) -> Result<Array> {
    match () {
        _ if has_extension(path, "safetensors") => safetensors::parse(&bytes, name),
        _ if has_extension(path, "npy") || bytes.starts_with(npy::MAGIC) => npy::parse(&bytes),
        _ if has_extension(path, "pb") => tensor_proto::parse(bytes, folder_of(path)),
        _ => invalid!("unknown kind of file: use .npy, .pb or FILE.safetensors:TENSOR"),
    }
}
