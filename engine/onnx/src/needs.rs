//! What is needed of each value, found from the outputs back.

use crate::model::Model;
use crate::operators::Need;

pub struct Needs {
    /// For each value, how often a node that matters or an output reads it.
    pub readers: Vec<u32>,
    /// For each value, whether a shape depends on its elements.
    pub decides_shapes: Vec<bool>,
}

/// What a value's elements depend on. Each takes in those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Basis {
    /// Constants and shapes.
    Shapes,
    /// The elements of inputs. A shape that depends on a few of those is still worked out on the host.
    Inputs,
    /// Work that only a device does. A shape that depends on that makes the model run in stages.
    Data,
}

fn bases(model: &Model, values: usize) -> Vec<Basis> {
    let mut bases = vec![Basis::Shapes; values];
    model.inputs.iter().for_each(|input| bases[input.value] = Basis::Inputs);
    for (node, operator) in model.nodes.iter().filter_map(|node| Some((node, node.operator.as_ref().ok()?))) {
        let read = (0..node.inputs.len())
            .filter(|&number| operator.need_of(number) != Need::Form)
            .filter_map(|number| node.input(number));
        let handed_on = node.branches.iter().flat_map(|branch| branch.outputs.iter().copied());
        let basis = read.chain(handed_on).map(|value| bases[value]).max().unwrap_or(Basis::Shapes);
        let gives_data = operator.gives_data || operator.question.is_some() && basis > Basis::Shapes;
        node.outputs
            .iter()
            .flatten()
            .for_each(|&value| bases[value] = if gives_data { Basis::Data } else { basis });
    }
    bases
}

/// Takes out of the model's bodies the nodes that no output depends on, and marks what decides shapes.
pub fn find(model: &mut Model, values: usize) -> Needs {
    let mut needs = Needs { readers: vec![0; values], decides_shapes: vec![false; values] };
    model.body.outputs.iter().for_each(|&value| needs.readers[value] += 1);
    let bases = bases(model, values);
    for node in model.nodes.iter_mut().rev() {
        node.outputs.iter_mut().for_each(|output| _ = output.take_if(|value| needs.readers[*value] == 0));
        if node.outputs.iter().all(Option::is_none) {
            continue;
        }
        let has_a_question = node.operator.as_ref().is_ok_and(|operator| operator.question.is_some());
        let is_for_the_host =
            |&value: &usize| (needs.decides_shapes[value] || has_a_question) && bases[value] < Basis::Data;
        node.decides_shapes = node.outputs.iter().flatten().any(is_for_the_host);
        for branch in &node.branches {
            for (&inner, outer) in branch.outputs.iter().zip(&node.outputs) {
                needs.readers[inner] += u32::from(outer.is_some());
                needs.decides_shapes[inner] |= outer.is_some_and(|outer| needs.decides_shapes[outer]);
            }
        }
        for (number, value) in
            node.inputs.iter().enumerate().filter_map(|(number, value)| Some((number, (*value)?)))
        {
            needs.readers[value] += 1;
            needs.decides_shapes[value] |=
                match node.operator.as_ref().map_or(Need::Elements, |operator| operator.need_of(number)) {
                    Need::Elements => node.decides_shapes,
                    Need::ElementsOnHost => true,
                    Need::Form => false,
                };
        }
    }
    model.inputs.iter_mut().for_each(|input| input.decides_shapes = needs.decides_shapes[input.value]);
    let is_dead: Vec<_> = model.nodes.iter().map(|node| node.outputs.iter().all(Option::is_none)).collect();
    model.drop_nodes(&is_dead);
    needs
}
