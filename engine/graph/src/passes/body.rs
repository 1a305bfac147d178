//! An expression and its inputs, put together from others.

use vkreduce_kernels::expression::{
    Expression, Function, Instruction, MOST_INSTRUCTIONS, MOST_OPERANDS, bits_of,
};

use crate::build::Target;
use crate::graph::{Graph, Tensor};

pub struct Body<'a> {
    graph: &'a Graph,
    expression: Expression,
    inputs: Vec<Tensor>,
    /// For each input, what reads it: `Operand`, `Lookup`, or for a factor `Given`.
    readers: Vec<Function>,
}

impl<'a> Body<'a> {
    /// `factors` are the first inputs, which no instruction reads.
    pub fn new(graph: &'a Graph, factors: &[Tensor]) -> Self {
        Self {
            graph,
            expression: Expression::default(),
            inputs: factors.to_vec(),
            readers: vec![Function::Given; factors.len()],
        }
    }

    /// Appends an expression of `inputs`, and gives the number of its result. `instead` is one of those inputs, and an earlier
    /// result that stands for it. Known numbers become part of the expression.
    pub fn append(&mut self, other: &Expression, inputs: &[Tensor], instead: Option<(usize, u8)>) -> u8 {
        self.expression.inline(other, |expression, instruction| {
            let (function, number) = (instruction.function, instruction.immediate as usize);
            if !matches!(function, Function::Operand | Function::Lookup) {
                return expression.add(instruction);
            }
            let input = &inputs[number];
            match (instead, self.graph.scalar(input).filter(|_| function == Function::Operand)) {
                (Some((replaced, result)), _) if replaced == number => result,
                (_, Some((value, varies))) => {
                    let kind = if varies { Function::Parameter } else { Function::Literal };
                    expression.add(Instruction::leaf(kind, input.dtype, bits_of(value, input.dtype)))
                }
                _ => {
                    let known = (0..self.inputs.len())
                        .find(|&own| (&self.inputs[own], self.readers[own]) == (input, function));
                    let own = known.unwrap_or_else(|| {
                        self.inputs.push(input.clone());
                        self.readers.push(function);
                        self.inputs.len() - 1
                    });
                    expression.add(Instruction { immediate: own as u64, ..instruction })
                }
            }
        })
    }

    /// `None` if it is too large for one dispatch.
    pub fn finish(self, result: u8, target: Target) -> Option<(Expression, Vec<Tensor>)> {
        let expression = self.expression.ending_with(result);
        let stored = self.inputs.iter().filter(|input| !self.graph.is_counter(input)).count();
        let buffers = 1 + stored + usize::from(expression.has(Function::Offset));
        let fits = expression.0.len() <= MOST_INSTRUCTIONS as usize
            && self.inputs.len() < MOST_OPERANDS as usize
            && buffers <= target.storage_buffers;
        fits.then_some((expression, self.inputs))
    }
}
