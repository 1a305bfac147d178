//! A plan as text for people, and as data for tests.

use serde_json::{Value, json};
use vkreduce_shaders::reduce::{Operand, Sink, Source, StorePath, VectorForm};

use super::encode::Encoded;
use super::order::Order;
use super::space::Space;
use crate::reduce::axes::positions;
use crate::reduce::problem::Problem;

/// How many dispatches the text lists.
const SHOWN: usize = 6;

/// What a plan's dispatches came from.
#[derive(Clone, Debug)]
pub struct Outline {
    pub space: Space,
    pub order: Order,
}

impl Outline {
    fn chunks(&self) -> u64 {
        self.order.chunks_in(positions(&self.space.axes.reduced))
    }

    fn lines(&self) -> [String; 3] {
        let Self { space, order } = self;
        let along = if space.vector.reduced { "reduced" } else { "kept" };
        let short = if order.strategy.is_rows() && order.lanes() == 1 { "short " } else { "" };
        let scattered = if space.is_scattered() { ", scattered axes" } else { "" };
        let long = if self.chunks() > 1 {
            format!(", long axis in {} chunks", self.chunks())
        } else {
            String::new()
        };
        let (lanes, across) = (order.lanes(), order.strategy.digits().inner_teams);
        [
            format!(
                "merged axes: {}, in vectors of {} along a {along} axis",
                space.axes, space.vector.extent
            ),
            format!("strategy: {short}{}{scattered}{long}", order.strategy.name().to_lowercase()),
            format!(
                "order: lanes={lanes},across={across},tile_steps={},chunk_tiles={}",
                order.tile_steps, order.chunk_tiles
            ),
        ]
    }
}

pub fn text(
    problem: &Problem,
    outline: Option<&Outline>,
    dispatches: &[Encoded],
    copies: usize,
    scratch_bytes: u64,
) -> String {
    let mut lines = vec![problem.to_string()];
    lines.extend(outline.into_iter().flat_map(Outline::lines));
    lines.push(format!("scratch: {scratch_bytes} bytes"));
    lines.push(format!("dispatches: {}", dispatches.len() + copies));
    lines.extend(dispatches.iter().take(SHOWN).map(line_of));
    if dispatches.len() > SHOWN {
        lines.push("  ...".into());
    }
    lines.extend((copies > 0).then(|| "  scratch -> the image".into()));
    lines.join("\n") + "\n"
}

fn line_of(Encoded { constants, grid: [x, y, _], .. }: &Encoded) -> String {
    let source = match constants.source {
        Source::Tile => "one tile in registers",
        Source::Chunk if constants.last_merges => "a chunk, and in the last workgroup the partials",
        Source::Chunk if constants.uses_board => "a chunk, and the partials on the board",
        Source::Chunk => "a chunk",
        Source::AllChunks => "every chunk",
        Source::Partials | Source::MergedPartials => "partials",
    };
    let sink = match constants.sink {
        Sink::Results => "results",
        Sink::States => "states",
        Sink::Partials => "partials",
    };
    let (run_bytes, turns) = (4 * constants.run_piece_words, constants.store_turns);
    let notes = [
        (constants.segments > 1, format!("{} segments a team", constants.segments)),
        (constants.formats[Operand::Input as usize].vector == VectorForm::Wide, "wide loads".into()),
        (
            constants.run_words != 0,
            format!("runs of {} in pieces of {run_bytes} bytes", constants.run_elements),
        ),
        (constants.store_path == StorePath::Realigned, format!("realigned stores (turns={turns})")),
        (constants.store_path == StorePath::Regrouped, format!("regrouped stores (turns={turns})")),
        (constants.subgroup_size != 0, "subgroup shuffles".into()),
        (constants.exchange_states != 0, format!("shared memory (states={})", constants.exchange_states)),
    ];
    let notes: String =
        notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| format!(", {note}")).collect();
    format!("  {source} -> {sink}: {x} x {y} workgroups of {}{notes}", constants.workgroup_size)
}

pub fn choices(outline: Option<&Outline>, dispatches: &[Encoded]) -> Value {
    let Some(outline @ Outline { space, order }) = outline else { return json!({}) };
    let of_dispatch = |Encoded { constants, .. }: &Encoded| {
        json!({
            "source": format!("{:?}", constants.source),
            "writes_partials": constants.sink == Sink::Partials || constants.last_merges,
            "last_merges": constants.last_merges,
            "uses_board": constants.uses_board,
            "resident_tiles": constants.resident_tiles,
            "run_elements": if constants.run_words != 0 { constants.run_elements } else { 0 },
            "store_path": format!("{:?}", constants.store_path),
            "exchange_states": constants.exchange_states,
        })
    };
    json!({
        "strategy": order.strategy.name(),
        "scattered": space.is_scattered(),
        "lanes": order.lanes(),
        "across": order.strategy.digits().inner_teams,
        "tile_elements": order.team_steps() * space.elements_per_step(),
        "chunk_tiles": order.chunk_tiles,
        "chunks": outline.chunks(),
        "dispatches": dispatches.iter().map(of_dispatch).collect::<Vec<_>>(),
    })
}
