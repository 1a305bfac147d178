//! Makes a module of the code that was recorded, with only the globals that it uses, numbered anew from 1.

use rspirv::dr::{Function, Instruction, Module, ModuleHeader, Operand, Operand::IdRef};
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, FunctionControl, GlslStd450Op, ImageFormat, Op,
    StorageClass, Word,
};
use rustc_hash::FxHashMap;

use super::blocks::blocks_of;
use super::code::Definition;
use super::error::{Result, refuse};
use super::machine::Machine;
use super::opcodes::Usage;
use super::target::{Contraction, SpecialValues, Target, TexelFormat};
use super::types::Kind;

/// Gives out the new ids, and declares each type, constant and variable when it is first met.
struct Globals<'a> {
    machine: &'a Machine<'a>,
    target: &'a Target,
    stored: FxHashMap<Word, &'a Instruction>,
    new_ids: FxHashMap<Word, Word>,
    declared: Vec<Instruction>,
}

impl Globals<'_> {
    fn id(&mut self, old: Word) -> Word {
        if let Some(&id) = self.new_ids.get(&old) {
            return id;
        }
        let id = self.new_ids.len() as Word + 1;
        self.new_ids.insert(old, id);
        if let Some(mut declaration) = self.declaration(old) {
            self.renumber(&mut declaration);
            self.declared.push(declaration);
        }
        id
    }

    fn renumber(&mut self, instruction: &mut Instruction) {
        let operands = instruction.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in instruction.result_type.iter_mut().chain(operands).chain(&mut instruction.result_id) {
            *id = self.id(*id);
        }
    }

    /// `None` for an id that is not a global.
    fn declaration(&self, id: Word) -> Option<Instruction> {
        if let Some(&Definition::Constant { scalar_type, bits }) = self.machine.code.definition(id) {
            let (opcode, operands) = match self.machine.types.kind(scalar_type) {
                Kind::Bool => (if bits != 0 { Op::ConstantTrue } else { Op::ConstantFalse }, Vec::new()),
                // What a variable holds before it is written.
                Kind::Matrix => (Op::ConstantNull, Vec::new()),
                Kind::Integer { bits: 64 } | Kind::Float { bits: 64 } => {
                    (Op::Constant, vec![Operand::LiteralBit64(bits)])
                }
                _ => (Op::Constant, vec![Operand::LiteralBit32(bits as u32)]),
            };
            return Some(Instruction::new(opcode, Some(scalar_type), Some(id), operands));
        }
        let mut declaration = (*self.stored.get(&id)?).clone();
        match (declaration.class.opcode, &mut declaration.operands[..], self.target.texel_format) {
            (Op::TypeArray, [_, IdRef(length)], _) => *length = self.machine.scalar_of(*length).ok()?,
            (Op::TypeCooperativeMatrixKHR, [_, constants @ ..], _) => {
                for id in constants.iter_mut().filter_map(Operand::id_ref_any_mut) {
                    *id = self.machine.scalar_of(*id).ok()?;
                }
            }
            (Op::TypeImage, [.., Operand::ImageFormat(format)], Some(texels))
                if *format != ImageFormat::Unknown =>
            {
                *format = match texels {
                    TexelFormat::Rgba32f => ImageFormat::Rgba32f,
                    TexelFormat::Rgba16f => ImageFormat::Rgba16f,
                    TexelFormat::Rgba8 => ImageFormat::Rgba8,
                    TexelFormat::R32f => ImageFormat::R32f,
                    TexelFormat::R16f => ImageFormat::R16f,
                    TexelFormat::R8 => ImageFormat::R8,
                    TexelFormat::R11fG11fB10f => ImageFormat::R11fG11fB10f,
                }
            }
            _ => {}
        }
        Some(declaration)
    }

    /// The stored module's instructions that are about an id which is still there.
    fn about_survivors(&mut self, instructions: &[Instruction]) -> Vec<Instruction> {
        let survives = |instruction: &&Instruction| {
            let subject = instruction.result_id.or(instruction.operands[0].id_ref_any());
            subject.is_some_and(|id| self.new_ids.contains_key(&id))
        };
        let mut kept: Vec<_> = instructions.iter().filter(survives).cloned().collect();
        kept.iter_mut().for_each(|instruction| self.renumber(instruction));
        kept
    }
}

fn is_float_arithmetic(instruction: &Instruction) -> bool {
    match instruction.class.opcode {
        Op::ExtInst => instruction.operands[1] == Operand::LiteralExtInstInteger(GlslStd450Op::Fma as u32),
        opcode => [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv].contains(&opcode),
    }
}

/// The declared size, or the specialized one where the shader has `local_size_x_id`.
fn workgroup_size(machine: &Machine) -> Result<Vec<Operand>> {
    let module = &machine.template.module;
    let built_in = module
        .annotations
        .iter()
        .find(|annotation| annotation.operands.contains(&BuiltIn::WorkgroupSize.into()));
    if let Some(annotation) = built_in {
        let extents = machine.scalars_of(annotation.operands[0].unwrap_id_ref())?.iter();
        return Ok(extents
            .map(|&id| Operand::LiteralBit32(machine.code.bits(id).unwrap_or(1) as u32))
            .collect());
    }
    match &module.execution_modes[..] {
        [mode] if mode.operands[1] == ExecutionMode::LocalSize.into() => Ok(mode.operands[2..].to_vec()),
        _ => refuse!("the only execution mode must be LocalSize"),
    }
}

fn has_type(module: &Module, opcodes: &[Op], bits: u32) -> bool {
    let matches = |global: &Instruction| {
        opcodes.contains(&global.class.opcode) && global.operands[0] == Operand::LiteralBit32(bits)
    };
    module.types_global_values.iter().any(matches)
}

