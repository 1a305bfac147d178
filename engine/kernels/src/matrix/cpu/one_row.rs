//! One row times a matrix, on the CPU. To copy the matrix into panels would take longer than these sums.

use std::ops::{Add, Mul};

use super::factors::{Factors, prefetch_a_later_row};
use super::many_rows::RUN;

/// Sums that are kept apart, so that the compiler can put them in vectors.
const LANES: usize = 16;

pub trait Float: Copy + Default + Add<Output = Self> + Mul<Output = Self> {}

impl Float for f32 {}
impl Float for f64 {}

#[inline(always)]
fn add_products<T: Float>(sums: &mut [T], factors: &[T], terms: &[T]) {
    sums.iter_mut().zip(factors).zip(terms).for_each(|((sum, &factor), &term)| *sum = *sum + factor * term);
}

/// For a matrix whose columns adjoin in memory. `column` gives each.
fn times_columns<'a, T: Float + 'a>(row: &[T], column: impl Fn(usize) -> &'a [T], results: &mut [T]) {
    let of_a_run = |(factors, terms): (&[T], &[T])| {
        let ((factors, last_factors), (terms, last_terms)) =
            (factors.as_chunks::<LANES>(), terms.as_chunks::<LANES>());
        let mut sums = [T::default(); LANES];
        factors.iter().zip(terms).for_each(|(factors, terms)| add_products(&mut sums, factors, terms));
        add_products(&mut sums, last_factors, last_terms);
        sums.into_iter().fold(T::default(), T::add)
    };
    for (number, result) in results.iter_mut().enumerate() {
        *result = row.chunks(RUN).zip(column(number).chunks(RUN)).map(of_a_run).fold(T::default(), T::add);
    }
}

/// For a matrix whose rows adjoin in memory. `row_of_matrix` gives each.
fn times_rows<'a, T: Float + 'a>(row: &[T], row_of_matrix: impl Fn(usize) -> &'a [T], results: &mut [T]) {
    results.fill(T::default());
    let mut sums = results.to_vec();
    for (first, factors) in (0..).step_by(RUN).zip(row.chunks(RUN)) {
        sums.fill(T::default());
        for (number, &factor) in (first..).zip(factors) {
            sums.iter_mut().zip(row_of_matrix(number)).for_each(|(sum, &term)| *sum = *sum + factor * term);
        }
        results.iter_mut().zip(&sums).for_each(|(result, &sum)| *result = *result + sum);
    }
}

/// Multiplies, if the left factor is one row that adjoins, and the right one adjoins along an axis. Says whether it has.
///
/// # Safety
/// The factors have their extents.
pub unsafe fn multiply<T: Float>(factors: &Factors<T>, results: &mut [T]) -> bool {
    let Factors { left, right, rows, depth, columns } = *factors;
    // SAFETY: by the caller's promise, and each line that is asked for adjoins in memory.
    let line = |first: *const T, length: usize| unsafe { std::slice::from_raw_parts(first, length) };
    let is_one_line = rows == 1 && left.lines_of_a_row == 1 && left.stride == 1;
    if !is_one_line {
        return false;
    }
    let only_row = line(left.at(0, 0, 0), depth);
    let row_of_matrix = |row| {
        let (first, size) = (right.at(row, 0), size_of::<T>());
        prefetch_a_later_row(first.cast(), columns * size, (right.row_stride * size as isize) as i64);
        line(first, columns)
    };
    match (right.row_stride, right.column_stride) {
        (1, _) => times_columns(only_row, |column| line(right.at(0, column), depth), results),
        (_, 1) => times_rows(only_row, row_of_matrix, results),
        _ => return false,
    }
    true
}
