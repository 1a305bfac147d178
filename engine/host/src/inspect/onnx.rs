//! Every tensor that an ONNX file holds: initializers and attributes, in branches and functions too.

use vkreduce_api::Type;
use vkreduce_onnx::proto::{Attribute, Graph, Model, Node, SparseTensor, Tensor};

/// A tensor of a model, under the name by which the model knows it.
pub struct Found {
    pub name: String,
    /// If it is sparse, the values that it stores.
    pub tensor: Tensor,
    /// The shape of the whole, if it is sparse.
    pub sparse_shape: Option<Vec<i64>>,
}

fn dense(name: String, tensor: Tensor) -> Found {
    Found { name, tensor, sparse_shape: None }
}

fn sparse(name: Option<String>, SparseTensor { values, dims, .. }: SparseTensor) -> Option<Found> {
    let tensor = values?;
    Some(Found { name: name.unwrap_or(tensor.name.clone()), tensor, sparse_shape: Some(dims) })
}

/// The tensor of a Constant node that gives its numbers plainly.
fn spelled_out(attribute: &Attribute) -> Option<Tensor> {
    let (mut tensor, Attribute { f, i, floats, ints, .. }) = (Tensor::default(), attribute);
    match attribute.name.as_str() {
        "value_float" => tensor.float_data.push(f.unwrap_or_default()),
        "value_int" => tensor.int64_data.push(i.unwrap_or_default()),
        "value_floats" => (tensor.dims, tensor.float_data) = (vec![floats.len() as i64], floats.clone()),
        "value_ints" => (tensor.dims, tensor.int64_data) = (vec![ints.len() as i64], ints.clone()),
        _ => return None,
    }
    tensor.data_type =
        if attribute.name.starts_with("value_float") { Type::Float32 } else { Type::Int64 } as i32;
    Some(tensor)
}

fn in_nodes(nodes: Vec<Node>, found: &mut Vec<Found>) {
    for Node { op_type, output, attribute: attributes, .. } in nodes {
        let (output, is_constant) = (output.into_iter().next().unwrap_or_default(), op_type == "Constant");
        // An attribute that refers to its function's holds nothing itself.
        for attribute in attributes.into_iter().filter(|attribute| attribute.ref_attr_name.is_empty()) {
            let name = || if is_constant { output.clone() } else { format!("{output}.{}", attribute.name) };
            found.extend(spelled_out(&attribute).filter(|_| is_constant).map(|tensor| dense(name(), tensor)));
            found.extend(attribute.t.map(|tensor| dense(name(), *tensor)));
            found.extend(attribute.sparse_tensor.and_then(|tensor| sparse(Some(name()), *tensor)));
            if let Some(graph) = attribute.g {
                in_graph(*graph, found);
            }
        }
    }
}

// Its depth is bounded by that which the protobuf decoder allows.
fn in_graph(graph: Graph, found: &mut Vec<Found>) {
    found.extend(graph.initializer.into_iter().map(|tensor| dense(tensor.name.clone(), tensor)));
    found.extend(graph.sparse_initializer.into_iter().filter_map(|tensor| sparse(None, tensor)));
    in_nodes(graph.node, found);
}

pub fn tensors_of(model: Model) -> Vec<Found> {
    let mut found = Vec::new();
    in_graph(model.graph.unwrap_or_default(), &mut found);
    model.functions.into_iter().for_each(|function| in_nodes(function.node, &mut found));
    found
}
