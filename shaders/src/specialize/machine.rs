//! The state of one run through a shader: what each of its ids and variables stands for now.

use rspirv::dr::Operand;
use rspirv::spirv::{Op, Word};
use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::code::{Code, Operation};
use super::error::{Result, refuse};
use super::fold::{Folder, Function};
use super::template::Template;
use super::types::Types;

/// What an id of the stored module stands for. The ids inside are those of the [`Code`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Unset,
    Scalar(Word),
    /// A vector, an array or a struct: this part of [`Machine::scalars`].
    Composite {
        first: usize,
        count: usize,
    },
    /// A pointer into the shader's own variables.
    Cell(usize),
    /// A pointer to the component `index`, which is not constant, of a vector in those.
    Component {
        first_cell: usize,
        count: usize,
        index: Word,
    },
    /// A pointer to one of the invocation's own elements of the cooperative matrix in a cell.
    Element {
        cell: usize,
        index: u32,
    },
    /// A pointer into the device's memory: this part of [`Machine::scalars`] has a variable and then the indices.
    Memory {
        first: usize,
        count: usize,
    },
}

/// The cells in which the function that is running leaves its outcome.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    pub has_returned: usize,
    pub result: usize,
}

pub struct Machine<'a> {
    pub template: &'a Template,
    pub constants: &'a [u32],
    pub types: Types,
    pub code: Code,
    pub cells: Cells,
    pub frame: Frame,
    /// The type `bool`, or an id that is no type if the module has none.
    pub boolean: Word,
    /// GLSL has no recursion, so one value for each id serves every call.
    values: Vec<Value>,
    scalars: Vec<Word>,
    zeros: FxHashMap<Word, Value>,
}

impl<'a> Machine<'a> {
    pub fn new(template: &'a Template, constants: &'a [u32]) -> Self {
        let bound = template.type_of.len();
        Self {
            template,
            constants,
            types: Types::new(bound),
            code: Code::new(bound as Word),
            cells: Cells::default(),
            frame: Frame::default(),
            boolean: 0,
            values: vec![Value::Unset; bound],
            scalars: Vec::new(),
            zeros: FxHashMap::default(),
        }
    }

