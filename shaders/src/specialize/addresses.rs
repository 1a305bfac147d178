//! Makes a module reach its storage buffers by device addresses, which follow its push constants.
//!
//! NVIDIA's driver checks the bounds of every access through a descriptor, and has no bounds for an address.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{AddressingModel, Capability, Decoration, MemoryAccess, Op, StorageClass, Word};

use crate::interface::{Addresses, Push};

const BOUND: Operand = Operand::StorageClass(StorageClass::StorageBuffer);
const PUSHED: Operand = Operand::StorageClass(StorageClass::PushConstant);

/// The pairs of words in [`Addresses`].
const PAIRS: u32 = size_of::<Addresses>() as u32 / 8;

/// A module's types, constants and variables by their ids.
struct Globals(HashMap<Word, Instruction>);

impl Globals {
    fn operand(&self, id: Word, index: usize) -> Option<Word> {
        match *self.0.get(&id)?.operands.get(index)? {
            Operand::IdRef(word) | Operand::LiteralBit32(word) => Some(word),
            _ => None,
        }
    }

    /// The bytes of a scalar or vector type.
    fn bytes(&self, kind: Word) -> Option<u32> {
        match self.0.get(&kind)?.class.opcode {
            Op::TypeVector => Some(self.bytes(self.operand(kind, 0)?)? * self.operand(kind, 1)?),
            _ => Some(self.operand(kind, 0)? / 8),
        }
    }

    fn is_in(&self, id: Word, class: &Operand) -> bool {
        self.0.get(&id).is_some_and(|global| global.operands.first() == Some(class))
    }
}

/// The members that the block of push constants gains.
struct Pushed {
    block: Word,
    pair: Word,
    pointer: Word,
    /// For each, the constant that indexes it.
    indices: Vec<Word>,
}

fn define(
    bound: &mut Word,
    list: &mut Vec<Instruction>,
    op: Op,
    kind: Option<Word>,
    operands: Vec<Operand>,
) -> Word {
    list.push(Instruction::new(op, kind, Some(*bound), operands));
    *bound += 1;
    *bound - 1
}

impl Pushed {
    fn new(module: &mut Module, globals: &Globals) -> Option<Self> {
        let (list, bound) = (&mut module.types_global_values, &mut module.header.as_mut()?.bound);
        let variable =
            list.iter().find(|one| one.class.opcode == Op::Variable && one.operands[0] == PUSHED)?;
        let (block, members) = (variable.result_id?, globals.operand(variable.result_type?, 1)?);
        // The first member is a pair of words too.
        let (pair, first) = (globals.operand(members, 0)?, Push::FIELDS.len() as u32);
        let declared = list.iter_mut().find(|one| one.result_id == Some(members))?;
        declared.operands.extend((0..PAIRS).map(|_| Operand::IdRef(pair)));
        module.annotations.extend((0..PAIRS).map(|index| {
            let operands = vec![
                Operand::IdRef(members),
                Operand::LiteralBit32(first + index),
                Operand::Decoration(Decoration::Offset),
                Operand::LiteralBit32(size_of::<Push>() as u32 + 8 * index),
            ];
            Instruction::new(Op::MemberDecorate, None, None, operands)
        }));
        let pointer = define(bound, list, Op::TypePointer, None, vec![PUSHED, Operand::IdRef(pair)]);
        let word = globals.operand(pair, 0);
        let constant =
            |index| define(bound, list, Op::Constant, word, vec![Operand::LiteralBit32(first + index)]);
        Some(Self { block, pair, pointer, indices: (0..PAIRS).map(constant).collect() })
    }

    fn load(&self, bound: &mut Word, code: &mut Vec<Instruction>, index: u32) -> Operand {
        let path = [self.block, self.indices[index as usize]].map(Operand::IdRef).into();
        let place = define(bound, code, Op::AccessChain, Some(self.pointer), path);
        Operand::IdRef(define(bound, code, Op::Load, Some(self.pair), vec![Operand::IdRef(place)]))
    }
}

/// The binding of each variable that is a storage buffer.
fn bindings(module: &Module, globals: &Globals) -> HashMap<Word, u32> {
    let binding = |annotation: &Instruction| match annotation.operands[..] {
        [Operand::IdRef(id), Operand::Decoration(Decoration::Binding), Operand::LiteralBit32(binding)] => {
            globals.is_in(id, &BOUND).then_some((id, binding))
        }
        _ => None,
    };
    module.annotations.iter().filter_map(binding).collect()
}

pub fn use_addresses(module: &mut Module) -> Option<()> {
    let by_id = |global: &Instruction| Some((global.result_id?, global.clone()));
    let globals = Globals(module.types_global_values.iter().filter_map(by_id).collect());
    let (bindings, pushed) = (bindings(module, &globals), Pushed::new(module, &globals)?);
    let is_buffer = |id: Option<Word>| id.is_some_and(|id| bindings.contains_key(&id));

    let bound = &mut module.header.as_mut()?.bound;
    let mut alignments = HashMap::new();
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        let code = &mut block.instructions;
        for mut instruction in std::mem::take(code) {
            let subject = instruction.operands.first().and_then(Operand::id_ref_any).unwrap_or(0);
            match (instruction.class.opcode, bindings.get(&subject), alignments.get(&subject)) {
                (Op::AccessChain, Some(&binding), _) => {
                    let (address, kind) =
                        (pushed.load(bound, code, binding), globals.0[&subject].result_type);
                    instruction.operands[0] =
                        Operand::IdRef(define(bound, code, Op::Bitcast, kind, vec![address]));
                    let element = globals.operand(instruction.result_type?, 1)?;
                    alignments.insert(instruction.result_id?, globals.bytes(element)?);
                }
                // Only the input is asked for its length.
                (Op::ArrayLength, ..) => {
                    let (kind, id) = (instruction.result_type, instruction.result_id);
                    let operands = vec![pushed.load(bound, code, PAIRS - 1), Operand::LiteralBit32(0)];
                    instruction = Instruction::new(Op::CompositeExtract, kind, id, operands);
                }
                (Op::Load | Op::Store, _, Some(&bytes)) => instruction
                    .operands
                    .extend([Operand::MemoryAccess(MemoryAccess::ALIGNED), Operand::LiteralBit32(bytes)]),
                _ => {}
            }
            code.push(instruction);
        }
    }

    module.annotations.retain(|annotation| !is_buffer(annotation.operands[0].id_ref_any()));
    module.types_global_values.retain(|global| !is_buffer(global.result_id));
    for class in module.types_global_values.iter_mut().filter_map(|global| global.operands.first_mut()) {
        if *class == BOUND {
            *class = Operand::StorageClass(StorageClass::PhysicalStorageBuffer);
        }
    }
    let declare = |op, operand| Instruction::new(op, None, None, vec![operand]);
    module.capabilities.push(declare(Op::Capability, Capability::PhysicalStorageBufferAddresses.into()));
    // Without it, not even a pointer to a 16-bit type may come of a cast.
    if module.capabilities.contains(&declare(Op::Capability, Capability::StorageBuffer16BitAccess.into())) {
        module.capabilities.push(declare(Op::Capability, Capability::Int16.into()));
    }
    module.extensions.push(declare(Op::Extension, "SPV_KHR_physical_storage_buffer".into()));
    module.memory_model.as_mut()?.operands[0] = AddressingModel::PhysicalStorageBuffer64.into();
    Some(())
}
