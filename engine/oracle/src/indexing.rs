//! Index arithmetic: the elements of each reduction, and where a view puts each element.

use vkreduce_api::{Descriptor, Layout, Operator, Slot, Storage, View};

/// The input's axes, with GroupNormalization's channels split in two.
pub struct Walk {
    operator: Operator,
    extents: Vec<usize>,
    reduced: Vec<bool>,
}

impl Walk {
    pub fn new(descriptor: &Descriptor, shape: &[i64]) -> Self {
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
        Self { operator, reduced: reduced.collect(), extents }
    }

    pub fn reductions(&self) -> usize {
        self.extents
            .iter()
            .zip(&self.reduced)
            .filter(|(_, reduced)| !**reduced)
            .map(|(extent, _)| extent)
            .product()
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
    pub fn index(&self, slot: Slot, shape: &[i64], mut reduction: usize, mut at: usize) -> usize {
        let mut index = 0;
        for (axis, stride) in self.strides(slot, shape).into_iter().enumerate().rev() {
            let number = if self.reduced[axis] { &mut at } else { &mut reduction };
            index += *number % self.extents[axis] * stride;
            *number /= self.extents[axis];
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
        mut reduction: usize,
        read: impl Fn(usize) -> T,
    ) -> Vec<T> {
        let (strides, mut index, mut wheels) = (self.strides(slot, shape), 0, Vec::new());
        for (axis, &extent) in self.extents.iter().enumerate().rev() {
            if self.reduced[axis] {
                wheels.push((0, extent, strides[axis]));
            } else {
                index += reduction % extent * strides[axis];
                reduction /= extent;
            }
        }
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

/// Where a view of a known shape puts its elements. An image counts as a buffer of its texels, row after row.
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
        let offset = match (view.layout, view.storage, &view.strides) {
            (Layout::Strided, Storage::ImageRGBA, _) => (at[0] * shape[1] + at[1]) * 4 + at[2],
            (Layout::Strided, _, Some(strides)) => {
                at.iter().zip(strides).map(|(at, stride)| at * stride).sum()
            }
            (Layout::Strided, _, None) => flatten(0),
            (Layout::NHWC, ..) => (at[0] * plane() + flatten(2)) * shape[1] + at[1],
            (Layout::NC4HW4, Storage::Buffer, _) => {
                ((at[0] * packs() + at[1] / 4) * plane() + flatten(2)) * 4 + at[1] % 4
            }
            (Layout::NC4HW4, ..) => {
                ((at[0] * shape[2] + at[2]) * packs() * shape[3] + at[1] / 4 * shape[3] + at[3]) * 4
                    + at[1] % 4
            }
            (layout, ..) => unreachable!("the oracle lacks the layout {layout}"),
        };
        (view.offset as i64 + offset) as usize
    }
}
