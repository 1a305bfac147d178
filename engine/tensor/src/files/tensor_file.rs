//! A tensor that is still in its file.

use vkreduce_api::{Result, Type, View};

use super::store::{Store, zeros};
use crate::array::Array;
use crate::error::Within;
use crate::invalid;
use crate::region::Region;

/// The most that [`TensorFile::read`] holds at once: a multiple of every element's size.
const CHUNK_BYTES: usize = 4 << 20;

/// How the elements lie in a file.
#[derive(Clone, Copy, Default)]
pub(super) struct Order {
    /// The first axis is the innermost.
    pub is_fortran: bool,
    pub is_big_endian: bool,
}

/// Its type and shape, and the way to any part of its data.
#[derive(Clone)]
pub struct TensorFile {
    /// What errors in reading call it.
    pub(super) label: String,
    dtype: Type,
    shape: Vec<i64>,
    order: Order,
    data: Store,
}

impl TensorFile {
    /// `data` may go on after the tensor.
    pub(super) fn new(dtype: Type, shape: Vec<i64>, order: Order, data: Store) -> Result<Self> {
        let needed = Array::bytes_for(dtype, &shape)?;
        if data.length() < needed as u64 {
            invalid!(
                "the data is cut off: {dtype} {shape:?} takes {needed} bytes, but there are {}",
                data.length()
            );
        }
        Ok(Self { label: "its data".into(), dtype, shape, order, data })
    }

    /// Its element type.
    pub fn dtype(&self) -> Type {
        self.dtype
    }

    /// Its extents.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// The same with axes of extent 1 added or taken away.
    pub fn with_shape(self, shape: Vec<i64>) -> Self {
        Self { shape, ..self }
    }

    /// Its axes, from the one whose elements adjoin in the file.
    pub fn axes_from_innermost(&self) -> Vec<usize> {
        let axes = 0..self.shape.len();
        if self.order.is_fortran { axes.collect() } else { axes.rev().collect() }
    }

    /// The view of what [`Self::read`] gives for a region of this shape.
    pub fn view(&self, shape: &[i64]) -> View {
        let dense = View::dense(self.dtype, shape);
        if !self.order.is_fortran {
            return dense;
        }
        let inner_elements =
            |axis| shape[..axis].iter().fold(1i64, |all, &extent| all.saturating_mul(extent));
        dense.strided(&Vec::from_iter((0..shape.len()).map(inner_elements)), 0)
    }

    /// Gives `take` the elements of a region, little-endian and in the file's order: some at a time, each with its offset.
    pub fn read(&self, region: &Region, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let (whole, region) = match self.order.is_fortran {
            true => (Region::whole(&self.shape).reversed(), region.reversed()),
            false => (Region::whole(&self.shape), region.clone()),
        };
        let (size, bytes) = (self.dtype.size() as u64, Array::bytes_for(self.dtype, &region.shape)?);
        let mut runs = region.runs_in(&whole.shape).map(|run| run.start * size..run.end * size);
        let (mut room, mut run) = (vec![0; bytes.min(CHUNK_BYTES)], 0..0);
        for offset in (0..bytes).step_by(CHUNK_BYTES) {
            let chunk = &mut room[..CHUNK_BYTES.min(bytes - offset)];
            let mut rest = &mut *chunk;
            while !rest.is_empty() {
                if run.is_empty() {
                    run = runs.next().expect("the runs hold all of the region");
                }
                let length = (run.end - run.start).min(rest.len() as u64);
                let (filled, later) = rest.split_at_mut(length as usize);
                self.data.fill(run.start, filled).within(&self.label)?;
                (run.start, rest) = (run.start + length, later);
            }
            if self.order.is_big_endian {
                chunk.chunks_exact_mut(size as usize).for_each(<[u8]>::reverse);
            }
            take(offset as u64, chunk)?;
        }
        Ok(())
    }

    /// A region, in row-major order.
    pub fn to_array(&self, region: &Region) -> Result<Array> {
        let size = self.dtype.size();
        let mut bytes = zeros(Array::bytes_for(self.dtype, &region.shape)? as u64).within(&self.label)?;
        let mut places = self.order.is_fortran.then(|| row_major_places(&region.shape));
        self.read(region, |offset, chunk| {
            match &mut places {
                None => bytes[offset as usize..][..chunk.len()].copy_from_slice(chunk),
                Some(places) => (chunk.chunks_exact(size).zip(places))
                    .for_each(|(element, place)| bytes[place * size..][..size].copy_from_slice(element)),
            }
            Ok(())
        })?;
        Array::new(self.dtype, region.shape.clone(), bytes)
    }
}

/// For each element in Fortran order, its row-major index.
fn row_major_places(shape: &[i64]) -> impl Iterator<Item = usize> {
    let row_major_place = move |mut index: usize| {
        shape.iter().map(|&extent| extent as usize).fold(0, |place, extent| {
            let digit = index % extent;
            index /= extent;
            place * extent + digit
        })
    };
    (0..).map(row_major_place)
}
