//! Plans a map for Vulkan.

use vkreduce_api::Result;
use vkreduce_program::{Dispatch, Limits};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::Reach;
use vkreduce_shaders::map::Constants;

use super::tuning::Tuning;
use crate::expression::encode::{self, Launch, PIECE_BYTES};
use crate::expression::space::Space;
use crate::expression::{Role, Work};

/// The most elements that an invocation computes. Each is a copy of the expression for the driver to compile.
const MOST_ELEMENTS: u64 = 16;

/// A list of at least this many elements is worth a second dispatch for the few after its last whole vector.
const LONG_LIST: u64 = 1 << 20;

struct Planner<'a> {
    work: &'a Work,
    limits: &'a Limits,
    tuning: &'a Tuning,
}

/// The greatest power of two, up to `most`, that divides a number.
fn twos_in(number: u64, most: u64) -> u64 {
    most.min(1 << number.trailing_zeros())
}

impl Planner<'_> {
    fn widest_element(&self) -> u64 {
        let stored = self.work.operands.iter().filter(|operand| operand.role != Role::Counter);
        stored.map(|operand| operand.dtype.size() as u64).max().unwrap_or(1)
    }

    /// Those of an output that is an image. A block is then one texel.
    fn channels(&self) -> Option<u64> {
        if let Role::Texels { texel, .. } = self.work.operands[0].role {
            Some(texel.channels.into())
        } else {
            None
        }
    }

    /// Enough for a piece of the widest operand, and for a word of the output, which then needs no atomics.
    fn longest_vector(&self) -> u64 {
        (PIECE_BYTES / self.widest_element()).max(4 / self.work.operands[0].dtype.size() as u64)
    }

    /// An axis along which an input lies in memory, though the output lies along axis 0.
    fn transposed_axis(&self, space: &Space) -> Option<usize> {
        let is_long = |axis: usize| space.axes[axis].extent >= self.tuning.least_transposed;
        let lies_along = |axis: usize, operand: usize| {
            let stride = |axis: usize| space.axes[axis].strides[operand].abs();
            self.work.operands[operand].role == Role::Elements && stride(axis) == 1 && stride(0) > 1
        };
        (1..space.axes.len()).find(|&axis| {
            is_long(0) && is_long(axis) && (1..self.work.operands.len()).any(|input| lies_along(axis, input))
        })
    }

    /// An invocation's blocks follow each other at the distance of a workgroup.
    fn in_order(&self, space: &Space, constants: &mut Constants, launch: &mut Launch) {
        let columns = self.channels().unwrap_or(twos_in(space.axes[0].extent, self.longest_vector()));
        let total = space.elements() / columns;
        let wanted = self.tuning.bytes_in_flight / (columns * self.widest_element());
        let blocks =
            if total < self.tuning.few_blocks { 1 } else { wanted.clamp(1, MOST_ELEMENTS / columns) };
        (constants.block_columns, constants.block_rows, constants.blocks) =
            (columns as u32, 1, blocks as u32);
        launch.radices[0] /= columns;
        launch.workgroups = total.div_ceil(blocks * u64::from(constants.workgroup_size));
        launch.parameters = vec![total as u32];
    }

    /// A workgroup covers a rectangle of axes 0 and 1.
    fn in_rectangles(&self, space: &Space, constants: &mut Constants, launch: &mut Launch) {
        let [columns, rows] =
            [0, 1].map(|axis| twos_in(space.axes[axis].extent, self.longest_vector().min(4)));
        let (counts, invocations) =
            ([space.axes[0].extent / columns, space.axes[1].extent / rows], constants.workgroup_size);
        let in_a_burst = self.tuning.burst_elements / columns;
        let across = in_a_burst.min(counts[0].next_power_of_two()).clamp(1, 32);
        let blocks = (MOST_ELEMENTS / (columns * rows)).min(8);
        *constants = Constants {
            block_columns: columns as u32,
            block_rows: rows as u32,
            blocks: blocks as u32,
            side_by_side: across as u32,
            ..*constants
        };
        launch.radices[0] = counts[0].div_ceil(across);
        launch.radices[1] = counts[1].div_ceil(u64::from(invocations) / across * blocks);
        launch.workgroups = launch.radices.iter().product();
        launch.parameters = [launch.workgroups, counts[0], counts[1]].map(|number| number as u32).to_vec();
    }

    fn dispatch(&self, mut space: Space) -> Result<Dispatch> {
        let Self { work, limits, tuning } = *self;
        let transposed = self.transposed_axis(&space);
        if let Some(axis) = transposed {
            space.axes[1..=axis].rotate_right(1);
        }
        let workgroup_size = 1 << limits.workgroup_size.min(tuning.workgroup.max(32) as u32).ilog2();
        let mut constants = Constants { workgroup_size, ..Constants::default() };
        let mut launch = Launch {
            shader: Shader::Map(encode::precision(work, limits)?),
            workgroups: 0,
            parameters: Vec::new(),
            radices: space.axes.iter().map(|axis| axis.extent).collect(),
            reaches: Vec::new(),
        };
        match transposed {
            Some(_) => self.in_rectangles(&space, &mut constants, &mut launch),
            None => self.in_order(&space, &mut constants, &mut launch),
        }
        let has_vectors = |operand, axis: usize, count: u32| {
            space.axes.get(axis).is_some_and(|along| space.has_vectors(work, operand, along, count.into()))
        };
        launch.reaches.extend((0..work.operands.len()).map(|operand| match operand {
            _ if has_vectors(operand, 0, constants.block_columns) => Reach::Along,
            1.. if has_vectors(operand, 1, constants.block_rows) => Reach::Across,
            _ => Reach::Singly,
        }));
        encode::dispatch(work, &space, limits, launch, |common| Constants { common, ..constants }.words())
    }
}

/// Its dispatches, or why the device cannot run it.
pub fn plan(work: &Work, limits: &Limits, tuning: &Tuning) -> Result<Vec<Dispatch>> {
    let planner = Planner { work, limits, tuning };
    let with_its_tail_apart = |space: Space| match space.axes[..] {
        [list] if list.extent >= LONG_LIST && list.extent % planner.longest_vector() != 0 => {
            space.cut(0, list.extent - list.extent % planner.longest_vector()).to_vec()
        }
        _ => vec![space],
    };
    let portions = Space::new(work).simplified(planner.channels().is_some().into()).portions(work, limits)?;
    portions.into_iter().flat_map(with_its_tail_apart).map(|space| planner.dispatch(space)).collect()
}
