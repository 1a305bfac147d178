//! An expression and its inputs, put together from others.

use vkreduce_kernels::expression::{
    Expression, Function, Instruction, MOST_INSTRUCTIONS, MOST_OPERANDS, bits_of,
};

use crate::graph::{Graph, Tensor};
use crate::target::Target;

pub struct Body<'a> {
    graph: &'a Graph,
    expression: Expression,
    inputs: Vec<Tensor>,
    /// For each input, what reads it: `Operand`, `Lookup`, or `Given` for one that no instruction reads.
    readers: Vec<Function>,
}

impl<'a> Body<'a> {
    /// The `leading` inputs come first, and are the family's own, as a product's factors are.
    pub fn new(graph: &'a Graph, leading: &[Tensor]) -> Self {
        Self {
            graph,
            expression: Expression::default(),
            inputs: leading.to_vec(),
            readers: vec![Function::Given; leading.len()],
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
                    let literal =
                        Instruction::leaf(Function::Literal, input.dtype, bits_of(value, input.dtype));
                    // Parameters that are equal only by chance must not become one, so each says where it came from.
                    let [a, b, c, ..] = (input.value + input.view.offset as usize).to_le_bytes();
                    let parameter =
                        Instruction { function: Function::Parameter, arguments: [a, b, c], ..literal };
                    expression.add(if varies { parameter } else { literal })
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
            && self.inputs.iter().filter(|input| self.graph.is_an_image(input)).count() <= 1
            && buffers <= target.storage_buffers;
        fits.then_some((expression, self.inputs))
    }
}
