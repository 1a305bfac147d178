//! An output image is written a texel at a time. Where no invocation has a texel's four channels (groups that do not
//! fall on packs, Hardmax over several axes), the result goes to scratch first, and a map copies it from there.

use vkreduce_api::{Layout, Operator, Result, Slot, Storage, Type, View};
use vkreduce_program::{Binding, Dispatch, Limits, MemoryId, Resource};

use super::space::Space;
use crate::expression::Function::{self, *};
use crate::expression::{Expression, Instruction, Operand, Role, Texel, Work};
use crate::reduce::problem::Problem;
use crate::signature::memory_of;
use crate::{Strided, map};

pub fn is_needed(problem: &Problem, space: &Space) -> bool {
    let output = problem.output();
    let vectors_are_texels = output.lone || output.storage == Storage::ImageR || space.vectors_are_packs();
    output.is_image() && output.elements() > 0 && !vectors_are_texels
}

/// The problem with a buffer as its output, and without its update.
pub fn into_a_buffer(problem: &Problem) -> Result<Problem> {
    let output = problem.output();
    let shape: Vec<i64> = output.shape.iter().map(|&extent| extent as i64).collect();
    // An update is added before the one rounding.
    let may_round_early = output.dtype == Type::Float16 && !problem.descriptor.update;
    let between = View::dense(if may_round_early { Type::Float16 } else { Type::Float32 }, &shape);
    let mut descriptor = problem.descriptor.clone().with(Slot::Output, between.with_layout(Layout::NC4HW4));
    descriptor.update = false;
    Problem::new(&descriptor)
}

/// Puts the buffer `moved` in scratch, from the byte `start` on.
pub fn move_to_scratch(bindings: &mut [Binding], moved: MemoryId, start: u64) {
    for binding in bindings {
        if let Resource::Buffer { memory, bytes, .. } = &mut binding.resource
            && *memory == moved
        {
            (*memory, *bytes) = (memory_of(Slot::Scratch), start + bytes.start..start + bytes.end);
        }
    }
}

/// Combines input 0 with what the image holds. Input 1 counts the channels, so that the padding after them stays 0.
fn update(operator: Operator, channels: u64) -> Expression {
    let (mut code, real) = (Expression::input(0, Type::Float32), Type::Float32);
    let mut leaf =
        |function: Function, dtype, immediate| code.add(Instruction::leaf(function, dtype, immediate));
    let (result, held, zero) = (0, leaf(Given, real, 0), leaf(Literal, real, 0));
    let (channel, channels) =
        (leaf(Function::Operand, Type::Int64, 1), leaf(Parameter, Type::Int64, channels));
    let combined = if operator == Operator::LogSumExp {
        let (high, low) = (code.apply(Max, real, &[result, held]), code.apply(Min, real, &[result, held]));
        // Equal infinities have no difference.
        let (are_equal, difference) =
            (code.apply(Equal, Type::Bool, &[high, low]), code.apply(Subtract, real, &[low, high]));
        let gap = code.apply(Select, real, &[are_equal, zero, difference]);
        let rest =
            [Exp, LogOnePlus].into_iter().fold(gap, |value, function| code.apply(function, real, &[value]));
        code.apply(Add, real, &[high, rest])
    } else {
        code.apply(Add, real, &[result, held])
    };
    let exists = code.apply(Less, Type::Bool, &[channel, channels]);
    code.apply(Select, real, &[exists, combined, zero]);
    code
}

/// The copy of a buffer of `dtype`, in scratch from the byte `start` on, to the problem's image.
pub fn copy(problem: &Problem, dtype: Type, start: u64, limits: &Limits) -> Result<Vec<Dispatch>> {
    let image = problem.output();
    let [batch, channels, height, width] = [0, 1, 2, 3].map(|axis| image.shape[axis]);
    let shape = [batch, channels.div_ceil(4), height, width, 4];
    let view = |strides: [i64; 5]| Strided::new(shape.into_iter().zip(strides), 0);
    let strides = [image.strides[0], image.pack_stride.unwrap_or(0), image.strides[2], image.strides[3], 1];
    let texels = Strided { offset: image.offset as i64, ..view(strides) };
    let texel = Texel { channels: 4, ..Texel::default() };
    let role = Role::Texels { width: image.texels[0], format: image.texel_format(), texel };
    let mut work = Work {
        shape: shape.to_vec(),
        operands: vec![
            Operand::new(image.value_type(), texels, role),
            Operand::new(dtype, Strided::dense(&shape), Role::Elements),
        ],
        expression: Expression::input(0, dtype),
    };
    if problem.descriptor.update {
        work.operands.push(Operand::new(Type::Int64, view([0, 4, 0, 0, 1]), Role::Counter));
        work.expression = update(problem.operator, channels);
    }
    let mut dispatches = map::plan(&work, limits, &map::Tuning::STANDARD)?;
    for dispatch in &mut dispatches {
        move_to_scratch(&mut dispatch.bindings, MemoryId(1), start);
        for binding in &mut dispatch.bindings {
            if let Resource::Image { memory, .. } = &mut binding.resource {
                *memory = memory_of(Slot::Output);
            }
        }
    }
    Ok(dispatches)
}
