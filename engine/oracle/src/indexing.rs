//! Index arithmetic: the elements of each reduction, and where a view puts each element.

use std::collections::BTreeMap;
use std::ops::Range;

use vkreduce_api::{Descriptor, Layout, Operator, Slot, Storage, View};
use vkreduce_tensor::Array;

/// The input's axes, with GroupNormalization's channels split in two.
pub struct Walk<'a> {
    operator: Operator,
    extents: Vec<usize>,
    reduced: Vec<bool>,
    /// For each axis that offsets or tiles cut: where each piece starts, and where the last one ends.
    cuts: Vec<Option<Vec<usize>>>,
    lengths: Option<&'a Array>,
}

/// The element of `bounds` at an index, from 0 to `most`.
fn held(bounds: &Array, index: usize, most: usize) -> usize {
    bounds.get(index).integer().clamp(0, most as i128) as usize
}

fn cuts_of_tiles(descriptor: &Descriptor, axis: usize, extent: usize, tile: usize) -> Vec<usize> {
    let given = descriptor.views.get(&Slot::Output).and_then(|output| output.shape.as_ref());
    let tiles = given.map_or(extent.div_ceil(tile), |shape| shape[axis] as usize);
    (0..tiles).map(|number| number * tile).chain([extent]).collect()
}

impl<'a> Walk<'a> {
    pub fn new(descriptor: &Descriptor, arrays: &'a BTreeMap<Slot, Array>) -> Self {
        let shape = arrays[&Slot::Input].shape();
        let (operator, rank) = (descriptor.operator, shape.len() as i64);
        let mut extents: Vec<usize> = shape.iter().map(|&extent| extent as usize).collect();
        if operator == Operator::GroupNormalization {
            let groups = descriptor.groups as usize;
            extents.splice(1..2, [groups, extents[1] / groups]);
        }
        let reduced = (0..extents.len() as i64).map(|axis| match operator {
            Operator::GroupNormalization | Operator::InstanceNormalization => axis >= 2,
            _ => descriptor.axes.iter().any(|given| given.rem_euclid(rank) == axis),
        });
        let mut cuts = vec![None; extents.len()];
        for (number, axis) in descriptor.axes.iter().map(|axis| axis.rem_euclid(rank) as usize).enumerate() {
            let of_offsets = |offsets: &Array| {
                (0..offsets.elements()).map(|index| held(offsets, index, extents[axis])).collect()
            };
            let of_tiles =
                |tiles: &Vec<i64>| cuts_of_tiles(descriptor, axis, extents[axis], tiles[number] as usize);
            cuts[axis] =
                arrays.get(&Slot::Offsets).map(of_offsets).or(descriptor.tiles.as_ref().map(of_tiles));
        }
        Self { operator, reduced: reduced.collect(), extents, cuts, lengths: arrays.get(&Slot::Lengths) }
    }

    /// How many results lie along an axis.
    fn results_along(&self, axis: usize) -> usize {
        match &self.cuts[axis] {
            Some(cuts) => cuts.len() - 1,
            None if self.reduced[axis] => 1,
            None => self.extents[axis],
        }
    }

    pub fn reductions(&self) -> usize {
        (0..self.extents.len()).map(|axis| self.results_along(axis)).product()
    }

    /// The box of the input that a reduction covers.
    fn ranges(&self, mut reduction: usize) -> Vec<Range<usize>> {
        let mut ranges = vec![0..0; self.extents.len()];
        for (axis, range) in ranges.iter_mut().enumerate().rev() {
            let place = reduction % self.results_along(axis);
            reduction /= self.results_along(axis);
            *range = match &self.cuts[axis] {
                Some(cuts) => cuts[place]..cuts[place + 1],
                None if self.reduced[axis] => 0..self.extents[axis],
                None => place..place + 1,
            };
        }
        if let Some(lengths) = self.lengths {
            let index = first_index(&ranges, &self.strides(Slot::Lengths, lengths.shape()));
            for (range, _) in ranges.iter_mut().zip(&self.reduced).filter(|(_, reduced)| **reduced) {
                range.end = held(lengths, index, range.end);
            }
        }
        ranges
    }

    /// The index along the axis at which a reduction's sequence starts; 0 without offsets.
    pub fn start_of(&self, reduction: usize) -> usize {
        let ranges = self.ranges(reduction).into_iter().zip(&self.reduced);
        ranges.filter(|(_, reduced)| **reduced).map(|(range, _)| range.start).sum()
    }

    /// A dense tensor's stride along each axis; 0 where it is broadcast.
    fn strides(&self, slot: Slot, shape: &[i64]) -> Vec<usize> {
        let mut own = vec![1; self.extents.len()];
        match (self.operator, shape) {
            _ if slot == Slot::Input => own.clone_from(&self.extents),
            (Operator::InstanceNormalization, &[channels]) => own[1] = channels as usize,
            (Operator::GroupNormalization, &[length]) => {
                (own[1], own[2]) = (self.extents[1], length as usize / self.extents[1])
            }
            _ => {
                own.iter_mut().rev().zip(shape.iter().rev()).for_each(|(own, &extent)| *own = extent as usize)
            }
        }
        (0..own.len()).map(|axis| if own[axis] == 1 { 0 } else { own[axis + 1..].iter().product() }).collect()
    }

