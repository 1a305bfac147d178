//! The index space as the shaders walk it: axes of extent 1 dropped, the rest in memory order with neighbours
//! merged, and one of them cut into vectors.

use vkreduce_shaders::interface::{CHANNEL, INPUT, OPERANDS};

use super::vectors::Widths;
use crate::problem::{Axis, Problem, operand_of};

const CHANNEL_OPERAND: usize = CHANNEL as usize;

/// Axes come innermost first, and neither list is empty.
#[derive(Clone, Debug)]
pub struct Space {
    pub kept: Vec<Axis>,
    pub reduced: Vec<Axis>,
    /// The elements of one vector. The axis that it was cut from counts whole vectors.
    pub vector: Axis,
    /// The extent of that axis, if its last vector runs past its end or its rows are one run each.
    pub ragged: Option<u64>,
    /// Whether each reduction is a short stretch of the input, which one thread reads as one run.
    pub one_run: bool,
    /// The input's stride of a pack, or 0.
    pack_stride: i64,
}

/// Elements between neighbours along an axis of the input; a broadcast axis counts as the outermost.
fn distance(axis: &Axis, pack_stride: i64) -> u64 {
    let packs = i128::from(axis.strides[CHANNEL_OPERAND]) * i128::from(pack_stride) / 4;
    match u64::try_from(packs + i128::from(axis.strides[INPUT as usize]).abs()) {
        Ok(0) | Err(_) => u64::MAX,
        Ok(distance) => distance,
    }
}

fn merged(axes: Vec<Axis>) -> Vec<Axis> {
    let mut result: Vec<Axis> = Vec::new();
    for axis in axes {
        match result.last_mut() {
            Some(inner)
                if inner.strides.map(|stride| stride.wrapping_mul(inner.extent as i64)) == axis.strides =>
            {
                inner.extent *= axis.extent;
            }
            _ => result.push(axis),
        }
    }
    result
}

/// The product of the extents.
pub fn positions(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.extent).product()
}

impl Space {
    /// Without vectors, as the CPU back end has it too.
    pub fn merged(problem: &Problem) -> Self {
        let pack_stride = problem.input().pack_stride.unwrap_or(0);
        let unit = |reduced| Axis { extent: 1, reduced, strides: [0; OPERANDS] };
        let arranged = |reduced: bool| {
            let mut axes: Vec<Axis> = problem
                .axes
                .iter()
                .rev()
                .filter(|axis| axis.reduced == reduced && axis.extent != 1)
                .copied()
                .collect();
            if !(reduced && problem.indexes()) {
                axes.sort_by_key(|axis| distance(axis, pack_stride));
            }
            match positions(&axes) {
                extent @ (0 | 1) => vec![Axis { extent, ..unit(reduced) }],
                _ => merged(axes),
            }
        };
        Self {
            kept: arranged(false),
            reduced: arranged(true),
            vector: unit(true),
            ragged: None,
            one_run: false,
            pack_stride,
        }
    }

    /// `window` is the bytes that a vector must fit in many times over.
    pub fn new(problem: &Problem, widths: Widths, window: u64) -> Self {
        let mut space = Self::merged(problem);
        space.one_run = matches!(space.reduced[..], [row] if row.strides[INPUT as usize] == 1 && widths.is_one_run(row.extent));
        let fits = |axis: &Axis, width: u64| {
            problem.tensors.iter().all(|tensor| {
                let stride = axis.strides[operand_of(tensor.slot)].unsigned_abs();
                let packs =
                    tensor.pack_stride.map_or(0, |pack| axis.strides[CHANNEL_OPERAND] * pack).unsigned_abs();
                let reach = stride * width
                    + if width == 4 && space.is_channel_vector(problem, axis) { 0 } else { packs * width };
                tensor.is_image() || reach * tensor.dtype.size() as u64 <= window / 4
            })
        };
        let chosen = space.vector_axis(problem, widths).filter(|&(reduced, index, width)| {
            fits(if reduced { &space.reduced[index] } else { &space.kept[index] }, width)
        });
        if let Some((reduced, index, width)) = chosen {
            space.cut(reduced, index, width);
        }
        space
    }

