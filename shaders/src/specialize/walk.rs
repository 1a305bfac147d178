//! Follows one function's control flow and writes down what cannot be known yet. A branch on a constant is taken, and
//! a loop marked `[[unroll]]` is gone round. It expects glslang's unoptimised output: locals and parameters are
//! variables, and a loop has no `break` or `continue`.

use std::collections::HashMap;

use rspirv::dr::{Block, Function, Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{LoopControl, Op, Word};

use super::functions::{Callee, Functions, stored};

/// A loop that stays one: its old header and merge block, and the new ones.
#[derive(Clone, Copy)]
struct Loop {
    old: [Word; 2],
    new: [Word; 2],
    exits: bool,
}

pub struct Walk<'a, 'b> {
    functions: &'b mut Functions<'a>,
    old: &'a [Block],
    new: Vec<Block>,
    /// What each old id stands for now.
    ids: HashMap<Word, Word>,
    /// The local variables that hold a constant, by their old ids.
    known: HashMap<Word, Word>,
    /// The ways into the next block, each from an old block and from the new one that it ended in.
    edges: Vec<(Word, Word)>,
    loops: Vec<Loop>,
}

impl<'a, 'b> Walk<'a, 'b> {
    /// The parameters and the blocks of a function's copy.
    pub fn function(
        functions: &'b mut Functions<'a>,
        function: &'a Function,
        arguments: &[Option<Word>],
    ) -> Option<(Vec<Instruction>, Vec<Block>)> {
        let known = function
            .parameters
            .iter()
            .zip(arguments)
            .filter_map(|(parameter, &value)| parameter.result_id.zip(value))
            .collect();
        let mut walk = Self {
            functions,
            old: &function.blocks,
            new: Vec::new(),
            ids: HashMap::new(),
            known,
            edges: Vec::new(),
            loops: Vec::new(),
        };
        let parameters =
            function.parameters.iter().map(|parameter| walk.numbered(parameter.clone())).collect();
        let [entry] = walk.labels();
        walk.begin(entry);
        walk.follow(function.blocks.first()?.label_id()?, 0)?;
        Some((parameters, walk.new))
    }

    fn labels<const N: usize>(&mut self) -> [Word; N] {
        [(); N].map(|()| self.functions.constants.fresh_id())
    }

    fn begin(&mut self, label: Word) {
        self.new.push(Block {
            label: Some(Instruction::new(Op::Label, None, Some(label), Vec::new())),
            instructions: Vec::new(),
        });
    }

    fn id(&self, old: Word) -> Word {
        *self.ids.get(&old).unwrap_or(&old)
    }

    fn position(&self, label: Word) -> Option<usize> {
        self.old.iter().position(|block| block.label_id() == Some(label))
    }

    fn numbered(&mut self, mut instruction: Instruction) -> Instruction {
        if let Some(id) = &mut instruction.result_id {
            let [new] = self.labels();
            self.ids.insert(std::mem::replace(id, new), new);
        }
        instruction
    }

    fn emit(&mut self, instruction: Instruction) {
        let (instruction, last) = (self.numbered(instruction), self.new.len() - 1);
        self.new[last].instructions.push(instruction);
    }

    fn control(&mut self, opcode: Op, ids: &[Word], mask: Option<&Operand>) {
        self.emit(Instruction::new(
            opcode,
            None,
            None,
            ids.iter().map(|&id| IdRef(id)).chain(mask.cloned()).collect(),
        ));
    }

    /// Goes from the old block `label` to `stop`. Gives false if every way returned or branched back before that.
    fn follow(&mut self, mut label: Word, stop: Word) -> Option<bool> {
        while label != stop {
            let (terminator, body) = self.old[self.position(label)?].instructions.split_last()?;
            let is_merge =
                |one: &&Instruction| matches!(one.class.opcode, Op::SelectionMerge | Op::LoopMerge);
            let merge = body.last().filter(is_merge);
            body[..body.len() - usize::from(merge.is_some())]
                .iter()
                .try_for_each(|instruction| self.instruction(instruction))?;
            self.edges = vec![(label, self.new.last()?.label_id()?)];
            let next = match (
                terminator.class.opcode,
                &terminator.operands[..],
                merge.map(|merge| &merge.operands[..]),
            ) {
                (
                    Op::Branch,
                    &[IdRef(next)],
                    None | Some([_, _, Operand::LoopControl(LoopControl::UNROLL)]),
                ) => Some(next),
                (Op::Branch, &[IdRef(first)], Some(&[IdRef(merge), IdRef(latch), ref mask])) => {
                    self.repeat([label, first, latch, merge], mask)?.then_some(merge)
                }
                (Op::BranchConditional, &[IdRef(condition), IdRef(yes), IdRef(no)], merge) => {
                    let condition = self.id(condition);
                    match (self.functions.constants.value(condition), merge) {
                        (_, None) if self.loops.last().is_some_and(|innermost| innermost.old[1] == no) => {
                            self.test(condition, yes)?
                        }
                        (Some(value), _) => Some(if value != 0 { yes } else { no }),
                        (None, Some(&[IdRef(merge), ref mask])) => {
                            self.choose(condition, [yes, no], merge, mask)?.then_some(merge)
                        }
                        _ => return None,
                    }
                }
                (Op::Return | Op::ReturnValue | Op::Unreachable, ..) => {
                    self.instruction(terminator).map(|()| None)?
                }
                _ => return None,
            };
            let Some(next) = next else { return Some(false) };
            label = next;
        }
        Some(true)
    }

    /// A selection. Gives whether its merge block is reached.
    fn choose(&mut self, condition: Word, arms: [Word; 2], merge: Word, mask: &Operand) -> Option<bool> {
        let [yes, no, end] = self.labels();
        self.control(Op::SelectionMerge, &[end], Some(mask));
        self.control(Op::BranchConditional, &[condition, yes, no], None);
        let (before, header) = (self.known.clone(), self.edges[0].0);
        let (mut edges, mut after) = (Vec::new(), None::<HashMap<Word, Word>>);
        for (arm, label) in arms.into_iter().zip([yes, no]) {
            self.begin(label);
            (self.known, self.edges) = (before.clone(), vec![(header, label)]);
            if self.follow(arm, merge)? {
                self.control(Op::Branch, &[end], None);
                edges.push(self.edges[0]);
                after
                    .get_or_insert_with(|| self.known.clone())
                    .retain(|variable, value| self.known.get(variable) == Some(value));
            }
        }
        (self.known, self.edges) = (after.unwrap_or_default(), edges);
        Some(self.rejoin(end, !self.edges.is_empty()))
    }

    /// A loop that stays one. Gives whether its merge block is reached.
    fn repeat(&mut self, [header, first, latch, merge]: [Word; 4], mask: &Operand) -> Option<bool> {
        stored(&self.old[self.position(header)?..self.position(merge)?])
            .for_each(|variable| _ = self.known.remove(&variable));
        let ([top, body, again, end], invariant) = (self.labels(), self.known.clone());
        self.control(Op::Branch, &[top], None);
        self.begin(top);
        self.control(Op::LoopMerge, &[end, again], Some(mask));
        self.control(Op::Branch, &[body], None);
        self.begin(body);
        self.loops.push(Loop { old: [header, merge], new: [top, end], exits: false });
        let reaches_latch = self.follow(first, latch)?;
        if reaches_latch {
            self.control(Op::Branch, &[again], None);
        }
        self.begin(again);
        if !reaches_latch || self.follow(latch, header)? {
            self.control(Op::Branch, &[top], None);
        }
        self.known = invariant;
        let exits = self.loops.pop()?.exits;
        Some(self.rejoin(end, exits))
    }

    /// The condition of the innermost loop. Gives the old block to go on with, unless that is the header.
    fn test(&mut self, condition: Word, next: Word) -> Option<Option<Word>> {
        self.loops.last_mut()?.exits = true;
        let (Loop { old: [header, _], new: [top, end], .. }, [rest]) = (*self.loops.last()?, self.labels());
        self.control(Op::BranchConditional, &[condition, if next == header { top } else { rest }, end], None);
        Some((next != header).then_some(next).inspect(|_| self.begin(rest)))
    }

    fn rejoin(&mut self, label: Word, reached: bool) -> bool {
        self.begin(label);
        if !reached {
            self.control(Op::Unreachable, &[], None);
        }
        reached
    }

    fn instruction(&mut self, old: &Instruction) -> Option<()> {
        let mut new = old.clone();
        new.operands.iter_mut().filter_map(Operand::id_ref_any_mut).for_each(|id| *id = self.id(*id));
        let equal = match (old.class.opcode, &old.operands[..]) {
            (Op::Load, &[IdRef(variable), ..]) => self.known.get(&variable).copied(),
            (Op::Store, &[IdRef(variable), IdRef(value), ..]) => {
                let is_local = self.old[0]
                    .instructions
                    .iter()
                    .any(|one| one.result_id == Some(variable) && one.class.opcode == Op::Variable);
                match Some(self.id(value))
                    .filter(|&value| is_local && self.functions.constants.value(value).is_some())
                {
                    Some(constant) => self.known.insert(variable, constant),
                    None => self.known.remove(&variable),
                };
                None
            }
            (Op::Phi, pairs) => {
                let value = |from: Word| {
                    pairs.chunks(2).find(|pair| pair[1] == IdRef(from))?[0].id_ref_any().map(|id| self.id(id))
                };
                let incoming =
                    self.edges.iter().map(|&(from, parent)| Some([IdRef(value(from)?), IdRef(parent)]));
                new.operands = incoming.collect::<Option<Vec<_>>>()?.concat();
                new.operands[0]
                    .id_ref_any()
                    .filter(|&first| new.operands.chunks(2).all(|pair| pair[0] == IdRef(first)))
            }
            (Op::FunctionCall, [IdRef(function), arguments @ ..]) => {
                let variables: Vec<Word> = arguments.iter().filter_map(Operand::id_ref_any).collect();
                let constants = variables.iter().map(|variable| self.known.get(variable).copied()).collect();
                for (variable, _) in
                    variables.iter().zip(self.functions.written(*function)).filter(|(_, written)| *written)
                {
                    self.known.remove(variable);
                }
                match self.functions.callee(*function, constants)? {
                    Callee::Function(copy) => {
                        new.operands[0] = IdRef(copy);
                        None
                    }
                    Callee::Folded(constant) => Some(constant.unwrap_or_default()),
                }
            }
            _ => self.functions.constants.fold(&new),
        };
        match old.result_id.zip(equal) {
            Some((id, equal)) => _ = self.ids.insert(id, equal),
            None => self.emit(new),
        }
        Some(())
    }
}
