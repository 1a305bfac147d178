//! A reduction that is taking in its neighbours.

use vkreduce_api::{Operator, Slot};

use crate::graph::{Node, Op, Reduction, Tensor};
use crate::target::Target;

/// A node of the reduce family, taken apart.
#[derive(Clone)]
pub struct Growing {
    pub reduction: Box<Reduction>,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
    target: Target,
}

impl Growing {
    pub fn of(node: &Node, target: Target) -> Option<Self> {
        let Op::Reduce(reduction) = &node.op else { return None };
        Some(Self {
            reduction: reduction.clone(),
            inputs: node.inputs.clone(),
            outputs: node.outputs.clone(),
            target,
        })
    }

    pub fn into_node(self) -> Node {
        Node {
            op: Op::Reduce(self.reduction),
            inputs: self.inputs,
            outputs: self.outputs,
            suspects: Vec::new(),
        }
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.reduction.input_slots.contains(&slot)
    }

    pub fn is_a_norm(&self) -> bool {
        matches!(self.reduction.operator, Operator::LayerNormalization | Operator::RMSNormalization)
    }

    /// A long axis needs one storage buffer more.
    pub fn has_room(&self) -> bool {
        self.inputs.len() + self.outputs.len() + 2 <= self.target.storage_buffers
    }

    pub fn with(mut self, slot: Slot, tensor: Tensor) -> Option<Self> {
        self.has_room().then(|| {
            self.reduction.input_slots.push(slot);
            self.inputs.push(tensor);
            self
        })
    }
}
