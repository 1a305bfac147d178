//! Writing files whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use super::paths::{Format, folder_of, is_standard_stream, split_name};
use super::{npy, npz, safetensors, tensor_proto};
use crate::array::Array;

/// A file that is complete, but not yet in its place. On Linux it has no name until then, so no way of dying leaves it
/// behind. A pipe or a device has nothing to put in place, and has been written already.
pub struct Pending(Option<AtomicWriteFile>);

/// Where a chain of links ends, even if nothing is there yet.
fn target_of(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).last().unwrap_or_default()
}

impl Pending {
    fn new(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Self> {
        if is_standard_stream(path) {
            let mut out = io::stdout().lock();
            return write(&mut out).and_then(|()| out.flush()).map(|()| Self(None));
        }
        // This also refuses links that go round in a circle.
        if path.try_exists()? && !path.is_file() {
            return write(&mut File::options().write(true).open(path)?).map(|()| Self(None));
        }
        // It takes over the old file's mode and, where it may, its owner.
        let mut file = AtomicWriteFile::open(target_of(path))?;
        write(&mut file)?;
        Ok(Self(Some(file)))
    }

    /// Writes `bytes` for `path`.
    pub fn bytes(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        Self::new(path, |out| out.write_all(bytes))
    }

    /// Writes a tensor for `destination`, in the format of its extension and otherwise as `.npy`. It is called `name`,
    /// unless `destination` has a name after a colon.
    pub fn tensor(destination: &Path, name: &str, array: &Array) -> io::Result<Self> {
        let (path, own_name) = split_name(destination);
        let name = own_name.unwrap_or(name);
        Self::new(path, |out| {
            let header = match Format::of(path) {
                Some(Format::Npz) => return npz::write(out, name, array),
                Some(Format::TensorProto) => tensor_proto::header(name, array),
                Some(Format::Safetensors) => safetensors::header(name, array)?,
                Some(Format::Npy) | None => npy::header(array),
            };
            out.write_all(&header).and_then(|()| out.write_all(array.bytes()))
        })
    }

    /// Puts it in the place of whatever was there, in one step.
    pub fn commit(self) -> io::Result<()> {
        self.0.map_or(Ok(()), AtomicWriteFile::commit)
    }
}
