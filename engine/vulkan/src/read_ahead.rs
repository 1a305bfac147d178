//! Spares a small download its own submission. A host that has read a range after one run mostly reads it after the next too,
//! so that run takes the copy along.

use std::ops::Range;
use std::sync::{Arc, Weak};

use crate::buffer::Buffer;

/// A longer copy takes longer than a submission does, and would be too costly a wrong guess.
const MOST_BYTES: u64 = 1 << 19;

/// Some bytes of a buffer.
pub type Stretch = (Arc<Buffer>, Range<u64>);

#[derive(Default)]
pub struct ReadAhead {
    /// The first download since the last run.
    first_read: Option<(Weak<Buffer>, Range<u64>)>,
    /// What the staging buffer holds. Nothing has been submitted or uploaded since it was copied.
    staged: Option<(Weak<Buffer>, Range<u64>)>,
}

impl ReadAhead {
    /// What a run that starts now should copy.
    pub fn take_guess(&mut self) -> Option<Stretch> {
        let (buffer, bytes) =
            self.first_read.take().filter(|(_, bytes)| bytes.end - bytes.start <= MOST_BYTES)?;
        Some((buffer.upgrade()?, bytes))
    }

    /// That run has completed.
    pub fn note_staged(&mut self, (buffer, bytes): Stretch) {
        self.staged = Some((Arc::downgrade(&buffer), bytes));
    }

    /// A buffer or the staging buffer may be about to change.
    pub fn forget_staged(&mut self) {
        self.staged = None;
    }

    /// Notes a download, and says whether the staging buffer holds just that.
    pub fn serves(&mut self, buffer: &Arc<Buffer>, bytes: Range<u64>) -> bool {
        let buffer = Arc::downgrade(buffer);
        let is_staged =
            self.staged.take().is_some_and(|(own, own_bytes)| own.ptr_eq(&buffer) && own_bytes == bytes);
        self.first_read.get_or_insert((buffer, bytes));
        is_staged
    }
}
