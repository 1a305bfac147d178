//! Whether a normalisation's results go through shared memory, so that short or odd rows leave in wide stores.

use vkreduce_api::Slot;
use vkreduce_shaders::reduce::{Operand, StorePath, VectorForm};

use super::table::Table;
use super::work::Work;
use crate::reduce::axes::operand_of;

/// Each turn of regrouping needs eight invocations for its two ends, of a workgroup of at least 32.
const MOST_REGROUPING_TURNS: u64 = 4;

/// The bytes of a realigned vector.
const VECTOR_BYTES: u64 = 16;

/// As in [`vkreduce_shaders::reduce::Constants`].
pub struct Stores {
    pub path: StorePath,
    pub turns: u64,
}

impl Stores {
    /// `taken` bytes of shared memory are in use already.
    pub fn of(work: &Work, table: &Table, taken: u64) -> Self {
        let (problem, output) = (work.problem, work.problem.output());
        let has_plain_buffers =
            problem.can_read_runs() && !problem.has_packs() && !output.is_image() && !output.lone;
        let stores_rows =
            problem.operator.normalizes() && work.touches(output) && work.portion.space.vector.reduced;
        let invocation_bytes = work.device.shared_bytes().saturating_sub(taken) / work.order.workgroup_size;
        let through_shared_memory = match work.has_whole_rows() {
            // Both ways take all the rows to be alike.
            _ if !(has_plain_buffers && stores_rows) || problem.bounds().is_some() => None,
            true => Self::regrouped(work, invocation_bytes),
            false => Self::realigned(work, table, invocation_bytes),
        };
        through_shared_memory.unwrap_or(Self { path: StorePath::Direct, turns: 1 })
    }

    fn regrouped(work: &Work, invocation_bytes: u64) -> Option<Self> {
        let mut kept = work.portion.kept.axes.iter().filter(|axis| axis.extent > 1);
        let rows_adjoin = kept
            .try_fold(work.problem.count as i64, |span, axis| {
                (axis.strides[Operand::Output] == span).then(|| span * axis.extent as i64)
            })
            .is_some();
        let segments = work.pass.segments();
        let bytes = 4 * work.order.tile_steps * work.portion.space.vector.extent * segments;
        let wanted_turns = bytes.div_ceil(work.device.tuning.regroup_bytes.max(1)).next_power_of_two();
        let turns = if segments > 1 { 1 } else { wanted_turns.min(MOST_REGROUPING_TURNS) };
        let fits = bytes / turns <= invocation_bytes;
        (has_contiguous_rows(work, Operand::Output) && rows_adjoin && fits)
            .then_some(Self { path: StorePath::Regrouped, turns })
    }

    fn realigned(work: &Work, table: &Table, invocation_bytes: u64) -> Option<Self> {
        let (digits, tuning) = (work.order.strategy.digits(), work.device.tuning);
        let written = || [Slot::Output, Slot::Sum].into_iter().filter_map(|slot| work.problem.tensor(slot));
        let lanes_adjoin = digits.teams() == 1 && !digits.has_outer() && digits.lanes().is_power_of_two();
        let has_rows_of_halves = work.portion.space.vector.extent == 8
            && written()
                .all(|tensor| tensor.dtype.size() == 2 && has_contiguous_rows(work, operand_of(tensor.slot)));
        let is_unaligned =
            written().any(|tensor| table.format(operand_of(tensor.slot)).vector != VectorForm::Wide);
        let wanted_bytes = if digits.lanes() < tuning.realign_lanes {
            u64::MAX
        } else {
            tuning.realign_bytes.max(VECTOR_BYTES)
        };
        let turn_steps = invocation_bytes.min(wanted_bytes) / VECTOR_BYTES;
        (lanes_adjoin && has_rows_of_halves && is_unaligned && turn_steps > 0)
            .then(|| Self { path: StorePath::Realigned, turns: work.order.tile_steps.div_ceil(turn_steps) })
    }
}

/// Whether the elements of each reduction lie side by side in an operand.
fn has_contiguous_rows(work: &Work, operand: Operand) -> bool {
    let vector = work.portion.space.vector;
    let [row] = work.portion.space.axes.reduced[..] else { return false };
    // A vector may be all that is left of an axis inside `row`, so its own stride counts too.
    row.strides[operand] == vector.extent as i64 && (vector.extent == 1 || vector.strides[operand] == 1)
}