    /// The index in a dense tensor of `shape` of a reduction's element number `at`.
    pub fn index(&self, slot: Slot, shape: &[i64], reduction: usize, mut at: usize) -> usize {
        let mut index = 0;
        for (range, stride) in self.ranges(reduction).into_iter().zip(self.strides(slot, shape)).rev() {
            index += (range.start + at % range.len().max(1)) * stride;
            at /= range.len().max(1);
        }
        index
    }

    /// The same in a dense output that has `extent` along the one reduced axis.
    pub fn index_with_extent(&self, extent: usize, reduction: usize, at: usize) -> usize {
        let inner: usize = (self.extents.iter().zip(&self.reduced).rev())
            .take_while(|(_, reduced)| !**reduced)
            .map(|(extent, _)| extent)
            .product();
        (reduction / inner * extent + at) * inner + reduction % inner
    }

    /// `read` of each index that a reduction visits in a dense tensor of `shape`, in row-major order.
    pub fn gather<T>(
        &self,
        slot: Slot,
        shape: &[i64],
        reduction: usize,
        read: impl Fn(usize) -> T,
    ) -> Vec<T> {
        let (ranges, strides) = (self.ranges(reduction), self.strides(slot, shape));
        let mut index = first_index(&ranges, &strides);
        let wheels = ranges.iter().zip(strides).rev().map(|(range, stride)| (0, range.len(), stride));
        let mut wheels = Vec::from_iter(wheels.filter(|wheel| wheel.1 != 1));
        let count = wheels.iter().map(|wheel| wheel.1).product();
        let next = |_| {
            let element = read(index);
            for (position, extent, stride) in &mut wheels {
                *position += 1;
                if position < extent {
                    index += *stride;
                    break;
                }
                index -= (*extent - 1) * *stride;
                *position = 0;
            }
            element
        };
        (0..count).map(next).collect()
    }
}

fn first_index(ranges: &[Range<usize>], strides: &[usize]) -> usize {
    ranges.iter().zip(strides).map(|(range, stride)| range.start * stride).sum()
}

/// Where a view of a known shape puts its elements. An image counts as a buffer of its texels, row after row,
/// that ends with the tensor's last column.
pub struct Placement<'a> {
    /// The view.
    pub view: &'a View,
    /// Its shape, as given or as inferred.
    pub shape: &'a [i64],
}

impl Placement<'_> {
    /// The offset, in elements, of the element at a row-major index.
    pub fn offset(&self, mut index: usize) -> usize {
        let mut at = vec![0; self.shape.len()];
        for (at, &extent) in at.iter_mut().zip(self.shape).rev() {
            *at = (index % extent as usize) as i64;
            index /= extent as usize;
        }
        self.offset_at(&at)
    }

    /// The offsets of an NC4HW4 tensor's padding channels.
    pub fn padding(&self) -> Vec<usize> {
        if self.view.layout != Layout::NC4HW4 {
            return Vec::new();
        }
        let (channels, plane) = (self.shape[1] as usize, self.shape[2..].iter().product::<i64>() as usize);
        let last_channel = (0..self.shape.iter().product::<i64>() as usize)
            .filter(|index| index / plane % channels == channels - 1);
        last_channel
            .flat_map(|index| {
                (1..=channels.next_multiple_of(4) - channels).map(move |lane| self.offset(index) + lane)
            })
            .collect()
    }

    fn offset_at(&self, at: &[i64]) -> usize {
        let (view, shape) = (self.view, self.shape);
        let flatten = |from: usize| (from..at.len()).fold(0, |offset, axis| offset * shape[axis] + at[axis]);
        let (plane, packs) = (|| shape[2..].iter().product::<i64>(), || (shape[1] + 3) / 4);
        let (x, y) = (i64::from(view.x), i64::from(view.y));
        let texel = |row: i64, column: i64, columns: i64| (y + row) * (x + columns) + x + column;
        let offset = match (view.layout, view.storage, &view.strides) {
            (Layout::Strided, Storage::ImageR, _) => texel(at[0], at[1], shape[1]),
            (Layout::Strided, Storage::ImageRGBA, _) => texel(at[0], at[1], shape[1]) * 4 + at[2],
            (Layout::Strided, _, Some(strides)) => {
                at.iter().zip(strides).map(|(at, stride)| at * stride).sum()
            }
            (Layout::Strided, _, None) => flatten(0),
            (Layout::NHWC, ..) => (at[0] * plane() + flatten(2)) * shape[1] + at[1],
            (Layout::NC4HW4, Storage::Buffer, _) => {
                ((at[0] * packs() + at[1] / 4) * plane() + flatten(2)) * 4 + at[1] % 4
            }
            (Layout::NC4HW4, ..) => {
                texel(at[0] * shape[2] + at[2], at[1] / 4 * shape[3] + at[3], packs() * shape[3]) * 4
                    + at[1] % 4
            }
            (layout, ..) => unreachable!("the oracle lacks the layout {layout}"),
        };
        (view.offset as i64 + offset) as usize
    }
}
