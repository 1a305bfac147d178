//! Makes a stored module into that of one pipeline: its specialization constants are fixed, what they decide is
//! folded away, and the loops marked `[[unroll]]` are unrolled.
//!
//! Drivers can do all that, but not dependably. NVIDIA's left some of the loops rolled, which put tiles in local
//! memory, and both it and Mesa's inline before they fold, which took seconds for one unrolled kernel.

mod addresses;
mod constants;
mod functions;
mod walk;

use constants::Constants;
use functions::Functions;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, GlslStd450Op, ImageFormat, Op};

use crate::interface::{ADDRESSED, Specialization};

/// The texel format of an output image. Vulkan's baseline has the module name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TexelFormat {
    Rgba32f,
    Rgba16f,
    Rgba8,
}

pub fn specialize(
    words: &[u32],
    specialization: &Specialization,
    texels: Option<TexelFormat>,
) -> Option<Vec<u32>> {
    let mut module = rspirv::dr::load_words(words).ok()?;
    let constants = Constants::new(&mut module, bytemuck::cast_slice(std::slice::from_ref(specialization)))?;
    let entry = module.entry_points.first()?.operands[1].id_ref_any()?;
    let mut functions = Functions::new(&module.functions, constants);
    let main = functions.copy(entry, &[], entry)?;
    let Functions { constants, mut copies, .. } = functions;
    copies.push(main);
    (module.functions, module.types_global_values, module.header.as_mut()?.bound) =
        (copies, constants.globals, constants.bound);

    // These refer to ids that are gone.
    let stale = [Decoration::SpecId, Decoration::RelaxedPrecision].map(Operand::Decoration);
    module
        .annotations
        .retain(|annotation| !annotation.operands.iter().any(|operand| stale.contains(operand)));
    forbid_contraction(&mut module);
    texels.inspect(|&format| set_texel_format(&mut module, format));
    if specialization.options & ADDRESSED != 0 {
        addresses::use_addresses(&mut module)?;
    }
    Some(module.assemble())
}

/// Marks all floating-point arithmetic NoContraction, as if every variable were `precise`. Compensated sums need
/// that, and so does batch invariance: a driver could otherwise fuse or reorder differently in each pipeline.
fn forbid_contraction(module: &mut Module) {
    let is_arithmetic = |instruction: &&Instruction| match instruction.class.opcode {
        Op::ExtInst => instruction.operands[1] == Operand::LiteralExtInstInteger(GlslStd450Op::Fma as u32),
        opcode => [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv].contains(&opcode),
    };
    let instructions = module.functions.iter().flat_map(|function| function.all_inst_iter());
    for id in instructions.filter(is_arithmetic).filter_map(|instruction| instruction.result_id) {
        let operands = vec![Operand::IdRef(id), Operand::Decoration(Decoration::NoContraction)];
        module.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
    }
}

fn set_texel_format(module: &mut Module, format: TexelFormat) {
    let operands = module.types_global_values.iter_mut().flat_map(|instruction| &mut instruction.operands);
    for declared in operands.filter(|operand| **operand == Operand::ImageFormat(ImageFormat::Rgba32f)) {
        *declared = Operand::ImageFormat(match format {
            TexelFormat::Rgba32f => ImageFormat::Rgba32f,
            TexelFormat::Rgba16f => ImageFormat::Rgba16f,
            TexelFormat::Rgba8 => ImageFormat::Rgba8,
        });
    }
}
