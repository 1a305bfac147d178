//! Makes a dispatch of some work over a space: the counterpart of `glsl/expression/parameters.glsl`.

use vkreduce_api::{Error, Result, Type};
use vkreduce_program::{
    Access, BINDING_ALIGNMENT, Binding, Dispatch, Limits, MemoryId, PipelineKey, Resource,
};
use vkreduce_shaders::expression::{
    Common, Format, Function, Instruction, OUTPUT_TEXELS, PUSHED_WORDS, Precision, REPORT, Reach,
    SAMPLED_TEXELS, TABLE, Texel,
};
use vkreduce_shaders::{Shader, divide};

use super::space::Space;
use super::work::{Role, SLACK_BYTES, Work};

/// The widest load or store.
pub const PIECE_BYTES: u64 = 16;

/// What a family has chosen for one dispatch.
pub struct Launch {
    pub shader: Shader,
    pub workgroups: u64,
    /// The family's own, which come first.
    pub parameters: Vec<u32>,
    /// For each axis, how many places the shader's `locate` gives it.
    pub radices: Vec<u64>,
    /// For each operand whose role is `Elements`.
    pub reaches: Vec<Reach>,
}

/// Which module some work needs, if the device has it.
pub fn precision(work: &Work, limits: &Limits) -> Result<Precision> {
    match work.expression.has_float64() || work.operands.iter().any(|operand| operand.dtype == Type::Float64)
    {
        false => Ok(Precision::Float32),
        true if limits.float64 => Ok(Precision::Float64),
        true => {
            Err(Error::unsupported("float64 needs shaderFloat64, which this device lacks or has not enabled"))
        }
    }
}

pub fn words_of(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

/// What the shaders' `takeRadix` takes.
pub fn radix(count: u64) -> [u32; 3] {
    let [multiplier, shift] = divide::divisor(count as u32);
    [count as u32, multiplier, shift]
}

struct Encoder<'a> {
    work: &'a Work,
    space: &'a Space,
    common: Common,
    parameters: Vec<u32>,
    bindings: Vec<Binding>,
}

impl Encoder<'_> {
    fn add_operand(&mut self, number: usize, reach: Reach) {
        let (operand, span) = (&self.work.operands[number], self.space.span(self.work, number));
        let size = operand.dtype.size() as u64;
        let end = (span.end * size).next_multiple_of(if operand.has_slack { SLACK_BYTES } else { 4 });
        let bytes = span.start * size / BINDING_ALIGNMENT * BINDING_ALIGNMENT..end;
        let first = match operand.role {
            Role::Counter => span.start,
            Role::Texels { .. } | Role::Sampled { .. } => 0,
            Role::Elements | Role::Table => bytes.start / size,
        };
        self.parameters.push((self.space.offsets[number] - first as i64) as u32);
        let mut moves = 0;
        for (index, axis) in self.space.axes.iter().enumerate().filter(|(_, axis)| axis.strides[number] != 0)
        {
            moves |= 1 << index;
            self.parameters.push(axis.strides[number] as u32);
        }
        let reach = match operand.role {
            Role::Elements => reach,
            Role::Counter => {
                self.parameters.extend(words_of(first));
                Reach::Counter
            }
            Role::Table => {
                self.parameters.push(operand.view.elements() as u32);
                Reach::Table
            }
            Role::Sampled { width } => {
                self.parameters.push(operand.view.elements() as u32);
                self.parameters.extend(radix(width.into()));
                Reach::Sampled
            }
            Role::Texels { width, .. } => {
                self.parameters.extend(radix(width.into()));
                Reach::Texels
            }
        };
        let texel = if let Role::Texels { texel, .. } = operand.role { texel } else { Texel::default() };
        self.common.formats[number] = Format { dtype: Some(operand.dtype), reach, moves, texel };
        let is_written = number == 0 || operand.is_a_second_output;
        let (memory, access) =
            (MemoryId(number as u32), if is_written { Access::Write } else { Access::Read });
        self.bindings.extend(match operand.role {
            Role::Counter => None,
            Role::Sampled { .. } => {
                Some(Binding { number: SAMPLED_TEXELS, resource: Resource::Image { memory, access } })
            }
            Role::Texels { .. } => {
                Some(Binding { number: OUTPUT_TEXELS, resource: Resource::Image { memory, access } })
            }
            Role::Elements | Role::Table => {
                Some(Binding { number: number as u32, resource: Resource::Buffer { memory, bytes, access } })
            }
        });
    }

    fn add_expression(&mut self) {
        for (encoded, &instruction) in self.common.code.iter_mut().zip(&self.work.expression.0) {
            *encoded = instruction;
            match instruction.function {
                // The shaders count the output as the first operand.
                Function::Operand | Function::Lookup => encoded.immediate += 1,
                Function::Parameter => {
                    self.parameters.extend(words_of(instruction.immediate));
                    *encoded = Instruction::leaf(Function::Parameter, instruction.dtype, 0);
                }
                _ => {}
            }
        }
        if self.work.expression.has(Function::Offset) {
            self.bindings.push(Binding {
                number: REPORT,
                resource: Resource::Report("an index is out of range".into()),
            });
        }
    }
}

