//! A product on the CPU. Floats are multiplied by the `matrixmultiply` crate, a tile to a task.

use std::ops::Range;

use vkreduce_api::{Result, Type};

use super::problem::{COLUMNS, LEFT, Product, RIGHT, ROWS, depth_of};
use crate::cpu::Threads;
use crate::expression::cpu::memory::Memory;
use crate::expression::cpu::{BLOCK, Evaluator, Registers};
use crate::expression::space::Space;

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
    let mut line = vec![0; columns as usize];
    room.clear();
    for row in 0..rows as i64 {
        // SAFETY: by the caller's promise.
        unsafe { memory.read(offset + row * row_stride, column_stride, &mut line) };
        room.extend(line.iter().map(|&bits| T::from_register(bits)));
    }
    Matrix { first: room.as_ptr(), row_stride: columns as isize, column_stride: 1 }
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
}

impl Twin {
    /// Plans it.
    pub fn new(product: Product) -> Self {
        Self { space: product.space(), product }
    }

    /// Does the work. It allocates room for its tiles.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        // SAFETY: by the caller's promise, and each task has its own results.
        let evaluator = unsafe { Evaluator::new(&self.product.work, &self.space, addresses) };
        match self.product.sum_type() {
            Type::Float64 => all_tiles::<f64>(&evaluator, threads),
            Type::Float32 => all_tiles::<f32>(&evaluator, threads),
            _ => all_tiles::<u64>(&evaluator, threads),
        }?;
        evaluator.verdict()
    }
}

fn all_tiles<T: Term>(evaluator: &Evaluator, threads: Threads) -> Result<()> {
    let (columns, rows) = (evaluator.space.axes[COLUMNS].extent, evaluator.space.axes[ROWS].extent);
    let (across, down) = (columns.div_ceil(TILE_COLUMNS), rows.div_ceil(TILE_ROWS));
    let batch = evaluator.space.elements() / (rows * columns);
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
        one_tile(evaluator, task / (across * down), own_rows, own_columns, room);
    })
}

fn one_tile<T: Term>(
    evaluator: &Evaluator,
    item: u64,
    rows: Range<u64>,
    columns: Range<u64>,
    room: &mut Room<T>,
) {
    let (axes, depth) = (&evaluator.space.axes, depth_of(evaluator.space, LEFT));
    let position_of = |row: u64| (item * axes[ROWS].extent + row) * axes[COLUMNS].extent + columns.start;
    let (height, width) = (rows.end - rows.start, columns.end - columns.start);
    let offset_of = |factor| evaluator.offset_at(factor, position_of(rows.start));
    let left_axes = [(height, axes[ROWS].strides[LEFT]), (depth.extent, depth.strides[LEFT])];
    let right_axes = [
        (depth.extent, depth_of(evaluator.space, RIGHT).strides[RIGHT]),
        (width, axes[COLUMNS].strides[RIGHT]),
    ];
    room.results.resize((height * width) as usize, T::default());
    // SAFETY: the tile is inside the space, whose memory the evaluator has been promised.
    unsafe {
        let left = matrix_of(evaluator.memory(LEFT), offset_of(LEFT), left_axes, &mut room.left);
        let right = matrix_of(evaluator.memory(RIGHT), offset_of(RIGHT), right_axes, &mut room.right);
        T::multiply(
            [height, depth.extent, width].map(|extent| extent as usize),
            [left, right],
            &mut room.results,
        );
    }
    let mut given = [0; BLOCK];
    for (row, sums) in rows.zip(room.results.chunks(width as usize)) {
        given.iter_mut().zip(sums).for_each(|(register, sum)| *register = sum.to_register());
        evaluator.finish(position_of(row), sums.len(), &given[..sums.len()], &mut room.registers);
    }
}
