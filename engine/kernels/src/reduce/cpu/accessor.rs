//! Loads and stores of a tile of one tensor, in any type and layout. Every access is checked against its span.

use std::ops::Range;

use vkreduce_shaders::reduce::Operand;

use super::tile::{Ahead, Lines, Tile};
use super::walk::{Block, Location, Span};
use crate::cpu::convert::Converter;
use crate::cpu::machine;
use crate::cpu::simd::{Scalar, WIDEST};
use crate::reduce::axes::{Axis, operand_of};
use crate::tensor::Tensor;

/// An output of this size is past any cache, and is written around it.
const STREAMED_BYTES: u64 = 32 << 20;

/// A tensor in the host's memory.
#[derive(Clone, Copy)]
pub struct Accessor<'a> {
    pub tensor: &'a Tensor,
    memory: *mut u8,
    operand: Operand,
    size: usize,
    converter: Converter,
}

// SAFETY: threads share what is read, and each element that is written belongs to one task.
unsafe impl Sync for Accessor<'_> {}

/// Runs `body` with `N` as the size of an element.
macro_rules! sized {
    ($size:expr, $body:expr) => {
        match $size {
            1 => {
                const N: usize = 1;
                $body
            }
            2 => {
                const N: usize = 2;
                $body
            }
            4 => {
                const N: usize = 4;
                $body
            }
            _ => {
                const N: usize = 8;
                $body
            }
        }
    };
}

/// # Safety
/// There are as many elements at `stride` from `from` as `to` has.
#[inline(always)]
unsafe fn gather<const N: usize>(from: *const [u8; N], stride: isize, to: &mut [[u8; N]]) {
    // SAFETY: by the caller's promise.
    let read = |step: usize| unsafe { from.offset(step as isize * stride).read() };
    match stride {
        0 => to.fill(read(0)),
        1 if size_of_val(to) >= 64 => {
            // A run is too short for a call of memcpy to pay, and what follows it is the next segments'.
            let (from, to) = (from.cast::<u8>(), to.as_flattened_mut());
            for byte in (0..to.len() - 64).step_by(64).chain([to.len() - 64]) {
                machine::prefetch(from.wrapping_add(byte + 4 * to.len()));
                // SAFETY: by the caller's promise.
                to[byte..byte + 64].copy_from_slice(unsafe { &*from.add(byte).cast::<[u8; 64]>() });
            }
        }
        _ => {
            let (eights, rest) = to.as_chunks_mut::<8>();
            eights
                .iter_mut()
                .enumerate()
                .for_each(|(number, to)| *to = std::array::from_fn(|step| read(8 * number + step)));
            (8 * eights.len()..).zip(rest).for_each(|(step, to)| *to = read(step));
        }
    }
}

impl<'a> Accessor<'a> {
    /// # Safety
    /// `memory` holds the tensor's span while this is in use, and nothing but the operation writes to it.
    pub unsafe fn new(tensor: &'a Tensor, memory: *mut u8, converter: Converter) -> Self {
        Self { tensor, memory, operand: operand_of(tensor.slot), size: tensor.dtype.size(), converter }
    }

    /// The address of the first of `count` elements.
    #[inline(always)]
    fn address(&self, offset: i64, stride: i64, count: usize) -> *mut u8 {
        let first = self.tensor.offset as i64 + offset;
        let inside = |element: i64| self.tensor.span.contains(&(element as u64));
        assert!(inside(first) && inside(first + stride * (count as i64 - 1)), "an access left its tensor");
        self.memory.wrapping_add(first as usize * self.size)
    }

    /// Visits the runs of one line: their offset, their stride and their part of the line.
    #[inline(always)]
    fn runs(&self, line: Location, inner: &Span, mut visit: impl FnMut(Location, i64, Range<usize>)) {
        let stride = inner.stride(self.operand);
        inner.runs(self.operand, |first, run| match (first.moved(line, 1), self.tensor.pack_stride) {
            (first, None) => visit(first, stride.offset, run),
            (first, Some(pack)) => {
                let piece = if stride.channel == 0 { run.len() } else { 1 };
                for start in run.clone().step_by(piece) {
                    let Location { offset, channel } = first.moved(stride, (start - run.start) as u64);
                    let offset = offset + channel / 4 * pack + channel % 4;
                    visit(Location { offset, channel }, stride.offset, start..start + piece);
                }
            }
        })
    }

    /// The offset of a line from its location, if its elements are next to each other.
    #[inline]
    fn contiguous(&self, inner: &Span) -> Option<i64> {
        let plain =
            self.tensor.pack_stride.is_none() && !self.tensor.lone && inner.stride(self.operand).offset == 1;
        inner.as_run(self.operand).filter(|_| plain).map(|location| location.offset)
    }

