//! Tensor files: `.npy`, ONNX TensorProto `.pb`, `FILE.npz:TENSOR` and `FILE.safetensors:TENSOR`.

mod listed;
mod names;
mod npy;
mod npz;
mod paths;
mod safetensors;
mod store;
mod tensor_file;
pub mod tensor_proto;
mod write;

use std::path::Path;

use bytes::Bytes;
pub use listed::{Elements, Listed};
use paths::Format;
pub use paths::{data_folders, is_standard_stream, split_name};
use store::Store;
pub use store::zeros;
pub use tensor_file::TensorFile;
use vkreduce_api::Result;
pub use write::Pending;

use crate::array::Array;
use crate::error::Within;
use crate::invalid;
use crate::region::Region;

/// Reads a tensor. A file that holds only one needs no name, and `-` is standard input.
pub fn read(source: &Path) -> Result<Array> {
    whole(&open(source)?)
}

/// The same, for a tensor that may be too large for memory.
pub fn open(source: &Path) -> Result<TensorFile> {
    let (path, name) = split_name(source);
    let label = label_of(path);
    let mut tensor = Store::open(path).and_then(|store| find(path, name, store)).within(&label)?;
    tensor.label = label;
    Ok(tensor)
}

fn label_of(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

/// Every tensor of a file in the file's order, or the one that `source` names. Each is opened when it is reached.
pub fn list(source: &Path) -> Result<Box<dyn Iterator<Item = Listed>>> {
    let (path, name) = split_name(source);
    let list = |store: Store| -> Result<Box<dyn Iterator<Item = Listed>>> {
        Ok(match Format::of(path) {
            _ if store.head(npy::MAGIC.len())? == npy::MAGIC => Box::new([npy::list("", &store)].into_iter()),
            Some(Format::Npz) => Box::new(npz::list(store, name)?),
            Some(Format::Safetensors) => Box::new(safetensors::list(&store, name)?.into_iter()),
            None if !is_standard_stream(path) => {
                invalid!("unknown kind of file: use .safetensors, .npz, .onnx, .npy or .pb")
            }
            _ => Box::new([Listed::plain("", find(path, name, store)?)].into_iter()),
        })
    };
    Store::open(path).and_then(list).within(label_of(path))
}

/// The tensor in the contents of the file at `path`.
pub fn parse(path: &Path, name: Option<&str>, contents: Vec<u8>) -> Result<Array> {
    whole(&find(path, name, contents.into())?)
}

/// All of any file, or of standard input for `-`.
pub fn contents(path: &Path) -> Result<Bytes> {
    Store::open(path)?.contents()
}

fn whole(file: &TensorFile) -> Result<Array> {
    file.to_array(&Region::whole(file.shape()))
}

fn find(path: &Path, name: Option<&str>, store: Store) -> Result<TensorFile> {
    match Format::of(path) {
        // Earlier releases wrote .npy bytes to a name with any extension.
        _ if store.head(npy::MAGIC.len())? == npy::MAGIC => npy::find(&store),
        Some(Format::Npy) => npy::find(&store),
        Some(Format::Npz) => npz::find(store, name),
        Some(Format::TensorProto) => tensor_proto::find(&store, &data_folders(path)),
        Some(Format::Safetensors) => safetensors::find(&store, name),
        None if is_standard_stream(path) => invalid!("it must be a .npy file, and is not"),
        None => invalid!("unknown kind of file: use .npy, .pb, FILE.npz:TENSOR or FILE.safetensors:TENSOR"),
    }
}
