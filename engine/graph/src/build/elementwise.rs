//! Maps of one function each. A pass joins them.

use vkreduce_api::{Result, Type};
use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::{Expression, Function, Instruction};
use vkreduce_tensor::invalid;

use super::builder::Builder;
use super::views::broadcast_shapes;
use crate::graph::{Op, Tensor};

/// The type of a function's result, if it takes arguments of this one.
fn result_type(function: Function, dtype: Type) -> Option<Type> {
    use Function::*;
    let (is_float, is_bool) = (dtype.is_float(), dtype == Type::Bool);
    match function {
        Select => Some(dtype),
        Equal => Some(Type::Bool),
        Less | LessOrEqual => (!is_bool).then_some(Type::Bool),
        IsNan => is_float.then_some(Type::Bool),
        Negate | Abs | Sign | Add | Subtract | Multiply | Divide | Power | Min | Max | Remainder | Modulo => {
            (!is_bool).then_some(dtype)
        }
        Floor | Ceil | Round | Sqrt | Exp | ExpMinusOne | Log | LogOnePlus | Sin | Cos | Tan | Asin
        | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Erf | Sigmoid | NormalCdf => {
            is_float.then_some(dtype)
        }
        Not | And | Or | Xor => (!is_float).then_some(dtype),
        ShiftLeft | ShiftRight => (!is_float && !is_bool).then_some(dtype),
        Offset => (dtype == Type::Int64).then_some(dtype),
        Operand | Given | Literal | Parameter | Lookup | At | Cast => None,
    }
}

impl Builder {
    /// `last` of the arguments, which are broadcast. What they all repeat is computed once.
    pub(super) fn map(
        &mut self,
        mut last: Instruction,
        arguments: &[&Tensor],
        table: Option<&Tensor>,
    ) -> Result<Tensor> {
        let shape = arguments
            .iter()
            .try_fold(Vec::new(), |shape, argument| broadcast_shapes(&shape, argument.shape()))?;
        if shape.contains(&0) {
            return self.empty(last.dtype, &shape);
        }
        let mut inputs =
            arguments.iter().map(|argument| self.broadcast(argument, &shape)).collect::<Result<Vec<_>>>()?;
        let moves = |axis: usize| inputs.iter().any(|input| input.view.strides[axis] != 0);
        let compact: Vec<_> =
            (0..shape.len()).map(|axis| if moves(axis) { shape[axis] } else { 1 }).collect();
        let mut expression = Expression::default();
        for (number, input) in inputs.iter_mut().enumerate() {
            input.view = Strided { shape: compact.clone(), ..input.view.clone() };
            last.arguments[number] =
                expression.add(Instruction::leaf(Function::Operand, input.dtype, number as u64));
        }
        expression.add(last);
        inputs.extend(table.cloned());
        let key = (expression, inputs);
        let result = match self.maps.get(&key) {
            Some(result) => result.clone(),
            None => {
                let result = self.add_simple(Op::Map(key.0.clone()), key.1.clone(), last.dtype, &compact)?;
                self.maps.insert(key, result.clone());
                result
            }
        };
        self.broadcast(&result, &shape)
    }

    /// A function of as many arguments as it takes.
    pub fn apply(&mut self, function: Function, arguments: &[&Tensor]) -> Result<Tensor> {
        let (conditions, alike) = arguments.split_at(usize::from(function == Function::Select));
        if let Some(condition) = conditions.iter().find(|condition| condition.dtype != Type::Bool) {
            invalid!("the condition is {}, and must be bool", condition.dtype);
        }
        let dtype = alike[0].dtype;
        if let Some(other) = alike.iter().find(|other| other.dtype != dtype) {
            invalid!("its inputs are {dtype} and {}, and must have one type", other.dtype);
        }
        let Some(result) = result_type(function, dtype) else { invalid!("it does not take {dtype}") };
        self.map(Instruction::leaf(function, result, 0), arguments, None)
    }

    /// The same with a number for the second argument, which takes the type of the first.
    pub fn apply_with(&mut self, function: Function, tensor: &Tensor, number: f64) -> Result<Tensor> {
        let number = self.scalar(tensor.dtype, number)?;
        self.apply(function, &[tensor, &number])
    }

    /// To another type, or to its own, which changes nothing.
    pub fn cast(&mut self, tensor: &Tensor, dtype: Type) -> Result<Tensor> {
        if tensor.dtype == dtype {
            return Ok(tensor.clone());
        }
        self.map(Instruction::leaf(Function::Cast, dtype, 0), &[tensor], None)
    }

    /// The one number that a tensor repeats, if that is the same for all inputs.
    pub fn fixed_number(&self, tensor: &Tensor) -> Option<f64> {
        self.graph.scalar(tensor).filter(|&(_, varies)| !varies).map(|(number, _)| number.real())
    }
}
