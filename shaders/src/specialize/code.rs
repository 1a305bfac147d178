//! What is left for the device to do: operations on scalars, inside branches and loops.

use rspirv::dr::Operand;
use rspirv::spirv::{LoopControl, Op, SelectionControl, Word};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    pub opcode: Op,
    pub result_type: Option<Word>,
    pub operands: Vec<Operand>,
}

/// What an id stands for.
#[derive(Debug)]
pub enum Definition {
    Constant {
        scalar_type: Word,
        bits: u64,
    },
    Operation(Operation),
    /// After a branch: the value of the arm that was taken. In a loop: the first value, and then the second of the
    /// round before.
    Join {
        scalar_type: Word,
        values: [Word; 2],
    },
    /// A value that a loop turned out to leave as it was.
    Same(Word),
    /// A branch or a loop itself. Whatever is inside it depends on this, and so on its condition.
    Control {
        condition: Word,
    },
}

#[derive(Debug)]
pub enum Node {
    Operation(Word),
    Branch { id: Word, control: SelectionControl, arms: [Vec<Node>; 2], joins: Vec<Word> },
    Loop { id: Word, control: LoopControl, joins: Vec<Word>, test: Vec<Node>, body: Vec<Node> },
}

struct Entry {
    definition: Definition,
    /// The innermost branch or loop that it is in.
    control: Option<Word>,
}

/// The place to go on from when an arm, or a part of a loop, is complete.
pub struct Outer {
    nodes: Vec<Node>,
    control: Option<Word>,
    shared: usize,
}

/// Its ids follow those of the stored module, which stand for types and global variables here.
pub struct Code {
    first_id: Word,
    entries: Vec<Entry>,
    constants: FxHashMap<(Word, u64), Word>,
    /// The pure operations whose results are at hand, and their ids in the order that they were made.
    shared: FxHashMap<Operation, Word>,
    shared_ids: Vec<Word>,
    control: Option<Word>,
    /// Of the innermost arm that is being recorded; in the end, of the whole function.
    pub nodes: Vec<Node>,
    /// The operations that must stay.
    actions: Vec<Word>,
    /// The operations that the GLSL marks `precise`.
    pub precise: FxHashSet<Word>,
}

impl Code {
    pub fn new(first_id: Word) -> Self {
        Self {
            first_id,
            entries: Vec::new(),
            constants: FxHashMap::default(),
            shared: FxHashMap::default(),
            shared_ids: Vec::new(),
            control: None,
            nodes: Vec::new(),
            actions: Vec::new(),
            precise: FxHashSet::default(),
        }
    }

    /// The first id that is free.
    pub fn bound(&self) -> Word {
        self.first_id + self.entries.len() as Word
    }

    /// `None` for an id of the stored module.
    pub fn definition(&self, id: Word) -> Option<&Definition> {
        Some(&self.entries.get(id.checked_sub(self.first_id)? as usize)?.definition)
    }

    pub fn redefine(&mut self, id: Word, definition: Definition) {
        self.entries[(id - self.first_id) as usize].definition = definition;
    }

    pub fn define_in(&mut self, control: Option<Word>, definition: Definition) -> Word {
        self.entries.push(Entry { definition, control });
        self.bound() - 1
    }

    pub fn define(&mut self, definition: Definition) -> Word {
        self.define_in(self.control, definition)
    }

    /// The bits of a constant.
    pub fn bits(&self, id: Word) -> Option<u64> {
        if let Definition::Constant { bits, .. } = self.definition(id)? { Some(*bits) } else { None }
    }

    pub fn operation(&self, id: Word) -> Option<&Operation> {
        if let Definition::Operation(operation) = self.definition(id)? { Some(operation) } else { None }
    }

    pub fn type_of(&self, id: Word) -> Option<Word> {
        match self.definition(id)? {
            Definition::Constant { scalar_type, .. } | Definition::Join { scalar_type, .. } => {
                Some(*scalar_type)
            }
            Definition::Operation(operation) => operation.result_type,
            Definition::Same(other) => self.type_of(*other),
            Definition::Control { .. } => None,
        }
    }

    /// The id that really holds a value.
    pub fn resolve(&self, id: Word) -> Word {
        if let Some(Definition::Same(other)) = self.definition(id) { self.resolve(*other) } else { id }
    }

    pub fn constant(&mut self, scalar_type: Word, bits: u64) -> Word {
        if let Some(&id) = self.constants.get(&(scalar_type, bits)) {
            return id;
        }
        let id = self.define_in(None, Definition::Constant { scalar_type, bits });
        self.constants.insert((scalar_type, bits), id);
        id
    }

    /// Records an operation that is dropped if nothing uses its result.
    pub fn record(&mut self, operation: Operation) -> Word {
        let id = self.define(Definition::Operation(operation));
        self.nodes.push(Node::Operation(id));
        id
    }

    /// Records an operation that always stays.
    pub fn record_action(&mut self, operation: Operation) -> Word {
        let id = self.record(operation);
        self.actions.push(id);
        id
    }

    /// Records a pure operation, unless its result is at hand.
    pub fn record_pure(&mut self, operation: Operation) -> Word {
        if let Some(&id) = self.shared.get(&operation) {
            return id;
        }
        let id = self.record(operation.clone());
        self.shared.insert(operation, id);
        self.shared_ids.push(id);
        id
    }

    /// Starts on an arm of the branch `control`, or on a part of that loop.
    pub fn enter(&mut self, control: Word) -> Outer {
        Outer {
            nodes: std::mem::take(&mut self.nodes),
            control: self.control.replace(control),
            shared: self.shared_ids.len(),
        }
    }

    /// Gives the nodes since [`Self::enter`]. Their results are no longer at hand.
    pub fn leave(&mut self, outer: Outer) -> Vec<Node> {
        for id in self.shared_ids.drain(outer.shared..) {
            if let Definition::Operation(operation) = &self.entries[(id - self.first_id) as usize].definition
            {
                self.shared.remove(operation);
            }
        }
        self.control = outer.control;
        std::mem::replace(&mut self.nodes, outer.nodes)
    }

    /// For each id, whether an action depends on it.
    pub fn live(&self) -> Vec<bool> {
        let (mut live, mut pending) = (vec![false; self.bound() as usize], self.actions.clone());
        while let Some(id) = pending.pop() {
            let id = self.resolve(id);
            if std::mem::replace(&mut live[id as usize], true) || id < self.first_id {
                continue;
            }
            let Entry { definition, control } = &self.entries[(id - self.first_id) as usize];
            pending.extend(control);
            match definition {
                Definition::Operation(operation) => {
                    pending.extend(operation.operands.iter().filter_map(Operand::id_ref_any))
                }
                Definition::Join { values, .. } => pending.extend(values),
                Definition::Control { condition } => pending.push(*condition),
                Definition::Constant { .. } | Definition::Same(_) => {}
            }
        }
        live
    }
}
