//! The CPU twin of the shaders' evaluator. It runs each instruction over a block of elements, so that choosing the
//! instruction costs little.

mod functions;
pub mod memory;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use functions::real;
use memory::Memory;
use vkreduce_api::{Error, Result};
use vkreduce_shaders::expression::{Function, MOST_INSTRUCTIONS, REFUSED_OFFSET_TWOS};

use super::space::Space;
use super::work::{Role, Work};
use crate::cpu::simd::{Level, inlined, with_widest_vectors};

/// The most elements in a block.
pub const BLOCK: usize = 128;

/// A block of results for each instruction, as [`super::bits_of`] has numbers. No vector of one crosses a cache line.
#[repr(align(64))]
pub struct Registers([[u64; BLOCK]; MOST_INSTRUCTIONS as usize]);

impl Registers {
    pub fn new() -> Self {
        Self([[0; BLOCK]; MOST_INSTRUCTIONS as usize])
    }

    /// The results of one instruction.
    pub fn of(&self, instruction: usize) -> &[u64] {
        &self.0[instruction]
    }
}

/// Some work and its memory.
pub struct Evaluator<'a> {
    work: &'a Work,
    pub space: &'a Space,
    addresses: &'a [usize],
    pub level: Level,
    has_refused_an_index: AtomicBool,
}

impl<'a> Evaluator<'a> {
    /// # Safety
    /// There is an address for each operand, whose memory holds all that its view reaches. While this lives, nothing else
    /// writes to any or reads the output's, and no two of its own calls write the same element.
    pub unsafe fn new(work: &'a Work, space: &'a Space, addresses: &'a [usize], level: Level) -> Self {
        Self { work, space, addresses, level, has_refused_an_index: AtomicBool::new(false) }
    }

    pub fn memory(&self, operand: usize) -> Memory {
        Memory { address: self.addresses[operand], dtype: self.work.operands[operand].dtype }
    }

    /// An operand's offset at a position, which counts the space's elements with axis 0 lowest.
    pub fn offset_at(&self, operand: usize, mut position: u64) -> i64 {
        self.space.axes.iter().fold(self.space.offsets[operand], |offset, axis| {
            // A division is most of the cost of a short block, and the outer axes seldom need one.
            let is_within = position < axis.extent;
            let index = if is_within { position } else { position % axis.extent };
            position = if is_within { 0 } else { position / axis.extent };
            offset + index as i64 * axis.strides[operand]
        })
    }

    /// Visits the parts of a block that lie along axis 0, each with the operand's offset and stride there.
    #[inline(always)]
    pub fn each_run(
        &self,
        operand: usize,
        first: u64,
        count: usize,
        mut visit: impl FnMut(Range<usize>, i64, i64),
    ) {
        let (inner, mut done) = (&self.space.axes[0], 0);
        while done < count {
            let position = first + done as u64;
            let end = done + (inner.extent - position % inner.extent).min((count - done) as u64) as usize;
            visit(done..end, self.offset_at(operand, position), inner.strides[operand]);
            done = end;
        }
    }

    /// An operand's elements from the position `first` on.
    #[inline(always)]
    pub fn load(&self, operand: usize, first: u64, block: &mut [u64]) {
        self.each_run(
            operand,
            first,
            block.len(),
            inlined!(|run: Range<usize>, offset: i64, stride: i64| {
                match self.work.operands[operand].role {
                    Role::Counter => (0..)
                        .zip(&mut block[run])
                        .for_each(|(index, out)| *out = (offset + index * stride) as u64),
                    // SAFETY: by the promise of `new`.
                    _ => unsafe { self.memory(operand).read(offset, stride, &mut block[run]) },
                }
            }),
        );
    }