/// Declares SignedZeroInfNanPreserve for each of these types that the module uses.
fn keep_special_values(module: &mut Module, main: &Operand, types: SpecialValues) {
    let mut widths = vec![(32, types.float32), (64, types.float64)];
    widths.retain(|&(bits, can_keep)| can_keep && has_type(module, &[Op::TypeFloat], bits));
    if widths.is_empty() {
        return;
    }
    let declare = |opcode, operands| Instruction::new(opcode, None, None, operands);
    module.capabilities.push(declare(Op::Capability, vec![Capability::SignedZeroInfNanPreserve.into()]));
    module.extensions.push(declare(Op::Extension, vec!["SPV_KHR_float_controls".into()]));
    for (bits, _) in widths {
        let mode =
            vec![main.clone(), ExecutionMode::SignedZeroInfNanPreserve.into(), Operand::LiteralBit32(bits)];
        module.execution_modes.push(declare(Op::ExecutionMode, mode));
    }
}

fn usage_of(module: &Module) -> Usage {
    let subgroup_built_ins = [
        BuiltIn::SubgroupId,
        BuiltIn::SubgroupLocalInvocationId,
        BuiltIn::SubgroupSize,
        BuiltIn::NumSubgroups,
    ]
    .map(Operand::BuiltIn);
    Usage {
        float64: has_type(module, &[Op::TypeFloat], 64),
        types_of_16_bits: has_type(module, &[Op::TypeInt, Op::TypeFloat], 16),
        subgroup_built_ins: (module.annotations.iter().flat_map(|annotation| &annotation.operands))
            .any(|operand| subgroup_built_ins.contains(operand)),
        shuffles: module.all_inst_iter().any(|one| one.class.opname.starts_with("GroupNonUniformShuffle")),
    }
}

/// The module of a machine that has run its shader.
pub fn module(machine: &Machine, target: &Target) -> Result<Module> {
    let (stored, code) = (&machine.template.module, &machine.code);
    let by_id = stored.types_global_values.iter().filter_map(|global| Some((global.result_id?, global)));
    let mut globals = Globals {
        machine,
        target,
        stored: by_id.collect(),
        new_ids: FxHashMap::default(),
        declared: Vec::new(),
    };
    let (entry_point, void) =
        (machine.template.entry_point, machine.template.functions[&machine.template.entry_point].return_type);
    let is_signature =
        |global: &&Instruction| global.class.opcode == Op::TypeFunction && global.operands == [IdRef(void)];
    let signature = stored.types_global_values.iter().find(is_signature).and_then(|global| global.result_id);
    let operands = vec![FunctionControl::NONE.into(), IdRef(signature.unwrap_or_default())];
    let mut main = Function {
        def: Some(Instruction::new(Op::Function, Some(void), Some(entry_point), operands)),
        end: Some(Instruction::new(Op::FunctionEnd, None, None, Vec::new())),
        parameters: Vec::new(),
        blocks: blocks_of(code),
    };
    let mut uncontracted = Vec::new();
    for instruction in main.all_inst_iter_mut() {
        let is_precise = instruction.result_id.is_some_and(|id| code.precise.contains(&id));
        globals.renumber(instruction);
        if is_float_arithmetic(instruction) && (is_precise || target.contraction == Contraction::Forbidden) {
            let operands =
                vec![IdRef(instruction.result_id.unwrap_or_default()), Decoration::NoContraction.into()];
            uncontracted.push(Instruction::new(Op::Decorate, None, None, operands));
        }
    }
    let variables_in = |class: StorageClass| {
        move |global: &Instruction| {
            global
                .result_id
                .filter(|_| global.class.opcode == Op::Variable && global.operands[0] == class.into())
        }
    };
    if target.addresses_at.is_some() {
        // The addresses join the block of push constants, whether or not the shader still reads its own part.
        for block in stored.types_global_values.iter().filter_map(variables_in(StorageClass::PushConstant)) {
            globals.id(block);
        }
    }

    let mut module = Module {
        ext_inst_imports: globals.about_survivors(&stored.ext_inst_imports),
        annotations: [globals.about_survivors(&stored.annotations), uncontracted].concat(),
        extensions: stored.extensions.clone(),
        memory_model: stored.memory_model.clone(),
        functions: vec![main],
        ..Module::default()
    };
    let main_id = IdRef(globals.id(entry_point));
    let mut entry = stored.entry_points[0].clone();
    entry.operands.truncate(3);
    entry.operands[1] = main_id.clone();
    entry.operands.extend(globals.declared.iter().filter_map(variables_in(StorageClass::Input)).map(IdRef));
    module.entry_points.push(entry);
    let size = [vec![main_id.clone(), ExecutionMode::LocalSize.into()], workgroup_size(machine)?].concat();
    module.execution_modes.push(Instruction::new(Op::ExecutionMode, None, None, size));
    let bound = globals.new_ids.len() as Word + 1;
    module.header = stored.header.clone().map(|header| ModuleHeader { bound, ..header });
    module.types_global_values = globals.declared;
    let usage = usage_of(&module);
    for capability in &stored.capabilities {
        if usage.needs(capability.operands[0].unwrap_capability())? {
            module.capabilities.push(capability.clone());
        }
    }
    // Every device has this capability. Whether it can store to such a format is the host's to ask.
    if matches!(target.texel_format, Some(TexelFormat::R16f | TexelFormat::R8 | TexelFormat::R11fG11fB10f)) {
        let operands = vec![Capability::StorageImageExtendedFormats.into()];
        module.capabilities.push(Instruction::new(Op::Capability, None, None, operands));
    }
    keep_special_values(&mut module, &main_id, target.special_values);
    Ok(module)
}
