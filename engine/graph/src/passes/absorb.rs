//! The walk that the passes share which put a map into the node before it.

use crate::graph::{Graph, Node};
use crate::target::Target;

/// A map together with what gives its input of this number, if the two can be one node. It is given each value's readers.
pub type Absorption = fn(&Graph, &[u32], &Node, usize, Target) -> Option<Node>;

/// Tries that on every input of every node, in order.
pub fn absorb_into_producers(graph: &mut Graph, target: Target, absorbed: Absorption) {
    let readers = graph.readers();
    for number in 0..graph.nodes.len() {
        let map = &graph.nodes[number];
        if let Some(node) =
            (0..map.inputs.len()).find_map(|input| absorbed(graph, &readers, map, input, target))
        {
            graph.replace(number, node);
        }
    }
}
