//! The bytes of a file, read by position.
//!
//! Files are not mapped: a process dies by a signal when a mapped file is cut short under it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use positioned_io::{ReadAt, Size};
use tempfile::{SpooledData, SpooledTempFile};
use vkreduce_api::{Error, Result, Status};

use super::paths::is_standard_stream;
use crate::error::OrInvalid;
use crate::invalid;

/// What can be read only once is kept in memory up to this size, and beyond it in a temporary file with no name.
const SPOOLED_BYTES: usize = 16 << 20;

/// How the text starts that a checkout has in the place of a large file.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// A range of a file, or of memory.
#[derive(Clone)]
pub struct Store {
    source: Arc<dyn ReadAt + Send + Sync>,
    range: Range<u64>,
}

impl From<Vec<u8>> for Store {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len() as u64, source: Arc::new(bytes) }
    }
}

impl Store {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || match is_standard_stream(path) {
            true => Self::spooled(io::stdin().lock()),
            false if path.is_file() => Self::of_file(File::open(path)?),
            false => Self::spooled(File::open(path)?),
        };
        let store = open().or_invalid("cannot read it")?;
        if store.head(LFS_POINTER.len())? == LFS_POINTER {
            invalid!("it is a Git LFS pointer, and not the data: fetch that with `git lfs pull`");
        }
        Ok(store)
    }

    fn of_file(file: File) -> io::Result<Self> {
        Ok(Self { range: 0..file.metadata()?.len(), source: Arc::new(file) })
    }

    /// All that is left in `reader`.
    pub fn spooled(mut reader: impl Read) -> io::Result<Self> {
        let mut spool = SpooledTempFile::new(SPOOLED_BYTES);
        io::copy(&mut reader, &mut spool)?;
        match spool.into_inner() {
            SpooledData::InMemory(bytes) => Ok(bytes.into_inner().into()),
            SpooledData::OnDisk(file) => Self::of_file(file),
        }
    }

    pub fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// As much as there is of `length` bytes from `offset` on.
    pub fn part(&self, offset: u64, length: u64) -> Self {
        let start = self.range.start.saturating_add(offset).min(self.range.end);
        Self { source: self.source.clone(), range: start..start.saturating_add(length).min(self.range.end) }
    }

    /// All from `offset` on.
    pub fn after(&self, offset: u64) -> Self {
        self.part(offset, u64::MAX)
    }

    /// Reads bytes that it had when it was opened.
    pub fn fill(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        match self.read_exact_at(offset, bytes) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                invalid!("it was cut short while it was read")
            }
            read => read.or_invalid("cannot read it"),
        }
    }

    pub fn contents(&self) -> Result<Bytes> {
        let mut bytes = zeros(self.length())?;
        self.fill(0, &mut bytes)?;
        Ok(bytes.into())
    }

    /// At most its first `length` bytes.
    pub fn head(&self, length: usize) -> Result<Bytes> {
        self.part(0, length as u64).contents()
    }
}

impl ReadAt for Store {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<usize> {
        let part = self.part(offset, bytes.len() as u64);
        self.source.read_at(part.range.start, &mut bytes[..part.length() as usize])
    }
}

impl Size for Store {
    fn size(&self) -> io::Result<Option<u64>> {
        Ok(Some(self.length()))
    }
}

/// Zeros, or an error where the host has no room.
pub fn zeros(bytes: u64) -> Result<Vec<u8>> {
    let length = usize::try_from(bytes).unwrap_or(usize::MAX);
    bytemuck::try_zeroed_vec(length)
        .map_err(|()| Error::new(Status::OutOfMemory, format!("the host has no memory for {bytes} bytes")))
}
