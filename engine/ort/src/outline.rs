//! ONNX Runtime's graph as fusion needs it.

use std::collections::HashMap;
use std::ptr::null;

use vkreduce_api::{Result, Type};
use vkreduce_onnx::proto::{Attribute, Node};
use vkreduce_onnx::{Known, Outline};
use vkreduce_tensor::Array;

use crate::api::{Tensor, api, as_number, check, get, list, slice, text};
use crate::ffi::*;

/// Only constants of at most this many elements are read: axes, shapes and epsilons.
const SMALL: i64 = 64;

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

unsafe fn known(value: *const OrtValueInfo) -> Result<Known> {
    unsafe {
        let (mut known, kind) = (Known::default(), get!(api(), GetValueInfoTypeInfo(value))?);
        let tensor = if kind.is_null() { null() } else { get!(api(), CastTypeInfoToTensorInfo(kind))? };
        if tensor.is_null() {
            return Ok(known);
        }
        known.dtype = Type::from_repr(as_number(api().GetTensorElementType, tensor)?);
        if (api().TensorTypeAndShape_HasShape)(tensor) {
            let shape: Vec<i64> = list!(GetDimensionsCount, GetDimensions, tensor)?;
            let small = shape
                .iter()
                .try_fold(1i64, |count, &extent| count.checked_mul(extent))
                .is_some_and(|count| count <= SMALL);
            if let Some(dtype) = known.dtype
                && small
                && get!(api(), ValueInfo_IsConstantInitializer(value))?
            {
                let tensor = Tensor::new(get!(api(), ValueInfo_GetInitializerValue(value))?)?;
                known.constant =
                    Some(Array::new(dtype, tensor.shape, slice(tensor.address, tensor.bytes).to_vec())?);
            }
            known.shape = Some(shape.into_iter().map(|extent| (extent >= 0).then_some(extent)).collect());
        }
        Ok(known)
    }
}

unsafe fn attribute(raw: *const OrtOpAttr) -> Result<Attribute> {
    use OrtOpAttrType::*;
    unsafe fn read<T: Copy + Default>(
        raw: *const OrtOpAttr,
        kind: OrtOpAttrType,
        most: usize,
    ) -> Result<Vec<T>> {
        let (mut values, mut bytes) = (vec![T::default(); most], 0);
        unsafe {
            check((api().ReadOpAttr)(
                raw,
                kind,
                values.as_mut_ptr().cast(),
                size_of_val(&values[..]),
                &mut bytes,
            ))
        }?;
        values.truncate(bytes / size_of::<T>());
        Ok(values)
    }
    unsafe {
        let mut attribute = Attribute { name: text(get!(api(), OpAttr_GetName(raw))?), ..Default::default() };
        match as_number(api().OpAttr_GetType, raw)? {
            kind if kind == ORT_OP_ATTR_INT as u32 => attribute.i = read(raw, ORT_OP_ATTR_INT, 1)?.pop(),
            kind if kind == ORT_OP_ATTR_FLOAT as u32 => attribute.f = read(raw, ORT_OP_ATTR_FLOAT, 1)?.pop(),
            // Of the lists, only axes matter here.
            _ if attribute.name == "axes" => attribute.ints = read(raw, ORT_OP_ATTR_INTS, 1024)?,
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

/// The outline, and ONNX Runtime's node for each of its own. A node that a provider has taken already is
/// there only as a user of its values.
pub unsafe fn outline(graph: *const OrtGraph) -> Result<(Outline, Vec<*const OrtNode>)> {
    unsafe {
        let raw_nodes: Vec<*const OrtNode> = list!(Graph_GetNumNodes, Graph_GetNodes, graph)?;
        let (mut nodes, mut values) = (Vec::new(), HashMap::new());
        for &raw in &raw_nodes {
            let ([mut input, mut output], mut domain) =
                (names(raw)?, text(get!(api(), Node_GetDomain(raw))?));
            let implicit: Vec<*const OrtValueInfo> =
                list!(Node_GetNumImplicitInputs, Node_GetImplicitInputs, raw)?;
            input.extend(implicit.into_iter().map(|value| name_of(value)).collect::<Result<Vec<_>>>()?);
            output.resize(output.len().max(1), String::new());
            let op_type = text(get!(api(), Node_GetOperatorType(raw))?);
            if !text(get!(api(), Node_GetEpName(raw))?).is_empty() {
                domain = "taken".into();
            }
            let all: [Vec<*const OrtValueInfo>; 2] = [
                list!(Node_GetNumInputs, Node_GetInputs, raw)?,
                list!(Node_GetNumOutputs, Node_GetOutputs, raw)?,
            ];
            for value in all.into_iter().flatten().filter(|value| !value.is_null()) {
                values.entry(name_of(value)?).or_insert_with(|| known(value).unwrap_or_default());
            }
            let attributes: Vec<*const OrtOpAttr> = list!(Node_GetNumAttributes, Node_GetAttributes, raw)?;
            let attribute = attributes.into_iter().map(|raw| attribute(raw)).collect::<Result<_>>()?;
            nodes.push(Node {
                input,
                output,
                name: text(get!(api(), Node_GetName(raw))?),
                op_type,
                attribute,
                domain,
            });
        }
        let outputs: Vec<*const OrtValueInfo> = list!(Graph_GetNumOutputs, Graph_GetOutputs, graph)?;
        let outputs = outputs.into_iter().map(|value| name_of(value)).collect::<Result<_>>()?;
        Ok((Outline { nodes, opset: opset(graph)?, values, outputs }, raw_nodes))
    }
}
