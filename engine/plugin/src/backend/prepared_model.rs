//! A model that is planned for one set of inputs, and the check of the memory that a host offers it.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use vkreduce_api::abi::{self, MemoryKind, VKR_SLOT_FIRST_INPUT, VKR_SLOT_FIRST_OUTPUT, Versioned};
use vkreduce_api::{Result, Slot, Type};
use vkreduce_graph::outline::{FIRST_TENSOR, Outline, SCRATCH, WEIGHTS};
use vkreduce_graph::{Carried, cpu};
use vkreduce_kernels::{check_buffer, check_image, origin};
use vkreduce_tensor::invalid;
use vkreduce_vulkan::Prepared;

use super::rest::Rest;
use super::weights::DeviceWeights;

/// What a slot holds.
#[derive(Clone)]
pub struct Form {
    /// How messages refer to it.
    pub label: Arc<str>,
    pub dtype: Type,
    pub shape: Vec<u64>,
    /// In a buffer, or on the host.
    pub needs_memory: bool,
    /// The width and the height, if it is an image.
    pub texels: Option<[u32; 2]>,
}

pub enum Plan {
    Vulkan {
        prepared: Arc<Prepared>,
        /// What follows that, in a decoder.
        rest: Option<Arc<Rest>>,
        /// The dispatches of each step, counted through both.
        steps: Vec<Range<usize>>,
    },
    Cpu(Arc<cpu::Plan>),
}

pub struct PreparedModel {
    pub plan: Plan,
    pub outline: Outline,
    /// The inputs, and then the outputs.
    pub tensors: Vec<Form>,
    /// How many of those are inputs.
    pub inputs: usize,
    pub alignment: u32,
    pub weights: Arc<DeviceWeights>,
}

/// Which of so many inputs and outputs a slot stands for, with the outputs counted after the inputs.
pub fn port_in(slot: u32, inputs: usize, outputs: usize) -> Result<usize> {
    match slot {
        VKR_SLOT_FIRST_OUTPUT.. if ((slot - VKR_SLOT_FIRST_OUTPUT) as usize) < outputs => {
            Ok(inputs + (slot - VKR_SLOT_FIRST_OUTPUT) as usize)
        }
        VKR_SLOT_FIRST_INPUT.. if ((slot - VKR_SLOT_FIRST_INPUT) as usize) < inputs => {
            Ok((slot - VKR_SLOT_FIRST_INPUT) as usize)
        }
        _ => invalid!(
            "the model has no slot {slot}: it has {inputs} from VKR_SLOT_FIRST_INPUT on, and {outputs} from VKR_SLOT_FIRST_OUTPUT on"
        ),
    }
}

/// The memory that a host has offered, once it is checked.
pub struct Checked {
    /// By their numbers.
    pub memories: Vec<abi::Memory>,
    /// The steps that would copy an input onto itself, in ascending order.
    pub left_out: Vec<usize>,
}

/// What the memory of a slot must hold.
pub struct SlotNeeds {
    pub dtype: Type,
    pub shape: Vec<u64>,
    /// Its least length.
    pub bytes: u64,
}

impl PreparedModel {
    fn memory_kind(&self) -> MemoryKind {
        if let Plan::Cpu(_) = self.plan { MemoryKind::Host } else { MemoryKind::Buffer }
    }

    fn number_of(&self, slot: u32) -> Result<usize> {
        if slot == Slot::Scratch as u32 {
            return Ok(SCRATCH);
        }
        Ok(FIRST_TENSOR + port_in(slot, self.inputs, self.tensors.len() - self.inputs)?)
    }

    pub fn label(&self, number: usize) -> &str {
        match number {
            WEIGHTS => "the weights",
            SCRATCH => "the scratch",
            _ => &self.tensors[number - FIRST_TENSOR].label,
        }
    }

    pub fn is_written(&self, number: usize) -> bool {
        number == SCRATCH || number >= FIRST_TENSOR + self.inputs
    }

    fn texels(&self, number: usize) -> Option<[u32; 2]> {
        self.tensors[number.checked_sub(FIRST_TENSOR)?].texels
    }

    /// Refuses a view that is written and also bound to another slot.
    fn check_images_apart(&self, memories: &[abi::Memory]) -> Result<()> {
        let images = || (0..memories.len()).filter(|&number| self.texels(number).is_some());
        for written in images().filter(|&number| self.is_written(number)) {
            if let Some(other) =
                images().find(|&other| other != written && memories[other].handle == memories[written].handle)
            {
                invalid!("the image of {} is also that of {}", self.label(written), self.label(other));
            }
        }
        Ok(())
    }

