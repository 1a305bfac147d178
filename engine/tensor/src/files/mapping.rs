//! Files as bytes: mapped where they can be, and otherwise read.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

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
    pub(super) fn open(path: &Path) -> std::io::Result<(Bytes, Self)> {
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
pub fn contents(path: &Path) -> std::io::Result<Bytes> {
    Pages::open(path).map(|(bytes, _)| bytes)
}
