//! The one range of bytes that a device gets. No part of it is put together before it is copied there: the first touch of new
//! host memory takes longer than all the rest of a load.

use std::ops::Range;

use vkreduce_api::Type;
use vkreduce_graph::PLACE_ALIGNMENT;
use vkreduce_tensor::Array;

/// So many elements of one line are written before the next line's. What they are read from fits the first cache.
const ELEMENTS_AT_ONCE: usize = 32;

/// The elements of one array, in a rectangle of a [`Lined`].
pub(crate) struct Block {
    pub array: Array,
    pub first_line: usize,
    pub first_element: usize,
    /// The rectangle's element `e` of line `l` is the array's number `of_lines[l] + of_elements[e]`.
    pub of_lines: Vec<usize>,
    pub of_elements: Vec<usize>,
}

/// Weights of two or four bytes, in lines of `pitch` elements. What no block covers is 0.
pub(crate) struct Lined {
    pub dtype: Type,
    pub lines: usize,
    pub pitch: usize,
    pub blocks: Vec<Block>,
}

impl Block {
    /// `to` holds some `lines` of the whole.
    fn write<const BYTES: usize>(&self, lines: &Range<usize>, pitch: usize, to: &mut [u8]) {
        let ((from, _), (to, _)) = (self.array.bytes().as_chunks::<BYTES>(), to.as_chunks_mut::<BYTES>());
        let own = lines.start.max(self.first_line)..lines.end.min(self.first_line + self.of_lines.len());
        let starts = own.map(|line| {
            (self.of_lines[line - self.first_line], (line - lines.start) * pitch + self.first_element)
        });
        let length = self.of_elements.len();
        if self.of_elements.iter().copied().eq(0..length) {
            return starts.for_each(|(read, written)| {
                to[written..][..length].copy_from_slice(&from[read..][..length])
            });
        }
        for (first, offsets) in (0..).step_by(ELEMENTS_AT_ONCE).zip(self.of_elements.chunks(ELEMENTS_AT_ONCE))
        {
            for (read, written) in starts.clone() {
                let (from, to) = (&from[read..], &mut to[written + first..]);
                to.iter_mut().zip(offsets).for_each(|(element, &offset)| *element = from[offset]);
            }
        }
    }
}

impl Lined {
    pub fn elements(&self) -> u64 {
        self.lines as u64 * self.pitch as u64
    }

    fn line_bytes(&self) -> usize {
        self.pitch * self.dtype.size()
    }

    fn write_lines(&self, first: usize, to: &mut [u8]) {
        let lines = first..first + to.len() / self.line_bytes();
        to.fill(0);
        for block in &self.blocks {
            match self.dtype.size() {
                2 => block.write::<2>(&lines, self.pitch, to),
                _ => block.write::<4>(&lines, self.pitch, to),
            }
        }
    }

    /// Fills `to` from a byte on. A line that is wanted only in part is put together aside.
    fn copy_to(&self, mut offset: usize, mut to: &mut [u8]) {
        let line_bytes = self.line_bytes();
        while !to.is_empty() {
            let (line, skipped) = (offset / line_bytes, offset % line_bytes);
            let length = if skipped == 0 && to.len() >= line_bytes {
                let whole = to.len() - to.len() % line_bytes;
                self.write_lines(line, &mut to[..whole]);
                whole
            } else {
                let (mut aside, length) = (vec![0; line_bytes], to.len().min(line_bytes - skipped));
                self.write_lines(line, &mut aside);
                to[..length].copy_from_slice(&aside[skipped..][..length]);
                length
            };
            (offset, to) = (offset + length, &mut to[length..]);
        }
    }
}

/// One constant.
pub(crate) enum Part {
    AsItIs(Array),
    Lined(Lined),
}

impl Part {
    fn bytes(&self) -> u64 {
        match self {
            Self::AsItIs(array) => array.bytes().len() as u64,
            Self::Lined(lined) => lined.elements() * lined.dtype.size() as u64,
        }
    }
}

/// The constants that a device reads, one after the other.
#[derive(Default)]
pub struct Weights {
    /// Each with its offset, in ascending order.
    parts: Vec<(u64, Part)>,
    bytes: u64,
}

impl Weights {
    /// Gives its offset.
    pub(crate) fn add(&mut self, part: Part) -> u64 {
        let offset = self.bytes;
        self.bytes += part.bytes().next_multiple_of(PLACE_ALIGNMENT);
        self.parts.push((offset, part));
        offset
    }

    /// The length of the range.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Copies the range from `offset` on. The padding between constants is left as it is.
    pub fn copy_to(&self, offset: u64, out: &mut [u8]) {
        let (end, first) =
            (offset + out.len() as u64, self.parts.partition_point(|(start, _)| *start <= offset));
        for (start, part) in
            self.parts[first.saturating_sub(1)..].iter().take_while(|(start, _)| *start < end)
        {
            let skipped = offset.saturating_sub(*start).min(part.bytes());
            let room = &mut out[start.saturating_sub(offset) as usize..];
            let length = (part.bytes() - skipped).min(room.len() as u64) as usize;
            match part {
                Part::AsItIs(array) => {
                    room[..length].copy_from_slice(&array.bytes()[skipped as usize..][..length])
                }
                Part::Lined(lined) => lined.copy_to(skipped as usize, &mut room[..length]),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two matrices of two rows, side by side and transposed, in lines of three.
    #[test]
    fn every_range_of_joined_weights() {
        let block = |first_line, numbers: &[u8]| {
            let (columns, bytes) = (numbers.len() / 2, numbers.iter().flat_map(|&number| [number, !number]));
            let array = Array::new(Type::Float16, vec![2, columns as i64], Vec::from_iter(bytes)).unwrap();
            let (of_lines, of_elements) = (Vec::from_iter(0..columns), vec![0, columns]);
            Block { array, first_line, first_element: 0, of_lines, of_elements }
        };
        let blocks = vec![block(0, &[1, 2, 3, 4, 5, 6]), block(3, &[7, 8])];
        let mut weights = Weights::default();
        weights.add(Part::Lined(Lined { dtype: Type::Float16, lines: 4, pitch: 3, blocks }));
        let lines = [[1u8, 4], [2, 5], [3, 6], [7, 8]];
        let expected = lines.map(|[a, b]| [a, !a, b, !b, 0, 0]).concat();
        for (start, end) in (0..24).flat_map(|start| (start..=24).map(move |end| (start, end))) {
            let mut out = vec![99; end - start];
            weights.copy_to(start as u64, &mut out);
            assert_eq!(out, expected[start..end], "{start}..{end}");
        }
    }
}
