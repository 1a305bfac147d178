//! Loads a model: refuses what cannot be run, reads the constants that are used, folds them, and lays the weights out.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use vkreduce_api::{Error, Result, Status};
use vkreduce_graph::Constant;
use vkreduce_tensor::Array;
use vkreduce_tensor::error::{OrInvalid, Within};

use crate::call::MOST_SHAPING_ELEMENTS;
use crate::constants::{Fetch, check_sparse_bytes};
use crate::folding::fold_constants;
use crate::layouts::{self, Lines, Purpose};
use crate::masks;
use crate::model::{Known, Model, Node};
use crate::needs;
use crate::proto::{self, Message};
use crate::read::{Outline, read};
use crate::siblings::{Joined, Joiner};
use crate::weights::{Part, Weights};

/// Names the first node that is wrong. Failing that, names every operator that cannot be run, with its count and the reason.
fn refuse_unsupported(model: &Model) -> Result<()> {
    let nodes = model.body.nodes.iter().map(|&number| &model.nodes[number]);
    let mut refused: BTreeMap<(&str, &str), (usize, &str)> = BTreeMap::new();
    for (node, error) in nodes.filter_map(|node| Some((node, node.operator.as_ref().err()?))) {
        if error.status != Status::Unsupported {
            return Err(error.clone()).within(&node.label);
        }
        refused.entry((&node.op_type, &error.message)).or_insert((0, &node.label)).0 += 1;
    }
    let lines = refused
        .iter()
        .map(|((op_type, reason), (count, first))| format!("\n  {count} {op_type}: {reason} ({first})"));
    match refused.len() {
        0 => Ok(()),
        _ => Err(Error::unsupported(format!("cannot run these nodes:{}", lines.collect::<String>()))),
    }
}

/// `layout` says what weights are for, and how to lay them out.
fn known(
    constant: Joined,
    decides_shapes: bool,
    layout: Option<(Purpose, Lines)>,
    weights: &mut Weights,
) -> Result<Known> {
    if let Some((purpose, lines)) = layout.filter(|_| !decides_shapes)
        && let Some((lined, view)) = layouts::laid_out(&constant, purpose, lines)
    {
        let (dtype, elements) = (lined.dtype, lined.elements());
        let weight_offset = Some(weights.add(Part::Lined(lined)));
        return Ok(Known {
            dtype,
            elements,
            view,
            constant: Constant { array: None, weight_offset, varies: false },
        });
    }
    let array = constant.whole()?;
    let stays_on_host = decides_shapes || array.elements() as u64 <= MOST_SHAPING_ELEMENTS;
    // A copy, since the array itself may be only lent, or keep the whole file in memory.
    let on_host = stays_on_host
        .then(|| Array::new(array.dtype(), array.shape().to_vec(), array.bytes().to_vec()))
        .transpose()?;
    let weight_offset = (array.elements() > 1).then(|| weights.add(Part::AsItIs(array.clone())));
    Ok(Known::dense(&array, Constant { array: on_host, weight_offset, varies: false }))
}

/// Whether every node that matters is of an operator that can be run, and is not written out. No constant is read.
pub fn has_only_known_operators(bytes: Bytes) -> bool {
    let Ok(proto) = proto::Model::decode(bytes) else { return false };
    read(&proto).is_ok_and(|Outline { mut model, constants }| {
        needs::find(&mut model, constants.len());
        let is_written_out =
            |node: &Node| node.operator.as_ref().is_ok_and(|operator| operator.is_written_out);
        refuse_unsupported(&model).is_ok() && !model.nodes.iter().any(is_written_out)
    })
}

/// A model, and what its device must be given before it runs. With `lines`, weights are joined and laid out. Only the weights
/// keep what `fetch` gave.
pub fn load(bytes: Bytes, fetch: Fetch, lines: Option<Lines>) -> Result<(Model, Weights)> {
    let proto =
        proto::Model::decode(bytes).or_invalid("the ONNX model is broken, cut off, or nested too deep")?;
    let Outline { mut model, constants } = read(&proto)?;
    let mut needs = needs::find(&mut model, constants.len());
    refuse_unsupported(&model)?;
    let mut arrays = Vec::new();
    let used = constants.iter().zip(&needs.readers).filter(|(_, readers)| **readers > 0);
    check_sparse_bytes(used.filter_map(|(constant, _)| Some(&constant.as_ref()?.1)))?;
    for (constant, &readers) in constants.iter().zip(&needs.readers) {
        let used = constant.as_ref().filter(|_| readers > 0);
        arrays.push(used.map(|(label, stored)| stored.read(fetch).within(label)).transpose()?);
    }
    // An input's default is no constant, since the input may be given.
    let defaults: Vec<_> =
        model.inputs.iter().filter_map(|input| Some((input.value, arrays[input.value].take()?))).collect();
    fold_constants(&mut model, &mut arrays, &mut needs);
    let mut joined = HashMap::new();
    if lines.is_some() {
        Joiner { model: &mut model, arrays: &mut arrays, needs: &mut needs, joined: &mut joined }.run()?;
    }
    let purposes = layouts::purposes(&model, arrays.len());
    defaults.into_iter().for_each(|(value, array)| arrays[value] = Some(array));
    let mut weights = Weights::default();
    let may_be_a_mask = masks::candidates(&model, arrays.len());
    for (value, array) in arrays.into_iter().enumerate() {
        let mask = array.as_ref().filter(|_| may_be_a_mask[value]).map(masks::as_one_number).transpose()?;
        let stored =
            |constant| known(constant, needs.decides_shapes[value], purposes[value].zip(lines), &mut weights);
        model.known.push(match mask.flatten() {
            Some(mask) => Some(mask),
            None => array.map(Joined::of_one).or(joined.remove(&value)).map(stored).transpose()?,
        });
    }
    // Attributes too may be slices of the file.
    let tensors = model
        .nodes
        .iter_mut()
        .flat_map(|node| &mut node.attributes)
        .filter_map(|attribute| attribute.t.as_mut());
    tensors
        .filter_map(|tensor| tensor.raw_data.as_mut())
        .for_each(|data| *data = Bytes::copy_from_slice(data));
    Ok((model, weights))
}
