//! ONNX Runtime's graph as an ONNX model.

use std::collections::{HashMap, HashSet};
use std::ptr::null;

use vkreduce_api::{Result, Type};
use vkreduce_onnx::MOST_SHAPING_ELEMENTS;
use vkreduce_onnx::proto::{self, Attribute, Node};
use vkreduce_onnx::survey::Declared;

use crate::api::{Tensor, api, as_number, check, get, list, slice, text};
use crate::ffi::*;

/// The domain of the nodes that are there only as readers and givers of values.
const NOT_OURS: &str = "onnxruntime";

/// TensorProto's number for data that is in another file.
const EXTERNAL: i32 = 1;

/// A graph of ONNX Runtime's. It must not outlive the call that lent that.
pub struct Outline {
    pub nodes: Vec<Node>,
    /// ONNX Runtime's own for each.
    pub raw_nodes: Vec<*const OrtNode>,
    pub declared: HashMap<String, Declared>,
    /// The initializers that cannot be overridden, in host memory.
    pub constants: HashMap<String, Tensor>,
    pub outputs: Vec<String>,
    pub opset: i64,
}

/// An optional value that is left out has an empty name.
unsafe fn name_of(value: *const OrtValueInfo) -> Result<String> {
    if value.is_null() {
        Ok(String::new())
    } else {
        unsafe { Ok(text(get!(api(), GetValueInfoName(value))?)) }
    }
}

/// The names of a node's inputs, and of its outputs.
pub unsafe fn names(node: *const OrtNode) -> Result<[Vec<String>; 2]> {
    unsafe {
        let [inputs, outputs] = [
            list!(Node_GetNumInputs, Node_GetInputs, node)?,
            list!(Node_GetNumOutputs, Node_GetOutputs, node)?,
        ];
        let named = |values: Vec<*const OrtValueInfo>| {
            values.into_iter().map(|value| name_of(value)).collect::<Result<_>>()
        };
        Ok([named(inputs)?, named(outputs)?])
    }
}

unsafe fn declared(value: *const OrtValueInfo) -> Result<Declared> {
    unsafe {
        let (mut declared, kind) = (Declared::default(), get!(api(), GetValueInfoTypeInfo(value))?);
        let tensor = if kind.is_null() { null() } else { get!(api(), CastTypeInfoToTensorInfo(kind))? };
        if !tensor.is_null() {
            declared.dtype = Type::from_repr(as_number(api().GetTensorElementType, tensor)?);
            if (api().TensorTypeAndShape_HasShape)(tensor) {
                let shape: Vec<i64> = list!(GetDimensionsCount, GetDimensions, tensor)?;
                declared.shape = Some(shape.into_iter().map(|extent| extent.try_into().ok()).collect());
            }
        }
        Ok(declared)
    }
}

/// Without its data.
fn header_of(name: &str, tensor: &Tensor) -> proto::Tensor {
    let data_type = tensor.dtype.map_or(0, |dtype| dtype as i32);
    proto::Tensor { name: name.into(), dims: tensor.shape.clone(), data_type, ..Default::default() }
}

unsafe fn copy_of(name: &str, tensor: &Tensor) -> proto::Tensor {
    proto::Tensor {
        raw_data: Some(unsafe { slice(tensor.address, tensor.bytes) }.to_vec().into()),
        ..header_of(name, tensor)
    }
}

unsafe fn read_list<T: Copy + Default>(raw: *const OrtOpAttr, kind: OrtOpAttrType) -> Result<Vec<T>> {
    unsafe {
        // With no room it fails, and says how much it needs.
        let mut bytes = 0;
        _ = check((api().ReadOpAttr)(raw, kind, std::ptr::null_mut(), 0, &mut bytes));
        let mut values = vec![T::default(); bytes / size_of::<T>()];
        if bytes > 0 {
            check((api().ReadOpAttr)(raw, kind, values.as_mut_ptr().cast(), bytes, &mut bytes))?;
        }
        Ok(values)
    }
}

