//! Writing files whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use vkreduce_api::Result;

use super::paths::{folder_of, has_extension};
use super::{npy, tensor_proto};
use crate::Array;
use crate::error::OrInvalid;

/// A file that is complete, but not yet in its place.
pub struct Pending<'a>(tempfile::NamedTempFile, &'a Path);

impl<'a> Pending<'a> {
    /// Writes `parts` beside `path`.
    pub fn bytes(path: &'a Path, parts: &[&[u8]]) -> Result<Self> {
        let write = || -> std::io::Result<_> {
            if path.is_dir() {
                return Err(std::io::ErrorKind::IsADirectory.into());
            }
            // Opened as any file is, so that it gets the usual permissions.
            let create = |path: &Path| File::options().write(true).create_new(true).open(path);
            let mut file = tempfile::Builder::new().make_in(folder_of(path), create)?;
            parts.iter().try_for_each(|part| file.write_all(part))?;
            Ok(file)
        };
        Ok(Self(write().or_invalid(format!("cannot write {}", path.display()))?, path))
    }

    /// Writes a tensor beside `path`: a TensorProto called `name` if `path` ends in `.pb`, and otherwise `.npy`.
    pub fn tensor(path: &'a Path, name: &str, array: &Array) -> Result<Self> {
        let header =
            if has_extension(path, "pb") { tensor_proto::header(name, array) } else { npy::header(array) };
        Self::bytes(path, &[&header, array.bytes()])
    }

    /// Puts it in the place of whatever was there, in one step.
    pub fn commit(self) -> Result<()> {
        self.0.persist(self.1).map(drop).or_invalid(format!("cannot write {}", self.1.display()))
    }
}