    /// The least length of a memory.
    fn bytes(&self, number: usize) -> u64 {
        let exact = match number {
            WEIGHTS => self.weights.bytes,
            SCRATCH => self.outline.scratch_bytes,
            _ => match &self.tensors[number - FIRST_TENSOR] {
                Form { dtype, shape, needs_memory: true, .. } => {
                    shape.iter().product::<u64>() * dtype.size() as u64
                }
                _ => 0,
            },
        };
        if self.memory_kind() == MemoryKind::Host { exact } else { exact.next_multiple_of(4) }
    }

    pub fn slot(&self, slot: u32) -> Result<SlotNeeds> {
        let number = self.number_of(slot)?;
        let tensor = number.checked_sub(FIRST_TENSOR).map(|tensor| &self.tensors[tensor]);
        let (dtype, shape) = tensor
            .map_or((Type::Uint8, vec![self.outline.scratch_bytes]), |form| (form.dtype, form.shape.clone()));
        Ok(SlotNeeds { dtype, shape, bytes: self.bytes(number) })
    }

    /// Refuses memory that is written where any other is. Only a carried input may be just where its output is, and the steps
    /// of those are given.
    fn check_apart(&self, memories: &[abi::Memory]) -> Result<Vec<usize>> {
        let place = |number: usize| {
            let memory = &memories[number];
            ((memory.handle - origin(memory), origin(memory) + memory.offset), number)
        };
        let (mut is_checked, mut left_out) = (vec![true; memories.len()], Vec::new());
        for &Carried { input, output, step } in &self.outline.carried {
            if place(FIRST_TENSOR + input).0 == place(FIRST_TENSOR + self.inputs + output).0 {
                is_checked[FIRST_TENSOR + input] = false;
                left_out.push(step);
            }
        }
        let mut places: Vec<_> = (0..memories.len())
            .filter(|&number| is_checked[number] && self.bytes(number) > 0)
            .map(place)
            .collect();
        places.sort_unstable();
        // Of those so far, the one that ends last: of all, and of those that are written.
        let (mut last, mut last_written) = (None, None);
        for ((object, start), number) in places {
            let is_written = self.is_written(number);
            if let Some((_, other)) =
                if is_written { last } else { last_written }.filter(|&(end, _)| end > (object, start))
            {
                invalid!("the memory of {} overlaps that of {}", self.label(number), self.label(other));
            }
            let own = Some(((object, start + self.bytes(number)), number));
            (last, last_written) = (last.max(own), last_written.max(own.filter(|_| is_written)));
        }
        Ok(left_out)
    }

    pub fn check(&self, offered: &[abi::Memory]) -> Result<Checked> {
        let mut memories = vec![None; FIRST_TENSOR + self.tensors.len()];
        memories[WEIGHTS] = Some(self.weights.memory()?);
        for memory in offered {
            let number = self.number_of(memory.slot)?;
            if memories[number].replace(*memory).is_some() {
                invalid!("memory is bound to {} twice", self.label(number));
            }
        }
        let checked = |(number, memory): (usize, Option<abi::Memory>)| match (
            self.texels(number),
            self.bytes(number),
            memory,
        ) {
            (Some(texels), _, Some(memory)) if memory.handle != 0 => {
                check_image(self.label(number), texels, &memory).map(|()| memory)
            }
            (Some(_), ..) => invalid!("{} needs an image, and none is bound to it", self.label(number)),
            (None, 0, _) => Ok(abi::Memory::blank()),
            (None, bytes, Some(memory)) if memory.handle != 0 => {
                check_buffer(self.label(number), self.memory_kind(), bytes, self.alignment, &memory)
                    .map(|()| memory)
            }
            (None, bytes, _) => {
                invalid!("{} needs memory ({bytes} bytes), and none is bound to it", self.label(number))
            }
        };
        let memories = memories.into_iter().enumerate().map(checked).collect::<Result<Vec<_>>>()?;
        self.check_images_apart(&memories)?;
        self.check_apart(&memories).map(|left_out| Checked { memories, left_out })
    }

    /// The steps and the memory, for people.
    pub fn explain(&self) -> String {
        let mut text = String::new();
        for Form { label, dtype, shape, .. } in &self.tensors {
            _ = writeln!(text, "{label}: {dtype} {shape:?}");
        }
        for (number, caption) in (1..).zip(&self.outline.captions) {
            _ = writeln!(text, "step {number}: {caption}");
        }
        _ = writeln!(
            text,
            "weights: {} bytes\nscratch: {} bytes",
            self.weights.bytes, self.outline.scratch_bytes
        );
        if let Plan::Vulkan { steps, .. } = &self.plan {
            _ = writeln!(text, "dispatches: {}", steps.last().map_or(0, |last| last.end));
        }
        text
    }
}
