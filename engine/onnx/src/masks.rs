//! Finds the masks that hide nothing. An export with fixed shapes adds one to the scores of every attention, as a constant
//! that repeats one number. Kept as that number, it takes no memory and no loads.

use vkreduce_api::Result;
use vkreduce_graph::{Constant, Strided};
use vkreduce_tensor::Array;

use crate::model::{Known, Model};

/// The operators that make and apply a mask. They take any strides.
const READERS: [&str; 3] = ["Add", "Expand", "Where"];

/// For each value, whether only those read it.
pub fn candidates(model: &Model, values: usize) -> Vec<bool> {
    let mut is_a_candidate = vec![true; values];
    let others = model.nodes.iter().filter(|node| !READERS.contains(&node.op_type.as_str()));
    others.flat_map(|node| &node.inputs).flatten().for_each(|&value| is_a_candidate[value] = false);
    is_a_candidate
}

/// A candidate as one number, if it repeats one. A list is a bias or a shape, and stays as it is.
pub fn as_one_number(array: &Array) -> Result<Option<Known>> {
    let mut elements = array.bytes().chunks(array.dtype().size());
    let Some(first) =
        elements.next().filter(|first| array.shape().len() > 1 && elements.all(|other| other == *first))
    else {
        return Ok(None);
    };
    let number = Array::new(array.dtype(), Vec::new(), first.to_vec())?;
    let view = Strided::new(array.shape().iter().map(|&extent| (extent as u64, 0)), 0);
    let constant = Constant { array: Some(number.clone()), weight_offset: None, varies: false };
    Ok(Some(Known { view, ..Known::dense(&number, constant) }))
}
