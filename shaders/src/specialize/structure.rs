//! Turns a function's blocks back into the statements that glslang made them from.

use rspirv::dr::{Block, Instruction, Operand};
use rspirv::spirv::{LoopControl, Op, SelectionControl, Word};
use rustc_hash::FxHashMap;

use super::error::{Result, refuse};

/// Ids are those of the stored module.
#[derive(Debug)]
pub enum Statement {
    /// Any instruction that is not control flow.
    Plain(Instruction),
    Call {
        result: Word,
        function: Word,
        arguments: Vec<Word>,
    },
    If(If),
    Switch(Switch),
    Loop(Loop),
    Return(Option<Word>),
}

#[derive(Debug)]
pub struct If {
    pub condition: Word,
    pub control: SelectionControl,
    /// For true, then for false.
    pub arms: [Vec<Statement>; 2],
    /// What glslang makes of `&&` and `||`.
    pub phis: Vec<Phi>,
}

#[derive(Debug)]
pub struct Phi {
    pub result: Word,
    /// The value that each arm gives.
    pub values: [Word; 2],
}

#[derive(Debug)]
pub struct Switch {
    pub selector: Word,
    pub cases: Vec<(u32, Vec<Statement>)>,
    pub default: Vec<Statement>,
}

/// `loop { test; if !condition { break }; body }`. All of a `do` loop is in its test.
#[derive(Debug)]
pub struct Loop {
    pub control: LoopControl,
    pub test: Vec<Statement>,
    pub condition: Word,
    pub body: Vec<Statement>,
}

impl Statement {
    /// Visits it and every statement inside it.
    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        let inner: Vec<&[Self]> = match self {
            Self::If(If { arms: [yes, no], .. }) => vec![yes, no],
            Self::Switch(Switch { cases, default, .. }) => {
                cases.iter().map(|(_, case)| &case[..]).chain([&default[..]]).collect()
            }
            Self::Loop(Loop { test, body, .. }) => vec![test, body],
            Self::Plain(_) | Self::Call { .. } | Self::Return(_) => Vec::new(),
        };
        inner.into_iter().flatten().for_each(|statement| statement.visit(visitor));
    }
}

/// How a list of statements ends.
enum End {
    /// It reaches the block that it was to stop at, from this one.
    Reaches {
        from: Word,
    },
    Returns,
    /// It reaches the condition of the innermost loop, which goes on to `next` while it holds.
    Tests {
        condition: Word,
        next: Word,
    },
}

/// The blocks that only a statement's own end may branch to.
#[derive(Clone, Copy, Default)]
struct Bounds {
    /// Where the list is to stop.
    stop: Option<Word>,
    /// The block after the innermost loop.
    after_loop: Option<Word>,
    /// Inside a selection: the block that the innermost loop's `continue` would go to.
    next_round: Option<Word>,
    /// The same, for the selections that are still to come.
    continue_target: Option<Word>,
    /// The block after the innermost `switch`.
    after_switch: Option<Word>,
}

impl Bounds {
    fn of_arm(self, merge: Word) -> Self {
        Self { stop: Some(merge), next_round: self.continue_target, ..self }
    }
}

struct Blocks<'a>(FxHashMap<Word, &'a [Instruction]>);

/// The statements of a function.
pub fn statements(blocks: &[Block]) -> Result<Vec<Statement>> {
    let labelled = blocks.iter().filter_map(|block| Some((block.label_id()?, &block.instructions[..])));
    let Some(first) = blocks.first().and_then(Block::label_id) else { refuse!("it has no body") };
    Ok(Blocks(labelled.collect()).list(first, Bounds::default())?.0)
}

fn ids(operands: &[Operand]) -> Vec<Word> {
    operands.iter().filter_map(Operand::id_ref_any).collect()
}

fn simple(instruction: &Instruction) -> Option<Statement> {
    match (instruction.class.opcode, instruction.result_id, &ids(&instruction.operands)[..]) {
        // The statement before a phi has taken it, and the caller takes the merges.
        (Op::Phi | Op::SelectionMerge | Op::LoopMerge | Op::Line | Op::NoLine, ..) => None,
        (Op::FunctionCall, Some(result), [function, arguments @ ..]) => {
            Some(Statement::Call { result, function: *function, arguments: arguments.to_vec() })
        }
        _ => Some(Statement::Plain(instruction.clone())),
    }
}

