//! Several rows times a matrix, on the CPU. A *panel* is a copy of a few vectors of the right factor's columns. A few rows of
//! the left factor at a time are multiplied by it, with their sums in registers.
//!
//! The left factor is read where it lies. The `matrixmultiply` crate transposes it first, and so takes half as long again
//! for the tiles of a ResNet. The `gemm` crate reads files and keeps memory in the host's threads, which a plugin must not.

use std::ops::Range;

use super::factors::Factors;
use crate::cpu::machine;
use crate::cpu::simd::{Scalar, Vector, WIDEST, vectorized};

/// Terms are summed in runs of this many, and then the runs' sums, which keeps long sums from drifting.
pub const RUN: usize = 256;

/// The rows whose sums are in registers at once. With two vectors each they fit 16 registers, and with four 32.
const ROWS_AT_ONCE: usize = 6;

/// The vectors in a row of the widest panel.
const MOST_VECTORS: usize = 4;

/// The elements that [`multiply`] needs for its panel. One more vector lets that start on a cache line.
pub const ROOM: usize = (RUN * MOST_VECTORS + 1) * WIDEST;

/// Adds a product to each sum for each row of `panel`.
///
/// # Safety
/// From each of `rows` on, there are as many terms at `stride`.
#[inline(always)]
unsafe fn add_products<V: Vector, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS_AT_ONCE],
    rows: [*const V::Scalar; ROWS_AT_ONCE],
    stride: isize,
    panel: &[V::Scalar],
) {
    let simd = sums[0][0].token();
    for (term, elements) in (0..).zip(panel.chunks_exact(VECTORS * V::LEN)) {
        // Any vectors will do to start with: all are replaced.
        let mut right = sums[0];
        for (vector, place) in right.iter_mut().enumerate() {
            *place = V::from_slice(simd, &elements[vector * V::LEN..][..V::LEN]);
        }
        for row in 0..ROWS_AT_ONCE {
            // SAFETY: by the caller's promise.
            let factor = V::splat(simd, unsafe { *rows[row].offset(term * stride) });
            for vector in 0..VECTORS {
                sums[row][vector] = right[vector].mul_add(factor, sums[row][vector]);
            }
        }
    }
}

/// A part of the right factor, and so of the sums' columns.
struct Panel {
    terms: Range<usize>,
    first_column: usize,
}

impl Panel {
    /// Copies it into rows of `width` elements. Columns that the factor lacks are 0.
    ///
    /// # Safety
    /// The factors have their extents; so for the function below.
    #[inline(always)]
    unsafe fn copy<T: Scalar>(&self, factors: &Factors<T>, width: usize, room: &mut [T]) {
        let (right, columns) = (factors.right, width.min(factors.columns - self.first_column));
        if right.column_stride == 1 && columns == width {
            for (term, row) in self.terms.clone().zip(room.chunks_exact_mut(width)) {
                // SAFETY: by the caller's promise.
                row.copy_from_slice(unsafe {
                    std::slice::from_raw_parts(right.at(term, self.first_column), width)
                });
            }
            return;
        }
        if columns < width {
            room.fill(T::of(0.0));
        }
        // Column by column, which is the order of memory if the factor is transposed.
        for column in 0..columns {
            for (term, row) in self.terms.clone().zip(room.chunks_exact_mut(width)) {
                // SAFETY: by the caller's promise.
                row[column] = unsafe { *right.at(term, self.first_column + column) };
            }
        }
    }

    /// Adds its products to the sums of all rows. It is `VECTORS` wide.
    #[inline(always)]
    unsafe fn multiply<V: Vector, const VECTORS: usize>(
        &self,
        simd: V::Simd,
        factors: &Factors<V::Scalar>,
        room: &mut [V::Scalar],
        sums: &mut [V::Scalar],
    ) {
        let (width, zero, left) = (VECTORS * V::LEN, V::splat(simd, Scalar::of(0.0)), factors.left);
        let room = &mut room[..self.terms.len() * width];
        // SAFETY: by the caller's promise.
        unsafe { self.copy(factors, width, room) };
        let (first_line, terms_before) =
            (self.terms.start / left.line_terms, self.terms.start % left.line_terms);
        let mut to_prefetch = self.terms.end..factors.depth.min(self.terms.end + RUN);
        let prefetched_at_once = to_prefetch.len().div_ceil(factors.rows.div_ceil(ROWS_AT_ONCE));
        for first_row in (0..factors.rows).step_by(ROWS_AT_ONCE) {
            // The next run's weights come from memory while this one's are used.
            for term in to_prefetch.by_ref().take(prefetched_at_once) {
                for vector in 0..VECTORS {
                    machine::prefetch(factors.right.at(term, self.first_column + vector * V::LEN).cast());
                }
            }
            let (mut own, mut rest) = ([[zero; VECTORS]; ROWS_AT_ONCE], &*room);
            let (mut line, mut first_term) = (first_line, terms_before);
            while !rest.is_empty() {
                let of_the_line;
                (of_the_line, rest) = rest.split_at(rest.len().min((left.line_terms - first_term) * width));
                // Past the last row, that one is multiplied again, and the sums are dropped.
                let mut rows = [std::ptr::null(); ROWS_AT_ONCE];
                for (row, first) in (first_row..).zip(&mut rows) {
                    *first = left.at(row.min(factors.rows - 1), line, first_term);
                }
                // SAFETY: as above.
                unsafe { add_products(&mut own, rows, left.stride, of_the_line) };
                (line, first_term) = (line + 1, 0);
            }
            for (row, own) in (first_row..factors.rows).zip(own) {
                let places = &mut sums[row * factors.pitch() + self.first_column..][..width];
                for (place, sum) in places.chunks_exact_mut(V::LEN).zip(own) {
                    let earlier = if self.terms.start == 0 { zero } else { V::from_slice(simd, place) };
                    (earlier + sum).store_slice(place);
                }
            }
        }
    }
}

/// Sets the `sums`, in rows of the factors' pitch. `room` has [`ROOM`] elements.
///
/// # Safety
/// The factors have their extents.
pub unsafe fn multiply<V: Vector>(
    simd: V::Simd,
    factors: &Factors<V::Scalar>,
    room: &mut [V::Scalar],
    sums: &mut [V::Scalar],
) {
    let has_32_registers = cfg!(target_arch = "aarch64") || V::LEN * size_of::<V::Scalar>() == 64;
    let unaligned = room.as_ptr().align_offset(64);
    let (room, mut first_column) = (&mut room[unaligned..], 0);
    while first_column < factors.columns {
        let vectors = match (factors.columns - first_column).div_ceil(V::LEN) {
            MOST_VECTORS.. if has_32_registers => MOST_VECTORS,
            vectors_left => vectors_left.min(2),
        };
        for first in (0..factors.depth).step_by(RUN) {
            let panel = Panel { terms: first..factors.depth.min(first + RUN), first_column };
            // SAFETY: by the caller's promise.
            unsafe {
                match vectors {
                    1 => vectorized!(simd, panel.multiply::<V, 1>(simd, factors, room, sums)),
                    2 => vectorized!(simd, panel.multiply::<V, 2>(simd, factors, room, sums)),
                    _ => vectorized!(simd, panel.multiply::<V, MOST_VECTORS>(simd, factors, room, sums)),
                }
            }
        }
        first_column += vectors * V::LEN;
    }
}
