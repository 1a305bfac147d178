//! The factors of one tile.

use crate::cpu::machine;
use crate::cpu::simd::WIDEST;

/// How many rows ahead a loop prefetches, when it does little but read a tile's short part of each.
const ROWS_AHEAD: i64 = 8;

/// Asks for the memory of a later row, given the `bytes` of this one. The hardware does not follow such short rows by itself.
#[inline]
pub fn prefetch_a_later_row(first: *const u8, bytes: usize, pitch_bytes: i64) {
    let later = first.wrapping_offset((ROWS_AHEAD * pitch_bytes) as isize);
    (0..bytes).step_by(64).for_each(|byte| machine::prefetch(later.wrapping_add(byte)));
}

/// A matrix in memory.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    pub first: *const T,
    pub row_stride: isize,
    pub column_stride: isize,
}

impl<T> Matrix<T> {
    pub fn dense(elements: &[T], columns: u64) -> Self {
        Self { first: elements.as_ptr(), row_stride: columns as isize, column_stride: 1 }
    }

    /// The address of an element.
    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> *const T {
        self.first.wrapping_offset(row as isize * self.row_stride + column as isize * self.column_stride)
    }
}

/// A matrix whose rows are each some *lines* of terms, which may lie anywhere.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    /// The first term of each, row by row.
    pub lines: &'a [*const T],
    pub lines_of_a_row: usize,
    pub line_terms: usize,
    /// From one term of a line to the next.
    pub stride: isize,
}

impl<T> Rows<'_, T> {
    /// The address of a term.
    #[inline(always)]
    pub fn at(&self, row: usize, line: usize, term: usize) -> *const T {
        self.lines[row * self.lines_of_a_row + line].wrapping_offset(term as isize * self.stride)
    }
}

/// Two matrices to multiply.
#[derive(Clone, Copy)]
pub struct Factors<'a, T> {
    pub left: Rows<'a, T>,
    pub right: Matrix<T>,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
}

impl<T> Factors<'_, T> {
    /// The elements from one row of sums to the next. Each row is whole vectors.
    pub fn pitch(&self) -> usize {
        self.columns.next_multiple_of(WIDEST)
    }
}