    /// The offset of a block and the pitch of its lines, if they are contiguous and evenly spaced.
    #[inline]
    fn rectangle(&self, block: &Block) -> Option<(i64, i64)> {
        let offset = self.contiguous(&block.inner)? + block.outer.as_run(self.operand)?.offset;
        (block.length == block.inner.len()).then_some((offset, block.outer.stride(self.operand).offset))
    }

    #[inline]
    fn bytes(&self, offset: i64, count: usize) -> &'a [u8] {
        // SAFETY: they are in the span.
        unsafe { std::slice::from_raw_parts(self.address(offset, 1, count), count * self.size) }
    }

    /// The offset at one position of some axes.
    pub fn offset_of(&self, axes: &[Axis], position: u64) -> i64 {
        Span { axes, range: position..position + 1 }
            .as_run(self.operand)
            .map_or(0, |location| location.offset)
    }

    /// The integer at an offset, held from 0 to `most`.
    pub fn bound(&self, offset: i64, most: u64) -> u64 {
        let (dtype, mut integer) = (self.tensor.dtype, [0f64]);
        Converter { integer: true, ..self.converter }.decode(dtype, self.bytes(offset, 1), &mut integer);
        let word = integer[0].to_bits();
        if dtype.is_signed() && (word as i64) < 0 { 0 } else { word.min(most) }
    }

    /// The memory of a block, if it lies in lines or in one piece.
    pub fn ahead(&self, block: &Block, lines: Lines) -> Option<Ahead> {
        let (outer, inner, size) = (&block.outer, &block.inner, self.size as isize);
        let first = self.tensor.offset as i64
            + outer.as_run(self.operand)?.offset
            + inner.as_run(self.operand)?.offset;
        let (count, length) = (outer.len() as isize, inner.len() as isize);
        let strides =
            (outer.stride(self.operand).offset as isize, inner.stride(self.operand).offset as isize);
        let dense = strides == (length, 1) || strides == (1, count);
        let is_left_to_the_hardware =
            lines == Lines::Columns && size >= 4 && machine::follows_columns_alone(self.converter.level);
        // One piece is asked for from end to end, in the order that a kernel goes through a tile.
        let (pitch, step) = match lines {
            Lines::Rows if dense => (length, 1),
            Lines::Columns if dense => (WIDEST as isize, count),
            _ if strides.1 == 1 && !is_left_to_the_hardware => (strides.0, 1),
            _ => return None,
        };
        Some(Ahead {
            start: self.memory.wrapping_offset(first as isize * size),
            pitch: pitch * size,
            size: step * size,
        })
    }

    /// The bytes of a line's elements, side by side.
    fn gather(&self, line: Location, inner: &Span, bytes: &mut [u8]) {
        sized!(
            self.size,
            self.runs(line, inner, |first, stride, run| {
                let from = self.address(first.offset, stride, run.len());
                // SAFETY: the run is in the span.
                unsafe { gather::<N>(from.cast(), stride as isize, &mut bytes.as_chunks_mut().0[run]) }
            })
        )
    }

    /// The reverse of `gather`. Whoever writes the last channel zeroes the padding after it.
    pub fn scatter(&self, line: Location, inner: &Span, bytes: &[u8]) {
        let channels = self.tensor.pack_stride.map_or(0, |_| self.tensor.shape[1] as i64);
        sized!(
            self.size,
            self.runs(line, inner, |first, stride, run| {
                let to = self.address(first.offset, stride, run.len()).cast::<[u8; N]>();
                let last = self.tensor.pack_stride.is_some() && first.channel + 1 == channels;
                let padding = if self.tensor.lone { 3 } else { usize::from(last) * (-channels & 3) as usize };
                self.address(first.offset + padding as i64, stride, run.len());
                let from = &bytes.as_chunks::<N>().0[run];
                // SAFETY: the run and its padding are in the span, and are this task's.
                unsafe {
                    (0..).zip(from).for_each(|(step, &from)| to.offset(step * stride as isize).write(from));
                    if padding > 0 {
                        (0..from.len() as isize)
                            .for_each(|step| to.offset(step * stride as isize + 1).write_bytes(0, padding));
                    }
                }
            })
        )
    }

    /// A block where it lies, if it has a tile's form there, and otherwise in `buffer`. `raw` holds a line's bytes.
    pub fn load<'b, T: Scalar>(&'b self, block: &Block, buffer: &'b mut [T], raw: &mut [u8]) -> Tile<'b, T> {
        let (dtype, lines, count) = (self.tensor.dtype, block.outer.len(), block.inner.len());
        let native = self.converter.is_native::<T>(dtype);
        match self.rectangle(block) {
            Some((offset, pitch)) if native && self.memory.cast::<T>().is_aligned() => {
                self.address(offset + count as i64 - 1, pitch, lines);
                // SAFETY: the corners are in the span. Work in place writes a tile only when it is done with it.
                return unsafe {
                    Tile::from_raw(self.address(offset, pitch, lines).cast(), pitch as isize, lines, count)
                };
            }
            Some((offset, pitch)) if pitch == count as i64 => {
                self.converter.decode(dtype, self.bytes(offset, lines * count), &mut buffer[..lines * count]);
                return Tile::new(buffer, count, lines, count);
            }
            _ => {}
        }
        let moves = |operand: Operand| block.outer.axes.iter().any(|axis| axis.strides[operand] != 0);
        let repeats =
            !moves(self.operand) && (self.tensor.pack_stride.is_none() || !moves(Operand::Coordinate));
        let (pitch, contiguous) = (if repeats { 0 } else { block.length }, self.contiguous(&block.inner));
        let start = block.outer.range.start;
        let outer = Span {
            axes: block.outer.axes,
            range: start..if repeats { start + 1 } else { block.outer.range.end },
        };
        outer.each(self.operand, |line, location| {
            let (values, padding) = buffer[line * pitch..][..block.length].split_at_mut(count);
            padding.fill(T::of(0.0));
            match contiguous {
                Some(offset) => {
                    self.converter.decode(dtype, self.bytes(location.offset + offset, count), values)
                }
                None if native => self.gather(location, &block.inner, bytemuck::cast_slice_mut(values)),
                None => {
                    self.gather(location, &block.inner, raw);
                    self.converter.decode(dtype, &raw[..count * self.size], values);
                }
            }
        });
        Tile::new(buffer, pitch, lines, block.length)
    }

    pub fn shares_memory(&self, other: &Self) -> bool {
        let bytes = |one: &Self| one.memory.addr()..one.memory.addr() + one.tensor.exact_bytes() as usize;
        bytes(self).start < bytes(other).end && bytes(other).start < bytes(self).end
    }

    /// A block's own memory, if it has the form of a tile without gaps and is not to be streamed.
    ///
    /// # Safety
    /// Nothing else uses the block meanwhile.
    pub unsafe fn room_for<T: Scalar>(&self, block: &Block) -> Option<&'a mut [T]> {
        let plain = self.converter.is_native::<T>(self.tensor.dtype)
            && self.memory.cast::<T>().is_aligned()
            && self.tensor.bytes() < STREAMED_BYTES;
        let (offset, _) =
            self.rectangle(block).filter(|&(_, pitch)| plain && pitch == block.length as i64)?;
        let count = block.outer.len() * block.length;
        // SAFETY: they are in the span, and by the caller's promise.
        Some(unsafe { std::slice::from_raw_parts_mut(self.address(offset, 1, count).cast(), count) })
    }

    fn write<T: Scalar>(&self, offset: i64, values: &[T], raw: &mut [u8]) {
        let (dtype, bytes) = (self.tensor.dtype, values.len() * self.size);
        // SAFETY: they are in the span, and are this task's.
        let to = unsafe { std::slice::from_raw_parts_mut(self.address(offset, 1, values.len()), bytes) };
        if bytes < 1024 || self.tensor.bytes() < STREAMED_BYTES {
            self.converter.encode(dtype, values, to);
        } else if self.converter.is_native::<T>(dtype) {
            machine::stream(self.converter.level, bytemuck::cast_slice(values), to);
        } else {
            self.converter.encode(dtype, values, &mut raw[..bytes]);
            machine::stream(self.converter.level, &raw[..bytes], to);
        }
    }

    /// Stores a tile that is in a buffer. `raw` holds a tile's bytes.
    pub fn store<T: Scalar>(&self, block: &Block, tile: Tile<T>, raw: &mut [u8]) {
        let (count, contiguous) = (block.inner.len(), self.contiguous(&block.inner));
        match (self.rectangle(block), tile.joined()) {
            (Some((offset, pitch)), Some(whole)) if pitch == count as i64 => {
                self.write(offset, whole.line(0), raw)
            }
            _ => block.outer.each(self.operand, |line, location| {
                match (contiguous, &tile.line(line)[..count]) {
                    (Some(offset), values) => self.write(location.offset + offset, values, raw),
                    (None, values) if self.converter.is_native::<T>(self.tensor.dtype) => {
                        self.scatter(location, &block.inner, bytemuck::cast_slice(values))
                    }
                    (None, values) => {
                        self.converter.encode(self.tensor.dtype, values, &mut raw[..count * self.size]);
                        self.scatter(location, &block.inner, raw);
                    }
                }
            }),
        }
    }

    /// Visits the words of the state at each position of a tensor of states.
    pub fn each_state(&self, segments: &Span, mut visit: impl FnMut(usize, *mut [u8])) {
        let words = self.tensor.shape[1] as usize;
        segments.each(self.operand, |number, location| {
            visit(
                number,
                std::ptr::slice_from_raw_parts_mut(self.address(location.offset, 1, words), 4 * words),
            )
        })
    }
}