unsafe fn attribute(raw: *const OrtOpAttr) -> Result<Attribute> {
    use OrtOpAttrType::*;
    unsafe {
        let mut attribute = Attribute { name: text(get!(api(), OpAttr_GetName(raw))?), ..Default::default() };
        match as_number(api().OpAttr_GetType, raw)? {
            kind if kind == ORT_OP_ATTR_INT as u32 => attribute.i = read_list(raw, ORT_OP_ATTR_INT)?.pop(),
            kind if kind == ORT_OP_ATTR_FLOAT as u32 => {
                attribute.f = read_list(raw, ORT_OP_ATTR_FLOAT)?.pop()
            }
            kind if kind == ORT_OP_ATTR_INTS as u32 => attribute.ints = read_list(raw, ORT_OP_ATTR_INTS)?,
            kind if kind == ORT_OP_ATTR_FLOATS as u32 => {
                attribute.floats = read_list(raw, ORT_OP_ATTR_FLOATS)?
            }
            kind if kind == ORT_OP_ATTR_STRING as u32 => {
                attribute.s = Some(read_list(raw, ORT_OP_ATTR_STRING)?)
            }
            kind if kind == ORT_OP_ATTR_STRINGS as u32 => {
                let joined: Vec<u8> = read_list(raw, ORT_OP_ATTR_STRINGS)?;
                // Each ends with a zero.
                attribute.strings = joined
                    .split_inclusive(|&byte| byte == 0)
                    .map(|one| one[..one.len() - 1].to_vec())
                    .collect();
            }
            kind if kind == ORT_OP_ATTR_TENSOR as u32 => {
                let value = get!(api(), OpAttr_GetTensorAttributeAsOrtValue(raw))?;
                let tensor = Tensor::new(value).map(|tensor| copy_of("", &tensor));
                (api().ReleaseValue)(value);
                attribute.t = Some(Box::new(tensor?));
            }
            _ => {}
        }
        Ok(attribute)
    }
}

unsafe fn opset(graph: *const OrtGraph) -> Result<i64> {
    unsafe {
        let count = get!(api(), Graph_GetNumOperatorSets(graph))?;
        let (mut domains, mut versions) = (vec![null(); count], vec![0; count]);
        check((api().Graph_GetOperatorSets)(graph, domains.as_mut_ptr(), versions.as_mut_ptr(), count))?;
        let standard =
            domains.into_iter().zip(versions).find(|&(domain, _)| matches!(&*text(domain), "" | "ai.onnx"));
        Ok(standard.map_or(0, |(_, version)| version))
    }
}

/// `skips_taken` makes a node that has a provider already none of ours.
unsafe fn node(raw: *const OrtNode, skips_taken: bool) -> Result<Node> {
    unsafe {
        let ([mut input, mut output], op_type) = (names(raw)?, text(get!(api(), Node_GetOperatorType(raw))?));
        let implicit: Vec<*const OrtValueInfo> =
            list!(Node_GetNumImplicitInputs, Node_GetImplicitInputs, raw)?;
        input.extend(implicit.into_iter().map(|value| name_of(value)).collect::<Result<Vec<_>>>()?);
        output.resize(output.len().max(1), String::new());
        let attributes: Vec<*const OrtOpAttr> = list!(Node_GetNumAttributes, Node_GetAttributes, raw)?;
        let attribute = attributes.into_iter().map(|raw| attribute(raw)).collect::<Result<Vec<_>>>();
        // ONNX Runtime runs an If itself, and offers us the nodes of each branch.
        let is_ours = attribute.is_ok()
            && !["If", "Constant"].contains(&op_type.as_str())
            && (!skips_taken || text(get!(api(), Node_GetEpName(raw))?).is_empty());
        let domain = if is_ours { text(get!(api(), Node_GetDomain(raw))?) } else { NOT_OURS.into() };
        let name = text(get!(api(), Node_GetName(raw))?);
        Ok(Node {
            input,
            output,
            name,
            op_type,
            attribute: attribute.unwrap_or_default(),
            domain,
            overload: String::new(),
        })
    }
}

