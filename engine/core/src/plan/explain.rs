//! A plan as text for people.

use vkreduce_shaders::interface::{
    FROM_ALL_CHUNKS, FROM_CHUNK, FROM_TILE, REALIGNED, STAGED, TO_PARTIALS, WIDE,
};

use super::order::Strategy;
use super::space::positions;
use super::{Dispatch, Plan};

/// How many dispatches are listed.
const SHOWN: usize = 6;

impl Plan {
    /// The shapes, the strategy and the dispatches, a line each.
    pub fn explain(&self) -> String {
        let mut lines = vec![self.problem.to_string()];
        if let Some((space, order)) = &self.layout {
            let along = if space.vector.reduced { "reduced" } else { "kept" };
            lines.push(format!(
                "merged axes: {space}, in vectors of {} along a {along} axis",
                space.vector.extent
            ));
            let name = match order.strategy {
                Strategy::Rows if order.lanes() == 1 => "short rows",
                Strategy::Rows => "rows",
                Strategy::Columns => "columns",
                Strategy::Interleaved => "interleaved",
            };
            let scattered = if space.reduced.len() > 1 { ", scattered axes" } else { "" };
            let chunks = positions(&space.reduced).div_ceil(order.chunk_steps());
            let long = if chunks > 1 { format!(", long axis in {chunks} chunks") } else { String::new() };
            lines.push(format!("strategy: {name}{scattered}{long}"));
            let (lanes, across, steps, tiles) = (order.lanes(), order.digits[0], order.steps, order.tiles);
            lines.push(format!("order: lanes={lanes},across={across},steps={steps},tiles={tiles}"));
        }
        lines.push(format!("scratch: {} bytes", self.scratch_bytes));
        lines.push(format!("dispatches: {}", self.dispatches.len()));
        lines.extend(self.dispatches.iter().take(SHOWN).map(describe));
        if self.dispatches.len() > SHOWN {
            lines.push("  ...".into());
        }
        lines.join("\n") + "\n"
    }
}

fn describe(dispatch: &Dispatch) -> String {
    let (constants, [x, y]) = (&dispatch.pipeline.specialization, dispatch.groups);
    let source = match constants.source {
        FROM_TILE => "one tile in registers",
        FROM_CHUNK if dispatch.arrivals != 0 => "a chunk, and in the last workgroup the partial states",
        FROM_CHUNK => "a chunk",
        FROM_ALL_CHUNKS => "every chunk",
        _ => "partial states",
    };
    let sink = if constants.options & TO_PARTIALS != 0 { "partial states" } else { "results" };
    let mut line = format!("  {source} -> {sink}: {x} x {y} workgroups of {}", constants.threads);
    let notes = [
        (constants.slots > 1, format!("{} slots a thread", constants.slots)),
        (constants.formats[0] & WIDE != 0, "wide loads".into()),
        (
            constants.run_words != 0,
            format!("runs of {} in pieces of {} bytes", constants.run, 4 * constants.run_piece),
        ),
        (constants.options & REALIGNED != 0, format!("realigned stores (parts={})", constants.stage_parts)),
        (constants.options & STAGED != 0, format!("staged stores (parts={})", constants.stage_parts)),
        (constants.subgroup != 0, "subgroup shuffles".into()),
        (constants.shared_states != 0, format!("shared memory (states={})", constants.shared_states)),
    ];
    notes.iter().filter(|(applies, _)| *applies).for_each(|(_, note)| line += &format!(", {note}"));
    line
}
