//! Expressions as data.

use vkreduce_api::Type;
use vkreduce_shaders::expression::{Function, Instruction};
use vkreduce_tensor::Number;

/// How many arguments a function takes.
pub fn arity(function: Function) -> usize {
    use Function::*;
    match function {
        Operand | Given | Literal | Parameter => 0,
        Lookup | Cast | Negate | Abs | Sign | Floor | Ceil | Round | Sqrt | Exp | ExpMinusOne | Log
        | LogOnePlus | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh
        | Erf | Sigmoid | NormalCdf | IsNan | Not => 1,
        Equal | Less | LessOrEqual | Add | Subtract | Multiply | Divide | Power | Min | Max | Remainder
        | Modulo | And | Or | Xor | ShiftLeft | ShiftRight | At => 2,
        Offset | Select => 3,
    }
}

/// A number as a register holds it: an integer in 64 bits, and a float16 or bfloat16 as a float32.
pub fn bits_of(number: Number, dtype: Type) -> u64 {
    match dtype {
        Type::Float64 => number.real().to_bits(),
        _ if dtype.is_float() => (number.real() as f32).to_bits().into(),
        _ => number.integer() as u64,
    }
}

/// Instructions that each use only earlier ones. The last gives the result. Inputs are numbered from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expression(pub Vec<Instruction>);

impl Expression {
    /// The element of one input.
    pub fn input(number: usize, dtype: Type) -> Self {
        Self(vec![Instruction::leaf(Function::Operand, dtype, number as u64)])
    }

    /// What the family has computed.
    pub fn given(dtype: Type) -> Self {
        Self(vec![Instruction::leaf(Function::Given, dtype, 0)])
    }

    /// Appends an instruction unless an equal one is there, and gives its number. Past 255 that wraps, but no expression
    /// of such a length is kept.
    pub fn add(&mut self, instruction: Instruction) -> u8 {
        let found = self.0.iter().position(|other| *other == instruction);
        found.unwrap_or_else(|| {
            self.0.push(instruction);
            self.0.len() - 1
        }) as u8
    }

    /// Appends `function` of earlier results.
    pub fn apply(&mut self, function: Function, dtype: Type, arguments: &[u8]) -> u8 {
        let arguments = std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
        self.add(Instruction { function, dtype, arguments, immediate: 0 })
    }

    /// Appends all of `other`, and gives the number of its result. `place` appends each instruction, or something in its
    /// stead.
    pub fn inline(&mut self, other: &Self, mut place: impl FnMut(&mut Self, Instruction) -> u8) -> u8 {
        let mut numbers: Vec<u8> = Vec::new();
        for &(mut instruction) in &other.0 {
            for argument in &mut instruction.arguments[..arity(instruction.function)] {
                *argument = numbers[usize::from(*argument)];
            }
            numbers.push(place(self, instruction));
        }
        numbers.last().copied().unwrap_or(0)
    }

    /// Makes the instruction `result` the last, which it is not if it was there already.
    pub fn ending_with(mut self, result: u8) -> Self {
        if usize::from(result) + 1 != self.0.len() {
            self.0.push(self.0[usize::from(result)]);
        }
        self
    }

    /// Whether it gives one input, a number or what the family has computed, as that is.
    pub fn computes_nothing(&self) -> bool {
        self.0.len() == 1
    }

    /// Whether any instruction computes this function.
    pub fn has(&self, function: Function) -> bool {
        self.0.iter().any(|instruction| instruction.function == function)
    }

    /// Whether it looks elements up in this input, which then has no element of its own at each position.
    pub fn has_table(&self, input: usize) -> bool {
        self.0.iter().any(|one| one.function == Function::Lookup && one.immediate == input as u64)
    }

    /// Whether anything in it is a float64.
    pub fn has_float64(&self) -> bool {
        self.0.iter().any(|instruction| instruction.dtype == Type::Float64)
    }
}
