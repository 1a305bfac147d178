//! Lays the code that was recorded out in blocks: only what an action depends on.

use rspirv::dr::{Block, Instruction, Operand, Operand::IdRef};
use rspirv::spirv::{Op, SelectionControl, Word};

use super::code::{Code, Definition, Node};

/// The blocks of the one function, still with the ids of the code.
struct Body<'a> {
    code: &'a Code,
    live: Vec<bool>,
    blocks: Vec<Block>,
    /// The block that is being filled.
    label: Word,
    instructions: Vec<Instruction>,
    next_id: Word,
}

impl Body<'_> {
    fn fresh_ids<const N: usize>(&mut self) -> [Word; N] {
        [(); N].map(|()| {
            self.next_id += 1;
            self.next_id - 1
        })
    }

    fn push(&mut self, opcode: Op, operands: Vec<Operand>) {
        self.instructions.push(Instruction::new(opcode, None, None, operands));
    }

    /// Ends the block with a branch, and starts the block `next`. Gives the label of the one that has ended.
    fn end_block(&mut self, opcode: Op, operands: &[Word], next: Word) -> Word {
        self.push(opcode, operands.iter().map(|&id| IdRef(self.code.resolve(id))).collect());
        let label = Some(Instruction::new(Op::Label, None, Some(self.label), Vec::new()));
        self.blocks.push(Block { label, instructions: std::mem::take(&mut self.instructions) });
        std::mem::replace(&mut self.label, next)
    }

    fn is_live(&self, node: &Node) -> bool {
        let (Node::Operation(id) | Node::Branch { id, .. } | Node::Loop { id, .. }) = node;
        self.live[*id as usize]
    }

    fn condition_of(&self, id: Word) -> Word {
        match self.code.definition(id) {
            Some(Definition::Control { condition }) => self.code.resolve(*condition),
            _ => id,
        }
    }

    /// Gives each live join an instruction, with the operands that `operands` makes of its two values.
    fn joins(&mut self, joins: &[Word], opcode: Op, operands: impl Fn([Word; 2]) -> Vec<Word>) {
        for &id in joins.iter().filter(|&&id| self.live[id as usize]) {
            if let Some(Definition::Join { scalar_type, values }) = self.code.definition(id) {
                let operands = operands(values.map(|value| self.code.resolve(value))).into_iter().map(IdRef);
                self.instructions.push(Instruction::new(
                    opcode,
                    Some(*scalar_type),
                    Some(id),
                    operands.collect(),
                ));
            }
        }
    }

    fn add(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                _ if !self.is_live(node) => {}
                Node::Operation(id) => self.add_operation(*id),
                Node::Branch { id, control, arms, joins } => {
                    self.add_branch(self.condition_of(*id), *control, arms, joins)
                }
                Node::Loop { id, control, joins, test, body } => {
                    let [header, testing, working, latch, after] = self.fresh_ids();
                    let before = self.end_block(Op::Branch, &[header], header);
                    self.joins(joins, Op::Phi, |[first, next]| vec![first, before, next, latch]);
                    self.push(Op::LoopMerge, vec![IdRef(after), IdRef(latch), (*control).into()]);
                    self.end_block(Op::Branch, &[testing], testing);
                    self.add(test);
                    self.end_block(Op::BranchConditional, &[self.condition_of(*id), working, after], working);
                    self.add(body);
                    self.end_block(Op::Branch, &[latch], latch);
                    self.end_block(Op::Branch, &[header], after);
                }
            }
        }
    }

    /// An arm with nothing in it gets no block, and is always the one for false.
    ///
    /// SwiftShader searches a loop's blocks breadth first, and marks each as seen too late. Every branch whose two ways
    /// meet again doubles its work, unless the false way leads straight to the meeting. Thirty in one loop take minutes.
    fn add_branch(
        &mut self,
        condition: Word,
        control: SelectionControl,
        arms: &[Vec<Node>; 2],
        joins: &[Word],
    ) {
        let [has_yes, has_no] = arms.each_ref().map(|arm| arm.iter().any(|node| self.is_live(node)));
        if !has_yes && !has_no {
            return self.joins(joins, Op::Select, |[yes, no]| vec![condition, yes, no]);
        }
        let [first, second, after, negated] = self.fresh_ids();
        if !has_yes {
            let bool_type = self.code.type_of(condition);
            self.instructions.push(Instruction::new(
                Op::LogicalNot,
                bool_type,
                Some(negated),
                vec![IdRef(condition)],
            ));
        }
        let (condition, first_arm) = if has_yes { (condition, &arms[0]) } else { (negated, &arms[1]) };
        let otherwise = if has_yes && has_no { second } else { after };
        self.push(Op::SelectionMerge, vec![IdRef(after), control.into()]);
        let mut from_otherwise = self.end_block(Op::BranchConditional, &[condition, first, otherwise], first);
        self.add(first_arm);
        let from_first = self.end_block(Op::Branch, &[after], otherwise);
        if has_yes && has_no {
            self.add(&arms[1]);
            from_otherwise = self.end_block(Op::Branch, &[after], after);
        }
        let (from_yes, from_no) =
            if has_yes { (from_first, from_otherwise) } else { (from_otherwise, from_first) };
        self.joins(joins, Op::Phi, |[yes, no]| vec![yes, from_yes, no, from_no]);
    }

    fn add_operation(&mut self, id: Word) {
        let Some(operation) = self.code.operation(id) else { return };
        let mut operands = operation.operands.clone();
        operands.iter_mut().filter_map(Operand::id_ref_any_mut).for_each(|id| *id = self.code.resolve(*id));
        let result_id = operation.result_type.map(|_| id);
        self.instructions.push(Instruction::new(
            operation.opcode,
            operation.result_type,
            result_id,
            operands,
        ));
    }
}

/// The whole function.
pub fn blocks_of(code: &Code) -> Vec<Block> {
    let first_label = code.bound();
    let mut body = Body {
        code,
        live: code.live(),
        blocks: Vec::new(),
        label: first_label,
        instructions: Vec::new(),
        next_id: first_label + 1,
    };
    body.add(&code.nodes);
    body.end_block(Op::Return, &[], 0);
    body.blocks
}
