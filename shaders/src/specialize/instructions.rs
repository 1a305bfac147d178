//! Runs every instruction that is not control flow: declarations, loads and stores, composites and arithmetic.

use rspirv::dr::{Instruction, Operand, Operand::IdRef, Operand::LiteralBit32};
use rspirv::spirv::{GlslStd450Op, Op, StorageClass, Word};

use super::code::Operation;
use super::error::{Result, refuse};
use super::fold::Function;
use super::machine::{Machine, Value, extraction};
use super::opcodes::{Class, class_of, class_of_function};
use super::types::Kind;

/// The most operands of a componentwise instruction.
const MOST_OPERANDS: usize = 4;

/// The id and the type of an instruction's result. Both are 0 if it has none.
#[derive(Clone, Copy)]
struct Outcome {
    id: Word,
    kind: Word,
}

impl Machine<'_> {
    /// Declares a type, a constant or a global variable.
    pub fn declare(&mut self, global: &Instruction) -> Result<()> {
        let id = global.result_id.unwrap_or_default();
        let kind = match (global.class.opcode, &global.operands[..]) {
            _ if global.result_type.is_some() => return self.execute(global),
            (Op::TypeBool, _) => Kind::Bool,
            (Op::TypeInt, &[LiteralBit32(bits), _]) => Kind::Integer { bits },
            (Op::TypeFloat, &[LiteralBit32(bits), ..]) => Kind::Float { bits },
            (Op::TypeVector, &[IdRef(element), LiteralBit32(length)]) => {
                Kind::Vector { element, length: length as usize }
            }
            (Op::TypeArray, &[IdRef(element), IdRef(length)]) => match self.bits_of(length)? {
                Some(length @ ..=0xf_ffff) => Kind::Array { element, length: length as usize },
                length => refuse!("the constants give the array type %{id} the length {length:?}"),
            },
            (Op::TypeRuntimeArray, &[IdRef(element)]) => Kind::Unbounded { element },
            (Op::TypeStruct, members) => {
                Kind::Struct(members.iter().filter_map(Operand::id_ref_any).collect())
            }
            (Op::TypePointer, &[Operand::StorageClass(class), IdRef(pointee)]) => {
                Kind::Pointer { class, pointee }
            }
            (Op::TypeCooperativeMatrixKHR, _) => Kind::Matrix,
            (Op::TypeVoid | Op::TypeFunction | Op::TypeImage, _) => Kind::Opaque,
            (opcode, _) => refuse!("the declaration Op{opcode:?} is not known"),
        };
        self.types.declare(id, kind);
        Ok(())
    }

    pub fn execute(&mut self, instruction: &Instruction) -> Result<()> {
        let outcome = Outcome {
            id: instruction.result_id.unwrap_or_default(),
            kind: instruction.result_type.unwrap_or_default(),
        };
        let value = self.evaluate(instruction.class.opcode, outcome, &instruction.operands)?;
        self.set(outcome.id, value);
        Ok(())
    }

    fn evaluate(&mut self, opcode: Op, outcome: Outcome, operands: &[Operand]) -> Result<Value> {
        let gives_a_matrix = *self.types.kind(outcome.kind) == Kind::Matrix;
        let mut constant = |bits: u64| Ok(Value::Scalar(self.code.constant(outcome.kind, bits)));
        match (opcode, operands) {
            (Op::Load, [IdRef(pointer), access @ ..]) => self.load(*pointer, outcome.kind, access),
            (Op::Store, [IdRef(pointer), IdRef(value), access @ ..]) => {
                self.store(*pointer, *value, access).map(|()| Value::Unset)
            }
            (Op::AccessChain, [IdRef(base), indices @ ..]) => self.access(*base, indices),
            (Op::Variable, [Operand::StorageClass(class), initializer @ ..]) => {
                Ok(self.variable(outcome, *class, initializer.first().and_then(Operand::id_ref_any)))
            }

            (Op::ConstantTrue, _) => constant(1),
            (Op::ConstantFalse, _) => constant(0),
            (Op::Constant, &[LiteralBit32(bits)]) => constant(bits.into()),
            (Op::Constant, &[Operand::LiteralBit64(bits)]) => constant(bits),
            (Op::ConstantNull | Op::Undef, _) => Ok(self.zero(outcome.kind)),
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, _) => self.given(outcome),
            (Op::SpecConstantOp, [Operand::LiteralSpecConstantOpInteger(opcode), operands @ ..]) => {
                self.evaluate(*opcode, outcome, operands)
            }

            (Op::CompositeConstruct | Op::ConstantComposite, _) if gives_a_matrix => {
                self.compute(Function::Core(Op::CompositeConstruct), Class::Pure, outcome, operands)
            }
            (
                Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite | Op::CopyObject,
                parts,
            ) => {
                let scalars = self.concatenated(parts)?;
                Ok(self.value_of(&scalars))
            }
            (Op::CompositeExtract, [IdRef(whole), indices @ ..]) => {
                let first = self.first_scalar(*whole, indices)?;
                let scalars = self.scalars_of(*whole)?[first..][..self.types.scalars(outcome.kind)].to_vec();
                Ok(self.value_of(&scalars))
            }
            (Op::CompositeInsert, [IdRef(part), IdRef(whole), indices @ ..]) => {
                let (first, part) = (self.first_scalar(*whole, indices)?, self.scalars_of(*part)?);
                let mut scalars = self.scalars_of(*whole)?.to_vec();
                scalars[first..][..part.len()].copy_from_slice(part);
                Ok(self.value_of(&scalars))
            }
            (Op::VectorShuffle, [_, _, picks @ ..]) => {
                let both = self.concatenated(&operands[..2])?;
                let scalars: Vec<_> =
                    picks.iter().map(|pick| both[pick.unwrap_literal_bit32() as usize]).collect();
                Ok(self.value_of(&scalars))
            }
            (Op::VectorExtractDynamic, &[IdRef(vector), IdRef(index)]) => {
                let (components, index) = (self.scalars_of(vector)?.to_vec(), self.scalar_of(index)?);
                Ok(Value::Scalar(self.component(&components, index, outcome.kind)))
            }
            (Op::All | Op::Any, &[IdRef(vector)]) => {
                let join = if opcode == Op::All { Op::LogicalAnd } else { Op::LogicalOr };
                let components = self.scalars_of(vector)?.to_vec().into_iter();
                let whole = components.reduce(|left, right| self.apply(join, outcome.kind, &[left, right]));
                Ok(whole.map_or(Value::Unset, Value::Scalar))
            }

            (Op::VectorTimesScalar, _) => self.evaluate(Op::FMul, outcome, operands),
            (Op::ExtInst, [IdRef(set), Operand::LiteralExtInstInteger(number), operands @ ..]) => {
                let Some(function) = GlslStd450Op::from_u32(*number) else {
                    refuse!("the extended instruction {number} is not of GLSL.std.450")
                };
                self.compute(Function::Glsl(*set, function), class_of_function(function)?, outcome, operands)
            }
            _ => self.compute(Function::Core(opcode), class_of(opcode)?, outcome, operands),
        }
    }

    /// A specialization constant.
    fn given(&mut self, outcome: Outcome) -> Result<Value> {
        let Some(&number) = self.template.constant_ids.get(&outcome.id) else {
            refuse!("the specialization constant %{} has no constant_id", outcome.id)
        };
        let word = self.constant_word(number.into())?;
        let bits = match self.types.kind(outcome.kind) {
            Kind::Bool => (word != 0).into(),
            Kind::Integer { bits: 32 } | Kind::Float { bits: 32 } => word.into(),
            kind => refuse!("the constant with the id {number} is {kind:?}, and not of 32 bits"),
        };
        Ok(Value::Scalar(self.code.constant(outcome.kind, bits)))
    }

    fn constant_word(&self, number: u64) -> Result<u32> {
        match self.constants.get(number as usize) {
            Some(&word) => Ok(word),
            None => {
                refuse!("the constant with the id {number} has no value: {} were given", self.constants.len())
            }
        }
    }

    fn concatenated(&self, parts: &[Operand]) -> Result<Vec<Word>> {
        let mut scalars = Vec::new();
        for part in parts {
            scalars.extend_from_slice(self.scalars_of(part.unwrap_id_ref())?);
        }
        Ok(scalars)
    }

    /// Where the part that literal indices lead to starts, among the scalars of `whole`.
    fn first_scalar(&self, whole: Word, indices: &[Operand]) -> Result<usize> {
        let (mut kind, mut first) = (self.type_of(whole), 0);
        for index in indices {
            let (part_type, offset) = self.part(kind, index.unwrap_literal_bit32().into())?;
            (kind, first) = (part_type, first + offset);
        }
        Ok(first)
    }

    fn part(&self, kind: Word, index: u64) -> Result<(Word, usize)> {
        match self.types.part(kind, index as usize) {
            Some(part) => Ok(part),
            None => refuse!(
                "the index {index} is past the end of {} elements",
                self.types.parts(kind).unwrap_or(0)
            ),
        }
    }

    fn index_is(&mut self, index: Word, number: usize) -> Word {
        let number = self.code.constant(self.code.type_of(index).unwrap_or_default(), number as u64);
        self.apply(Op::IEqual, self.boolean, &[index, number])
    }

    /// `components[index]`, as a chain of selections.
    fn component(&mut self, components: &[Word], index: Word, kind: Word) -> Word {
        let mut chosen = components[0];
        for (number, &component) in components.iter().enumerate().skip(1) {
            let is_this = self.index_is(index, number);
            chosen = self.apply(Op::Select, kind, &[is_this, component, chosen]);
        }
        chosen
    }

    fn variable(&mut self, outcome: Outcome, class: StorageClass, initializer: Option<Word>) -> Value {
        if !matches!(class, StorageClass::Function | StorageClass::Private) {
            return self.pointer_to(&[outcome.id]);
        }
        let value = match initializer {
            Some(id) => self.value(id),
            None => self.zero(self.types.pointee(outcome.kind)),
        };
        Value::Cell(self.new_cells(value))
    }

    fn access(&mut self, base: Word, indices: &[Operand]) -> Result<Value> {
        let mut cell = match self.value(base) {
            Value::Cell(cell) => cell,
            pointer @ Value::Memory { .. } => {
                let path = [self.scalars(&pointer), &self.concatenated(indices)?].concat();
                return Ok(self.pointer_to(&path));
            }
            _ => refuse!("%{base} is indexed, and is no variable"),
        };
        let mut kind = self.types.pointee(self.type_of(base));
        for index in indices {
            let index = self.scalar_of(index.unwrap_id_ref())?;
            match (self.code.bits(index), self.types.kind(kind)) {
                (Some(index), Kind::Matrix) => return Ok(Value::Element { cell, index: index as u32 }),
                (Some(index), _) => {
                    let (part_type, offset) = self.part(kind, index)?;
                    (kind, cell) = (part_type, cell + offset);
                }
                (None, &Kind::Vector { length, .. }) => {
                    return Ok(Value::Component { first_cell: cell, count: length, index });
                }
                (None, _) => refuse!("an index into an array in registers is not constant"),
            }
        }
        Ok(Value::Cell(cell))
    }

    /// A pointer into memory, as the device needs it.
    fn device_pointer(&mut self, pointer: Word) -> Word {
        match self.scalars(&self.value(pointer)) {
            &[variable] => variable,
            path => {
                let operands = path.iter().copied().map(IdRef).collect();
                let result_type = Some(self.type_of(pointer));
                self.code.record_pure(Operation { opcode: Op::AccessChain, result_type, operands })
            }
        }
    }

    /// `access` is what the Vulkan memory model has a load or a store say of itself.
    fn load(&mut self, pointer: Word, kind: Word, access: &[Operand]) -> Result<Value> {
        match self.value(pointer) {
            Value::Element { cell, index } => Ok(Value::Scalar(self.code.record_pure(extraction(
                self.cells.at(cell),
                kind,
                index as usize,
            )))),
            Value::Cell(cell) => Ok(self.read_cells(cell, self.types.scalars(kind))),
            Value::Component { first_cell, count, index } => {
                let components = self.cells.get(first_cell, count).to_vec();
                Ok(Value::Scalar(self.component(&components, index, kind)))
            }
            path @ Value::Memory { .. }
                if self.template.constant_arrays.contains(&self.scalars(&path)[0]) =>
            {
                let Some(index) = self.scalars(&path).last().and_then(|&index| self.code.bits(index)) else {
                    refuse!("an index into the array of constants is not constant")
                };
                Ok(Value::Scalar(self.code.constant(kind, self.constant_word(index)?.into())))
            }
            _ => {
                use StorageClass::{Input, PushConstant, Uniform, UniformConstant};
                let never_changes = matches!(
                    self.types.kind(self.type_of(pointer)),
                    Kind::Pointer { class: Input | PushConstant | Uniform | UniformConstant, .. }
                );
                let operands =
                    [vec![IdRef(self.device_pointer(pointer))], self.device_operands(access)?].concat();
                let load = Operation { opcode: Op::Load, result_type: Some(kind), operands };
                let id = if never_changes { self.code.record_pure(load) } else { self.code.record(load) };
                Ok(self.split(id, kind))
            }
        }
    }

    fn store(&mut self, pointer: Word, value: Word, access: &[Operand]) -> Result<()> {
        self.scalars_of(value)?;
        match self.value(pointer) {
            Value::Element { cell, index } => {
                let old = self.cells.at(cell);
                let operands = vec![IdRef(self.scalar_of(value)?), IdRef(old), LiteralBit32(index)];
                let result_type = self.code.type_of(old);
                let new =
                    self.code.record_pure(Operation { opcode: Op::CompositeInsert, result_type, operands });
                self.cells.set(cell, new);
            }
            Value::Cell(cell) => self.write_cells(cell, self.value(value)),
            Value::Component { first_cell, count, index } => {
                let (new, kind) = (self.scalar_of(value)?, self.type_of(value));
                for number in 0..count {
                    let (is_this, old) = (self.index_is(index, number), self.cells.at(first_cell + number));
                    let component = self.apply(Op::Select, kind, &[is_this, new, old]);
                    self.cells.set(first_cell + number, component);
                }
            }
            _ => {
                let operands = self.device_operands(&[&[IdRef(pointer), IdRef(value)], access].concat())?;
                self.code.record_action(Operation { opcode: Op::Store, result_type: None, operands });
            }
        }
        Ok(())
    }

    /// An operand of the stored module's as one of the device's, with a composite in one piece.
    fn device_operand(&mut self, operand: &Operand) -> Result<Operand> {
        let mut operand = operand.clone();
        if let Some(id) = operand.id_ref_any_mut() {
            *id = match self.value(*id) {
                Value::Memory { .. } => self.device_pointer(*id),
                _ => {
                    let scalars = self.scalars_of(*id)?.to_vec();
                    self.joined(&scalars, self.type_of(*id))
                }
            };
        }
        Ok(operand)
    }

    fn device_operands(&mut self, operands: &[Operand]) -> Result<Vec<Operand>> {
        operands.iter().map(|operand| self.device_operand(operand)).collect()
    }

    fn compute(
        &mut self,
        function: Function,
        class: Class,
        outcome: Outcome,
        operands: &[Operand],
    ) -> Result<Value> {
        let count = self.types.scalars(outcome.kind);
        // A bitcast between a pair of words and one double has no components to pair up.
        let regroups = function == Function::Core(Op::Bitcast)
            && self.scalars_of(operands[0].unwrap_id_ref())?.len() != count;
        match class {
            Class::Componentwise if count == 1 && !regroups => {
                Ok(Value::Scalar(self.compute_component(function, outcome, operands, 0)?))
            }
            Class::Componentwise if !regroups => {
                let component = |number| self.compute_component(function, outcome, operands, number);
                let scalars = (0..count).map(component).collect::<Result<Vec<_>>>()?;
                Ok(self.value_of(&scalars))
            }
            _ => {
                let result_type = (outcome.kind != 0).then_some(outcome.kind);
                let operation = function.operation(result_type, self.device_operands(operands)?);
                let id = match class {
                    Class::Pure | Class::Componentwise => self.code.record_pure(operation),
                    Class::Observes => self.code.record(operation),
                    Class::Acts => self.code.record_action(operation),
                };
                Ok(self.split(id, outcome.kind))
            }
        }
    }

    /// One component of a result. An operand that is a scalar goes with every component.
    fn compute_component(
        &mut self,
        function: Function,
        outcome: Outcome,
        operands: &[Operand],
        number: usize,
    ) -> Result<Word> {
        let mut scalars = [0; MOST_OPERANDS];
        for (scalar, operand) in scalars.iter_mut().zip(operands) {
            let components = self.scalars_of(operand.unwrap_id_ref())?;
            *scalar = components[number.min(components.len() - 1)];
        }
        let kind = self.types.of_scalar(outcome.kind, number);
        let id = self.folder().apply(function, kind, &scalars[..operands.len()]);
        if self.template.precise.contains(&outcome.id) {
            self.code.precise.insert(id);
        }
        Ok(id)
    }
}
