//! Work that goes along one axis of an input, as that of a scan or a top-k does. Each position of the other axes is a segment.
//! This is the counterpart of `glsl/expression/along.glsl`.

use std::ops::Range;

use vkreduce_api::{Error, Result};
use vkreduce_program::{Access, Binding, Dispatch, Limits, MemoryId, Resource};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::{Common, MOST_OPERANDS, Reach};

use super::encode::{self, Launch};
use super::space::{Axis, Space};
use super::work::Work;

pub(crate) const OUTPUT: usize = 0;
pub(crate) const INPUT: usize = 1;

/// The second output, where there is one.
pub(crate) const SECOND: usize = 2;

/// No operand has this number.
pub const WORKING_MEMORY: MemoryId = MemoryId(MOST_OPERANDS);

/// Segments go in several portions where their working memory would pass this.
const WORKING_BYTES: u64 = 256 << 20;

/// Some work and its axis.
#[derive(Clone, Debug)]
pub struct Along {
    /// It has the input's shape, and its expression is not used. An output may have another extent along the axis.
    pub work: Work,
    /// Counted from the front.
    pub axis: usize,
    /// The operand that says how many elements of each segment count.
    pub lengths: Option<usize>,
}

/// The dispatches of some work.
#[derive(Default)]
pub struct Plan {
    /// In order.
    pub dispatches: Vec<Dispatch>,
    /// The length of the memory that is no operand's.
    pub working_bytes: u64,
    /// What they read as [`MemoryId::DATA`].
    pub data: Vec<u8>,
}

/// What a family has chosen for one dispatch.
pub(crate) struct Choices {
    pub shader: Shader,
    pub workgroups: u64,
    /// The family's own, which come first.
    pub parameters: Vec<u32>,
    /// The elements of a vector, for the operands that can be moved in vectors.
    pub vector: u64,
    /// Those that are no operand's.
    pub bindings: Vec<Binding>,
}

/// Some of the working memory at a binding.
pub(crate) fn working(number: u32, bytes: Range<u64>, access: Access) -> Binding {
    Binding { number, resource: Resource::Buffer { memory: WORKING_MEMORY, bytes, access } }
}

impl Along {
    /// That of the axis.
    pub fn extent(&self) -> u64 {
        self.work.shape[self.axis]
    }

    /// How far an operand moves along the axis.
    pub(crate) fn stride(&self, operand: usize) -> i64 {
        self.work.operands.get(operand).map_or(0, |operand| operand.view.strides[self.axis])
    }

    /// Whether the input's neighbours in memory are of different segments.
    pub(crate) fn segments_adjoin(&self) -> bool {
        self.stride(INPUT).abs() > 1
    }

    /// The segments. Each operand has an uncut axis of its own, of its own number.
    pub(crate) fn space(&self) -> Space {
        let mut space = Space::new(&self.work);
        space.axes.remove(self.work.shape.len() - 1 - self.axis);
        let own_axis = |(number, operand): (usize, &super::Operand)| {
            Axis::of_one(number, (operand.view.shape[self.axis].max(1), self.stride(number)))
        };
        space.uncut.extend(self.work.operands.iter().enumerate().map(own_axis));
        space.simplified(0)
    }

    /// Parts of the space that each fit one dispatch, where a segment needs so many bytes of working memory in one binding.
    pub(crate) fn portions(&self, segment_bytes: u64, limits: &Limits) -> Result<Vec<Space>> {
        if segment_bytes > limits.binding_bytes.into() {
            return Err(Error::unsupported(format!(
                "a row of {} elements needs {segment_bytes} bytes of working memory, and this device binds {} at a time",
                self.extent(),
                limits.binding_bytes
            )));
        }
        let most_segments = (WORKING_BYTES.min(limits.binding_bytes.into()) / segment_bytes.max(1)).max(1);
        self.space().portions_of_at_most(most_segments, &self.work, limits)
    }

    /// Whether an operand's segments start on whole vectors. The shaders move what is left at an end singly.
    fn has_vectors(&self, portion: &Space, operand: usize, vector: u64) -> bool {
        let starts = portion.axes.iter().map(|axis| axis.strides[operand]).chain([portion.offsets[operand]]);
        let fills_a_word = vector * self.work.operands[operand].dtype.size() as u64 >= 4;
        self.stride(operand) == 1
            && fills_a_word
            && starts.into_iter().all(|start| start % vector as i64 == 0)
    }

    /// `constants` puts the common ones among the family's own.
    pub(crate) fn dispatch(
        &self,
        portion: &Space,
        limits: &Limits,
        Choices { shader, workgroups, mut parameters, vector, bindings }: Choices,
        constants: impl FnOnce(Common) -> Vec<u32>,
    ) -> Result<Dispatch> {
        parameters.extend([workgroups, portion.elements(), self.extent()].map(|size| size as u32));
        parameters.extend([OUTPUT, INPUT, SECOND].map(|operand| self.stride(operand) as u32));
        let reach =
            |operand| if self.has_vectors(portion, operand, vector) { Reach::Along } else { Reach::Singly };
        let launch = Launch {
            shader,
            workgroups,
            parameters,
            radices: portion.axes.iter().map(|axis| axis.extent).collect(),
            reaches: (0..self.work.operands.len()).map(reach).collect(),
        };
        encode::with_bindings(
            encode::dispatch(&self.work, portion, limits, launch, constants)?,
            bindings,
            limits,
        )
    }
}
