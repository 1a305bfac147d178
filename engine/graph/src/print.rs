//! Graphs and their nodes, for people.

use std::fmt;

use vkreduce_api::Slot;
use vkreduce_kernels::expression::{Expression, Formula, Function, Instruction, arity};

use crate::graph::{Graph, Node, Op, Reduction, Tensor};
use crate::windows::Kind;

impl fmt::Display for Op {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let computed = |one: Instruction| {
            (arity(one.function) > 0 && one.function != Function::At).then(|| format!("{:?}", one.function))
        };
        let functions =
            |expression: &Expression| Vec::from_iter(expression.0.iter().copied().filter_map(computed));
        let on = |place: &str, formula: &Formula| {
            let functions = Vec::from_iter(formula.instructions().filter_map(computed));
            (!functions.is_empty()).then(|| format!("{} on {place}", functions.join(" ")))
        };
        let (name, fused) = match self {
            Self::Map(_) if self.is_a_copy() => ("Copy".into(), Vec::new()),
            Self::Map(expression) => ("Map".into(), functions(expression)),
            Self::Product(loaders, expression) => {
                let packed = loaders.packing.map(|packing| format!("{}-bit weights", packing.bits));
                let norm = loaders.rms_epsilon.map(|_| "RMS of the left".into());
                let factors = [
                    norm,
                    on("the left", &loaders.on_loads[0]),
                    on("the right", &loaders.on_loads[1]),
                    packed,
                ];
                ("Product".into(), factors.into_iter().flatten().chain(functions(expression)).collect())
            }
            Self::Windowed(windowed, expression) => {
                let name = match &windowed.kind {
                    Kind::Convolution(_) => "Convolution".into(),
                    Kind::ByChannel(_, combination) => format!("Window{combination:?}"),
                    Kind::Listed(..) => "Resample".into(),
                };
                (name, on("loads", &windowed.on_loads).into_iter().chain(functions(expression)).collect())
            }
            Self::Reduce(reduction) => {
                let Reduction { operator, scale, input_slots, output_slots, formulas, .. } = &**reduction;
                let slots = input_slots[1..].iter().chain(&output_slots[1..]);
                let fused =
                    (on("loads", &formulas.on_loads).into_iter().chain(scale.map(|_| "Scale".into())))
                        .chain(slots.filter(|&&slot| !formulas.have_operand_in(slot)).map(Slot::to_string))
                        .chain(on("results", &formulas.on_results));
                (operator.to_string(), fused.collect())
            }
            Self::Scan { options, .. } => (format!("Running{:?}", options.kind), Vec::new()),
            Self::TopK { .. } => ("TopK".into(), Vec::new()),
            Self::Assemble(_) => ("Assemble".into(), Vec::new()),
            Self::Scatter(_, expression) => ("Scatter".into(), functions(expression)),
            Self::Attention(options, expression) => {
                let limits =
                    [options.lengths.map(|_| "Lengths".into()), options.window.map(|_| "Window".into())];
                (
                    "Attention".into(),
                    functions(expression).into_iter().chain(limits.into_iter().flatten()).collect(),
                )
            }
        };
        if fused.is_empty() {
            formatter.write_str(&name)
        } else {
            write!(formatter, "{name}({})", fused.join(", "))
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let list = |tensors: &[Tensor]| {
            tensors
                .iter()
                .map(|one| format!("%{} {} {:?}", one.value, one.dtype, one.shape()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        write!(formatter, "{} = {} of {}", list(&self.outputs), self.op, list(&self.inputs))
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.nodes.iter().try_for_each(|node| writeln!(formatter, "{node}"))
    }
}