impl Blocks<'_> {
    /// The statements from the block `label` on.
    fn list(&self, mut label: Word, bounds: Bounds) -> Result<(Vec<Statement>, End)> {
        use Operand::IdRef;
        let (mut list, mut previous) = (Vec::new(), label);
        while Some(label) != bounds.stop {
            if [bounds.after_loop, bounds.next_round, bounds.after_switch].contains(&Some(label)) {
                refuse!("`break` and `continue` are not accepted, except to end a `case`");
            }
            let Some((last, body)) = self.0.get(&label).and_then(|block| block.split_last()) else {
                refuse!("the block %{label} is missing or empty")
            };
            list.extend(body.iter().filter_map(simple));
            let merge = body.last().map(|merge| (merge.class.opcode, &merge.operands[..]));
            let next = match (last.class.opcode, &last.operands[..], merge) {
                (
                    Op::Branch,
                    &[IdRef(first)],
                    Some((Op::LoopMerge, &[IdRef(after), IdRef(target), Operand::LoopControl(control)])),
                ) => {
                    let inside = Bounds {
                        stop: Some(label),
                        after_loop: Some(after),
                        continue_target: Some(target),
                        ..Bounds::default()
                    };
                    list.push(self.repetition(first, inside, control)?);
                    after
                }
                (Op::Branch, &[IdRef(next)], _) => next,
                (
                    Op::BranchConditional,
                    &[IdRef(condition), IdRef(yes), IdRef(no)],
                    Some((Op::SelectionMerge, &[IdRef(after), Operand::SelectionControl(control)])),
                ) => {
                    let (mut choice, returns) =
                        self.choice(condition, control, [yes, no], after, bounds.of_arm(after))?;
                    // With one arm gone, what follows belongs to the other. That spares a second branch around it.
                    let ends_function = bounds.stop.is_none();
                    if ends_function && returns[0] != returns[1] {
                        choice.arms[usize::from(returns[0])].extend(self.list(after, bounds)?.0);
                    }
                    list.push(Statement::If(choice));
                    if returns == [true; 2] || ends_function && returns.contains(&true) {
                        return Ok((list, End::Returns));
                    }
                    after
                }
                (Op::BranchConditional, &[IdRef(condition), IdRef(next), IdRef(exit)], _)
                    if Some(exit) == bounds.after_loop =>
                {
                    return Ok((list, End::Tests { condition, next }));
                }
                (Op::Switch, operands, Some((Op::SelectionMerge, &[IdRef(after), _]))) => {
                    let inside = Bounds { after_switch: Some(after), ..bounds.of_arm(after) };
                    list.push(self.switch(operands, inside)?);
                    after
                }
                (Op::Return | Op::ReturnValue | Op::Unreachable, operands, _) => {
                    if bounds.after_loop.is_some() {
                        refuse!("`return` is not accepted inside a loop");
                    }
                    list.push(Statement::Return(ids(operands).first().copied()));
                    return Ok((list, End::Returns));
                }
                (opcode, ..) => refuse!("a block ends in an Op{opcode:?} that belongs to no known statement"),
            };
            (previous, label) = (label, next);
        }
        Ok((list, End::Reaches { from: previous }))
    }

    /// An `if`, and whether each of its arms always returns.
    fn choice(
        &self,
        condition: Word,
        control: SelectionControl,
        [yes, no]: [Word; 2],
        after: Word,
        bounds: Bounds,
    ) -> Result<(If, [bool; 2])> {
        let ((yes, yes_end), (no, no_end)) = (self.list(yes, bounds)?, self.list(no, bounds)?);
        let mut phis = Vec::new();
        for phi in self.0[&after].iter().filter(|instruction| instruction.class.opcode == Op::Phi) {
            // glslang evaluates the right operand in the first arm, and leaves the second empty.
            let (End::Reaches { from }, Some(result), &[first, its_block, second, _]) =
                (&yes_end, phi.result_id, &ids(&phi.operands)[..])
            else {
                refuse!("an OpPhi is not one of `&&` or `||`")
            };
            phis.push(Phi {
                result,
                values: if its_block == *from { [first, second] } else { [second, first] },
            });
        }
        let returns = [yes_end, no_end].map(|end| matches!(end, End::Returns));
        Ok((If { condition, control, arms: [yes, no], phis }, returns))
    }

    fn repetition(&self, first: Word, bounds: Bounds, control: LoopControl) -> Result<Statement> {
        let (test, End::Tests { condition, next }) = self.list(first, bounds)? else {
            refuse!("a loop has no condition")
        };
        Ok(Statement::Loop(Loop { control, test, condition, body: self.list(next, bounds)?.0 }))
    }

    fn switch(&self, operands: &[Operand], bounds: Bounds) -> Result<Statement> {
        let [Operand::IdRef(selector), Operand::IdRef(default), targets @ ..] = operands else {
            refuse!("an OpSwitch has no default")
        };
        let case = |pair: &[Operand]| match *pair {
            [Operand::LiteralBit32(value), Operand::IdRef(label)] => Ok((value, self.list(label, bounds)?.0)),
            _ => refuse!("a `switch` is not on 32 bits"),
        };
        let cases = targets.chunks(2).map(case).collect::<Result<_>>()?;
        Ok(Statement::Switch(Switch { selector: *selector, cases, default: self.list(*default, bounds)?.0 }))
    }
}
