//! A product on the CPU. Floats are multiplied by the `matrixmultiply` crate, a tile to a task.

use std::ops::Range;

use vkreduce_api::{Result, Type};

use super::one_row::{self, Float};
use super::problem::{COLUMNS, LEFT, Product, RIGHT, ROWS};
use crate::cpu::Threads;
use crate::expression::cpu::memory::Memory;
use crate::expression::cpu::{BLOCK, Evaluator, Registers};
use crate::expression::space::Space;
use crate::slide::{Tap, all_taps, corner_at};

/// A task's results. They do not depend on the threads, and so neither do the bits.
const TILE_ROWS: u64 = 256;
const TILE_COLUMNS: u64 = BLOCK as u64;

/// A matrix in memory.
#[derive(Clone, Copy)]
struct Matrix<T> {
    first: *const T,
    row_stride: isize,
    column_stride: isize,
}

impl<T> Matrix<T> {
    fn dense(elements: &[T], columns: u64) -> Self {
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
trait Term: Copy + Default {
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

/// A part of a factor: where it is if it can be, and otherwise converted into `room`.
///
/// # Safety
/// The memory holds that part.
unsafe fn matrix_of<T: Term>(
    memory: Memory,
    offset: i64,
    axes: [(u64, i64); 2],
    room: &mut Vec<T>,
) -> Matrix<T> {
    let [(rows, row_stride), (columns, column_stride)] = axes;
    let first = (memory.address as *const T).wrapping_offset(offset as isize);
    if memory.dtype == T::TYPE && first.is_aligned() {
        return Matrix { first, row_stride: row_stride as isize, column_stride: column_stride as isize };
    }
    room.clear();
    for row in 0..rows as i64 {
        // SAFETY: by the caller's promise.
        unsafe { append(memory, offset + row * row_stride, (columns, column_stride), room) };
    }
    Matrix::dense(room, columns)
}

/// Appends elements to some terms.
///
/// # Safety
/// The memory holds those.
unsafe fn append<T: Term>(memory: Memory, offset: i64, (count, stride): (u64, i64), terms: &mut Vec<T>) {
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

/// What a thread keeps from one task to the next.
struct Room<T> {
    left: Vec<T>,
    right: Vec<T>,
    results: Vec<T>,
    registers: Registers,
}

/// A product that is prepared for the CPU.
pub struct Twin {
    product: Product,
    space: Space,
    /// Those of a convolution's window.
    taps: Vec<Tap>,
}

impl Twin {
    /// Plans it.
    pub fn new(product: Product) -> Self {
        Self { space: product.space(), taps: all_taps(product.slides()), product }
    }

    /// Does the work. It allocates room for its tiles.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        // SAFETY: by the caller's promise, and each task has its own results.
        let evaluator = unsafe { Evaluator::new(&self.product.work, &self.space, addresses) };
        match self.product.sum_type() {
            Type::Float64 => self.all_tiles::<f64>(&evaluator, threads),
            Type::Float32 => self.all_tiles::<f32>(&evaluator, threads),
            _ => self.all_tiles::<u64>(&evaluator, threads),
        }?;
        evaluator.verdict()
    }

    fn all_tiles<T: Term>(&self, evaluator: &Evaluator, threads: Threads) -> Result<()> {
        let extents = self.product.extents(&self.space);
        let (columns, rows) = (extents[COLUMNS], extents[ROWS]);
        let (across, down) = (columns.div_ceil(TILE_COLUMNS), rows.div_ceil(TILE_ROWS));
        let batch = self.space.elements() / (rows * columns);
        let part = |number: u64, size: u64, extent: u64| number * size..extent.min((number + 1) * size);
        let room = || Room::<T> {
            left: Vec::new(),
            right: Vec::new(),
            results: Vec::new(),
            registers: Registers::new(),
        };
        threads.share(across * down * batch, room, |task, room| {
            let (own_rows, own_columns) =
                (part(task / across % down, TILE_ROWS, rows), part(task % across, TILE_COLUMNS, columns));
            let item = task / (across * down);
            let starts = own_rows.map(|row| (item * rows + row) * columns + own_columns.start);
            self.one_tile(evaluator, &Vec::from_iter(starts), own_columns, room);
        })
    }

    /// The rows of the left factor for some positions.
    fn left<T: Term>(&self, evaluator: &Evaluator, starts: &[u64], room: &mut Vec<T>) -> Matrix<T> {
        let (memory, channels) = (evaluator.memory(LEFT), self.product.depths[0]);
        let Some(slides) = &self.product.window else {
            let axes = [(starts.len() as u64, self.space.axes[ROWS].strides[LEFT]), channels];
            // SAFETY: the tile is inside the space, whose memory the evaluator has been promised.
            return unsafe { matrix_of(memory, evaluator.offset_at(LEFT, starts[0]), axes, room) };
        };
        room.clear();
        for &start in starts {
            let (offset, corner) = (evaluator.offset_at(LEFT, start), corner_at(evaluator, start));
            for tap in &self.taps {
                match tap.is_inside(slides, &corner) {
                    // SAFETY: what is no padding is inside the input.
                    true => unsafe { append(memory, offset + tap.input_offset, channels, room) },
                    false => room.resize(room.len() + channels.0 as usize, T::default()),
                }
            }
        }
        Matrix::dense(room, self.product.depth())
    }

    /// So many columns of the right factor, from a position on.
    fn right<T: Term>(&self, evaluator: &Evaluator, start: u64, width: u64, room: &mut Vec<T>) -> Matrix<T> {
        let (memory, offset) = (evaluator.memory(RIGHT), evaluator.offset_at(RIGHT, start));
        let (columns, (channels, channel_stride)) =
            ((width, self.space.axes[COLUMNS].strides[RIGHT]), self.product.depths[1]);
        if let Some(stride) = self.product.right_depth_stride() {
            // SAFETY: as in `left`.
            return unsafe { matrix_of(memory, offset, [(self.product.depth(), stride), columns], room) };
        }
        room.clear();
        for (tap, channel) in
            self.taps.iter().flat_map(|tap| (0..channels as i64).map(move |channel| (tap, channel)))
        {
            // SAFETY: each tap has a weight for each channel and column.
            unsafe { append(memory, offset + tap.weight_offset + channel * channel_stride, columns, room) };
        }
        Matrix::dense(room, width)
    }

    /// `starts` has the position of each row's first result.
    fn one_tile<T: Term>(
        &self,
        evaluator: &Evaluator,
        starts: &[u64],
        columns: Range<u64>,
        room: &mut Room<T>,
    ) {
        let width = columns.end - columns.start;
        let factors = [
            self.left(evaluator, starts, &mut room.left),
            self.right(evaluator, starts[0], width, &mut room.right),
        ];
        room.results.resize(starts.len() * width as usize, T::default());
        // SAFETY: the factors have just been found for these extents.
        unsafe {
            T::multiply(
                [starts.len(), self.product.depth() as usize, width as usize],
                factors,
                &mut room.results,
            )
        };
        let mut given = [0; BLOCK];
        for (&start, sums) in starts.iter().zip(room.results.chunks(width as usize)) {
            given.iter_mut().zip(sums).for_each(|(register, sum)| *register = sum.to_register());
            evaluator.finish(start, sums.len(), &given[..sums.len()], &mut room.registers);
        }
    }
}
