//! NumPy's `.npz`, a zip archive of `.npy` files.

use std::io::{self, Write};

use positioned_io::SizeCursor;
use vkreduce_api::Result;
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::listed::Listed;
use super::store::Store;
use super::tensor_file::TensorFile;
use super::{names, npy};
use crate::array::Array;
use crate::error::OrInvalid;

const BROKEN: &str = "the .npz file is broken or cut off";

struct Archive {
    zip: ZipArchive<SizeCursor<Store>>,
    /// Those of its tensors, without `.npy`.
    names: Vec<String>,
}

impl Archive {
    fn open(file: Store) -> Result<Self> {
        let zip = ZipArchive::new(SizeCursor::new(file)).or_invalid(BROKEN)?;
        let members = zip.file_names().collect::<ZipResult<Vec<_>>>().or_invalid(BROKEN)?;
        let names =
            members.iter().filter_map(|member| member.strip_suffix(".npy")).map(String::from).collect();
        Ok(Self { zip, names })
    }

    /// As in NumPy, a name may keep its `.npy`.
    fn pick(&self, name: Option<&str>) -> Result<String> {
        names::pick(name.map(|name| name.strip_suffix(".npy").unwrap_or(name)), self.names.clone(), "npz")
    }

    /// The member is unpacked whole, which checks its checksum.
    fn unpack(&mut self, name: &str) -> Result<Store> {
        let member = self.zip.by_name(&format!("{name}.npy")).or_invalid(BROKEN)?;
        Store::spooled(member).or_invalid(format!("cannot unpack `{name}`"))
    }
}

pub fn find(file: Store, name: Option<&str>) -> Result<TensorFile> {
    let mut archive = Archive::open(file)?;
    npy::find(&archive.unpack(&archive.pick(name)?)?)
}

/// All, or the one that is named.
pub fn list(file: Store, name: Option<&str>) -> Result<impl Iterator<Item = Listed> + use<>> {
    let mut archive = Archive::open(file)?;
    let names = if name.is_some() { vec![archive.pick(name)?] } else { archive.names.clone() };
    Ok(names.into_iter().map(move |name| match archive.unpack(&name) {
        Ok(member) => npy::list(&name, &member),
        Err(error) => Listed::unreadable(&name, error),
    }))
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
