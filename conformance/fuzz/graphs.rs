//! Well-formed random models: the nodes of ONNX's official cases, wired to each other, with some of their numbers changed.

use std::path::Path;

use arbitrary::{Result, Unstructured};
use vkreduce_onnx::proto::{self, Message};
use vkreduce_tensor::files::tensor_proto::to_array;
use vkreduce_tensor::{Array, Number};

use super::draw::{number, rarely};

/// A case of one node, with its inputs.
pub struct Sample {
    node: proto::Node,
    opset: i64,
    /// For each of the node's that it does not leave out.
    inputs: Vec<Option<Array>>,
}

fn sample(case: &Path) -> Option<Sample> {
    let model = proto::Model::decode(&std::fs::read(case.join("model.onnx")).ok()?[..]).ok()?;
    let (graph, opset) = (model.graph?, model.opset_import.first()?.version);
    let [node] = <[_; 1]>::try_from(graph.node).ok()?;
    let input = |name: &String| {
        let number = graph.input.iter().position(|input| input.name == *name)?;
        let bytes = std::fs::read(case.join(format!("test_data_set_0/input_{number}.pb"))).ok()?;
        to_array(&proto::Tensor::decode(&bytes[..]).ok()?, &[]).ok()
    };
    Some(Sample { inputs: node.input.iter().map(input).collect(), node, opset })
}

/// Those of the cases in a folder, by operator, so that one with many cases is drawn no more often.
pub fn samples(folder: &Path) -> std::io::Result<Vec<Vec<Sample>>> {
    let mut cases = Vec::from_iter(std::fs::read_dir(folder)?.flatten().map(|case| case.path()));
    cases.sort();
    let mut by_operator = std::collections::BTreeMap::<_, Vec<_>>::new();
    for sample in cases.iter().filter_map(|case| sample(case)) {
        by_operator.entry(sample.node.op_type.clone()).or_default().push(sample);
    }
    Ok(by_operator.into_values().collect())
}

fn change(data: &mut Unstructured, value: &mut i64) -> Result<()> {
    *value = rarely(data, number)?.unwrap_or(*value);
    Ok(())
}

fn changed_constant(data: &mut Unstructured, name: &str, array: &Array) -> Result<proto::Tensor> {
    let (mut numbers, mut bytes) = (Vec::from_iter(array.numbers()), Vec::new());
    if let Some(value) = rarely(data, number)?.filter(|_| !numbers.is_empty()) {
        let place = data.choose_index(numbers.len())?;
        numbers[place] = Number::Integer(value.into());
    }
    numbers.into_iter().for_each(|number| number.write(array.dtype(), &mut bytes));
    let (dims, data_type) = (array.shape().to_vec(), array.dtype() as i32);
    Ok(proto::Tensor {
        name: name.into(),
        dims,
        data_type,
        raw_data: Some(bytes.into()),
        ..Default::default()
    })
}

fn changed_input(data: &mut Unstructured, name: &str, array: &Array) -> Result<proto::ValueInfo> {
    let mut shape = array.shape().to_vec();
    rarely(data, |data| shape.iter_mut().try_for_each(|extent| change(data, extent)))?;
    let dim = shape.into_iter().map(|extent| proto::Dimension { dim_value: Some(extent) }).collect();
    let tensor_type =
        Some(proto::TensorType { elem_type: array.dtype() as i32, shape: Some(proto::Shape { dim }) });
    Ok(proto::ValueInfo { name: name.into(), r#type: Some(proto::ValueType { tensor_type }) })
}

/// The bytes of a model of up to six nodes.
pub fn any_model(data: &mut Unstructured, samples: &[Vec<Sample>]) -> Result<Vec<u8>> {
    let (mut graph, mut results, mut version) = (proto::Graph::default(), Vec::<String>::new(), 7);
    for place in 0..data.int_in_range(1..=6)? {
        let of_one_operator = data.choose(samples)?;
        let Sample { node, opset, inputs } = data.choose(of_one_operator)?;
        let mut node = node.clone();
        for (number, (name, array)) in node.input.iter_mut().zip(inputs).enumerate() {
            let Some(array) = array else { continue };
            let (own, is_first) = (format!("i{place}.{number}"), number == 0);
            // Mostly an earlier result for the first input, so that there are chains for the passes to fuse.
            if !results.is_empty() && data.ratio(if is_first { 6 } else { 1 }, 8)? {
                *name = data.choose(&results[results.len().saturating_sub(2)..])?.clone();
                continue;
            }
            if data.ratio(if is_first { 1 } else { 5 }, 8)? {
                graph.initializer.push(changed_constant(data, &own, array)?);
            } else {
                graph.input.push(changed_input(data, &own, array)?);
            }
            *name = own;
        }
        for attribute in &mut node.attribute {
            attribute.i.iter_mut().chain(&mut attribute.ints).try_for_each(|value| change(data, value))?;
        }
        for (number, name) in node.output.iter_mut().enumerate().filter(|(_, name)| !name.is_empty()) {
            *name = format!("v{place}.{number}");
            results.push(name.clone());
        }
        version = version.max(*opset);
        graph.node.push(node);
    }
    let last = results.pop();
    let earlier = rarely(data, |data| Ok(data.choose(&results).ok().cloned()))?.flatten();
    graph.output =
        earlier.into_iter().chain(last).map(|name| proto::ValueInfo { name, r#type: None }).collect();
    let opset_import = vec![proto::OperatorSet { domain: String::new(), version }];
    Ok(proto::Model { graph: Some(graph), opset_import, functions: Vec::new() }.encode_to_vec())
}
