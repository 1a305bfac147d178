//! A product on the CPU, a tile to a task.

mod multiply;
mod one_row;

use std::ops::Range;

use multiply::{Matrix, Term};
use vkreduce_api::{Result, Type};

use super::problem::{COLUMNS, LEFT, Product, RIGHT, ROWS};
use crate::cpu::Threads;
use crate::expression::cpu::memory::Memory;
use crate::expression::cpu::{BLOCK, Evaluator, Registers};
use crate::expression::space::Space;
use crate::slide::{Tap, all_taps, corner_at};

/// A task's results. They do not depend on the threads, and so neither do the bits.
const TILE_ROWS: u64 = 256;
const TILE_COLUMNS: u64 = BLOCK as u64;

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
        let evaluator = unsafe { Evaluator::new(&self.product.work, &self.space, addresses, threads.level()) };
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
        // Tiles of one height keep the threads equally busy.
        let height = rows.div_ceil(down);
        let part = |number: u64, size: u64, extent: u64| number * size..extent.min((number + 1) * size);
        let room = || Room::<T> {
            left: Vec::new(),
            right: Vec::new(),
            results: Vec::new(),
            registers: Registers::new(),
        };
        threads.share(across * down * batch, room, |task, room| {
            let (own_rows, own_columns) =
                (part(task / across % down, height, rows), part(task % across, TILE_COLUMNS, columns));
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
