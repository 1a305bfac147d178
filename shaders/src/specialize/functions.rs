//! Copies each function once for each set of constant arguments that it is called with.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Block, Function, Instruction, Operand};
use rspirv::spirv::{Op, Word};

use super::constants::Constants;
use super::walk::Walk;

/// What a call becomes.
#[derive(Clone, Copy)]
pub enum Callee {
    Function(Word),
    /// Nothing is left of it but this constant, if it returns one.
    Folded(Option<Word>),
}

pub struct Functions<'a> {
    originals: HashMap<Word, &'a Function>,
    callees: HashMap<(Word, Vec<Option<Word>>), Callee>,
    pub constants: Constants,
    pub copies: Vec<Function>,
}

/// The variables that `blocks` store to.
pub fn stored(blocks: &[Block]) -> impl Iterator<Item = Word> {
    let stores =
        blocks.iter().flat_map(|block| &block.instructions).filter(|one| one.class.opcode == Op::Store);
    stores.filter_map(|store| store.operands[0].id_ref_any())
}

/// Drops the local variables that nothing reads any more.
fn drop_unread(blocks: &mut [Block]) {
    let is = |instruction: &Instruction, opcode| instruction.class.opcode == opcode;
    let mut unread: HashSet<Word> = blocks[0]
        .instructions
        .iter()
        .filter(|one| is(one, Op::Variable))
        .filter_map(|one| one.result_id)
        .collect();
    for instruction in blocks.iter().flat_map(|block| &block.instructions) {
        let read = instruction.operands.iter().skip(is(instruction, Op::Store).into());
        read.filter_map(Operand::id_ref_any).for_each(|id| _ = unread.remove(&id));
    }
    let subject =
        |one: &Instruction| if is(one, Op::Store) { one.operands[0].id_ref_any() } else { one.result_id };
    blocks.iter_mut().for_each(|block| {
        block.instructions.retain(|one| subject(one).is_none_or(|id| !unread.contains(&id)))
    });
}

impl<'a> Functions<'a> {
    pub fn new(originals: &'a [Function], constants: Constants) -> Self {
        let originals =
            originals.iter().filter_map(|function| Some((function.def_id()?, function))).collect();
        Self { originals, callees: HashMap::new(), constants, copies: Vec::new() }
    }

    /// For each parameter of a function, whether it is stored to.
    pub fn written(&self, function: Word) -> Vec<bool> {
        let Function { parameters, blocks, .. } = self.originals[&function];
        parameters.iter().map(|parameter| stored(blocks).any(|id| Some(id) == parameter.result_id)).collect()
    }

    /// `arguments` has the constant that each parameter points to, where that is known.
    pub fn callee(&mut self, function: Word, arguments: Vec<Option<Word>>) -> Option<Callee> {
        let key = (function, arguments);
        if let Some(&callee) = self.callees.get(&key) {
            return Some(callee);
        }
        let id = self.constants.fresh_id();
        let copy = self.copy(function, &key.1, id)?;
        let returned = |instruction: &Instruction| instruction.operands.first().and_then(Operand::id_ref_any);
        let callee = match &copy.blocks[0].instructions[..] {
            [only]
                if copy.blocks.len() == 1
                    && returned(only).is_none_or(|id| self.constants.value(id).is_some()) =>
            {
                Callee::Folded(returned(only))
            }
            _ => {
                self.copies.push(copy);
                Callee::Function(id)
            }
        };
        Some(*self.callees.entry(key).or_insert(callee))
    }

    pub fn copy(&mut self, function: Word, arguments: &[Option<Word>], id: Word) -> Option<Function> {
        let original = *self.originals.get(&function)?;
        let (parameters, mut blocks) = Walk::function(self, original, arguments)?;
        drop_unread(&mut blocks);
        let def = Some(Instruction { result_id: Some(id), ..original.def.clone()? });
        Some(Function { def, end: original.end.clone(), parameters, blocks })
    }
}
