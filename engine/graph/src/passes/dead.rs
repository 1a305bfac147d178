//! Removes the nodes that no output depends on.

use crate::graph::{Graph, Source};

pub fn remove(graph: &mut Graph) {
    let mut is_live = vec![false; graph.nodes.len()];
    graph
        .outputs
        .iter()
        .filter_map(|output| graph.producer(output))
        .for_each(|(number, _)| is_live[number] = true);
    for (number, node) in graph.nodes.iter().enumerate().rev() {
        if is_live[number] {
            node.inputs
                .iter()
                .filter_map(|input| graph.producer(input))
                .for_each(|(producer, _)| is_live[producer] = true);
        }
    }
    let mut is_live = is_live.into_iter();
    graph.nodes.retain(|_| is_live.next() == Some(true));
    for (number, node) in graph.nodes.iter().enumerate() {
        node.outputs.iter().for_each(|output| graph.values[output.value].source = Source::Node(number));
    }
}
