//! The workloads that are one node of a model: products of constant weights, attention, scans, and those of `spatial`.

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use vkreduce_api::Type;
use vkreduce_onnx::proto::{self, Attribute, Message};
use vkreduce_tensor::{Array, Number};

use super::pool;
use super::spatial::{CHANNELS_FIRST, CHANNELS_LAST, Spatial, ints};
use crate::arguments;

/// The packed weights that share a scale.
const BLOCK: i64 = 32;

/// Data repeats after so many elements, a prime, so that no two rows are alike.
const PERIOD: usize = 65_521;

#[derive(Clone, Deserialize, Serialize)]
#[serde(tag = "op", deny_unknown_fields)]
pub enum Sizes {
    MatMul {
        m: u32,
        k: u32,
        n: u32,
        /// 4 or 8, if the weights are packed.
        bits: Option<u32>,
    },
    Attention {
        batch: u32,
        heads: u32,
        kv_heads: u32,
        queries: u32,
        keys: u32,
        width: u32,
        causal: bool,
    },
    CumSum {
        shape: [u32; 2],
        axis: u8,
    },
    #[serde(untagged)]
    Spatial(Spatial),
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Layer {
    pub name: String,
    #[serde(default)]
    pub class: String,
    pub dtype: String,
    #[serde(flatten)]
    pub sizes: Sizes,
}

/// A layer's tensors, in the order of its node's inputs.
pub struct Tensors {
    pub inputs: Vec<Array>,
    pub weights: Vec<Array>,
}

/// Each `seed` starts at another place of the period.
fn filled(dtype: Type, shape: &[i64], seed: usize) -> Result<Array> {
    let period = match dtype {
        Type::Uint8 => Array::from_numbers(
            dtype,
            vec![2 * PERIOD as i64],
            (0..2 * PERIOD as i128).map(|place| Number::Integer(place * place / 7 % 256)),
        )?,
        _ => pool::random(dtype, 1)?,
    };
    let (period, mut bytes) = (
        &period.bytes()[seed * 1000 * dtype.size()..][..PERIOD * dtype.size()],
        vkreduce_tensor::files::zeros(Array::bytes_for(dtype, shape)? as u64)?,
    );
    bytes.chunks_mut(period.len()).for_each(|part| part.copy_from_slice(&period[..part.len()]));
    Ok(Array::new(dtype, shape.to_vec(), bytes)?)
}

/// A node with what it needs around it.
fn spatial_nodes(layer: &Spatial, mut node: proto::Node) -> Vec<proto::Node> {
    if layer.sizes().is_some() {
        node.input.splice(1..1, [String::new(), String::new()]);
    }
    if layer.planar {
        return vec![node];
    }
    let transpose = |from: &str, to: &str, order: &[i64]| proto::Node {
        input: vec![from.into()],
        output: vec![to.into()],
        op_type: "Transpose".into(),
        attribute: vec![ints("perm", order)],
        ..Default::default()
    };
    let (before, after) =
        (transpose(&node.input[0], "x", &CHANNELS_FIRST), transpose("y", &node.output[0], &CHANNELS_LAST));
    (node.input[0], node.output[0]) = ("x".into(), "y".into());
    vec![before, node, after]
}

/// A sum, and the size that its error is measured against.
fn sum_and_size(terms: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let (sum, squares) =
        terms.into_iter().fold((0.0, 0.0), |(sum, squares), term| (sum + term, squares + term * term));
    (sum, f64::abs(sum).max(f64::sqrt(squares)))
}

impl Layer {
    /// A scan writes as much as it reads, so its limit is that of a copy.
    pub fn is_a_scan(&self) -> bool {
        matches!(self.sizes, Sizes::CumSum { .. })
    }

    pub const OPERATORS: [&str; 7] =
        ["MatMul", "Attention", "CumSum", "Conv", "MaxPool", "AveragePool", "Resize"];

    pub fn tensors(&self) -> Result<Tensors> {
        let dtype: Type = arguments::dtype(&self.dtype).map_err(|error| anyhow!(error))?;
        ensure!(dtype.is_float(), "its type must be a float");
        let all = |shapes: &[&[u32]]| {
            let extents = |shape: &[u32]| Vec::from_iter(shape.iter().map(|&extent| i64::from(extent)));
            shapes
                .iter()
                .enumerate()
                .map(|(seed, shape)| filled(dtype, &extents(shape), seed))
                .collect::<Result<Vec<_>>>()
        };
        Ok(match self.sizes {
            Sizes::CumSum { shape, axis } => Tensors {
                inputs: all(&[&shape])?,
                weights: vec![Array::from_numbers(Type::Int64, Vec::new(), [Number::Integer(axis.into())])?],
            },
            Sizes::Spatial(ref layer) => {
                let filters = layer.weights_shape()?.map(|shape| filled(dtype, &shape, 1)).transpose()?;
                let sizes = layer.sizes().map(|sizes| {
                    Array::from_numbers(Type::Int64, vec![4], sizes.map(|size| Number::Integer(size.into())))
                });
                Tensors {
                    inputs: vec![filled(dtype, &layer.input_shape(), 0)?],
                    weights: filters.into_iter().chain(sizes.transpose()?).collect(),
                }
            }
            Sizes::MatMul { m, k, n, bits: None } => {
                Tensors { inputs: all(&[&[m, k]])?, weights: vec![filled(dtype, &[k.into(), n.into()], 1)?] }
            }
            Sizes::MatMul { m, k, n, bits: Some(bits) } => {
                let blocks = k.div_ceil(BLOCK as u32).into();
                let packed = filled(Type::Uint8, &[n.into(), blocks, BLOCK * i64::from(bits) / 8], 0)?;
                Tensors {
                    inputs: all(&[&[m, k]])?,
                    weights: vec![packed, filled(dtype, &[n.into(), blocks], 1)?],
                }
            }
            Sizes::Attention { batch, heads, kv_heads, queries, keys, width, .. } => {
                let cache = [batch, kv_heads, keys, width];
                Tensors {
                    inputs: all(&[&[batch, heads, queries, width], &cache, &cache])?,
                    weights: Vec::new(),
                }
            }
        })
    }