    pub fn folder(&mut self) -> Folder<'_> {
        Folder { code: &mut self.code, types: &self.types }
    }

    pub fn apply(&mut self, opcode: Op, result_type: Word, operands: &[Word]) -> Word {
        self.folder().apply(Function::Core(opcode), result_type, operands)
    }

    pub fn type_of(&self, id: Word) -> Word {
        self.template.type_of[id as usize]
    }

    pub fn value(&self, id: Word) -> Value {
        self.values[id as usize]
    }

    pub fn set(&mut self, id: Word, value: Value) {
        self.values[id as usize] = value;
    }

    /// The scalars of a value, or the variable and the indices of a pointer into memory.
    pub fn scalars<'b>(&'b self, value: &'b Value) -> &'b [Word] {
        match value {
            Value::Scalar(id) => std::slice::from_ref(id),
            Value::Composite { first, count } | Value::Memory { first, count } => {
                &self.scalars[*first..][..*count]
            }
            Value::Unset | Value::Cell(_) | Value::Component { .. } | Value::Element { .. } => &[],
        }
    }

    /// The scalars of one of the stored module's ids.
    pub fn scalars_of(&self, id: Word) -> Result<&[Word]> {
        match &self.values[id as usize] {
            value @ (Value::Scalar(_) | Value::Composite { .. }) => Ok(self.scalars(value)),
            Value::Unset => {
                refuse!(
                    "%{id} is used before it has a value; glslang does that to a nested `&&` or `||` of constants"
                )
            }
            _ => refuse!("the pointer %{id} is used as a value"),
        }
    }

    pub fn scalar_of(&self, id: Word) -> Result<Word> {
        match *self.scalars_of(id)? {
            [scalar] => Ok(scalar),
            _ => refuse!("%{id} is used as a scalar, and is none"),
        }
    }

    /// The bits of one of the stored module's ids, if it is a constant scalar by now.
    pub fn bits_of(&self, id: Word) -> Result<Option<u64>> {
        Ok(self.code.bits(self.scalar_of(id)?))
    }

    pub fn value_of(&mut self, scalars: &[Word]) -> Value {
        if let [scalar] = *scalars {
            return Value::Scalar(scalar);
        }
        self.scalars.extend_from_slice(scalars);
        Value::Composite { first: self.scalars.len() - scalars.len(), count: scalars.len() }
    }

    pub fn pointer_to(&mut self, path: &[Word]) -> Value {
        self.scalars.extend_from_slice(path);
        Value::Memory { first: self.scalars.len() - path.len(), count: path.len() }
    }

    pub fn read_cells(&mut self, first_cell: usize, count: usize) -> Value {
        if count == 1 {
            return Value::Scalar(self.cells.at(first_cell));
        }
        self.scalars.extend_from_slice(self.cells.get(first_cell, count));
        Value::Composite { first: self.scalars.len() - count, count }
    }

    pub fn write_cells(&mut self, first_cell: usize, value: Value) {
        for index in 0..self.scalars(&value).len() {
            self.cells.set(first_cell + index, self.scalars(&value)[index]);
        }
    }

    /// What a variable holds before it is written.
    pub fn zero(&mut self, kind: Word) -> Value {
        if let Some(&zero) = self.zeros.get(&kind) {
            return zero;
        }
        let scalar = |number| self.code.constant(self.types.of_scalar(kind, number), 0);
        let scalars: Vec<_> = (0..self.types.scalars(kind)).map(scalar).collect();
        let zero = self.value_of(&scalars);
        self.zeros.insert(kind, zero);
        zero
    }

    /// Makes cells that hold a value, and gives the number of the first.
    pub fn new_cells(&mut self, value: Value) -> usize {
        match value {
            Value::Composite { first, count } => self.cells.push(&self.scalars[first..][..count]),
            Value::Scalar(id) => self.cells.push(&[id]),
            _ => self.cells.len(),
        }
    }

    /// Takes a result of the device's apart into scalars.
    pub fn split(&mut self, id: Word, kind: Word) -> Value {
        let mut scalars = Vec::new();
        self.split_into(id, kind, &mut scalars);
        self.value_of(&scalars)
    }

    fn split_into(&mut self, id: Word, kind: Word, scalars: &mut Vec<Word>) {
        if self.types.parts(kind).is_none() {
            return scalars.push(id);
        }
        let mut index = 0;
        while let Some((part_type, _)) = self.types.part(kind, index) {
            let part = self.code.record_pure(extraction(id, part_type, index));
            self.split_into(part, part_type, scalars);
            index += 1;
        }
    }

    /// The reverse of [`Self::split`], for an operand that the device needs whole.
    pub fn joined(&mut self, scalars: &[Word], kind: Word) -> Word {
        if self.types.parts(kind).is_none() {
            return scalars[0];
        }
        let mut parts = Vec::new();
        while let Some((part_type, first)) = self.types.part(kind, parts.len()) {
            parts.push(self.joined(&scalars[first..], part_type));
        }
        self.origin_of(&parts, kind).unwrap_or_else(|| {
            let operands = parts.into_iter().map(Operand::IdRef).collect();
            self.code.record_pure(Operation {
                opcode: Op::CompositeConstruct,
                result_type: Some(kind),
                operands,
            })
        })
    }

    /// The value that `parts` were taken from, if they are all of it and in its order.
    fn origin_of(&self, parts: &[Word], kind: Word) -> Option<Word> {
        let whole = self.code.operation(parts[0])?.operands.first()?.id_ref_any()?;
        let is_part = |(index, &part): (usize, &Word)| {
            self.code.type_of(part).map(|part_type| extraction(whole, part_type, index)).as_ref()
                == self.code.operation(part)
        };
        (self.code.type_of(whole) == Some(kind) && parts.iter().enumerate().all(is_part)).then_some(whole)
    }
}

pub fn extraction(whole: Word, part_type: Word, index: usize) -> Operation {
    let operands = vec![Operand::IdRef(whole), Operand::LiteralBit32(index as u32)];
    Operation { opcode: Op::CompositeExtract, result_type: Some(part_type), operands }
}
