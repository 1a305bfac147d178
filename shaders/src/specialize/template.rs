//! A stored module, read once and indexed for any number of pipelines.

use std::collections::BTreeSet;

use rspirv::dr::{Module, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{Error, Result, refuse};
use super::structure::{Statement, statements};
use crate::declare::CONSTANTS_SET;

pub(super) struct Function {
    pub name: String,
    pub return_type: Word,
    pub parameters: Vec<Word>,
    pub body: Vec<Statement>,
}

/// A shader that can be specialized.
pub struct Template {
    /// Without its functions.
    pub(super) module: Module,
    pub(super) functions: FxHashMap<Word, Function>,
    pub(super) entry_point: Word,
    /// The type of each id, or 0.
    pub(super) type_of: Vec<Word>,
    /// The number of each specialization constant.
    pub(super) constant_ids: FxHashMap<Word, u32>,
    /// The variables in [`CONSTANTS_SET`].
    pub(super) constant_arrays: FxHashSet<Word>,
    /// The results that the GLSL marks `precise`.
    pub(super) precise: FxHashSet<Word>,
    /// For each loop, by its condition: the variables and parameters that it may write to.
    pub(super) written_in_loop: FxHashMap<Word, Vec<Word>>,
}

impl Template {
    /// Reads glslang's output.
    pub fn new(words: &[u32]) -> std::result::Result<Self, Error> {
        let mut module =
            rspirv::dr::load_words(words).map_err(|error| Error(format!("it is not SPIR-V: {error}")))?;
        let [entry] = &module.entry_points[..] else { refuse!("it must have one entry point") };
        let entry_point = entry.operands[1].unwrap_id_ref();
        let mut type_of = vec![0; module.header.as_ref().map_or(0, |header| header.bound as usize)];
        let mut bases = FxHashMap::default();
        for instruction in module.all_inst_iter() {
            if let Some((id, kind)) = instruction.result_id.zip(instruction.result_type) {
                type_of[id as usize] = kind;
                if instruction.class.opcode == Op::AccessChain {
                    bases.insert(id, instruction.operands[0].unwrap_id_ref());
                }
            }
        }
        let functions = take_functions(&mut module)?;
        let privates = (module.types_global_values.iter())
            .filter(|global| global.operands.first() == Some(&StorageClass::Private.into()))
            .filter_map(|global| global.result_id)
            .collect();
        let written_in_loop = Writes { functions: &functions, bases, privates }.of_loops();
        let decorated = |wanted| decorations(&module, wanted);
        Ok(Self {
            constant_ids: decorated(Decoration::SpecId).collect(),
            constant_arrays: decorated(Decoration::DescriptorSet)
                .filter_map(|(id, set)| (set == CONSTANTS_SET).then_some(id))
                .collect(),
            precise: decorated(Decoration::NoContraction).map(|(id, _)| id).collect(),
            module,
            functions,
            entry_point,
            type_of,
            written_in_loop,
        })
    }
}

/// Each id that has a decoration, and the number that goes with it, or 0.
pub(super) fn decorations(module: &Module, wanted: Decoration) -> impl Iterator<Item = (Word, u32)> {
    module.annotations.iter().filter_map(move |annotation| match annotation.operands[..] {
        [Operand::IdRef(id), Operand::Decoration(decoration), ref rest @ ..] if decoration == wanted => {
            Some((id, if let [Operand::LiteralBit32(number)] = rest { *number } else { 0 }))
        }
        _ => None,
    })
}

fn take_functions(module: &mut Module) -> Result<FxHashMap<Word, Function>> {
    let mut functions = FxHashMap::default();
    for function in std::mem::take(&mut module.functions) {
        let Some((id, return_type)) = function.def.and_then(|def| def.result_id.zip(def.result_type)) else {
            refuse!("a function has no id")
        };
        let name = module.debug_names.iter().find_map(|name| match &name.operands[..] {
            // glslang appends the types of the parameters.
            [Operand::IdRef(named), Operand::LiteralString(text)] if *named == id => text.split('(').next(),
            _ => None,
        });
        let name = name.unwrap_or("a function without a name").to_owned();
        let body = statements(&function.blocks).map_err(|error| error.in_function(&name))?;
        let parameters = function.parameters.iter().filter_map(|parameter| parameter.result_id).collect();
        functions.insert(id, Function { name, return_type, parameters, body });
    }
    Ok(functions)
}

/// Finds what statements may write to, whatever the constants are.
struct Writes<'a> {
    functions: &'a FxHashMap<Word, Function>,
    /// The pointer that each access chain starts from.
    bases: FxHashMap<Word, Word>,
    /// The global variables that each invocation has to itself.
    privates: FxHashSet<Word>,
}

impl Writes<'_> {
    fn of_loops(&self) -> FxHashMap<Word, Vec<Word>> {
        let (mut loops, mut of_functions) = (FxHashMap::default(), FxHashMap::default());
        for statement in self.functions.values().flat_map(|function| &function.body) {
            statement.visit(&mut |statement| {
                if let Statement::Loop(repeated) = statement {
                    let written = self.of(std::slice::from_ref(statement), &mut of_functions);
                    loops.insert(repeated.condition, written.into_iter().collect());
                }
            });
        }
        loops
    }

    fn variable_of(&self, pointer: Word) -> Word {
        self.bases.get(&pointer).map_or(pointer, |&base| self.variable_of(base))
    }

    /// `of_functions` remembers the global variables that each function writes to.
    fn of(&self, list: &[Statement], of_functions: &mut FxHashMap<Word, Vec<Word>>) -> BTreeSet<Word> {
        let mut written = BTreeSet::new();
        for statement in list {
            statement.visit(&mut |statement| match statement {
                Statement::Plain(store) if store.class.opcode == Op::Store => {
                    written.insert(self.variable_of(store.operands[0].unwrap_id_ref()));
                }
                Statement::Call { function, arguments, .. } => {
                    if !of_functions.contains_key(function) {
                        let all = self.of(&self.functions[function].body, of_functions).into_iter();
                        of_functions.insert(*function, all.filter(|id| self.privates.contains(id)).collect());
                    }
                    written.extend(&of_functions[function]);
                    written.extend(arguments.iter().map(|&argument| self.variable_of(argument)));
                }
                _ => {}
            });
        }
        written
    }
}
