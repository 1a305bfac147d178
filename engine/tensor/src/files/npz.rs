//! One tensor of NumPy's `.npz`, a zip archive of `.npy` files.

use std::io::{self, Write};

use positioned_io::SizeCursor;
use vkreduce_api::Result;
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::store::Store;
use super::tensor_file::TensorFile;
use super::{names, npy};
use crate::array::Array;
use crate::error::OrInvalid;

const BROKEN: &str = "the .npz file is broken or cut off";

/// The member is unpacked whole, which checks its checksum. As in NumPy, its name may keep its `.npy`.
pub fn find(file: Store, name: Option<&str>) -> Result<TensorFile> {
    let mut archive = ZipArchive::new(SizeCursor::new(file)).or_invalid(BROKEN)?;
    let members = archive.file_names().collect::<ZipResult<Vec<_>>>().or_invalid(BROKEN)?;
    let names = members.iter().filter_map(|member| member.strip_suffix(".npy")).map(String::from).collect();
    let name = names::pick(name.map(|name| name.strip_suffix(".npy").unwrap_or(name)), names, "npz")?;
    let member = archive.by_name(&format!("{name}.npy")).or_invalid(BROKEN)?;
    npy::find(&Store::spooled(member).or_invalid(format!("cannot unpack `{name}`"))?)
}

pub fn write(out: impl Write, name: &str, array: &Array) -> io::Result<()> {
    let mut archive = ZipWriter::new_stream(out);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    archive.start_file(format!("{name}.npy"), options)?;
    archive.write_all(&npy::header(array))?;
    archive.write_all(array.bytes())?;
    archive.finish()?;
    Ok(())
}