fn check_storage_buffers(bindings: &[Binding], limits: &Limits) -> Result<()> {
    let (needed, most) = (
        bindings.iter().filter(|binding| binding.resource.is_storage_buffer()).count(),
        limits.storage_buffers,
    );
    if needed > most as usize {
        return Err(Error::unsupported(format!(
            "it needs {needed} storage buffers in a shader, and the device has {most}"
        )));
    }
    Ok(())
}

/// With further bindings, which are no operand's.
pub fn with_bindings(mut dispatch: Dispatch, bindings: Vec<Binding>, limits: &Limits) -> Result<Dispatch> {
    dispatch.bindings.extend(bindings);
    check_storage_buffers(&dispatch.bindings, limits).map(|()| dispatch)
}

/// `constants` puts the common ones among the family's own.
pub fn dispatch(
    work: &Work,
    space: &Space,
    limits: &Limits,
    launch: Launch,
    constants: impl FnOnce(Common) -> Vec<u32>,
) -> Result<Dispatch> {
    let common = Common {
        storage_16bit: limits.storage_16bit,
        native_half: limits.native_half,
        rank: space.axes.len() as u32,
        operands: work.operands.len() as u32,
        instructions: work.expression.0.len() as u32,
        ..Common::default()
    };
    let mut encoder = Encoder { work, space, common, parameters: launch.parameters, bindings: Vec::new() };
    encoder.parameters.extend(launch.radices[..space.axes.len() - 1].iter().copied().flat_map(radix));
    launch.reaches.iter().enumerate().for_each(|(operand, &reach)| encoder.add_operand(operand, reach));
    encoder.add_expression();

    let Encoder { common, mut parameters, mut bindings, .. } = encoder;
    check_storage_buffers(&bindings, limits)?;
    parameters.resize(parameters.len().max(PUSHED_WORDS as usize), 0);
    let rest = parameters.split_off(PUSHED_WORDS as usize);
    if rest.len() > Resource::TABLE_WORDS {
        return Err(Error::unsupported(format!(
            "it has too many axes and operands for one dispatch: {:?}",
            work.shape
        )));
    }
    bindings.extend((!rest.is_empty()).then_some(Binding { number: TABLE, resource: Resource::Table(rest) }));
    let rows = launch.workgroups.div_ceil(limits.grid[0].into());
    Ok(Dispatch {
        pipeline: PipelineKey {
            shader: launch.shader,
            constants: constants(common).into(),
            texel_format: if let Role::Texels { format, .. } = work.operands[0].role {
                Some(format)
            } else {
                None
            },
            subgroup_size: 0,
        },
        push: bytemuck::cast_slice(&parameters).to_vec(),
        bindings,
        grid: [launch.workgroups.div_ceil(rows) as u32, rows as u32, 1],
        arithmetic: space.arithmetic(),
    })
}
