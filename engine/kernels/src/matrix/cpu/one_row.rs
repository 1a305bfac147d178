//! One row times a matrix, on the CPU. `matrixmultiply` would first copy the matrix, which takes longer than these sums.

use std::ops::{Add, Mul};

/// Terms are summed in runs of this many, and then the runs' sums, which keeps long sums from drifting.
const RUN: usize = 256;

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
pub fn times_columns<'a, T: Float + 'a>(row: &[T], column: impl Fn(usize) -> &'a [T], results: &mut [T]) {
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
pub fn times_rows<'a, T: Float + 'a>(row: &[T], row_of_matrix: impl Fn(usize) -> &'a [T], results: &mut [T]) {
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
