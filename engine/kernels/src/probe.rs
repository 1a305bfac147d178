//! Kernels that measure a device for the benchmark. They share no code with the others.

use vkreduce_api::{Error, Result, Slot, Type, View};
use vkreduce_program::{Access, Binding, Dispatch, Limits, PipelineKey, Program, Resource};
use vkreduce_shaders::Shader;
use vkreduce_shaders::probe::{Constants, INPUT, OUTPUT, Push};

use crate::signature::{Signature, memory_of};
use crate::tensor::Tensor;

const QUADS_PER_INVOCATION: u32 = 4;
const QUAD_BYTES: u64 = 16;

/// The bytes of a probe come in multiples of this: one row of its grid.
const GRAIN: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Empty,
    Read,
    Copy,
}

/// A dispatch that does nothing, or that reads the Input, or that copies it to the Output.
pub struct Probe {
    kind: Kind,
    /// The Input and the Output.
    tensors: [Tensor; 2],
    workgroup_size: u32,
}

impl Probe {
    /// `name` is "empty", "read" or "copy".
    pub fn new(name: &str, bytes: u64, limits: &Limits) -> Result<Self> {
        let kind = match name {
            "empty" => Kind::Empty,
            "read" => Kind::Read,
            "copy" => Kind::Copy,
            _ => return Err(Error::invalid(format!("there is no probe `{name}`: use empty, read or copy"))),
        };
        if bytes == 0 || !bytes.is_multiple_of(GRAIN) || bytes > limits.binding_bytes.into() {
            return Err(Error::invalid(format!(
                "a probe takes whole MiB that fit one binding, not {bytes} bytes"
            )));
        }
        let tensor = |slot, bytes| Tensor::new(slot, &View::inferred(Type::Uint8), vec![bytes]);
        let written = if kind == Kind::Copy { bytes } else { QUAD_BYTES };
        let tensors = [tensor(Slot::Input, bytes)?, tensor(Slot::Output, written)?];
        Ok(Self { kind, tensors, workgroup_size: limits.workgroup_size.min(256) })
    }

    /// What it needs in each slot.
    pub fn signature(&self) -> Signature<'_> {
        Signature { tensors: &self.tensors, scratch_bytes: 0, may_work_in_place: false }
    }

    /// Its one dispatch.
    pub fn program(&self) -> Program {
        let [input, output] = &self.tensors;
        let constants = Constants {
            workgroup_size: self.workgroup_size,
            quads_per_invocation: QUADS_PER_INVOCATION,
            copies: self.kind == Kind::Copy,
        };
        let workgroup_bytes = QUAD_BYTES * u64::from(QUADS_PER_INVOCATION * self.workgroup_size);
        let (quads, grid) = match self.kind {
            Kind::Empty => (0, [1; 3]),
            Kind::Read | Kind::Copy => {
                (input.bytes() / QUAD_BYTES, [GRAIN / workgroup_bytes, input.bytes() / GRAIN, 1])
            }
        };
        let whole = |number, tensor: &Tensor, access| Binding {
            number,
            resource: Resource::Buffer { memory: memory_of(tensor.slot), bytes: 0..tensor.bytes(), access },
        };
        let dispatch = Dispatch {
            pipeline: PipelineKey {
                shader: Shader::Probe,
                constants: constants.words().into(),
                texel_format: None,
                subgroup_size: 0,
            },
            push: bytemuck::bytes_of(&Push { quads: quads as u32 }).to_vec(),
            bindings: vec![whole(INPUT, input, Access::Read), whole(OUTPUT, output, Access::Write)],
            grid: grid.map(|workgroups| workgroups as u32),
            arithmetic: 0,
        };
        Program { label: "probe".into(), dispatches: vec![dispatch], ..Program::default() }
    }
}
