//! The bytes of one slot: a tensor where its view puts it, with poison in every gap and guard bytes after it.

use anyhow::{Result, ensure};
use vkreduce_api::{Descriptor, Layout, Operation, Slot, Storage, Type, View};
use vkreduce_oracle::Placement;
use vkreduce_tensor::Array;

const GUARD_BYTES: usize = 64;

/// NaN in every float type.
const INPUT_POISON: u8 = 0xff;

/// Large and finite in every type, so that it passes for no result that a test expects.
pub const OUTPUT_POISON: u8 = 0x7b;

pub struct Memory {
    pub slot: Slot,
    pub view: View,
    shape: Vec<i64>,
    pub bytes: Vec<u8>,
}

impl Memory {
    /// `None` for a slot that the operation lacks.
    pub fn new(
        descriptor: &Descriptor,
        operation: &Operation,
        slot: Slot,
        array: Option<&Array>,
    ) -> Option<Self> {
        let (dtype, shape) = (operation.dtype(slot).ok()?, operation.shape(slot).ok()?);
        let view = descriptor.views.get(&slot).cloned().unwrap_or(View::inferred(dtype));
        let memory = Self { slot, view, shape, bytes: Vec::new() };
        let length = match memory.texels() {
            Some(([width, height], channels)) => (width * height * channels) as usize * dtype.size(),
            None => operation.bytes(slot).ok()? as usize + GUARD_BYTES,
        };
        let mut bytes = vec![memory.poison(); length];
        if let Some(array) = array {
            memory.runs().for_each(|(dense, placed, length)| {
                bytes[placed..][..length].copy_from_slice(&array.bytes()[dense..][..length])
            });
        }
        Some(Self { bytes, ..memory })
    }

    /// For an image: its width and height, and its channels.
    pub fn texels(&self) -> Option<([u32; 2], u32)> {
        let shape: Vec<u32> = self.shape.iter().map(|&extent| extent as u32).collect();
        let ([width, height], channels) = match (self.view.storage, self.view.layout) {
            (Storage::Buffer, _) => return None,
            (Storage::ImageR, _) => ([shape[1], shape[0]], 1),
            (_, Layout::NC4HW4) => ([shape[1].div_ceil(4) * shape[3], shape[0] * shape[2]], 4),
            _ => ([shape[1], shape[0]], 4),
        };
        Some(([self.view.x + width, self.view.y + height], channels))
    }

    fn poison(&self) -> u8 {
        if self.slot.is_written() && self.slot != Slot::Scratch { OUTPUT_POISON } else { INPUT_POISON }
    }

    /// Runs of bytes: where each is in the dense tensor, where it is here, and its length.
    fn runs(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let (view, size, elements) =
            (&self.view, self.view.dtype.size(), self.shape.iter().product::<i64>() as usize);
        let dense =
            view.layout == Layout::Strided && view.strides.is_none() && view.storage == Storage::Buffer;
        let (placement, run) =
            (Placement { view, shape: &self.shape }, if dense { elements.max(1) } else { 1 });
        (0..elements)
            .step_by(run)
            .map(move |index| (index * size, placement.offset(index) * size, run * size))
    }

    /// The tensor that was written, once it is seen that padding channels are zero and that nothing else has changed.
    pub fn written(mut self) -> Result<Array> {
        let (mut rest, mut dense) = (std::mem::take(&mut self.bytes), Vec::new());
        let (slot, dtype, poison) = (self.slot, self.view.dtype, self.poison());
        for (_, placed, length) in self.runs() {
            dense.extend_from_slice(&rest[placed..][..length]);
            rest[placed..][..length].fill(poison);
        }
        for offset in (Placement { view: &self.view, shape: &self.shape }).padding() {
            let channel = &mut rest[offset * dtype.size()..][..dtype.size()];
            ensure!(
                channel.iter().all(|&byte| byte == 0),
                "the padding channel at {offset} of {slot} holds {channel:x?}"
            );
            channel.fill(poison);
        }
        let changed = rest.iter().position(|&byte| byte != poison);
        ensure!(
            changed.is_none(),
            "byte {changed:?} of {slot}'s memory is outside the tensor, and has changed"
        );
        ensure!(
            dtype != Type::Bool || dense.iter().all(|&byte| byte < 2),
            "{slot} holds a boolean that is neither 0 nor 1"
        );
        Ok(Array::new(dtype, self.shape, dense)?)
    }
}
