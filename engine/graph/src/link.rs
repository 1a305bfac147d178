//! Joins the plans of several graphs that run one after another, so that each can be planned and kept by itself.

use vkreduce_api::Result;
use vkreduce_program::{MemoryId, Program, Resource};
use vkreduce_tensor::unsupported;

use crate::outline::{FIRST_TENSOR, SCRATCH, WEIGHTS};
use crate::schedule::{Carried, MOST_SCRATCH, PLACE_ALIGNMENT, Scratch};
use crate::vulkan::Plan;

/// Where an input or an output of a part is, in the whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// It needs no memory.
    Nowhere,
    /// The whole's input with this number.
    Input(usize),
    /// Its output.
    Output(usize),
    /// From [`Linker::take`].
    #[allow(missing_docs)]
    Scratch { offset: u64, bytes: u64 },
}

/// A plan that is being put together.
pub struct Linker {
    whole: Plan,
    scratch: Scratch,
    /// For each input of the whole, how many parts' inputs it is.
    uses: Vec<u32>,
}

impl Linker {
    /// For a whole with so many inputs.
    pub fn new(inputs: usize) -> Self {
        let program = Program { label: "model".into(), ..Program::default() };
        Self {
            whole: Plan { program, ..Plan::default() },
            scratch: Scratch::default(),
            uses: vec![0; inputs],
        }
    }

    /// Room in the scratch.
    pub fn take(&mut self, bytes: u64) -> Result<Place> {
        let bytes = bytes.next_multiple_of(PLACE_ALIGNMENT);
        if self.scratch.bytes + bytes > MOST_SCRATCH {
            unsupported!("the values that it needs at once take more than 2^56 bytes");
        }
        Ok(if bytes == 0 {
            Place::Nowhere
        } else {
            Place::Scratch { offset: self.scratch.take(bytes), bytes }
        })
    }

    /// Once no later part needs what is there.
    pub fn give_back(&mut self, place: Place) {
        if let Place::Scratch { offset, bytes } = place {
            self.scratch.give_back(offset, bytes);
        }
    }

    /// The whole's memory, and the offset in that.
    fn resolve(&self, place: Place) -> (usize, u64) {
        match place {
            Place::Input(number) => (FIRST_TENSOR + number, 0),
            Place::Output(number) => (FIRST_TENSOR + self.uses.len() + number, 0),
            Place::Scratch { offset, .. } => (SCRATCH, offset),
            Place::Nowhere => (SCRATCH, 0),
        }
    }

    /// Appends a part. `reworded` gives each of its messages and captions the names that they have here.
    pub fn append(
        &mut self,
        part: &Plan,
        inputs: &[Place],
        outputs: &[Place],
        reworded: &dyn Fn(&str) -> String,
    ) -> Result<()> {
        let own_scratch = self.take(part.outline.scratch_bytes)?;
        let places = [own_scratch].into_iter().chain(inputs.iter().chain(outputs).copied());
        let memories: Vec<_> =
            [(WEIGHTS, 0)].into_iter().chain(places.map(|place| self.resolve(place))).collect();
        let Plan { program, steps, outline } = &mut self.whole;
        let (first_dispatch, first_step, data_offset) =
            (program.dispatches.len(), steps.len(), program.data.len() as u64);
        program.dispatches.extend_from_slice(&part.program.dispatches);
        let mut is_used = vec![false; memories.len()];
        for binding in
            program.dispatches[first_dispatch..].iter_mut().flat_map(|dispatch| &mut dispatch.bindings)
        {
            match &mut binding.resource {
                Resource::Buffer { memory: MemoryId::DATA, bytes, .. } => {
                    *bytes = data_offset + bytes.start..data_offset + bytes.end
                }
                Resource::Buffer { memory, bytes, .. } => {
                    is_used[memory.0 as usize] = true;
                    let (number, offset) = memories[memory.0 as usize];
                    (*memory, *bytes) = (MemoryId(number as u32), offset + bytes.start..offset + bytes.end);
                }
                Resource::Report(message) => *message = reworded(message),
                Resource::Image { .. } | Resource::Table(_) | Resource::Counters { .. } => {}
            }
        }
        program.data.extend_from_slice(&part.program.data);
        for dispatch in &part.program.foreseen {
            if program.foreseen.iter().all(|other| other.pipeline != dispatch.pipeline) {
                program.foreseen.push(dispatch.clone());
            }
        }
        steps.extend(part.steps.iter().map(|step| first_dispatch + step.start..first_dispatch + step.end));
        outline.captions.extend(part.outline.captions.iter().map(|caption| reworded(caption).into()));
        for &Carried { input, output, step } in &part.outline.carried {
            if let (Place::Input(input), Place::Output(output)) = (inputs[input], outputs[output]) {
                outline.carried.push(Carried { input, output, step: first_step + step });
            }
        }
        for (&place, &is_used) in inputs.iter().zip(&is_used[FIRST_TENSOR..]) {
            if let Place::Input(number) = place {
                self.uses[number] += u32::from(is_used);
            }
        }
        self.give_back(own_scratch);
        Ok(())
    }

    /// The whole.
    pub fn finish(mut self) -> Plan {
        self.whole.outline.carried.retain(|carried| self.uses[carried.input] == 1);
        self.whole.outline.scratch_bytes = self.scratch.bytes;
        self.whole
    }
}
