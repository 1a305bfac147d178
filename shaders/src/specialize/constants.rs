//! The 32-bit integer and boolean constants of a module, and arithmetic on them.

use std::collections::HashMap;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, GlslStd450Op, Op, Word};

#[derive(Default)]
pub struct Constants {
    /// Whether each of the types that are folded is the boolean one.
    types: HashMap<Word, bool>,
    values: HashMap<Word, u32>,
    ids: HashMap<(Word, u32), Word>,
    /// The module's types, constants and variables.
    pub globals: Vec<Instruction>,
    /// The next id that is free.
    pub bound: Word,
}

impl Constants {
    /// Takes over a module's globals, and fixes the specialization constant with the id N at `specialization[N]`.
    pub fn new(module: &mut Module, specialization: &[u32]) -> Option<Self> {
        let mut given = HashMap::new();
        for annotation in &module.annotations {
            if let [
                Operand::IdRef(id),
                Operand::Decoration(Decoration::SpecId),
                Operand::LiteralBit32(index),
            ] = annotation.operands[..]
            {
                given.insert(id, *specialization.get(index as usize)?);
            }
        }
        let mut constants = Self { bound: module.header.as_ref()?.bound, ..Self::default() };
        for global in std::mem::take(&mut module.types_global_values) {
            let (id, opcode) = (global.result_id?, global.class.opcode);
            if opcode == Op::TypeBool
                || opcode == Op::TypeInt && global.operands[0] == Operand::LiteralBit32(32)
            {
                constants.types.insert(id, opcode == Op::TypeBool);
            }
            let value = match (opcode, &global.operands[..]) {
                (Op::Constant, &[Operand::LiteralBit32(value)]) => Some(value),
                (Op::ConstantTrue | Op::ConstantFalse, _) => Some((opcode == Op::ConstantTrue).into()),
                (Op::SpecConstant, _) => given.get(&id).copied(),
                (Op::SpecConstantOp, [Operand::LiteralSpecConstantOpInteger(op), operands @ ..]) => {
                    constants.evaluate(*op, operands)
                }
                _ => None,
            };
            match global.result_type.filter(|kind| constants.types.contains_key(kind)).zip(value) {
                Some((kind, value)) => constants.declare(id, kind, value),
                None if opcode == Op::SpecConstantComposite
                    && global.operands.iter().all(|part| {
                        constants.evaluate(Op::Bitcast, std::slice::from_ref(part)).is_some()
                    }) =>
                {
                    constants.globals.push(Instruction::new(
                        Op::ConstantComposite,
                        global.result_type,
                        Some(id),
                        global.operands,
                    ));
                }
                None => constants.globals.push(global),
            }
        }
        Some(constants)
    }

    pub fn fresh_id(&mut self) -> Word {
        self.bound += 1;
        self.bound - 1
    }

    pub fn value(&self, id: Word) -> Option<u32> {
        self.values.get(&id).copied()
    }

    fn declare(&mut self, id: Word, kind: Word, value: u32) {
        let (opcode, operands) = match self.types[&kind] {
            true => (if value != 0 { Op::ConstantTrue } else { Op::ConstantFalse }, Vec::new()),
            false => (Op::Constant, vec![Operand::LiteralBit32(value)]),
        };
        self.globals.push(Instruction::new(opcode, Some(kind), Some(id), operands));
        self.values.insert(id, value);
        self.ids.entry((kind, value)).or_insert(id);
    }

    /// The id of a constant or of an operand that an instruction's result is equal to.
    pub fn fold(&mut self, instruction: &Instruction) -> Option<Word> {
        use Operand::IdRef;
        let (opcode, kind) = (instruction.class.opcode, instruction.result_type?);
        match (opcode, &instruction.operands[..]) {
            (Op::Select, &[IdRef(condition), IdRef(a), IdRef(b)]) => {
                Some(if self.value(condition)? != 0 { a } else { b })
            }
            (Op::LogicalAnd | Op::LogicalOr, &[IdRef(a), IdRef(b)]) => {
                let (constant, other) = if self.value(a).is_some() { (a, b) } else { (b, a) };
                let decides = (self.value(constant)? != 0) == (opcode == Op::LogicalOr);
                Some(if decides { constant } else { other })
            }
            (_, operands) => {
                let value = self.evaluate(opcode, operands).filter(|_| self.types.contains_key(&kind))?;
                if !self.ids.contains_key(&(kind, value)) {
                    let id = self.fresh_id();
                    self.declare(id, kind, value);
                }
                Some(self.ids[&(kind, value)])
            }
        }
    }

    fn evaluate(&self, opcode: Op, operands: &[Operand]) -> Option<u32> {
        let operand = |index: usize| self.value(operands.get(index)?.id_ref_any()?);
        if let [_, Operand::LiteralExtInstInteger(function), ..] = *operands {
            return match GlslStd450Op::from_u32(function)? {
                GlslStd450Op::UMin => Some(operand(2)?.min(operand(3)?)),
                GlslStd450Op::UMax => Some(operand(2)?.max(operand(3)?)),
                _ => None,
            };
        }
        let (a, b) = (operand(0)?, operand(1));
        Some(match opcode {
            Op::Bitcast => a,
            Op::Not => !a,
            Op::LogicalNot => (a == 0).into(),
            Op::Select => operand(if a != 0 { 1 } else { 2 })?,
            Op::IAdd => a.wrapping_add(b?),
            Op::ISub => a.wrapping_sub(b?),
            Op::IMul => a.wrapping_mul(b?),
            Op::UDiv => a.checked_div(b?)?,
            Op::UMod => a.checked_rem(b?)?,
            Op::ShiftLeftLogical => a.checked_shl(b?)?,
            Op::ShiftRightLogical => a.checked_shr(b?)?,
            Op::BitwiseAnd | Op::LogicalAnd => a & b?,
            Op::BitwiseOr | Op::LogicalOr => a | b?,
            Op::IEqual => (a == b?).into(),
            Op::INotEqual => (a != b?).into(),
            Op::ULessThan => (a < b?).into(),
            Op::ULessThanEqual => (a <= b?).into(),
            Op::UGreaterThan => (a > b?).into(),
            Op::UGreaterThanEqual => (a >= b?).into(),
            _ => return None,
        })
    }
}