    /// How many of `extent` elements count at a position, by an operand of lengths if there is one.
    pub fn length_at(&self, lengths: Option<usize>, position: u64, extent: u64) -> u64 {
        let (Some(lengths), mut length) = (lengths, [0]) else { return extent };
        self.load(lengths, position, &mut length);
        let is_negative = self.work.operands[lengths].dtype.is_signed() && (length[0] as i64) < 0;
        if is_negative { 0 } else { length[0].min(extent) }
    }

    /// The element of a table, or 0 if it has none there.
    pub fn look_up(&self, operand: usize, offset: u64) -> u64 {
        let (view, mut element) = (&self.work.operands[operand].view, [0]);
        if offset < view.elements() {
            // SAFETY: it is inside the view.
            unsafe { self.memory(operand).read(view.offset + offset as i64, 0, &mut element) };
        }
        element[0]
    }

    fn offset_for(&self, index: u64, extent: u64, stride: u64) -> u64 {
        let from_start = if (index as i64) < 0 { index.wrapping_add(extent) } else { index };
        if from_start < extent {
            return from_start.wrapping_mul(stride);
        }
        self.has_refused_an_index.store(true, Relaxed);
        u64::MAX << REFUSED_OFFSET_TWOS
    }

    /// The results for `count` positions from `first` on. `given` has as many elements, if the expression uses it.
    pub fn evaluate<'r>(
        &self,
        first: u64,
        count: usize,
        given: &[u64],
        registers: &'r mut Registers,
    ) -> &'r [u64] {
        with_widest_vectors!(self.level, self.run_instructions(first, count, given, registers));
        &registers.0[self.work.expression.0.len() - 1][..count]
    }

    #[inline(always)]
    fn run_instructions(&self, first: u64, count: usize, given: &[u64], registers: &mut Registers) {
        let code = &self.work.expression.0;
        for (number, instruction) in code.iter().enumerate() {
            let (earlier, rest) = registers.0.split_at_mut(number);
            let (out, input) = (&mut rest[0][..count], instruction.immediate as usize);
            let argument = |index: usize| &earlier[usize::from(instruction.arguments[index])][..count];
            let of_three = |out: &mut [u64], function: &dyn Fn(u64, u64, u64) -> u64| {
                let (a, b, c) = (argument(0), argument(1), argument(2));
                (0..count).for_each(|index| out[index] = function(a[index], b[index], c[index]));
            };
            match instruction.function {
                Function::Operand => self.load(input + 1, first, out),
                Function::Given => out.copy_from_slice(given),
                Function::Literal | Function::Parameter => out.fill(instruction.immediate),
                Function::Lookup => {
                    out.iter_mut().zip(argument(0)).for_each(|(out, &at)| *out = self.look_up(input + 1, at))
                }
                Function::Offset => {
                    of_three(out, &|index, extent, stride| self.offset_for(index, extent, stride))
                }
                Function::At => out.copy_from_slice(argument(1)),
                Function::Select => {
                    of_three(out, &|condition, yes, no| if condition != 0 { yes } else { no })
                }
                function => {
                    let from = code[usize::from(instruction.arguments[0])].dtype;
                    functions::apply(function, from, instruction.dtype, [argument(0), argument(1)], out);
                }
            }
            functions::wrap(instruction.dtype, out);
        }
    }

    /// Evaluates a block, and writes it to the output.
    pub fn finish(&self, first: u64, count: usize, given: &[u64], registers: &mut Registers) {
        let results = self.evaluate(first, count, given, registers);
        let write = inlined!(|run: Range<usize>, offset: i64, stride: i64| {
            // SAFETY: by the promise of `new`.
            unsafe { self.memory(0).write(offset, stride, &results[run]) }
        });
        with_widest_vectors!(self.level, self.each_run(0, first, count, write));
    }

    /// An error if any index was out of range.
    pub fn verdict(&self) -> Result<()> {
        if self.has_refused_an_index.load(Relaxed) {
            Err(Error::invalid("an index is out of range"))
        } else {
            Ok(())
        }
    }
}
