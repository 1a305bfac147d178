//! Stores the weights of products and convolutions as the kernels read them fastest: in lines that each start on 16 bytes. Every reader sees a
//! view, so nothing else changes.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Strided;
use vkreduce_tensor::Array;
use vkreduce_tensor::files::zeros;

use crate::call::MOST_SHAPING_ELEMENTS;
use crate::model::Model;

/// The elements of the kernels' longest vector.
const VECTOR: usize = 8;

/// The side of the squares that are transposed together, which fit the first cache.
const SQUARE: usize = 32;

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

/// Writes each column of a matrix as a line.
fn transpose<const BYTES: usize>(from: &[u8], [rows, columns]: [usize; 2], to: &mut [u8], pitch: usize) {
    let ((from, _), (to, _)) = (from.as_chunks::<BYTES>(), to.as_chunks_mut::<BYTES>());
    for first_row in (0..rows).step_by(SQUARE) {
        for column in 0..columns {
            let line = &mut to[column * pitch..][first_row..rows.min(first_row + SQUARE)];
            (first_row..).zip(line).for_each(|(row, element)| *element = from[row * columns + column]);
        }
    }
}

/// Writes the elements of a dense tensor to where a view has them.
fn scatter<const BYTES: usize>(from: &[u8], to: &mut [u8], view: &Strided) {
    let places_of = |axes: &mut dyn Iterator<Item = (u64, i64)>| {
        axes.fold(vec![0], |outer: Vec<usize>, (extent, stride)| {
            outer
                .iter()
                .flat_map(|start| (0..extent as usize).map(move |index| start + index * stride as usize))
                .collect()
        })
    };
    let (outer, inner) = (places_of(&mut view.axes().take(1)), places_of(&mut view.axes().skip(1)));
    let ((from, _), (to, _)) = (from.as_chunks::<BYTES>(), to.as_chunks_mut::<BYTES>());
    // Several slices at once, since they may be neighbours there.
    for (starts, slices) in outer.chunks(SQUARE).zip(from.chunks(SQUARE * inner.len())) {
        for (index, place) in inner.iter().enumerate() {
            starts
                .iter()
                .zip(slices[index..].iter().step_by(inner.len()))
                .for_each(|(start, element)| to[start + place] = *element);
        }
    }
}

/// The depth of a convolution is its taps, with the channels innermost. One that goes channel by channel has just one of those
/// or one filter in each group, and wants the groups innermost.
fn filters_laid_out(
    array: &Array,
    channel_axis: usize,
    groups: i64,
    lines: Lines,
) -> Result<Option<(Array, Strided)>> {
    let (&[first, second, _, ..], size @ (2 | 4), 1..) =
        (array.shape(), array.dtype().size(), array.elements())
    else {
        return Ok(None);
    };
    let (filter_axis, taps) = (1 - channel_axis, 2..array.shape().len());
    let is_along_depth =
        if (first, second) == (groups, 1) { channel_axis == 0 } else { lines.are_along_depth(array.dtype()) };
    let shape = Vec::from_iter(array.shape().iter().map(|&extent| extent as u64));
    let (filters, depth) = (shape[filter_axis], array.elements() as u64 / shape[filter_axis]);
    let mut view = Strided::dense_in_order(
        &shape,
        &Vec::from_iter([filter_axis].into_iter().chain(taps).chain([channel_axis])),
    );
    let (count, length) = if is_along_depth { (filters, depth) } else { (depth, filters) };
    let pitch = if length < VECTOR as u64 { length } else { length.next_multiple_of(VECTOR as u64) };
    if !is_along_depth {
        view.strides.iter_mut().for_each(|stride| *stride *= pitch as i64);
    }
    view.strides[filter_axis] = if is_along_depth { pitch as i64 } else { 1 };
    let (view, mut bytes) = (Strided::new(view.axes(), 0), zeros(count * pitch * size as u64)?);
    if size == 2 {
        scatter::<2>(array.bytes(), &mut bytes, &view)
    } else {
        scatter::<4>(array.bytes(), &mut bytes, &view)
    }
    Ok(Some((Array::new(array.dtype(), vec![(count * pitch) as i64], bytes)?, view)))
}

/// The bytes to store for some weights and where their elements are in them, unless they are best as they are.
pub fn laid_out(array: &Array, purpose: Purpose, lines: Lines) -> Result<Option<(Array, Strided)>> {
    match purpose {
        Purpose::Product { .. } if array.elements() as u64 <= MOST_SHAPING_ELEMENTS => Ok(None),
        Purpose::Product { depth_axis } => matrix_laid_out(array, depth_axis, lines),
        Purpose::Convolution { channel_axis, groups } => filters_laid_out(array, channel_axis, groups, lines),
    }
}

fn matrix_laid_out(array: &Array, depth_axis: usize, lines: Lines) -> Result<Option<(Array, Strided)>> {
    let (&[rows, columns], size @ (2 | 4), true) =
        (array.shape(), array.dtype().size(), array.dtype().is_float())
    else {
        return Ok(None);
    };
    let (rows, columns) = (rows as usize, columns as usize);
    let is_transposed = lines.are_along_depth(array.dtype()) == (depth_axis == 0);
    let (count, length) = if is_transposed { (columns, rows) } else { (rows, columns) };
    let pitch = length.next_multiple_of(VECTOR);
    let is_mostly_padding = length < 4 * VECTOR && pitch != length;
    if is_mostly_padding || !is_transposed && pitch == length {
        return Ok(None);
    }
    let mut bytes = zeros((count * pitch * size) as u64)?;
    match (is_transposed, size) {
        (true, 2) => transpose::<2>(array.bytes(), [rows, columns], &mut bytes, pitch),
        (true, _) => transpose::<4>(array.bytes(), [rows, columns], &mut bytes, pitch),
        (false, _) => {
            let rows = bytes.chunks_mut(pitch * size).zip(array.bytes().chunks(length * size));
            rows.for_each(|(line, row)| line[..row.len()].copy_from_slice(row));
        }
    }
    let strides = if is_transposed { [1, pitch as i64] } else { [pitch as i64, 1] };
    let view = Strided::new([rows as u64, columns as u64].into_iter().zip(strides), 0);
    Ok(Some((Array::new(array.dtype(), vec![(count * pitch) as i64], bytes)?, view)))
}
