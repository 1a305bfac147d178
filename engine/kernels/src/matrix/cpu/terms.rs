//! Turns the elements of a factor, of any type and alignment, into the terms of a product.

use super::factors::{Matrix, prefetch_a_later_row};
use super::multiply::Term;
use crate::expression::cpu::BLOCK;
use crate::expression::cpu::memory::Memory;

/// Whether elements can be multiplied where they lie.
pub fn lies_as_terms<T: Term>(memory: Memory) -> bool {
    memory.dtype == T::TYPE && (memory.address as *const T).is_aligned()
}

/// A part of a factor: where it is if it can be, and otherwise converted into `room`.
///
/// # Safety
/// The memory holds that part.
pub unsafe fn matrix_of<T: Term>(
    memory: Memory,
    offset: i64,
    axes: [(u64, i64); 2],
    room: &mut Vec<T>,
) -> Matrix<T> {
    let [(rows, row_stride), (columns, column_stride)] = axes;
    if lies_as_terms::<T>(memory) {
        let first = (memory.address as *const T).wrapping_offset(offset as isize);
        return Matrix { first, row_stride: row_stride as isize, column_stride: column_stride as isize };
    }
    room.clear();
    let size = memory.dtype.size() as i64;
    for row in 0..rows as i64 {
        let start = offset + row * row_stride;
        if column_stride == 1 {
            let first = (memory.address as *const u8).wrapping_offset((start * size) as isize);
            prefetch_a_later_row(first, columns as usize * size as usize, row_stride * size);
        }
        // SAFETY: by the caller's promise.
        unsafe { append(memory, start, (columns, column_stride), room) };
    }
    Matrix::dense(room, columns)
}

/// Appends elements to some terms.
///
/// # Safety
/// The memory holds those.
pub unsafe fn append<T: Term>(memory: Memory, offset: i64, (count, stride): (u64, i64), terms: &mut Vec<T>) {
    if memory.dtype == T::TYPE {
        let first = (memory.address as *const T).wrapping_offset(offset as isize);
        // SAFETY: by the caller's promise.
        let at = |index: i64| unsafe { first.offset(index as isize).read_unaligned() };
        return match stride {
            // The same as below, but the compiler makes one copy of it.
            1 => terms.extend((0..count as i64).map(at)),
            _ => terms.extend((0..count as i64).map(|index| at(index * stride))),
        };
    }
    let mut registers = [0; BLOCK];
    for first in (0..count).step_by(BLOCK) {
        let part = &mut registers[..(count - first).min(BLOCK as u64) as usize];
        // SAFETY: by the caller's promise.
        unsafe { memory.read(offset + first as i64 * stride, stride, part) };
        terms.extend(part.iter().map(|&bits| T::from_register(bits)));
    }
}
