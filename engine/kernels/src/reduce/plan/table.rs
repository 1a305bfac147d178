//! The table by which a shader finds its operands' elements, and the formats that say what each entry holds.
//! `glsl/reduce/memory/address.glsl` reads both.

use vkreduce_api::{Slot, Storage, Type};
use vkreduce_shaders::divide::divisor;
use vkreduce_shaders::reduce::{Format, OPERANDS, Operand, VectorForm};

use super::pass::Pass;
use super::work::Work;
use crate::reduce::axes::{Axis, operand_of};
use crate::tensor::Tensor;

pub struct Table {
    pub words: Vec<u32>,
    pub formats: [Format; OPERANDS],
}

impl Table {
    pub fn new(work: &Work) -> Self {
        let mut table = Self { words: Vec::new(), formats: Default::default() };
        for axes in [&work.portion.kept.axes, &work.portion.reduced.axes] {
            table.words.extend(axes[..axes.len() - 1].iter().flat_map(|axis| divisor(axis.extent as u32)));
        }
        work.problem.tensors.iter().for_each(|tensor| table.add_tensor(work, tensor));
        table.add_coordinate(work);
        table
    }

    pub fn format(&self, operand: Operand) -> Format {
        self.formats[operand as usize]
    }

    fn add_tensor(&mut self, work: &Work, tensor: &Tensor) {
        let (operand, is_sampled) = (operand_of(tensor.slot), tensor.is_image() && !tensor.slot.is_written());
        let dtype = Some(if is_sampled { Type::Float32 } else { tensor.value_type() });
        if !work.touches(tensor) {
            // It keeps its type, on which the state's form depends.
            self.formats[operand as usize] =
                Format { dtype, unbound: work.is_empty(tensor), ..Format::default() };
            return;
        }
        let bound_from = if tensor.is_image() {
            0
        } else {
            work.portion.bytes_of(tensor).start / tensor.dtype.size() as u64
        };
        let vector = &work.portion.space.vector;
        let moves_by_packs = tensor.pack_stride.is_some() && vector.strides[Operand::Coordinate] != 0;
        let form = match () {
            _ if is_wide(work, tensor) => VectorForm::Wide,
            _ if vector.strides[operand] != 0 || moves_by_packs => VectorForm::Strided,
            _ => VectorForm::Single,
        };
        let format = self.add_entry(work, operand, tensor.offset as i64 - bound_from as i64, form);
        self.words.extend(tensor.pack_stride.map(|stride| stride as u32));
        if let Some(sequences) = work.problem.sequences.filter(|_| tensor.slot == Slot::Offsets) {
            let least_long_steps = match work.pass {
                Pass::ShortSequences { least_long_steps } => least_long_steps,
                _ => work.order.chunk_steps(),
            };
            self.words.extend([tensor.strides[0] as u32, sequences.extent as u32, least_long_steps as u32]);
        }
        if tensor.is_image() {
            let [width, _] = tensor.texels;
            self.words.push(width);
            self.words.extend(divisor(width));
        }
        self.formats[operand as usize] = Format {
            dtype,
            packed: tensor.pack_stride.is_some(),
            lone: tensor.lone && tensor.slot.is_written(),
            one_channel: tensor.storage == Storage::ImageR,
            ..format
        };
    }

    fn add_coordinate(&mut self, work: &Work) {
        let (space, origin) = (work.portion.space, work.portion.origin(Operand::Coordinate));
        let (base, end) = match space.ragged {
            _ if work.problem.has_packs() => (0, work.problem.input().shape[1]),
            // It counts from the portion's start, since the axis may be longer than 32 bits can tell.
            Some(extent) => (-origin, extent - origin as u64),
            None => return,
        };
        let form = if space.vector.strides[Operand::Coordinate] != 0 {
            VectorForm::Strided
        } else {
            VectorForm::Single
        };
        let format = self.add_entry(work, Operand::Coordinate, base, form);
        self.formats[Operand::Coordinate as usize] = Format { dtype: Some(Type::Uint32), ..format };
        self.words.push(u32::try_from(end).unwrap_or(u32::MAX));
    }

    /// Appends an operand's base and strides. They wrap at 32 bits, as the shaders' sums do.
    fn add_entry(&mut self, work: &Work, operand: Operand, base: i64, vector: VectorForm) -> Format {
        let (portion, entry) = (work.portion, self.words.len() as u32);
        self.words.push((base + portion.origin(operand)) as u32);
        let along_kept = self.add_strides(&portion.kept.axes, operand);
        let along_reduced = self.add_strides(&portion.reduced.axes, operand);
        if vector == VectorForm::Strided {
            self.words.push(portion.space.vector.strides[operand] as u32);
        }
        Format { along_kept, along_reduced, vector, entry, ..Format::default() }
    }

    /// Gives false, and appends nothing, if the operand does not move along these axes. Each stride has the span of
    /// the axis inside it taken off, which spares the shader a remainder.
    fn add_strides(&mut self, axes: &[Axis], operand: Operand) -> bool {
        let moves = axes.iter().any(|axis| axis.strides[operand] != 0);
        let mut inner_span = 0;
        for axis in axes.iter().filter(|_| moves) {
            self.words.push(axis.strides[operand].wrapping_sub(inner_span) as u32);
            inner_span = axis.strides[operand].wrapping_mul(axis.extent as i64);
        }
        moves
    }
}

/// Whether each vector of a tensor is contiguous, and aligned for pieces of up to 16 bytes.
fn is_wide(work: &Work, tensor: &Tensor) -> bool {
    let (space, operand, size) = (work.portion.space, operand_of(tensor.slot), tensor.dtype.size() as u64);
    let is_contiguous = match tensor.pack_stride {
        Some(_) => space.vectors_are_packs(),
        None => {
            // A ragged vector of a packed problem ends in padding, which a tensor without packs does not have.
            let lacks_padding = space.ragged.is_some() && !work.overhangs();
            let is_read_as_one_run = space.one_run && tensor.slot == Slot::Input;
            space.vector.strides[operand] == 1 && !lacks_padding && !is_read_as_one_run
        }
    };
    let piece_elements = match tensor.storage {
        Storage::Buffer => space.vector.extent.min(16 / size),
        Storage::ImageRGBA if space.vector.extent == 4 => 4,
        _ => return false,
    };
    let mut strides = space.axes.kept.iter().chain(&space.axes.reduced).map(|axis| axis.strides[operand]);
    let is_aligned = tensor.offset.is_multiple_of(piece_elements)
        && strides.all(|stride| stride % piece_elements as i64 == 0);
    let fills_a_word = piece_elements * size >= 4;
    is_contiguous && is_aligned && fills_a_word
}
