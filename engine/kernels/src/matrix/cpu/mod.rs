//! A product on the CPU, a tile to a task.

mod factors;
mod left;
mod many_rows;
mod multiply;
mod one_row;
mod terms;

use std::ops::Range;

use factors::{Factors, Matrix};
use multiply::Term;
use terms::{append, matrix_of};
use vkreduce_api::{Result, Type};

use super::problem::{COLUMNS, Product, RIGHT, ROWS};
use crate::cpu::Threads;
use crate::cpu::simd::with_widest_vectors;
use crate::expression::cpu::{BLOCK, Evaluator, Registers};
use crate::expression::space::Space;
use crate::slide::{Tap, all_taps};

/// A task's results. They do not depend on the threads, and so neither do the bits.
const TILE_ROWS: u64 = 256;
const TILE_COLUMNS: u64 = BLOCK as u64;

/// What a thread keeps from one task to the next.
struct Room<T> {
    left: left::Room<T>,
    right: Vec<T>,
    panel: Vec<T>,
    sums: Vec<T>,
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
        let evaluator =
            unsafe { Evaluator::new(&self.product.work, &self.space, addresses, threads.level()) };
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
            left: left::Room::new(),
            right: Vec::new(),
            panel: Vec::new(),
            sums: Vec::new(),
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

    /// So many columns of the right factor, from a position on.
    fn right<T: Term>(&self, evaluator: &Evaluator, start: u64, width: u64, room: &mut Vec<T>) -> Matrix<T> {
        let (memory, offset) = (evaluator.memory(RIGHT), evaluator.offset_at(RIGHT, start));
        let (columns, (channels, channel_stride)) =
            ((width, self.space.axes[COLUMNS].strides[RIGHT]), self.product.depths[1]);
        if let Some(stride) = self.product.right_depth_stride() {
            // SAFETY: the tile is inside the space, whose memory the evaluator has been promised.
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
        let factors = Factors {
            left: room.left.rows(&self.product, &self.taps, evaluator, starts),
            right: self.right(evaluator, starts[0], width, &mut room.right),
            rows: starts.len(),
            depth: self.product.depth() as usize,
            columns: width as usize,
        };
        room.sums.resize(factors.rows * factors.pitch(), T::default());
        // SAFETY: the factors have just been found for these extents.
        unsafe { T::multiply(evaluator.level, &factors, &mut room.panel, &mut room.sums) };
        let mut given = [0; BLOCK];
        for (&start, sums) in starts.iter().zip(room.sums.chunks(factors.pitch())) {
            let sums = &sums[..factors.columns];
            with_widest_vectors!(
                evaluator.level,
                given.iter_mut().zip(sums).for_each(|(register, sum)| *register = sum.to_register())
            );
            evaluator.finish(start, sums.len(), &given[..sums.len()], &mut room.registers);
        }
    }
}
