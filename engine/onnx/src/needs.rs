//! What is needed of each value, found from the outputs back.

use crate::model::Model;
use crate::operators::Need;

pub struct Needs {
    /// For each value, how often a node that matters or an output reads it.
    pub readers: Vec<u32>,
    /// For each value, whether a shape depends on its elements.
    pub decides_shapes: Vec<bool>,
}

/// Takes out of the model's bodies the nodes that no output depends on, and marks what decides shapes.
pub fn find(model: &mut Model, values: usize) -> Needs {
    let mut needs = Needs { readers: vec![0; values], decides_shapes: vec![false; values] };
    model.body.outputs.iter().for_each(|&value| needs.readers[value] += 1);
    for node in model.nodes.iter_mut().rev() {
        node.outputs.iter_mut().for_each(|output| _ = output.take_if(|value| needs.readers[*value] == 0));
        if node.outputs.iter().all(Option::is_none) {
            continue;
        }
        node.decides_shapes = node.outputs.iter().flatten().any(|&value| needs.decides_shapes[value]);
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