    /// The model's bytes. Its inputs and its weights are named by their places.
    pub fn model(&self, tensors: &Tensors) -> Vec<u8> {
        let int = |name: &str, value: u32| Attribute {
            name: name.into(),
            i: Some(value.into()),
            ..Attribute::default()
        };
        let (domain, op_type, attribute) = match self.sizes {
            Sizes::MatMul { bits: None, .. } => ("", "MatMul", Vec::new()),
            Sizes::MatMul { k, n, bits: Some(bits), .. } => (
                "com.microsoft",
                "MatMulNBits",
                vec![int("K", k), int("N", n), int("bits", bits), int("block_size", BLOCK as u32)],
            ),
            Sizes::Attention { causal, .. } => ("", "Attention", vec![int("is_causal", causal.into())]),
            Sizes::CumSum { .. } => ("", "CumSum", Vec::new()),
            Sizes::Spatial(ref layer) => ("", layer.node().0, layer.node().1),
        };
        let names: Vec<_> =
            (0..tensors.inputs.len() + tensors.weights.len()).map(|place| place.to_string()).collect();
        let (inputs, weights) = names.split_at(tensors.inputs.len());
        let port = |name: &String| proto::ValueInfo { name: name.clone(), r#type: None };
        let stored = |(name, array): (&String, &Array)| proto::Tensor {
            name: name.clone(),
            dims: array.shape().to_vec(),
            data_type: array.dtype() as i32,
            raw_data: Some(array.bytes().to_vec().into()),
            ..Default::default()
        };
        let output = vec!["result".to_owned()];
        let node = proto::Node {
            input: names.clone(),
            output: output.clone(),
            domain: domain.into(),
            op_type: op_type.into(),
            attribute,
            ..Default::default()
        };
        let graph = proto::Graph {
            input: inputs.iter().map(port).collect(),
            initializer: weights.iter().zip(&tensors.weights).map(stored).collect(),
            output: output.iter().map(port).collect(),
            node: match &self.sizes {
                Sizes::Spatial(layer) => spatial_nodes(layer, node),
                _ => vec![node],
            },
            ..Default::default()
        };
        let opset_import = vec![proto::OperatorSet { domain: String::new(), version: 24 }];
        proto::Model { graph: Some(graph), opset_import, functions: Vec::new() }.encode_to_vec()
    }

    /// One element of the result in float64, and the size that its error is measured against.
    pub fn expected(&self, Tensors { inputs, weights }: &Tensors, element: usize) -> (f64, f64) {
        let at = |array: &Array, index: usize| array.get(index).real();
        match self.sizes {
            Sizes::MatMul { k, n, bits, .. } => {
                let (depth, row, column) = (k as usize, element / n as usize, element % n as usize);
                let weight = |term: usize| match bits.map(|bits| bits as usize) {
                    None => at(&weights[0], term * n as usize + column),
                    Some(bits) => {
                        let place = column * depth.next_multiple_of(BLOCK as usize) + term;
                        let number = usize::from(weights[0].bytes()[place * bits / 8]) >> (place * bits % 8)
                            & ((1 << bits) - 1);
                        (number as f64 - f64::from(1 << (bits - 1))) * at(&weights[1], place / BLOCK as usize)
                    }
                };
                sum_and_size((0..depth).map(|term| at(&inputs[0], row * depth + term) * weight(term)))
            }
            Sizes::CumSum { shape: [_, columns], axis } => {
                let (column, columns) = (element % columns as usize, columns as usize);
                let (first, step) = if axis == 0 { (column, columns) } else { (element - column, 1) };
                sum_and_size((first..=element).step_by(step).map(|index| at(&inputs[0], index)))
            }
            Sizes::Spatial(ref layer) => sum_and_size(layer.terms(&inputs[0], weights.first(), element)),
            Sizes::Attention { heads, kv_heads, queries, keys, width, causal, .. } => {
                let [queries, keys, width] = [queries, keys, width].map(|size| size as usize);
                let (row, group) = (element / width, (heads / kv_heads) as usize);
                let (first, seen) =
                    (row / queries / group * keys, if causal { keys.min(row % queries + 1) } else { keys });
                let product = |key: usize| {
                    (0..width)
                        .map(|i| at(&inputs[0], row * width + i) * at(&inputs[1], key * width + i))
                        .sum::<f64>()
                };
                let weighted = (first..first + seen).map(|key| {
                    (
                        (product(key) / (width as f64).sqrt()).exp(),
                        at(&inputs[2], key * width + element % width),
                    )
                });
                let (sum, total) = weighted
                    .fold((0.0, 0.0), |(sum, total), (weight, value)| (sum + weight * value, total + weight));
                (sum / total, 1.0)
            }
        }
    }
}
