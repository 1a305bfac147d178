//! The axes that some work runs over, with every operand's stride along each.

use std::ops::Range;

use vkreduce_api::{Error, Result};
use vkreduce_program::{BINDING_ALIGNMENT, Limits};
use vkreduce_shaders::expression::{MOST_AXES, MOST_OPERANDS, MOST_SLIDES};

use super::work::{Role, Work};

/// The shaders count positions and offsets in 31 bits.
const MOST_ELEMENTS: u64 = 1 << 30;

/// The most dispatches of one step, in every family.
pub(crate) const MOST_DISPATCHES: u64 = 1 << 16;

/// Refuses a step that would have `count` dispatches, if they are too many.
pub(crate) fn check_dispatches(count: usize) -> Result<()> {
    match count as u64 <= MOST_DISPATCHES {
        true => Ok(()),
        false => Err(Error::unsupported(format!("it needs more than {MOST_DISPATCHES} dispatches"))),
    }
}

/// After the operands come the coordinates of a window, one for each slide. They move and are cut as an operand's offset is.
pub const FIRST_COORDINATE: usize = MOST_OPERANDS as usize;

/// A number for each operand, and for each coordinate.
pub type ByOperand = [i64; FIRST_COORDINATE + MOST_SLIDES as usize];

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub extent: u64,
    pub strides: ByOperand,
}

impl Axis {
    pub const SINGLE: Self = Self { extent: 1, strides: [0; _] };

    /// One along which only one operand moves.
    pub fn of_one(operand: usize, (extent, stride): (u64, i64)) -> Self {
        Self { extent, strides: std::array::from_fn(|other| if other == operand { stride } else { 0 }) }
    }

    /// Whether `outer` goes on where this ends, in every operand.
    pub fn continues_into(&self, outer: &Self) -> bool {
        self.strides.map(|stride| stride * self.extent as i64) == outer.strides
    }

    /// How far an operand moves from its first position to its last.
    pub fn reach(&self, operand: usize) -> i64 {
        self.strides[operand] * (self.extent as i64 - 1)
    }
}

#[derive(Clone, Debug)]
pub struct Space {
    /// The innermost first.
    pub axes: Vec<Axis>,
    /// Further axes that the work runs along, such as the terms of a product. They are never cut apart.
    pub uncut: Vec<Axis>,
    pub offsets: ByOperand,
    /// The [effort](vkreduce_program::effort) of each position's arithmetic, or 0 where that is in proportion to its memory.
    pub effort_of_each: u64,
}

impl Space {
    /// With the axes of the work as they are. A table does not move.
    pub fn new(work: &Work) -> Self {
        let strides_along = |axis: usize| {
            std::array::from_fn(|number| {
                let moving = work.operands.get(number).filter(|operand| !operand.role.is_a_table());
                moving.map_or(0, |operand| operand.view.strides[axis])
            })
        };
        let axes = (0..work.shape.len())
            .rev()
            .map(|axis| Axis { extent: work.shape[axis], strides: strides_along(axis) });
        let offsets =
            std::array::from_fn(|number| work.operands.get(number).map_or(0, |operand| operand.view.offset));
        Self { axes: axes.collect(), uncut: Vec::new(), offsets, effort_of_each: 0 }
    }

    /// Leaves the first `kept` axes alone. The others are put in the order of the output's memory, and joined where they
    /// can be. At least one axis remains.
    pub fn simplified(mut self, kept: usize) -> Self {
        let mut others = self.axes.split_off(kept);
        others.retain(|axis| axis.extent > 1);
        others.sort_by_key(|axis| axis.strides[0].abs());
        others.dedup_by(|outer, inner| {
            let joins = inner.continues_into(outer);
            inner.extent *= if joins { outer.extent } else { 1 };
            joins
        });
        self.axes.append(&mut others);
        self.axes.resize(self.axes.len().max(1), Axis::SINGLE);
        self
    }