    /// Whether vectors of four along `axis` are the packs of the packed tensors, and are worth having.
    fn is_channel_vector(&self, problem: &Problem, axis: &Axis) -> bool {
        axis.strides[CHANNEL_OPERAND] == 1
            && (axis.extent.is_multiple_of(4) || axis.extent == problem.input().shape[1])
            && (self.pack_stride != 0 || axis.strides[INPUT as usize] == 1 || problem.output().is_image())
            && !(axis.reduced && problem.indexes() && self.reduced.len() > 1)
    }

    /// The axis to cut into vectors, as its list and its place there, and their width.
    fn vector_axis(&self, problem: &Problem, widths: Widths) -> Option<(bool, usize, u64)> {
        let lists = [&self.reduced, &self.kept];
        let channels = lists.iter().find_map(|axes| {
            let index = axes.iter().position(|axis| self.is_channel_vector(problem, axis))?;
            Some((axes[index].reduced, index, 4))
        });
        channels.or_else(|| {
            let axis = lists.iter().map(|axes| &axes[0]).find(|axis| axis.strides[INPUT as usize] == 1)?;
            let width = match axis.reduced {
                true if self.reduced.len() == 1 => widths.of_row(axis.extent),
                true => widths.of_scattered_row(axis.extent),
                false => widths.of_columns(axis.extent),
            };
            (width > 1).then_some((axis.reduced, 0, width))
        })
    }

    fn cut(&mut self, reduced: bool, index: usize, width: u64) {
        let axes = if reduced { &mut self.reduced } else { &mut self.kept };
        let mut axis = axes[index];
        // Rows of one run share pipelines, whether or not their vectors come out even.
        self.ragged = Some(axis.extent).filter(|extent| extent % width != 0 || self.one_run);
        if self.ragged.is_some() {
            axis.strides[CHANNEL_OPERAND] = 1;
        }
        self.vector = Axis { extent: width, ..axis };
        axes[index] = Axis {
            extent: axis.extent.div_ceil(width),
            reduced,
            strides: axis.strides.map(|stride| stride * width as i64),
        };
        if axes[index].extent == 1 && axes.len() > 1 {
            axes.remove(index);
        }
    }

    /// With its vectors, which run along a kept axis, as the outermost kept axis.
    pub fn without_vectors(&self) -> Self {
        let (kept, vector) = (
            [&self.kept[..], &[self.vector]].concat(),
            Axis { extent: 1, reduced: true, strides: [0; OPERANDS] },
        );
        Self { kept, vector, ..self.clone() }
    }

    /// Elements between neighbours along an axis of the input; `None` for a broadcast axis.
    pub fn distance(&self, axis: &Axis) -> Option<u64> {
        Some(distance(axis, self.pack_stride)).filter(|&distance| distance != u64::MAX)
    }

    /// Whether each vector is one pack of the packed tensors.
    pub fn vectors_are_packs(&self) -> bool {
        let channels = || self.kept.iter().chain(&self.reduced).map(|axis| axis.strides[CHANNEL_OPERAND]);
        self.vector.extent == 4
            && self.vector.strides[CHANNEL_OPERAND] == 1
            && channels().all(|stride| stride % 4 == 0)
    }

    /// The elements that a vector takes up: fewer than it has, if it is ragged and alone on an axis without padding.
    pub fn vector_span(&self) -> u64 {
        self.ragged
            .filter(|_| self.pack_stride == 0)
            .map_or(self.vector.extent, |extent| extent.min(self.vector.extent))
    }

    /// The results that one slot gives.
    pub fn per_slot(&self) -> u64 {
        if self.vector.reduced { 1 } else { self.vector.extent }
    }

    /// The elements that one step adds to a result.
    pub fn per_step(&self) -> u64 {
        self.vector.extent / self.per_slot()
    }
}

impl std::fmt::Display for Space {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let extents = |axes: &[Axis]| axes.iter().rev().map(|axis| axis.extent).collect::<Vec<_>>();
        write!(formatter, "kept {:?}, reduced {:?}", extents(&self.kept), extents(&self.reduced))
    }
}
