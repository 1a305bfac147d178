//! One range of memory, handed out and taken back in the order of the steps. Each request gets the smallest gap that fits.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Scratch {
    /// The gaps: their lengths by their starts, and the same as (length, start).
    by_start: BTreeMap<u64, u64>,
    by_length: BTreeSet<(u64, u64)>,
    /// The most that has been needed.
    pub bytes: u64,
}

impl Scratch {
    fn add_gap(&mut self, start: u64, length: u64) {
        if length > 0 {
            self.by_start.insert(start, length);
            self.by_length.insert((length, start));
        }
    }

    /// The length of the gap that started there, if one did.
    fn remove_gap(&mut self, start: u64) -> u64 {
        let length = self.by_start.remove(&start).unwrap_or(0);
        self.by_length.remove(&(length, start));
        length
    }

    fn gap_ending_at(&self, end: u64) -> Option<u64> {
        self.by_start
            .range(..end)
            .next_back()
            .filter(|&(start, length)| start + length == end)
            .map(|(&start, _)| start)
    }

    pub fn take(&mut self, bytes: u64) -> u64 {
        let fitting = self.by_length.range((bytes, 0)..).next().map(|&(_, start)| start);
        let start = fitting.or_else(|| self.gap_ending_at(self.bytes)).unwrap_or(self.bytes);
        let (length, end) = (self.remove_gap(start), start.saturating_add(bytes));
        self.add_gap(end, length.saturating_sub(bytes));
        self.bytes = self.bytes.max(end);
        start
    }

    pub fn give_back(&mut self, start: u64, bytes: u64) {
        let first = self.gap_ending_at(start).unwrap_or(start);
        let length = self.remove_gap(first) + bytes + self.remove_gap(start + bytes);
        self.add_gap(first, length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_joined_reused_and_grown() {
        let mut scratch = Scratch::default();
        assert_eq!([4, 2, 3, 1].map(|bytes| scratch.take(bytes)), [0, 4, 6, 9]);
        scratch.give_back(0, 4);
        scratch.give_back(6, 3);
        assert_eq!(scratch.take(3), 6);
        scratch.give_back(4, 2);
        assert_eq!(scratch.take(6), 0);
        scratch.give_back(9, 1);
        assert_eq!((scratch.take(5), scratch.bytes), (9, 14));
    }
}
