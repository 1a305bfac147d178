//! The axes of a problem, and how both back ends arrange them: those of extent 1 dropped, the rest in memory order, and
//! neighbours merged.

use std::ops::{Index, IndexMut};

use vkreduce_api::Slot;
use vkreduce_shaders::reduce::{OPERANDS, Operand};

/// The operand that the tensor in a slot is.
pub fn operand_of(slot: Slot) -> Operand {
    match slot {
        Slot::Input => Operand::Input,
        Slot::Output => Operand::Output,
        Slot::Weights | Slot::Residual => Operand::Extra,
        Slot::Mask => Operand::Mask,
        Slot::Lengths | Slot::Offsets => Operand::Bounds,
        Slot::Scale => Operand::Scale,
        Slot::Bias => Operand::Bias,
        Slot::Sum => Operand::Sum,
        Slot::Mean => Operand::Mean,
        Slot::InvStdDev | Slot::Value | Slot::Maximum => Operand::Second,
        _ => unreachable!("the registry gives no operator a tensor in {slot}"),
    }
}

/// A number of elements for each operand: a stride or an offset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Offsets([i64; OPERANDS]);

impl Offsets {
    /// It wraps, as the shaders' sums do.
    pub fn times(self, factor: u64) -> Self {
        Self(self.0.map(|offset| offset.wrapping_mul(factor as i64)))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|operand| self.0[operand] + other.0[operand]))
    }
}

impl Index<Operand> for Offsets {
    type Output = i64;

    #[inline(always)]
    fn index(&self, operand: Operand) -> &i64 {
        &self.0[operand as usize]
    }
}

impl IndexMut<Operand> for Offsets {
    fn index_mut(&mut self, operand: Operand) -> &mut i64 {
        &mut self.0[operand as usize]
    }
}

/// An axis of the input, and how far each operand moves along it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub extent: u64,
    pub reduced: bool,
    pub strides: Offsets,
}

impl Axis {
    /// One along which nothing moves.
    pub fn still(extent: u64, reduced: bool) -> Self {
        Self { extent, reduced, strides: Offsets::default() }
    }

    /// Whether its positions may have different lengths, or are different sequences.
    pub fn changes_stretch(&self) -> bool {
        self.strides[Operand::Bounds] != 0
    }

    /// Takes the strides of a reduction's outputs away, and gives them.
    pub fn take_output_strides(&mut self) -> Offsets {
        let mut taken = Offsets::default();
        for operand in [Operand::Output, Operand::Second] {
            taken[operand] = std::mem::take(&mut self.strides[operand]);
        }
        taken
    }
}

/// The product of the extents.
pub fn positions(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.extent).product()
}

/// The kept and the reduced axes. Each list has its innermost first, and is not empty.
#[derive(Clone, Debug)]
pub struct Axes {
    pub kept: Vec<Axis>,
    pub reduced: Vec<Axis>,
    /// The input's stride of a pack, or 0.
    pub pack_stride: i64,
}

impl Axes {
    /// `axes` are in the input's order. With `reduced_keep_order`, the reduced ones stay so, as an index needs.
    pub fn arranged(axes: &[Axis], pack_stride: i64, reduced_keep_order: bool) -> Self {
        let mut all = Self { kept: Vec::new(), reduced: Vec::new(), pack_stride };
        let list = |reduced: bool| {
            let mut list: Vec<Axis> = axes
                .iter()
                .rev()
                .filter(|axis| axis.reduced == reduced && axis.extent != 1)
                .copied()
                .collect();
            if !(reduced && reduced_keep_order) {
                // A broadcast axis counts as the outermost.
                list.sort_by_key(|axis| all.distance(axis).unwrap_or(u64::MAX));
            }
            match positions(&list) {
                extent @ (0 | 1) => vec![Axis::still(extent, reduced)],
                _ => merged(list),
            }
        };
        (all.kept, all.reduced) = (list(false), list(true));
        all
    }

    /// Elements between neighbours along an axis of the input, on average; `None` for a broadcast axis.
    pub fn distance(&self, axis: &Axis) -> Option<u64> {
        let by_packs = i128::from(axis.strides[Operand::Coordinate]) * i128::from(self.pack_stride) / 4;
        let distance = u64::try_from(by_packs + i128::from(axis.strides[Operand::Input]).abs());
        distance.ok().filter(|&distance| distance != 0)
    }
}

/// Joins each axis to the one inside it, where every operand goes on from one to the other at the same stride.
fn merged(axes: Vec<Axis>) -> Vec<Axis> {
    let mut result: Vec<Axis> = Vec::new();
    for axis in axes {
        match result.last_mut() {
            Some(inner) if inner.strides.times(inner.extent) == axis.strides => inner.extent *= axis.extent,
            _ => result.push(axis),
        }
    }
    result
}

impl std::fmt::Display for Axes {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let extents = |axes: &[Axis]| axes.iter().rev().map(|axis| axis.extent).collect::<Vec<_>>();
        write!(formatter, "kept {:?}, reduced {:?}", extents(&self.kept), extents(&self.reduced))
    }
}
