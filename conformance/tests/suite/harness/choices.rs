//! What a planner chose, so that a test can see that it meets the kernel that it is named for.

use anyhow::{Result, ensure};
use serde::Deserialize;
use vkreduce_api::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Strategy {
    Rows,
    Columns,
    Interleaved,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Source {
    Tile,
    Chunk,
    AllChunks,
    Partials,
    MergedPartials,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum StorePath {
    Direct,
    Regrouped,
    Realigned,
}

#[derive(Debug, Deserialize)]
pub struct Dispatch {
    source: Source,
    writes_partials: bool,
    last_merges: bool,
    uses_board: bool,
    resident_tiles: u64,
    run_elements: u64,
    store_path: StorePath,
    exchange_states: u64,
}

/// The draft extension's `choices`. The CPU has no lanes and no dispatches.
#[derive(Debug, Deserialize)]
pub struct Choices {
    strategy: Strategy,
    scattered: bool,
    lanes: Option<u64>,
    across: Option<u64>,
    pub tile_elements: usize,
    pub chunk_tiles: usize,
    chunks: u64,
    #[serde(default)]
    dispatches: Vec<Dispatch>,
}

/// One thing that a plan may have.
#[derive(Clone, Copy, Debug)]
pub enum Choice {
    Strategy(Strategy),
    Scattered,
    Lanes(u64),
    Across(u64),
    Chunks(u64),
    /// A dispatch for each of several ranges of the input, as one binding does not hold it.
    ManyDispatches,
    // The rest hold if they do for any dispatch.
    Reads(Source),
    WritesPartials,
    LastMerges,
    UsesBoard,
    ResidentTiles,
    RunsOf(u64),
    Stores(StorePath),
    /// Stores go through shared memory, by either path.
    IndirectStores,
    ExchangesStates,
}

/// Fails unless a scan, a top-k or a histogram on Vulkan has this pass.
pub fn need_pass(operation: &Operation, pass: &str) -> Result<()> {
    let choices: serde_json::Value = serde_json::from_str(&operation.choices()?)?;
    let has_it = choices["passes"].as_array().is_some_and(|passes| passes.contains(&pass.into()));
    ensure!(has_it, "the plan lacks {pass}, which is to be tested: {choices}");
    Ok(())
}

/// A plan within one binding has at most a pass over the chunks, merges of their partials, and a pass that writes.
const MOST_PASSES: usize = 6;

impl Choices {
    pub fn of(operation: &Operation) -> Result<Self> {
        Ok(serde_json::from_str(&operation.choices()?)?)
    }

    pub fn has(&self, choice: Choice) -> bool {
        let any = |holds: &dyn Fn(&Dispatch) -> bool| self.dispatches.iter().any(holds);
        match choice {
            Choice::Strategy(strategy) => self.strategy == strategy,
            Choice::Scattered => self.scattered,
            Choice::Lanes(lanes) => self.lanes == Some(lanes),
            Choice::Across(teams) => self.across == Some(teams),
            Choice::Chunks(chunks) => self.chunks == chunks,
            Choice::ManyDispatches => self.dispatches.len() > MOST_PASSES,
            Choice::Reads(source) => any(&|dispatch| dispatch.source == source),
            Choice::WritesPartials => any(&|dispatch| dispatch.writes_partials),
            Choice::LastMerges => any(&|dispatch| dispatch.last_merges),
            Choice::UsesBoard => any(&|dispatch| dispatch.uses_board),
            Choice::ResidentTiles => any(&|dispatch| dispatch.resident_tiles != 0),
            Choice::RunsOf(elements) => any(&|dispatch| dispatch.run_elements == elements),
            Choice::Stores(path) => any(&|dispatch| dispatch.store_path == path),
            Choice::IndirectStores => any(&|dispatch| dispatch.store_path != StorePath::Direct),
            Choice::ExchangesStates => any(&|dispatch| dispatch.exchange_states != 0),
        }
    }

    /// Fails unless the plan is the one that the test is for.
    pub fn need(&self, choice: Choice) -> Result<()> {
        ensure!(self.has(choice), "the plan lacks {choice:?}, which is to be tested: {self:#?}");
        Ok(())
    }
}
