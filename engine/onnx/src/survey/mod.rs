//! For a host that runs the other nodes of a graph itself: which nodes to hand over, and in which groups. Each group then
//! becomes a model of its own.

mod declared;
mod extents;
mod groups;
mod trial;

use std::collections::HashMap;

pub use declared::Declared;
use trial::Trial;
use vkreduce_api::Result;

use crate::proto;

/// What a device wants of a graph.
#[derive(Clone, Copy)]
pub enum Appetite {
    /// All that it can run, in as few groups as can be.
    Partitions,
    /// Each reduction, with the nodes that fuse into it.
    Reductions,
}

/// The numbers of the nodes in each group.
///
/// `model` has no function, no Constant and no If, and its initializers are the constants that are small enough to decide
/// shapes. `declared` has what the host knows of each value.
pub fn groups(
    model: &proto::Model,
    declared: &HashMap<String, Declared>,
    appetite: Appetite,
    has_float64: bool,
) -> Result<Vec<Vec<usize>>> {
    let (trial, graph) = Trial::run(model, declared, has_float64)?;
    let group_of = match appetite {
        Appetite::Partitions => groups::partitions(&trial),
        Appetite::Reductions => groups::around_reductions(&trial, graph)?,
    };
    Ok(groups::worth_having(&trial, group_of))
}
