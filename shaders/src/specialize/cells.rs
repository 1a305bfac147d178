//! The shader's own variables, as a stack of cells that each hold the id of a scalar.
//!
//! Both arms of a branch start from the same cells, so the writes of an arm can be taken back.

use rspirv::spirv::Word;

#[derive(Default)]
pub struct Cells {
    values: Vec<Word>,
    /// Each cell that was written since the oldest open mark, with what it held before.
    journal: Vec<(usize, Word)>,
    /// The cells from here on were made after the newest mark, and will be gone before it is closed.
    journalled: usize,
}

/// A state to go back to.
pub struct Mark {
    entries: usize,
    journalled: usize,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Adds cells, and gives the number of the first.
    pub fn push(&mut self, values: &[Word]) -> usize {
        self.values.extend_from_slice(values);
        self.values.len() - values.len()
    }

    /// Drops the cells of a function that has returned.
    pub fn truncate(&mut self, length: usize) {
        self.values.truncate(length);
    }

    pub fn get(&self, first: usize, count: usize) -> &[Word] {
        &self.values[first..first + count]
    }

    pub fn at(&self, cell: usize) -> Word {
        self.values[cell]
    }

    pub fn set(&mut self, cell: usize, value: Word) {
        let old = std::mem::replace(&mut self.values[cell], value);
        if cell < self.journalled && old != value {
            self.journal.push((cell, old));
        }
    }

    pub fn mark(&mut self) -> Mark {
        Mark {
            entries: self.journal.len(),
            journalled: std::mem::replace(&mut self.journalled, self.values.len()),
        }
    }

    /// Goes back to a mark. Gives the cells that were written since, in order, with what they had come to hold.
    pub fn undo(&mut self, mark: Mark) -> Vec<(usize, Word)> {
        let entries = self.journal.split_off(mark.entries);
        let mut written: Vec<_> = entries.iter().map(|&(cell, _)| (cell, self.values[cell])).collect();
        written.sort_unstable();
        written.dedup();
        entries.into_iter().rev().for_each(|(cell, old)| self.values[cell] = old);
        self.journalled = mark.journalled;
        written
    }
}
