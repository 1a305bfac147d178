//! The passes. Each takes a graph to one with the same results, which is checked before the next begins.

mod absorb;
mod around;
mod attention;
mod dead;
mod few_rows;
mod formulas;
mod growing;
mod layout;
mod maps;
mod matcher;
mod results;
mod spelled;
mod wide;

use vkreduce_api::Result;

use crate::graph::Graph;
use crate::target::Target;

/// A rewriting. It may leave dead nodes, but finds none.
pub type Pass = fn(&mut Graph, Target);

/// Those that make reductions of what was spelled out, and fuse their neighbours into them.
pub const FOR_REDUCTIONS: &[Pass] = &[spelled::recognise, around::absorb_after, around::absorb_before];

/// All of them.
pub const ALL: &[Pass] = &[
    spelled::recognise,
    attention::recognise,
    around::absorb_after,
    few_rows::absorb_norms,
    around::absorb_before,
    maps::fuse,
    layout::choose,
    layout::convert_at_the_edges,
    results::fuse,
    formulas::fuse_into_results,
    formulas::fuse_into_loads,
    few_rows::absorb_maps,
    wide::keep_statistics_wide,
];

/// Runs some passes in order.
pub fn run(graph: &mut Graph, passes: &[Pass], target: Target) -> Result<()> {
    dead::remove(graph);
    graph.check()?;
    passes.iter().try_for_each(|pass| {
        pass(graph, target);
        dead::remove(graph);
        graph.check()
    })
}
