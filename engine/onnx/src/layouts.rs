//! Stores the weights of products and convolutions as the kernels read them fastest: in lines that each start on 16 bytes. Every reader sees a
//! view, so nothing else changes.

use vkreduce_api::Type;
use vkreduce_graph::Strided;
use vkreduce_tensor::Array;

use crate::call::MOST_SHAPING_ELEMENTS;
use crate::model::Model;
use crate::siblings::Joined;
use crate::weights::{Block, Lined};

/// The elements of the kernels' longest vector.
const VECTOR: usize = 8;

/// Which axis of a product's weights adjoins in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lines {
    /// Whichever is the faster for their type.
    Best,
    /// The depth.
    AlongDepth,
    /// The columns.
    AlongColumns,
}

/// What some weights are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// They are its right factor.
    Product { depth_axis: usize },
    /// The first two axes have the channels and the filters, in either order. The taps follow.
    Convolution { channel_axis: usize, groups: i64 },
}

/// For each value: its purpose, if it has one and all its readers take any strides.
pub fn purposes(model: &Model, values: usize) -> Vec<Option<Purpose>> {
    let (mut purposes, mut must_stay) = (vec![None; values], vec![false; values]);
    for node in model.body.nodes.iter().map(|&number| &model.nodes[number]) {
        let int = |name: &str| node.attributes.iter().find(|attribute| attribute.name == name)?.i;
        let convolution =
            |channel_axis| Purpose::Convolution { channel_axis, groups: int("group").unwrap_or(1) };
        for (place, value) in
            node.inputs.iter().enumerate().filter_map(|(place, value)| Some((place, (*value)?)))
        {
            match (node.op_type.as_str(), place) {
                ("MatMul" | "Gemm", 1) => {
                    purposes[value] =
                        Some(Purpose::Product { depth_axis: usize::from(int("transB").unwrap_or(0) != 0) })
                }
                ("Conv", 1) => purposes[value] = Some(convolution(1)),
                ("ConvTranspose", 1) => purposes[value] = Some(convolution(0)),
                ("Gather" | "Transpose", 0) => {}
                _ => must_stay[value] = true,
            }
        }
    }
    purposes.into_iter().zip(must_stay).map(|(purpose, must_stay)| purpose.filter(|_| !must_stay)).collect()
}

impl Lines {
    /// The plain kernel stages a factor with its columns adjoining. The others read along the depth.
    fn are_along_depth(self, dtype: Type) -> bool {
        self == Self::AlongDepth || self == Self::Best && dtype != Type::Float32
    }
}

/// The offsets of all the positions along some axes, the last of which is the innermost.
fn offsets_along(array: &Array, axes: &[usize]) -> Vec<usize> {
    axes.iter().fold(vec![0], |outer, &axis| {
        let (extent, stride) = (array.shape()[axis], array.shape()[axis + 1..].iter().product::<i64>());
        outer
            .iter()
            .flat_map(|start| (0..extent).map(move |index| start + (index * stride) as usize))
            .collect()
    })
}

/// An array with a line for each position along `line_axes`.
fn block_of(array: &Array, line_axes: &[usize], element_axes: &[usize]) -> Block {
    let (of_lines, of_elements) = (offsets_along(array, line_axes), offsets_along(array, element_axes));
    Block { array: array.clone(), first_line: 0, first_element: 0, of_lines, of_elements }
}

/// The depth of a convolution is its taps, with the channels innermost. One that goes channel by channel has just one of those
/// or one filter in each group, and wants the groups innermost.
fn filters_laid_out(
    array: &Array,
    channel_axis: usize,
    groups: i64,
    lines: Lines,
) -> Option<(Lined, Strided)> {
    let (&[first, second, _, ..], 2 | 4, 1..) = (array.shape(), array.dtype().size(), array.elements())
    else {
        return None;
    };
    let filter_axis = 1 - channel_axis;
    let depth_axes = Vec::from_iter((2..array.shape().len()).chain([channel_axis]));
    let is_along_depth =
        if (first, second) == (groups, 1) { channel_axis == 0 } else { lines.are_along_depth(array.dtype()) };
    let block = match is_along_depth {
        true => block_of(array, &[filter_axis], &depth_axes),
        false => block_of(array, &depth_axes, &[filter_axis]),
    };
    let length = block.of_elements.len();
    let pitch = if length < VECTOR { length } else { length.next_multiple_of(VECTOR) };
    let shape = Vec::from_iter(array.shape().iter().map(|&extent| extent as u64));
    let mut view = Strided::dense_in_order(&shape, &[&[filter_axis][..], &depth_axes].concat());
    if !is_along_depth {
        view.strides.iter_mut().for_each(|stride| *stride *= pitch as i64);
    }
    view.strides[filter_axis] = if is_along_depth { pitch as i64 } else { 1 };
    let lined = Lined { dtype: array.dtype(), lines: block.of_lines.len(), pitch, blocks: vec![block] };
    Some((lined, Strided::new(view.axes(), 0)))
}

fn matrix_laid_out(matrix: &Joined, depth_axis: usize, lines: Lines) -> Option<(Lined, Strided)> {
    let (shape, dtype) = (matrix.shape(), matrix.arrays[0].dtype());
    let is_large = shape.iter().product::<i64>() as u64 > MOST_SHAPING_ELEMENTS;
    if !(shape.len() == 2 && is_large && dtype.is_float() && matches!(dtype.size(), 2 | 4)) {
        return None;
    }
    let element_axis = if lines.are_along_depth(dtype) { depth_axis } else { 1 - depth_axis };
    let (line_axis, length) = (1 - element_axis, shape[element_axis] as usize);
    let pitch = length.next_multiple_of(VECTOR);
    let is_mostly_padding = length < 4 * VECTOR && pitch != length;
    let is_so_already = matrix.arrays.len() == 1 && element_axis == 1 && pitch == length;
    if is_mostly_padding || is_so_already {
        return None;
    }
    let mut corner = [0, 0];
    let block = |array: &Array| {
        let (first_line, first_element) = (corner[line_axis], corner[element_axis]);
        corner[matrix.axis] += array.shape()[matrix.axis] as usize;
        Block { first_line, first_element, ..block_of(array, &[line_axis], &[element_axis]) }
    };
    let blocks = matrix.arrays.iter().map(block).collect();
    let axis = |axis: usize| (shape[axis] as u64, if axis == line_axis { pitch as i64 } else { 1 });
    Some((
        Lined { dtype, lines: shape[line_axis] as usize, pitch, blocks },
        Strided::new([axis(0), axis(1)], 0),
    ))
}

/// How to store some weights and where their elements then are, unless they are best as they are.
pub fn laid_out(weights: &Joined, purpose: Purpose, lines: Lines) -> Option<(Lined, Strided)> {
    match purpose {
        Purpose::Product { depth_axis } => matrix_laid_out(weights, depth_axis, lines),
        // Filters are never joined.
        Purpose::Convolution { channel_axis, groups } => {
            filters_laid_out(&weights.arrays[0], channel_axis, groups, lines)
        }
    }
}