    pub fn elements(&self) -> u64 {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// The effort of all its positions.
    pub fn arithmetic(&self) -> u64 {
        self.elements().saturating_mul(self.effort_of_each)
    }

    /// The offsets from an operand's lowest element to past its highest.
    pub fn span(&self, work: &Work, operand: usize) -> Range<u64> {
        let (own, offset) = (&work.operands[operand], self.offsets[operand]);
        if own.role.is_a_table() {
            return offset as u64..offset as u64 + own.view.elements();
        }
        let reaches = || self.axes.iter().chain(&self.uncut).map(|axis| axis.reach(operand));
        let (below, above): (i64, i64) =
            (reaches().map(|reach| reach.min(0)).sum(), reaches().map(|reach| reach.max(0)).sum());
        let within_bounds = |offset: i64| {
            own.bounds.as_ref().map_or(offset, |bounds| offset.clamp(bounds.start, bounds.end - 1))
        };
        within_bounds(offset + below) as u64..within_bounds(offset + above) as u64 + 1
    }

    /// Whether an operand can be moved in aligned vectors of `count` along an axis, which may be an uncut one.
    pub fn has_vectors(&self, work: &Work, operand: usize, along: &Axis, count: u64) -> bool {
        let own = &work.operands[operand];
        let is_aligned = |number: i64| number % count as i64 == 0;
        let others =
            self.axes.iter().chain(&self.uncut).filter(|&axis| !std::ptr::eq(axis, along) && axis.extent > 1);
        let is_a_vector_size = count > 1 && count.is_power_of_two() && count * own.dtype.size() as u64 >= 4;
        let adjoins = own.role == Role::Elements && along.strides[operand] == 1;
        let last_is_in_memory = along.extent.is_multiple_of(count) || own.has_slack;
        let mut starts = others.map(|axis| axis.strides[operand]).chain([self.offsets[operand]]);
        is_a_vector_size && adjoins && last_is_in_memory && starts.all(is_aligned)
    }

    /// The positions before `at` along an axis, and the rest.
    pub fn cut(&self, axis: usize, at: u64) -> [Self; 2] {
        let [mut before, mut after] = [self.clone(), self.clone()];
        before.axes[axis].extent = at;
        after.axes[axis].extent -= at;
        for (offset, stride) in after.offsets.iter_mut().zip(self.axes[axis].strides) {
            *offset += stride * at as i64;
        }
        [before, after]
    }

    /// The axis to halve, if this is too large for one dispatch.
    fn axis_to_cut(&self, positions: u64, work: &Work, limits: &Limits) -> Result<Option<usize>> {
        let is_too_long = |&operand: &usize| {
            let (own, span) = (&work.operands[operand], self.span(work, operand));
            let most = if own.role == Role::Counter || own.role.is_an_image() {
                MOST_ELEMENTS
            } else {
                most_bound(limits.binding_bytes, own.dtype.size())
            };
            span.end - span.start > most
        };
        let long_axes = || (0..self.axes.len()).filter(|&axis| self.axes[axis].extent > 1);
        if let Some(operand) = (0..work.operands.len()).find(is_too_long) {
            let reach = |&axis: &usize| self.axes[axis].reach(operand).abs();
            return match long_axes().filter(|axis| reach(axis) > 0).max_by_key(reach) {
                None => Err(Error::unsupported("an operand is too large for one binding of this device")),
                axis => Ok(axis),
            };
        }
        let is_too_large =
            self.elements() > positions.min(MOST_ELEMENTS) || self.axes.len() > MOST_AXES as usize;
        if is_too_large {
            return Ok(long_axes().next_back());
        }
        // Halving the longest keeps a product's portions square, so that they read their factors least often.
        let takes_too_long = self.arithmetic() > limits.leg_effort;
        Ok(long_axes().max_by_key(|&axis| self.axes[axis].extent).filter(|_| takes_too_long))
    }

    /// Parts that each fit one dispatch, in order along every axis.
    pub fn portions(self, work: &Work, limits: &Limits) -> Result<Vec<Self>> {
        self.portions_of_at_most(MOST_ELEMENTS, work, limits)
    }

    /// The same, with a limit on the positions of each.
    pub fn portions_of_at_most(self, positions: u64, work: &Work, limits: &Limits) -> Result<Vec<Self>> {
        let (mut left, mut portions) = (vec![self], Vec::new());
        while let Some(mut space) = left.pop() {
            while space.axes.len() > 2 && space.axes.pop_if(|axis| axis.extent == 1).is_some() {}
            match space.axis_to_cut(positions, work, limits)? {
                // At a power of two, which keeps vectors aligned.
                Some(axis) => left.extend(
                    space.cut(axis, space.axes[axis].extent.next_power_of_two() / 2).into_iter().rev(),
                ),
                None => portions.push(space),
            }
            check_dispatches(portions.len())?;
        }
        Ok(portions)
    }
}

/// The most elements of this size that one binding reaches, wherever they start.
pub fn most_bound(binding_bytes: u32, element_bytes: usize) -> u64 {
    ((u64::from(binding_bytes) - 2 * BINDING_ALIGNMENT) / element_bytes as u64).min(MOST_ELEMENTS)
}
