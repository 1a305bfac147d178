//! Runs statements. A call is gone into, a branch on a constant is taken, and a loop marked `[[unroll]]` is gone
//! round. Any other branch or loop is recorded, and the variables that it writes become joins.

use std::collections::BTreeMap;

use rspirv::spirv::{LoopControl, SelectionControl, Word};

use super::code::{Definition, Node};
use super::error::{Result, refuse};
use super::machine::{Frame, Machine, Value};
use super::structure::{If, Loop, Statement, Switch};

/// Past this, a loop that is being unrolled is taken to have no end.
const MOST_ROUNDS: usize = 1 << 16;

impl Machine<'_> {
    /// Declares the module's globals, and runs its entry point.
    pub fn run_module(&mut self) -> Result<()> {
        let template = self.template;
        template.module.types_global_values.iter().try_for_each(|global| self.declare(global))?;
        self.boolean = self.types.boolean().unwrap_or_default();
        self.call(template.entry_point, &[]).map(drop)
    }

    fn call(&mut self, function: Word, arguments: &[Word]) -> Result<Value> {
        let function = &self.template.functions[&function];
        for (&parameter, &argument) in function.parameters.iter().zip(arguments) {
            self.set(parameter, self.value(argument));
        }
        let (not_yet, no_result) = (self.code.constant(self.boolean, 0), self.zero(function.return_type));
        let frame = Frame { has_returned: self.cells.push(&[not_yet]), result: self.new_cells(no_result) };
        let caller = std::mem::replace(&mut self.frame, frame);
        self.run(&function.body).map_err(|error| error.in_function(&function.name))?;
        let result = self.read_cells(frame.result, self.types.scalars(function.return_type));
        self.cells.truncate(frame.has_returned);
        self.frame = caller;
        Ok(result)
    }

    fn run(&mut self, statements: &[Statement]) -> Result<()> {
        for (index, statement) in statements.iter().enumerate() {
            match statement {
                Statement::Plain(instruction) => {
                    self.execute(instruction)?;
                    continue;
                }
                Statement::Call { result, function, arguments } => {
                    let value = self.call(*function, arguments)?;
                    self.set(*result, value);
                }
                Statement::If(choice) => self.choose(choice)?,
                Statement::Switch(switch) => self.switch(switch)?,
                Statement::Loop(repeated) if repeated.control == LoopControl::UNROLL => {
                    self.unroll(repeated)?
                }
                Statement::Loop(repeated) => self.record_loop(repeated)?,
                Statement::Return(value) => {
                    if let Some(value) = *value {
                        self.write_cells(self.frame.result, self.value(value));
                    }
                    self.set_has_returned(true);
                }
            }
            let has_returned = self.cells.at(self.frame.has_returned);
            match self.code.bits(has_returned) {
                Some(0) => {}
                Some(_) => break,
                None => return self.run_unless(has_returned, &statements[index + 1..]),
            }
        }
        Ok(())
    }

    fn set_has_returned(&mut self, has_returned: bool) {
        let value = self.code.constant(self.boolean, has_returned.into());
        self.cells.set(self.frame.has_returned, value);
    }

    /// The rest of a list, after a statement that may or may not have returned.
    fn run_unless(&mut self, has_returned: Word, rest: &[Statement]) -> Result<()> {
        let arm = |this: &mut Self, arm: usize| {
            this.set_has_returned(arm == 0);
            if arm == 1 {
                this.run(rest)?;
            }
            Ok(Vec::new())
        };
        self.record_branch(has_returned, SelectionControl::NONE, arm).map(drop)
    }

    fn choose(&mut self, choice: &If) -> Result<()> {
        let arm = |this: &mut Self, arm: usize| {
            this.run(&choice.arms[arm])?;
            choice.phis.iter().map(|phi| this.scalar_of(phi.values[arm])).collect()
        };
        let condition = self.scalar_of(choice.condition)?;
        let values: Vec<Word> = match self.code.bits(condition) {
            Some(bit) => arm(self, usize::from(bit == 0))?,
            None => self.record_branch(condition, choice.control, arm)?,
        };
        choice.phis.iter().zip(values).for_each(|(phi, value)| self.set(phi.result, Value::Scalar(value)));
        Ok(())
    }

    fn switch(&mut self, switch: &Switch) -> Result<()> {
        let Some(selector) = self.bits_of(switch.selector)? else {
            refuse!("a `switch` is not on a constant")
        };
        let case = switch.cases.iter().find(|(value, _)| u64::from(*value) == selector);
        self.run(case.map_or(&switch.default, |(_, statements)| statements))
    }

    /// `arm` runs the arm 0 for true or 1 for false, and gives some values. Their joins come back.
    fn record_branch(
        &mut self,
        condition: Word,
        control: SelectionControl,
        arm: impl Fn(&mut Self, usize) -> Result<Vec<Word>>,
    ) -> Result<Vec<Word>> {
        let id = self.code.define(Definition::Control { condition });
        let (mut arms, mut given) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        let mut written = BTreeMap::new();
        for number in 0..2 {
            let (outer, mark) = (self.code.enter(id), self.cells.mark());
            given[number] = arm(self, number)?;
            arms[number] = self.code.leave(outer);
            for (cell, value) in self.cells.undo(mark) {
                written.entry(cell).or_insert([self.cells.at(cell); 2])[number] = value;
            }
        }

        let mut joins = Vec::new();
        let mut join = |this: &mut Self, values @ [yes, no]: [Word; 2]| {
            let scalar_type = this.code.type_of(yes).unwrap_or_default();
            this.folder().selected(condition, yes, no, scalar_type).unwrap_or_else(|| {
                let join = this.code.define_in(Some(id), Definition::Join { scalar_type, values });
                joins.push(join);
                join
            })
        };
        for (cell, values) in written {
            let value = join(self, values);
            self.cells.set(cell, value);
        }
        let joined = given[0].iter().zip(&given[1]).map(|(&yes, &no)| join(self, [yes, no])).collect();
        self.code.nodes.push(Node::Branch { id, control, arms, joins });
        Ok(joined)
    }

    fn unroll(&mut self, repeated: &Loop) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            self.run(&repeated.test)?;
            match self.bits_of(repeated.condition)? {
                Some(0) => return Ok(()),
                Some(_) => self.run(&repeated.body)?,
                None => refuse!("the condition of a loop marked [[unroll]] is not constant"),
            }
        }
        refuse!("a loop marked [[unroll]] has not ended after {MOST_ROUNDS} rounds")
    }

    /// The cells of all the variables that a loop may write to.
    fn cells_written_in(&self, repeated: &Loop) -> Vec<usize> {
        let cells_of = |&variable: &Word| match self.value(variable) {
            Value::Cell(first) => {
                first..first + self.types.scalars(self.types.pointee(self.type_of(variable)))
            }
            _ => 0..0,
        };
        let mut cells: Vec<_> =
            self.template.written_in_loop[&repeated.condition].iter().flat_map(cells_of).collect();
        // A parameter may point into a variable that is listed too.
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    fn record_loop(&mut self, repeated: &Loop) -> Result<()> {
        let id = self.code.define(Definition::Control { condition: 0 });
        let outer = self.code.enter(id);
        let mut carried = Vec::new();
        for cell in self.cells_written_in(repeated) {
            let first = self.cells.at(cell);
            let scalar_type = self.code.type_of(first).unwrap_or_default();
            let join = self.code.define(Definition::Join { scalar_type, values: [first; 2] });
            self.cells.set(cell, join);
            carried.push((cell, join, scalar_type, first));
        }
        self.run(&repeated.test)?;
        self.code.redefine(id, Definition::Control { condition: self.scalar_of(repeated.condition)? });

        // The loop is left from its test, so what follows it sees the cells as they are here.
        let (in_test, mark) = (self.code.enter(id), self.cells.mark());
        self.run(&repeated.body)?;
        for &(cell, join, scalar_type, first) in &carried {
            let next = self.code.resolve(self.cells.at(cell));
            let changes = next != join && next != self.code.resolve(first);
            let definition = if changes {
                Definition::Join { scalar_type, values: [first, next] }
            } else {
                Definition::Same(first)
            };
            self.code.redefine(join, definition);
        }
        self.cells.undo(mark);
        let (body, test) = (self.code.leave(in_test), self.code.leave(outer));
        let joins = carried.into_iter().map(|(_, join, ..)| join).collect();
        self.code.nodes.push(Node::Loop { id, control: repeated.control, joins, test, body });
        Ok(())
    }
}
