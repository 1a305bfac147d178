//! A module's types, once the lengths of its arrays are known. A value of any type is a flat list of scalars.

use rspirv::spirv::{StorageClass, Word};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    Bool,
    Integer {
        bits: u32,
    },
    Float {
        bits: u32,
    },
    Vector {
        element: Word,
        length: usize,
    },
    Array {
        element: Word,
        length: usize,
    },
    /// An array in a buffer, whose length the shader does not know.
    Unbounded {
        element: Word,
    },
    Struct(Vec<Word>),
    Pointer {
        class: StorageClass,
        pointee: Word,
    },
    /// A cooperative matrix. It counts as a scalar, since only the driver knows its parts.
    Matrix,
    /// An image, for one. It counts as a scalar.
    #[default]
    Opaque,
}

#[derive(Clone, Default)]
struct Entry {
    kind: Kind,
    scalars: usize,
}

/// By the ids of the stored module.
pub struct Types(Vec<Entry>);

impl Types {
    pub fn new(bound: usize) -> Self {
        Self(vec![Entry::default(); bound])
    }

    pub fn declare(&mut self, id: Word, kind: Kind) {
        let scalars = match &kind {
            Kind::Vector { element, length } | Kind::Array { element, length } => {
                length * self.scalars(*element)
            }
            Kind::Struct(members) => members.iter().map(|&member| self.scalars(member)).sum(),
            _ => 1,
        };
        self.0[id as usize] = Entry { kind, scalars };
    }

    pub fn kind(&self, id: Word) -> &Kind {
        &self.0[id as usize].kind
    }

    /// How many scalars a value of the type is.
    pub fn scalars(&self, id: Word) -> usize {
        self.0[id as usize].scalars
    }

    /// The type `bool`, if the module has it.
    pub fn boolean(&self) -> Option<Word> {
        self.0.iter().position(|entry| entry.kind == Kind::Bool).map(|id| id as Word)
    }

    /// How many members or elements it has. `None` for a scalar.
    pub fn parts(&self, id: Word) -> Option<usize> {
        match self.kind(id) {
            Kind::Vector { length, .. } | Kind::Array { length, .. } => Some(*length),
            Kind::Struct(members) => Some(members.len()),
            _ => None,
        }
    }

    /// The type of a member or an element, and the number of its first scalar. `None` if there is no such part.
    pub fn part(&self, id: Word, index: usize) -> Option<(Word, usize)> {
        match self.kind(id) {
            Kind::Vector { element, length } | Kind::Array { element, length } => {
                (index < *length).then(|| (*element, index * self.scalars(*element)))
            }
            Kind::Struct(members) => Some((
                *members.get(index)?,
                members[..index].iter().map(|&member| self.scalars(member)).sum(),
            )),
            _ => None,
        }
    }

    /// The type of one of a value's scalars.
    pub fn of_scalar(&self, id: Word, mut number: usize) -> Word {
        match self.kind(id) {
            Kind::Vector { element, .. } | Kind::Array { element, .. } => {
                self.of_scalar(*element, number % self.scalars(*element))
            }
            Kind::Struct(members) => {
                for &member in members {
                    match number.checked_sub(self.scalars(member)) {
                        Some(rest) => number = rest,
                        None => return self.of_scalar(member, number),
                    }
                }
                id
            }
            _ => id,
        }
    }

    /// What a pointer of this type points to. Any other type stands for itself.
    pub fn pointee(&self, id: Word) -> Word {
        if let Kind::Pointer { pointee, .. } = self.kind(id) { *pointee } else { id }
    }
}
