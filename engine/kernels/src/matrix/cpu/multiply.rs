//! The product of two matrices in memory, in each type that is summed in. Floats go to the `matrixmultiply` crate.

use vkreduce_api::Type;

use super::one_row::{self, Float};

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
}

/// Multiplies, if the left factor is one row and the factors lie as [`one_row`] needs them. Says whether it has.
///
/// # Safety
/// As for [`Term::multiply`].
unsafe fn multiply_one_row<T: Float>(
    [rows, depth, columns]: [usize; 3],
    [left, right]: [Matrix<T>; 2],
    results: &mut [T],
) -> bool {
    // SAFETY: by the caller's promise, and each line that is asked for adjoins in memory.
    let line = |first: *const T, offset: isize, length: usize| unsafe {
        std::slice::from_raw_parts(first.offset(offset), length)
    };
    let Matrix { first, row_stride, column_stride } = right;
    match (rows, left.column_stride, row_stride, column_stride) {
        (1, 1, 1, _) => one_row::times_columns(
            line(left.first, 0, depth),
            |column| line(first, column as isize * column_stride, depth),
            results,
        ),
        (1, 1, _, 1) => one_row::times_rows(
            line(left.first, 0, depth),
            |row| line(first, row as isize * row_stride, columns),
            results,
        ),
        _ => return false,
    }
    true
}

/// What a product is summed in.
pub trait Term: Copy + Default {
    /// The type of elements that can be read where they lie.
    const TYPE: Type;

    fn from_register(bits: u64) -> Self;
    fn to_register(self) -> u64;

    /// Sets the dense `results`.
    ///
    /// # Safety
    /// The factors have these extents.
    unsafe fn multiply(rows_depth_columns: [usize; 3], factors: [Matrix<Self>; 2], results: &mut [Self]);
}

macro_rules! float_term {
    ($float:ident, $dtype:ident, $multiply:ident) => {
        impl Term for $float {
            const TYPE: Type = Type::$dtype;

            fn from_register(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn to_register(self) -> u64 {
                self.to_bits() as _
            }

            #[rustfmt::skip]
            unsafe fn multiply([rows, depth, columns]: [usize; 3], [left, right]: [Matrix<Self>; 2], results: &mut [Self]) {
                // SAFETY: by the caller's promise.
                unsafe {
                    if multiply_one_row([rows, depth, columns], [left, right], results) {
                        return;
                    }
                    matrixmultiply::$multiply(
                        rows, depth, columns,
                        1.0, left.first, left.row_stride, left.column_stride,
                        right.first, right.row_stride, right.column_stride,
                        0.0, results.as_mut_ptr(), columns as isize, 1,
                    )
                }
            }
        }
    };
}

float_term!(f32, Float32, sgemm);
float_term!(f64, Float64, dgemm);

impl Term for u64 {
    const TYPE: Type = Type::Int64;

    fn from_register(bits: u64) -> Self {
        bits
    }

    fn to_register(self) -> u64 {
        self
    }

    unsafe fn multiply(
        [_, depth, columns]: [usize; 3],
        [left, right]: [Matrix<Self>; 2],
        results: &mut [Self],
    ) {
        // SAFETY: by the caller's promise.
        let at = |matrix: Matrix<Self>, row: usize, column: usize| unsafe {
            *matrix.first.offset(row as isize * matrix.row_stride + column as isize * matrix.column_stride)
        };
        for (index, result) in results.iter_mut().enumerate() {
            let terms = (0..depth)
                .map(|term| at(left, index / columns, term).wrapping_mul(at(right, term, index % columns)));
            *result = terms.fold(0, u64::wrapping_add);
        }
    }
}
