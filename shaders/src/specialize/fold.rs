//! Arithmetic on scalars: done here where the operands allow it, and recorded otherwise.

use rspirv::dr::Operand;
use rspirv::spirv::{GlslStd450Op, Op, Word};

use super::code::{Code, Operation};
use super::types::{Kind, Types};

/// What is done to some scalars.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Core(Op),
    /// Of the instruction set GLSL.std.450, which has this id.
    Glsl(Word, GlslStd450Op),
}

impl Function {
    pub fn operation(
        self,
        result_type: Option<Word>,
        operands: impl IntoIterator<Item = Operand>,
    ) -> Operation {
        let (opcode, mut all) = match self {
            Self::Core(opcode) => (opcode, Vec::new()),
            Self::Glsl(set, function) => {
                (Op::ExtInst, vec![Operand::IdRef(set), Operand::LiteralExtInstInteger(function as u32)])
            }
        };
        all.extend(operands);
        Operation { opcode, result_type, operands: all }
    }
}

pub struct Folder<'a> {
    pub code: &'a mut Code,
    pub types: &'a Types,
}

impl Folder<'_> {
    /// The id of `function` of `operands`.
    pub fn apply(&mut self, function: Function, result_type: Word, operands: &[Word]) -> Word {
        if let Some(bits) = self.evaluate(function, result_type, operands) {
            return self.code.constant(result_type, bits);
        }
        if let Function::Core(opcode) = function
            && let Some(id) = self.simplify(opcode, result_type, operands)
        {
            return id;
        }
        self.code
            .record_pure(function.operation(Some(result_type), operands.iter().map(|&id| Operand::IdRef(id))))
    }

    /// The result, if all the operands are constants of up to 32 bits and every device would agree on it.
    fn evaluate(&self, function: Function, result_type: Word, operands: &[Word]) -> Option<u64> {
        let is_word = |kind: Word| {
            matches!(
                self.types.kind(kind),
                Kind::Bool | Kind::Integer { bits: 32 } | Kind::Float { bits: 32 }
            )
        };
        let mut words = [0; 3];
        for (index, &operand) in operands.iter().enumerate() {
            *words.get_mut(index)? = self.code.bits(operand)? as u32;
            self.code.type_of(operand).filter(|&kind| is_word(kind))?;
        }
        let word = match function {
            _ if !is_word(result_type) => None,
            Function::Core(opcode) => on_integers(opcode, words).or_else(|| on_floats(opcode, words)),
            Function::Glsl(_, function) => of_glsl(function, words),
        };
        word.map(u64::from)
    }

    /// Something simpler that is equal to the result, whatever the operands that are not constant hold.
    fn simplify(&mut self, opcode: Op, result_type: Word, operands: &[Word]) -> Option<Word> {
        const ALL_ONES: u64 = u32::MAX as u64;
        let equal = match (opcode, operands) {
            (Op::Select, &[condition, yes, no]) => self.selected(condition, yes, no, result_type)?,
            (Op::Bitcast | Op::LogicalNot, &[operand]) => {
                let inner = self.code.operation(operand).filter(|inner| inner.opcode == opcode)?;
                inner.operands[0].id_ref_any()?
            }
            (_, &[left, right]) => {
                let commutes = matches!(
                    opcode,
                    Op::IAdd
                        | Op::IMul
                        | Op::BitwiseAnd
                        | Op::BitwiseOr
                        | Op::BitwiseXor
                        | Op::LogicalAnd
                        | Op::LogicalOr
                );
                let swapped = commutes && self.code.bits(left).is_some();
                let (other, constant) = if swapped { (right, left) } else { (left, right) };
                match (opcode, self.code.bits(constant)?) {
                    (Op::IAdd | Op::ISub | Op::BitwiseOr | Op::BitwiseXor | Op::LogicalOr, 0)
                    | (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic, 0)
                    | (Op::IMul | Op::UDiv | Op::LogicalAnd, 1)
                    | (Op::BitwiseAnd, ALL_ONES) => other,
                    (Op::IMul | Op::BitwiseAnd | Op::LogicalAnd, 0) | (Op::LogicalOr, 1) => constant,
                    // Not every driver knows these two, and a division is slow.
                    (Op::UDiv, divisor) if divisor.is_power_of_two() => {
                        self.with_constant(Op::ShiftRightLogical, result_type, other, divisor.ilog2().into())
                    }
                    (Op::UMod, divisor) if divisor.is_power_of_two() => {
                        self.with_constant(Op::BitwiseAnd, result_type, other, divisor - 1)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        // An integer instruction may change the signedness too.
        (self.code.type_of(equal) == Some(result_type)).then_some(equal)
    }

    fn with_constant(&mut self, opcode: Op, result_type: Word, left: Word, bits: u64) -> Word {
        let right = self.code.constant(result_type, bits);
        self.apply(Function::Core(opcode), result_type, &[left, right])
    }

    /// `condition ? yes : no`, if that needs no selection.
    pub fn selected(&mut self, condition: Word, yes: Word, no: Word, result_type: Word) -> Option<Word> {
        let is_boolean = *self.types.kind(result_type) == Kind::Bool;
        match (self.code.bits(condition), self.code.bits(yes), self.code.bits(no)) {
            _ if yes == no => Some(yes),
            (Some(bit), ..) => Some(if bit != 0 { yes } else { no }),
            (_, Some(1), Some(0)) if is_boolean => Some(condition),
            // These two are `condition && false` and `!condition || true`, as glslang spells them out.
            (_, Some(0), _) if no == condition => Some(yes),
            (_, Some(1), _) if no == condition => Some(condition),
            _ => None,
        }
    }
}

fn on_integers(opcode: Op, [a, b, _]: [u32; 3]) -> Option<u32> {
    let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
    Some(match opcode {
        Op::Bitcast => a,
        Op::Not => !a,
        Op::SNegate => a.wrapping_neg(),
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)?.cast_unsigned(),
        Op::ShiftLeftLogical => a.checked_shl(b)?,
        Op::ShiftRightLogical => a.checked_shr(b)?,
        Op::ShiftRightArithmetic => signed_a.checked_shr(b)?.cast_unsigned(),
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::BitCount => a.count_ones(),
        Op::LogicalNot => (a == 0).into(),
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        Op::ConvertUToF => (a as f32).to_bits(),
        Op::ConvertSToF => (signed_a as f32).to_bits(),
        _ => return None,
    })
}

/// Devices differ on subnormal numbers and on the bits of a NaN, so those are left to them.
fn on_floats(opcode: Op, [a, b, _]: [u32; 3]) -> Option<u32> {
    let agreed = |value: f32| (!value.is_nan() && !value.is_subnormal()).then_some(value);
    let (a, b) = (agreed(f32::from_bits(a))?, agreed(f32::from_bits(b))?);
    let real = |value: f32| agreed(value).map(f32::to_bits);
    match opcode {
        Op::FNegate => real(-a),
        Op::FAdd => real(a + b),
        Op::FSub => real(a - b),
        Op::FMul => real(a * b),
        Op::FDiv => real(a / b),
        Op::FOrdEqual => Some((a == b).into()),
        Op::FOrdNotEqual | Op::FUnordNotEqual => Some((a != b).into()),
        Op::FOrdLessThan => Some((a < b).into()),
        Op::FOrdLessThanEqual => Some((a <= b).into()),
        Op::FOrdGreaterThan => Some((a > b).into()),
        Op::FOrdGreaterThanEqual => Some((a >= b).into()),
        _ => None,
    }
}

fn of_glsl(function: GlslStd450Op, [a, b, c]: [u32; 3]) -> Option<u32> {
    let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
    Some(match function {
        GlslStd450Op::UMin => a.min(b),
        GlslStd450Op::UMax => a.max(b),
        GlslStd450Op::UClamp => a.max(b).min(c),
        GlslStd450Op::SMin => signed_a.min(signed_b).cast_unsigned(),
        GlslStd450Op::SMax => signed_a.max(signed_b).cast_unsigned(),
        GlslStd450Op::SClamp => signed_a.max(signed_b).min(c.cast_signed()).cast_unsigned(),
        // Both give -1 for 0.
        GlslStd450Op::FindUMsb => a.checked_ilog2().unwrap_or(u32::MAX),
        GlslStd450Op::FindILsb => (a & a.wrapping_neg()).checked_ilog2().unwrap_or(u32::MAX),
        _ => return None,
    })
}
