//! Stand-ins for the shapes that a host does not know yet.

use super::declared::Declared;
use crate::model::Model;

/// Stands for an open extent of which nothing can be guessed, so that any two of those broadcast.
const OPEN_EXTENT: u64 = 2;

/// Stands for an unknown rank.
const OPEN_RANK: usize = 4;

/// The operators all of whose tensors line up at their last axis.
const LINED_UP: &str = "Abs Add Sub Mul Div Pow Sqrt Reciprocal Exp Log Cast Clip Max Where Not Identity \
                        Softmax LogSoftmax LayerNormalization RMSNormalization";

/// A shape for each value. An open extent that meets a fixed one, as a norm's input meets its scale, takes that.
pub fn likely_shapes(model: &Model, declared: &[Declared]) -> Vec<Vec<u64>> {
    let mut shapes: Vec<_> =
        declared.iter().map(|one| one.shape.clone().unwrap_or(vec![None; OPEN_RANK])).collect();
    let is_lined_up = |op_type: &str| LINED_UP.split_whitespace().any(|name| name == op_type);
    let nodes = || model.nodes.iter().filter(|node| is_lined_up(&node.op_type));
    for node in nodes().rev().chain(nodes()) {
        let values = || node.inputs.iter().chain(&node.outputs).flatten().copied();
        for back in 0..values().map(|value| shapes[value].len()).max().unwrap_or(0) {
            let extents = values().filter_map(|value| *shapes[value].iter().nth_back(back)?);
            let Some(fixed) = extents.max().filter(|&extent| extent > 1) else { continue };
            for value in values() {
                shapes[value].iter_mut().nth_back(back).map(|extent| extent.get_or_insert(fixed));
            }
        }
    }
    let filled = |shape: Vec<Option<u64>>| shape.iter().map(|extent| extent.unwrap_or(OPEN_EXTENT)).collect();
    shapes.into_iter().map(filled).collect()
}
