//! Tensor files: `.npy`, ONNX TensorProto `.pb`, and `FILE.safetensors:TENSOR`.

mod npy;
mod safetensors;
pub(crate) mod tensor_proto;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use prost::bytes::Bytes;
use vkreduce_api::Type;

use crate::{Array, Result, Within, fail};

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The error for a type that a file names and vkreduce lacks.
fn unsupported_type(name: impl std::fmt::Display) -> crate::Error {
    let choices: Vec<_> = Type::ALL.iter().map(Type::to_string).collect();
    crate::Error(format!("the type {name} is not supported: use {}", choices.join(", ")))
}

/// The mapping that a file is read through, if it is a regular file.
#[derive(Clone, Default)]
pub struct Pages(Option<Arc<memmap2::Mmap>>);

impl AsRef<[u8]> for Pages {
    fn as_ref(&self) -> &[u8] {
        self.0.as_deref().map_or(&[], |map| map)
    }
}

#[allow(unsafe_code)]
impl Pages {
    fn open(path: &Path) -> std::io::Result<(Bytes, Self)> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            // SAFETY: as for any reader of a mapped file, no other process may shorten it meanwhile.
            let pages = Self(Some(Arc::new(unsafe { memmap2::Mmap::map(&file) }?)));
            return Ok((Bytes::from_owner(pages.clone()), pages));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok((bytes.into(), Self::default()))
    }

    /// Gives back the memory of what has been read so far. It can still be read again.
    pub fn release(&self) {
        #[cfg(unix)]
        // SAFETY: the mapping is of a file and is never written, so its pages come back the same.
        self.0
            .iter()
            .for_each(|map| drop(unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) }));
    }
}

/// A file's contents.
pub(crate) fn contents(path: &Path) -> std::io::Result<Bytes> {
    Pages::open(path).map(|(bytes, _)| bytes)
}

/// The folder that holds a file.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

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
    let (bytes, pages) = Pages::open(path).within(path.display())?;
    Ok((parse(path, name, bytes).within(path.display())?, pages))
}

/// The tensor in the contents of the file at `path`.
pub fn parse(path: &Path, name: Option<&str>, bytes: Bytes) -> Result<Array> {
    match () {
        _ if has_extension(path, "safetensors") => safetensors::parse(&bytes, name),
        _ if has_extension(path, "npy") || bytes.starts_with(npy::MAGIC) => npy::parse(&bytes),
        _ if has_extension(path, "pb") => tensor_proto::parse(bytes, folder_of(path)),
        _ => fail!("unknown kind of file: use .npy, .pb or FILE.safetensors:TENSOR"),
    }
}

/// A file that is complete, but not yet in its place.
pub struct Staged<'a>(tempfile::NamedTempFile, &'a Path);

impl<'a> Staged<'a> {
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
        Ok(Self(write().within(format!("cannot write {}", path.display()))?, path))
    }

    /// Writes a tensor beside `path`: a TensorProto called `name` if `path` ends in `.pb`, and otherwise `.npy`.
    pub fn tensor(path: &'a Path, name: &str, array: &Array) -> Result<Self> {
        let header =
            if has_extension(path, "pb") { tensor_proto::header(name, array) } else { npy::header(array) };
        Self::bytes(path, &[&header, array.bytes()])
    }

    /// Puts it in the place of whatever was there, in one step.
    pub fn commit(self) -> Result<()> {
        self.0.persist(self.1).map(drop).within(format!("cannot write {}", self.1.display()))
    }
}
