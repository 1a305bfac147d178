//! Stores the weights of products as the kernels read them fastest: in lines that each start on 16 bytes. Every reader sees a
//! view, so nothing else changes.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Strided;
use vkreduce_tensor::Array;
use vkreduce_tensor::files::zeros;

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

/// For each value: its axis of depth, if it is the right factor of a product, and if all its readers take any strides.
pub fn depth_axes(model: &Model, values: usize) -> Vec<Option<usize>> {
    let (mut axes, mut must_stay) = (vec![None; values], vec![false; values]);
    for node in model.body.nodes.iter().map(|&number| &model.nodes[number]) {
        let is_transposed = node
            .attributes
            .iter()
            .any(|attribute| attribute.name == "transB" && attribute.i.unwrap_or(0) != 0);
        for (place, value) in
            node.inputs.iter().enumerate().filter_map(|(place, value)| Some((place, (*value)?)))
        {
            match (node.op_type.as_str(), place) {
                ("MatMul" | "Gemm", 1) => axes[value] = Some(usize::from(is_transposed)),
                ("Gather" | "Transpose", 0) => {}
                _ => must_stay[value] = true,
            }
        }
    }
    axes.into_iter().zip(must_stay).map(|(axis, must_stay)| axis.filter(|_| !must_stay)).collect()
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

/// The bytes to store for a matrix and where its elements are in them, unless it is best as it is.
pub fn laid_out(array: &Array, depth_axis: usize, lines: Lines) -> Result<Option<(Array, Strided)>> {
    let (&[rows, columns], size @ (2 | 4), true) =
        (array.shape(), array.dtype().size(), array.dtype().is_float())
    else {
        return Ok(None);
    };
    let (rows, columns) = (rows as usize, columns as usize);
    // The plain kernel stages a factor with its columns adjoining. The others read along the depth.
    let is_along_depth = lines == Lines::AlongDepth || lines == Lines::Best && array.dtype() != Type::Float32;
    let is_transposed = is_along_depth == (depth_axis == 0);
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
