//! Makes a module reach its storage buffers by device addresses, which follow its own push constants.
//!
//! NVIDIA's driver checks the bounds of every access through a descriptor, and has no bounds for an address.

use rspirv::dr::{Instruction, Module, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{AddressingModel, BuiltIn, Capability, Decoration, MemoryAccess, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::error::{Error, Result, refuse};
use super::template::decorations;

const BOUND: Operand = Operand::StorageClass(StorageClass::StorageBuffer);
const PUSHED: Operand = Operand::StorageClass(StorageClass::PushConstant);

/// Eight bytes of push constants that stand for part of a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pushed {
    /// The device address at which the range of this binding starts.
    Address(u32),
    /// The whole words in that range.
    Words(u32),
}

/// A module's types, constants and variables, to which more can be added.
struct Globals {
    list: Vec<Instruction>,
    bound: Word,
}

impl Globals {
    fn get(&self, id: Word) -> Result<&Instruction> {
        let found = self.list.iter().find(|global| global.result_id == Some(id));
        found.ok_or_else(|| Error(format!("%{id} is not declared")))
    }

    fn fresh_id(&mut self) -> Word {
        self.bound += 1;
        self.bound - 1
    }

    /// Declares a type or a constant, unless the module has it.
    fn declare(&mut self, opcode: Op, kind: Option<Word>, operands: Vec<Operand>) -> Word {
        let is_same = |global: &&Instruction| {
            (global.class.opcode, global.result_type, &global.operands) == (opcode, kind, &operands)
        };
        if let Some(id) = self.list.iter().find(is_same).and_then(|global| global.result_id) {
            return id;
        }
        let id = self.fresh_id();
        self.list.push(Instruction::new(opcode, kind, Some(id), operands));
        id
    }

    fn pointee(&self, pointer_type: Option<Word>) -> Result<Word> {
        Ok(self.get(pointer_type.unwrap_or_default())?.operands[1].unwrap_id_ref())
    }

    /// The bytes of a scalar or of a vector, which an access is aligned to.
    fn bytes(&self, kind: Word) -> Result<u32> {
        let declaration = self.get(kind)?;
        match (declaration.class.opcode, &declaration.operands[..]) {
            (Op::TypeVector, &[IdRef(element), LiteralBit32(length @ (2 | 4))]) => {
                Ok(self.bytes(element)? * length)
            }
            (Op::TypeInt | Op::TypeFloat, &[LiteralBit32(bits), ..]) => Ok(bits / 8),
            _ => refuse!("a buffer that is reached by address must hold scalars, or vectors of 2 or 4"),
        }
    }
}

/// The block of push constants, and the members that it gains.
struct PushBlock {
    variable: Word,
    block_type: Word,
    own_members: u32,
    /// The types `uint` and `uvec2`, and a pointer to the latter in the block.
    word: Word,
    pair: Word,
    pair_pointer: Word,
    added: Vec<Pushed>,
}

impl PushBlock {
    fn new(globals: &mut Globals) -> Result<Self> {
        let is_block =
            |global: &&Instruction| global.class.opcode == Op::Variable && global.operands[0] == PUSHED;
        let Some(variable) = globals.list.iter().find(is_block).cloned() else {
            refuse!("a shader that is to use addresses must declare push constants")
        };
        let block_type = globals.pointee(variable.result_type)?;
        let own_members = globals.get(block_type)?.operands.len() as u32;
        let word = globals.declare(Op::TypeInt, None, vec![LiteralBit32(32), LiteralBit32(0)]);
        let pair = globals.declare(Op::TypeVector, None, vec![IdRef(word), LiteralBit32(2)]);
        // These two depend on nothing else, and must come before the block's type.
        globals.list.sort_by_key(|global| {
            [word, pair].iter().position(|&id| global.result_id == Some(id)).unwrap_or(2)
        });
        let pair_pointer = globals.declare(Op::TypePointer, None, vec![PUSHED, IdRef(pair)]);
        let variable = variable.result_id.unwrap_or_default();
        Ok(Self { variable, block_type, own_members, word, pair, pair_pointer, added: Vec::new() })
    }

    /// Appends a load of a member to `code`.
    fn load(&mut self, member: Pushed, globals: &mut Globals, code: &mut Vec<Instruction>) -> Operand {
        let index = self.added.iter().position(|&added| added == member).unwrap_or_else(|| {
            self.added.push(member);
            self.added.len() - 1
        });
        let index = globals.declare(
            Op::Constant,
            Some(self.word),
            vec![LiteralBit32(self.own_members + index as u32)],
        );
        let (place, value) = (globals.fresh_id(), globals.fresh_id());
        let path = vec![IdRef(self.variable), IdRef(index)];
        code.push(Instruction::new(Op::AccessChain, Some(self.pair_pointer), Some(place), path));
        code.push(Instruction::new(Op::Load, Some(self.pair), Some(value), vec![IdRef(place)]));
        IdRef(value)
    }

    fn add_members(&self, module: &mut Module, first_offset: u32) {
        for block in
            module.types_global_values.iter_mut().filter(|global| global.result_id == Some(self.block_type))
        {
            block.operands.extend(self.added.iter().map(|_| IdRef(self.pair)));
        }
        for index in 0..self.added.len() as u32 {
            let (member, offset) =
                (LiteralBit32(self.own_members + index), LiteralBit32(first_offset + 8 * index));
            let operands = vec![IdRef(self.block_type), member, Decoration::Offset.into(), offset];
            module.annotations.push(Instruction::new(Op::MemberDecorate, None, None, operands));
        }
    }
}

/// The variable `gl_LocalInvocationIndex`, which is declared if the module lacks it.
fn invocation_index(module: &mut Module, globals: &mut Globals, word: Word) -> Word {
    let built_in = [Decoration::BuiltIn.into(), BuiltIn::LocalInvocationIndex.into()];
    if let Some(annotation) = module.annotations.iter().find(|one| one.operands[1..] == built_in) {
        return annotation.operands[0].unwrap_id_ref();
    }
    let pointer = globals.declare(Op::TypePointer, None, vec![StorageClass::Input.into(), IdRef(word)]);
    let variable = globals.fresh_id();
    let declaration = vec![StorageClass::Input.into()];
    globals.list.push(Instruction::new(Op::Variable, Some(pointer), Some(variable), declaration));
    let decoration = [&[IdRef(variable)], &built_in[..]].concat();
    module.annotations.push(Instruction::new(Op::Decorate, None, None, decoration));
    module.entry_points[0].operands.push(IdRef(variable));
    variable
}

/// The same address, with the top bit of the invocation's index added to each word. That bit is always zero.
fn disguise(
    address: Operand,
    invocation_index: Word,
    block: &PushBlock,
    globals: &mut Globals,
    code: &mut Vec<Instruction>,
) -> Operand {
    let top_bit = IdRef(globals.declare(Op::Constant, Some(block.word), vec![LiteralBit32(31)]));
    let mut compute = |opcode, kind, operands| {
        let id = globals.fresh_id();
        code.push(Instruction::new(opcode, Some(kind), Some(id), operands));
        IdRef(id)
    };
    let index = compute(Op::Load, block.word, vec![IdRef(invocation_index)]);
    let zero = compute(Op::ShiftRightLogical, block.word, vec![index, top_bit]);
    let zeros = compute(Op::CompositeConstruct, block.pair, vec![zero.clone(), zero]);
    compute(Op::IAdd, block.pair, vec![address, zeros])
}

/// Gives what the module now expects in its push constants, from `first_offset` on.
pub fn use_addresses(module: &mut Module, first_offset: u32, disguises: bool) -> Result<Vec<Pushed>> {
    let bound = module.header.as_ref().map_or(0, |header| header.bound);
    let mut globals = Globals { list: std::mem::take(&mut module.types_global_values), bound };
    let is_buffer =
        |&(id, _): &(Word, u32)| globals.get(id).is_ok_and(|variable| variable.operands[0] == BOUND);
    let buffers: FxHashMap<Word, u32> = decorations(module, Decoration::Binding).filter(is_buffer).collect();
    let mut block = PushBlock::new(&mut globals)?;
    let disguising_index = disguises.then(|| invocation_index(module, &mut globals, block.word));

    let mut alignments = FxHashMap::default();
    for code in module
        .functions
        .iter_mut()
        .flat_map(|function| &mut function.blocks)
        .map(|block| &mut block.instructions)
    {
        for mut instruction in std::mem::take(code) {
            let subject = instruction.operands.first().and_then(Operand::id_ref_any).unwrap_or_default();
            match (instruction.class.opcode, buffers.get(&subject), alignments.get(&Some(subject))) {
                (Op::AccessChain, Some(&binding), _) => {
                    let mut address = block.load(Pushed::Address(binding), &mut globals, code);
                    if let Some(index) = disguising_index {
                        address = disguise(address, index, &block, &mut globals, code);
                    }
                    let (pointer, kind) = (globals.fresh_id(), globals.get(subject)?.result_type);
                    code.push(Instruction::new(Op::Bitcast, kind, Some(pointer), vec![address]));
                    instruction.operands[0] = IdRef(pointer);
                    alignments.insert(
                        instruction.result_id,
                        globals.bytes(globals.pointee(instruction.result_type)?)?,
                    );
                }
                // This counts words, so only a buffer of words may be asked for its length.
                (Op::ArrayLength, Some(&binding), _) => {
                    let operands =
                        vec![block.load(Pushed::Words(binding), &mut globals, code), LiteralBit32(0)];
                    instruction = Instruction::new(
                        Op::CompositeExtract,
                        instruction.result_type,
                        instruction.result_id,
                        operands,
                    );
                }
                (Op::Load | Op::Store, _, Some(&bytes)) => {
                    instruction.operands.extend([MemoryAccess::ALIGNED.into(), LiteralBit32(bytes)])
                }
                _ => {}
            }
            code.push(instruction);
        }
    }

    let is_gone = |id: Option<Word>| id.is_some_and(|id| buffers.contains_key(&id));
    module.annotations.retain(|annotation| !is_gone(annotation.operands[0].id_ref_any()));
    module.types_global_values =
        globals.list.into_iter().filter(|global| !is_gone(global.result_id)).collect();
    module.header.iter_mut().for_each(|header| header.bound = globals.bound);
    block.add_members(module, first_offset);
    declare_addressing(module);
    Ok(block.added)
}

fn declare_addressing(module: &mut Module) {
    for class in module.types_global_values.iter_mut().filter_map(|global| global.operands.first_mut()) {
        if *class == BOUND {
            *class = StorageClass::PhysicalStorageBuffer.into();
        }
    }
    let declare = |opcode, operand| Instruction::new(opcode, None, None, vec![operand]);
    module.capabilities.push(declare(Op::Capability, Capability::PhysicalStorageBufferAddresses.into()));
    // Without it, not even a pointer to a 16-bit type may come of a cast.
    if module.capabilities.contains(&declare(Op::Capability, Capability::StorageBuffer16BitAccess.into())) {
        module.capabilities.push(declare(Op::Capability, Capability::Int16.into()));
    }
    module.extensions.push(declare(Op::Extension, "SPV_KHR_physical_storage_buffer".into()));
    module
        .memory_model
        .iter_mut()
        .for_each(|model| model.operands[0] = AddressingModel::PhysicalStorageBuffer64.into());
}