impl Outline {
    pub unsafe fn new(graph: *const OrtGraph, skips_taken: bool) -> Result<Self> {
        unsafe {
            let raw_nodes: Vec<*const OrtNode> = list!(Graph_GetNumNodes, Graph_GetNodes, graph)?;
            let (mut all_declared, mut constants) = (HashMap::new(), HashMap::new());
            for &raw in &raw_nodes {
                let values: [Vec<*const OrtValueInfo>; 2] = [
                    list!(Node_GetNumInputs, Node_GetInputs, raw)?,
                    list!(Node_GetNumOutputs, Node_GetOutputs, raw)?,
                ];
                for value in values.into_iter().flatten().filter(|value| !value.is_null()) {
                    let (name, own) = (name_of(value)?, declared(value).unwrap_or_default());
                    if own.dtype.is_some() && get!(api(), ValueInfo_IsConstantInitializer(value))? {
                        constants.insert(
                            name.clone(),
                            Tensor::new(get!(api(), ValueInfo_GetInitializerValue(value))?)?,
                        );
                    }
                    all_declared.insert(name, own);
                }
            }
            let outputs: Vec<*const OrtValueInfo> = list!(Graph_GetNumOutputs, Graph_GetOutputs, graph)?;
            Ok(Self {
                nodes: raw_nodes.iter().map(|&raw| node(raw, skips_taken)).collect::<Result<_>>()?,
                raw_nodes,
                declared: all_declared,
                constants,
                outputs: outputs.into_iter().map(|value| name_of(value)).collect::<Result<_>>()?,
                opset: opset(graph)?,
            })
        }
    }

    fn model(&self, inputs: &[String], outputs: &[String], initializer: Vec<proto::Tensor>) -> proto::Model {
        let untyped = |names: &[String]| {
            names.iter().map(|name| proto::ValueInfo { name: name.clone(), r#type: None }).collect()
        };
        let graph = proto::Graph {
            node: self.nodes.clone(),
            initializer,
            input: untyped(inputs),
            output: untyped(outputs),
            ..Default::default()
        };
        let opset_import = vec![proto::OperatorSet { domain: String::new(), version: self.opset }];
        proto::Model { graph: Some(graph), opset_import, functions: Vec::new() }
    }

    /// The whole graph, as a survey takes it: all that no node gives is an input, but for small constants.
    pub unsafe fn for_survey(&self) -> proto::Model {
        let is_small =
            |(_, tensor): &(_, &Tensor)| tensor.shape.iter().product::<i64>() as u64 <= MOST_SHAPING_ELEMENTS;
        let small: Vec<_> = self
            .constants
            .iter()
            .filter(is_small)
            .map(|(name, tensor)| unsafe { copy_of(name, tensor) })
            .collect();
        let given =
            self.nodes.iter().flat_map(|node| &node.output).chain(small.iter().map(|tensor| &tensor.name));
        let mut known: HashSet<_> = given.map(String::as_str).chain([""]).collect();
        let read = self.nodes.iter().flat_map(|node| &node.input).chain(&self.outputs);
        let inputs: Vec<_> = read.filter(|name| known.insert(name)).cloned().collect();
        self.model(&inputs, &self.outputs, small)
    }

    /// The graph of a fused node, whose constants are external data under their own names.
    pub fn for_loading(&self, inputs: &[String], outputs: &[String]) -> proto::Model {
        let external = |(name, tensor): (&String, &Tensor)| proto::Tensor {
            external_data: vec![proto::Entry { key: "location".into(), value: name.clone() }],
            data_location: EXTERNAL,
            ..header_of(name, tensor)
        };
        let mut constants: Vec<_> =
            self.constants.iter().filter(|(name, _)| !inputs.contains(name)).map(external).collect();
        constants.sort_by(|a, b| a.name.cmp(&b.name));
        self.model(inputs, outputs, constants)
    }
}
