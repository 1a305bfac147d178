//! One pass over one piece, in the shaders' terms: a pipeline, push constants, a table, windows and a grid.

use vkreduce_api::{Slot, Storage, Type};
use vkreduce_shaders::Accumulator;
use vkreduce_shaders::interface::*;

use super::order::Strategy;
use super::pass::Pass;
use super::region::Piece;
use super::{Dispatch, Limits, Window};
use crate::problem::{Axis, Problem, Tensor, operand_of};

/// A scale or a bias of up to this size stays in the cache while a row streams past it.
const CACHED_BYTES: u64 = 1 << 20;

pub struct Encoder<'a> {
    pub problem: &'a Problem,
    pub limits: &'a Limits,
    pub pass: &'a Pass,
    pub piece: Piece<'a>,
}

fn pair(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

pub fn bit(condition: bool, bit: u32) -> u32 {
    if condition { bit } else { 0 }
}

impl Encoder<'_> {
    pub fn dispatch(&self) -> Dispatch {
        let (problem, pass, Piece { space, kept, reduced }) = (self.problem, self.pass, self.piece);
        let order = &pass.order;
        let mut table = Vec::new();
        for axes in [&kept.axes, &reduced.axes] {
            table.extend(axes[..axes.len() - 1].iter().flat_map(|axis| divisor(axis.extent as u32)));
        }
        let (mut formats, mut windows) = ([0; OPERANDS], Vec::new());
        for tensor in &problem.tensors {
            // An operand that this pass leaves alone keeps its type, on which the state's form depends.
            let sampled = tensor.is_image() && !tensor.slot.is_written();
            let format = &mut formats[operand_of(tensor.slot)];
            *format = if sampled { Type::Float32 } else { tensor.value_type() } as u32;
            if self.touches(tensor) {
                let bytes = if tensor.is_image() { 0..0 } else { self.piece.window(tensor) };
                *format |= self.entry(&mut table, tensor, bytes.start);
                windows.push(Window { binding: operand_of(tensor.slot) as u32, slot: tensor.slot, bytes });
            }
        }
        if problem.has_packs() {
            formats[CHANNEL as usize] =
                Type::Uint32 as u32 | self.strides(&mut table, CHANNEL as usize, 0, false);
            table.push(problem.input().shape[1] as u32);
        } else if let Some(extent) = space.ragged {
            // It counts from the piece's start, since the axis may be longer than 32 bits can tell.
            let origin = self.piece.origin(CHANNEL as usize);
            formats[CHANNEL as usize] =
                Type::Uint32 as u32 | self.strides(&mut table, CHANNEL as usize, -origin, false);
            table.push(u32::try_from(extent - origin as u64).unwrap_or(u32::MAX));
        }
        if pass.to_partials || pass.last_merges || pass.source == FROM_PARTIALS {
            let bytes = 0..kept.positions() * pass.partials * space.per_slot() * problem.state_bytes();
            windows.push(Window { binding: SCRATCH, slot: Slot::Scratch, bytes });
        }

        let chunks = if pass.source == FROM_ALL_CHUNKS {
            1
        } else {
            reduced.positions().div_ceil(order.chunk_steps()).max(1)
        };
        let slot_groups = kept.positions().div_ceil(pass.slots_per_group());
        // Workgroups that run together should read neighbouring memory, or the same part of a long scale.
        let long_scale = |tensor: &Tensor| {
            [Slot::Scale, Slot::Bias].contains(&tensor.slot)
                && self.touches(tensor)
                && tensor.elements() * tensor.dtype.size() as u64 > CACHED_BYTES
        };
        let chunks_first = chunks > 1
            && order.strategy == Strategy::Rows
            && !problem.tensors.iter().any(long_scale)
            && slot_groups <= self.limits.groups[1].into();
        let mut push = Push {
            count: pair(problem.count),
            start: pair(reduced.first * space.per_step()),
            constant: self.number(problem.constant),
            scale: self.number(problem.scale),
            slots: kept.positions() as u32,
            steps: reduced.positions() as u32,
            chunk_steps: order.chunk_steps() as u32,
            chunks_first: chunks_first.into(),
            kept_lanes: pass.kept_lanes() as u32,
            digits: order.digits.map(|digit| small_divisor(digit as u32)),
            partials: pass.partials as u32,
            partial: pass.partial as u32,
            table: Default::default(),
        };
        let spill = table.split_off(table.len().min(push.table.len()));
        push.table[..table.len()].copy_from_slice(&table);
        let groups = if chunks_first { [chunks, slot_groups] } else { [slot_groups, chunks] }
            .map(|count| count as u32);
        let arrivals = if pass.last_merges { slot_groups } else { 0 };
        Dispatch { pipeline: self.pipeline(formats), push, spill, groups, windows, arrivals }
    }

    /// Whether a ragged vector reaches past its axis into what is not padding.
    pub fn overhangs(&self) -> bool {
        self.piece.space.ragged.is_some() && !self.problem.has_packs()
    }

    fn reads_elements(&self) -> bool {
        self.pass.source != FROM_PARTIALS || self.problem.operator.normalizes() && !self.pass.to_partials
    }

    pub fn touches(&self, tensor: &Tensor) -> bool {
        let reduced = [INPUT, EXTRA].contains(&(operand_of(tensor.slot) as u32));
        let empty = tensor.elements() == 0;
        !empty
            && if reduced { self.reads_elements() && self.problem.count > 0 } else { !self.pass.to_partials }
    }

    /// A number in the accumulator's type.
    fn number(&self, value: f64) -> [u32; 2] {
        pair(match self.problem.kernel.accumulator {
            Accumulator::Float32 => (value as f32).to_bits().into(),
            Accumulator::Float64 => value.to_bits(),
            Accumulator::Integer => value as i64 as u64,
        })
    }

    /// Whether each vector of a tensor is contiguous, and aligned for loads of up to 16 bytes.
    fn is_wide(&self, tensor: &Tensor) -> bool {
        let (space, operand, size) = (self.piece.space, operand_of(tensor.slot), tensor.dtype.size() as u64);
        let contiguous = match tensor.pack_stride {
            Some(_) => space.vectors_are_packs(),
            None => {
                space.vector.strides[operand] == 1
                    && (space.ragged.is_none() || self.overhangs())
                    && !(space.one_run && tensor.slot == Slot::Input)
            }
        };
        let piece = match tensor.storage {
            Storage::Buffer => space.vector.extent.min(16 / size),
            Storage::ImageRGBA if space.vector.extent == 4 => 4,
            _ => return false,
        };
        let mut strides = space.kept.iter().chain(&space.reduced).map(|axis| axis.strides[operand]);
        contiguous
            && piece * size >= 4
            && tensor.offset.is_multiple_of(piece)
            && strides.all(|stride| stride % piece as i64 == 0)
    }

    /// Appends a tensor's entry to the table, and gives its format. Offsets count from `window_start` bytes.
    fn entry(&self, table: &mut Vec<u32>, tensor: &Tensor, window_start: u64) -> u32 {
        let base = tensor.offset as i64 - (window_start / tensor.dtype.size() as u64) as i64;
        let mut format = self.strides(table, operand_of(tensor.slot), base, self.is_wide(tensor));
        if let Some(stride) = tensor.pack_stride {
            table.push(stride as u32);
            format |= PACKED;
        }
        if tensor.is_image() {
            table.push(tensor.texels[0]);
            table.extend(divisor(tensor.texels[0]));
        }
        format
            | bit(tensor.lone && tensor.slot.is_written(), LONE)
            | bit(tensor.storage == Storage::ImageR, ONE_CHANNEL)
    }

    /// Appends an operand's base and strides. They wrap at 32 bits, as the shaders' sums do.
    fn strides(&self, table: &mut Vec<u32>, operand: usize, base: i64, wide: bool) -> u32 {
        let Piece { space, kept, reduced } = self.piece;
        let mut format = (table.len() as u32) << ENTRY_SHIFT;
        table.push((base + self.piece.origin(operand)) as u32);
        for (axes, flag) in [(&kept.axes, ALONG_KEPT), (&reduced.axes, ALONG_REDUCED)] {
            if axes.iter().any(|axis| axis.strides[operand] != 0) {
                let inner_span = |inner: &Axis| inner.strides[operand].wrapping_mul(inner.extent as i64);
                let spans = [0].into_iter().chain(axes.iter().map(inner_span));
                table.extend(
                    axes.iter()
                        .zip(spans)
                        .map(|(axis, span)| axis.strides[operand].wrapping_sub(span) as u32),
                );
                format |= flag;
            }
        }
        let packed = self
            .problem
            .tensors
            .iter()
            .any(|tensor| operand_of(tensor.slot) == operand && tensor.pack_stride.is_some());
        let stride = space.vector.strides[operand];
        if wide {
            format |= WIDE;
        } else if stride != 0 || packed && space.vector.strides[CHANNEL as usize] != 0 {
            table.push(stride as u32);
            format |= STRIDED;
        }
        format
    }
}
