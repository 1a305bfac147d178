//! From a pattern to a step: which of its nodes can go, and what before and after it the operator can take in.

use vkreduce_api::{Operator, Slot, Type};

use super::matcher::{Matcher, input};
use super::patterns::Pattern;
use crate::proto::Node;
use crate::step::{Core, Step};

impl<'a> Matcher<'a> {
    /// The step for a pattern whose result is given by the node `root`.
    pub fn fuse(&self, root: usize, pattern: &Pattern) -> Option<Step> {
        self.trail.borrow_mut().clear();
        let node = self.free(root)?;
        let found = pattern(self, node)?;
        let (x, output_type) = (found.input, self.dtype(&node.output[0]).filter(|dtype| dtype.is_float())?);
        self.bare(x);
        let (nodes, whole) = self.unshared(root);
        let core = Core::Spelled {
            operator: found.operator,
            axes: found.axes,
            keep_dims: found.keep_dims,
            epsilon: found.epsilon,
        };
        let mut step = Step { output_type: Some(output_type), ..Step::new(core, nodes, node, x) };
        step.names[0].1 = self.source(x, &mut step).filter(|x| self.is_float(x))?.into();
        if let Some((weights, narrow)) = found.weights {
            let weights = self.source(weights, &mut step)?;
            step.names.push((Slot::Weights, weights.into()));
            step.narrow_weights = narrow;
        }
        self.absorb_after(&mut step);
        self.absorb_before(&mut step, whole);
        step.label = format!("the {} that gives `{}`", found.operator, step.output());
        Some(step)
    }

    /// The root and the nodes of the trail whose values nothing else uses, and whether those are all.
    fn unshared(&self, root: usize) -> (Vec<usize>, bool) {
        let (mut trail, mut nodes) = (self.trail.take(), vec![root]);
        trail.sort_unstable();
        trail.dedup();
        for &index in trail.iter().rev() {
            if self.graph.nodes[index].output.iter().all(|name| self.is_only_for(name, &nodes)) {
                nodes.push(index);
            }
        }
        let whole = nodes.len() == trail.len() + 1;
        (nodes, whole)
    }

    /// The value that a step reads for `name`: the one before any of its own nodes that only cast or reshape it.
    /// `None` if that is no input of its nodes, as it must be for a host to hand it over.
    fn source(&self, mut name: &'a str, step: &mut Step) -> Option<&'a str> {
        while let Some(index) = self.producer(name).filter(|index| step.nodes.contains(index)) {
            let node = &self.graph.nodes[index];
            match node.op_type.as_str() {
                "Cast" | "Identity" | "Expand" => {}
                "Unsqueeze" => step.unsqueezed.insert(0, self.axes(node)?),
                _ => return None,
            }
            name = input(node, 0)?;
        }
        Some(name).filter(|name| self.consumers(name).iter().any(|index| step.nodes.contains(index)))
    }

    /// Takes in the node of operator `op` that alone uses the step's result, if it gives a float.
    fn absorb_user(&self, step: &mut Step, op: &str, slot: Option<Slot>) -> Option<()> {
        let &[index] = self.consumers(step.output()) else { return None };
        let node = self
            .free(index)
            .filter(|node| node.op_type == op && self.is_only_for(step.output(), &[index]))?;
        let dtype = self.dtype(&node.output[0]).filter(|dtype| dtype.is_float())?;
        let output_type = self.dtype(step.output())?;
        if let Some(slot) = slot {
            let other = node.input.iter().find(|name| **name != step.names[1].1 && node.input.len() == 2)?;
            // Adding the input back is the next norm's residual, not a bias.
            (slot != Slot::Bias || other != step.input()).then_some(())?;
            step.names.push((slot, other.clone()));
        } else if dtype.size() > output_type.size() {
            // The graph has rounded already, and a wider type would undo that.
            return None;
        }
        (step.output_type, step.names[1].1) = (Some(dtype), node.output[0].clone());
        step.nodes.push(index);
        Some(())
    }

    /// Takes in a norm's scale and bias, and casts around them.
    fn absorb_after(&self, step: &mut Step) {
        self.absorb_user(step, "Cast", None);
        if matches!(step.operator(), Some(Operator::LayerNormalization | Operator::RMSNormalization)) {
            self.absorb_user(step, "Mul", Some(Slot::Scale));
            if step.operator() == Some(Operator::LayerNormalization) {
                self.absorb_user(step, "Add", Some(Slot::Bias));
            }
            self.absorb_user(step, "Cast", None);
        }
    }

    /// Takes in the casts with which an exporter has a softmax or a norm node compute in a wider type.
    pub fn absorb_casts(&self, step: &mut Step) -> Option<()> {
        let output_type =
            self.dtype(step.output()).filter(|_| step.operator().is_some_and(Operator::normalizes))?;
        let (index, cast) = self.feeder(step.input(), "Cast", &step.nodes)?;
        let (x, wide) = (input(cast, 0)?, self.dtype(step.input())?);
        let once = reads_input_once(step);
        self.dtype(x)
            .filter(|narrow| once && narrow.is_float() && wide.is_float() && narrow.size() < wide.size())?;
        (step.names[0].1, step.output_type) = (x.into(), Some(output_type));
        step.nodes.push(index);
        self.absorb_user(step, "Cast", None)
    }

    /// The node of operator `op` that gives a value to none but `nodes`.
    fn feeder(&self, name: &str, op: &str, nodes: &[usize]) -> Option<(usize, &'a Node)> {
        let index = self.producer(name).filter(|_| self.is_only_for(name, nodes))?;
        Some((index, self.free(index).filter(|node| node.op_type == op)?))
    }

    /// Takes in a norm's residual, or a softmax's mask and scale. `whole` says that no node of its pattern stays.
    pub fn absorb_before(&self, step: &mut Step, whole: bool) {
        let once = reads_input_once(step);
        match step.operator().filter(|_| whole && once && self.is_float(step.input())) {
            Some(Operator::LayerNormalization | Operator::RMSNormalization) => _ = self.absorb_residual(step),
            Some(Operator::Softmax | Operator::LogSoftmax) => {
                self.absorb_mask(step);
                if let Some((index, x, scale)) = self.scaled(step.input(), &step.nodes) {
                    (step.names[0].1, step.scale) = (x.into(), Some(scale));
                    step.nodes.push(index);
                }
            }
            _ => {}
        }
    }

    fn absorb_residual(&self, step: &mut Step) -> Option<()> {
        let (sum, index) = (step.input().to_owned(), self.producer(step.input())?);
        let [x, residual] = &self.free(index).filter(|node| node.op_type == "Add")?.input[..] else {
            return None;
        };
        if !self.is_only_for(&sum, &step.nodes) {
            // The sum comes out with the result, so the scale and the bias must not wait for it.
            step.inputs().skip(1).all(|name| self.producer(name).is_none()).then_some(())?;
            step.names.push((Slot::Sum, sum));
        }
        step.names[0].1.clone_from(x);
        step.names.push((Slot::Residual, residual.clone()));
        step.nodes.push(index);
        Some(())
    }

    /// The node, the value and the factor, where a value is another times a constant.
    fn scaled(&self, name: &str, nodes: &[usize]) -> Option<(usize, &'a str, f64)> {
        let times = |(index, node)| {
            self.either_way(node, |x, factor| {
                Some((index, x, self.graph.values.get(factor).and(self.number(factor, x))?))
            })
        };
        let over = |(index, node)| {
            Some((
                index,
                input(node, 0)?,
                self.graph
                    .values
                    .get(input(node, 1)?)
                    .and(self.number(input(node, 1)?, input(node, 0)?))?
                    .recip(),
            ))
        };
        let scaled = self
            .feeder(name, "Mul", nodes)
            .and_then(times)
            .or_else(|| self.feeder(name, "Div", nodes).and_then(over));
        scaled.filter(|&(_, _, factor)| (factor as f32).is_normal())
    }

    fn absorb_mask(&self, step: &mut Step) -> Option<()> {
        let (mut nodes, x, mask) = if let Some((index, node)) = self.feeder(step.input(), "Add", &step.nodes)
        {
            let [a, b] = &node.input[..] else { return None };
            let ones = |name| {
                self.shape(name).map(|shape| {
                    shape.iter().filter(|&&extent| extent == Some(1)).count() as isize - shape.len() as isize
                })
            };
            let merit = |name| (self.scaled(name, &[index]).is_some(), ones(name).map(std::cmp::Reverse));
            if a != b && merit(b) > merit(a) {
                (vec![index], b.as_str(), a.as_str())
            } else {
                (vec![index], a.as_str(), b.as_str())
            }
        } else {
            let (index, node) = self.feeder(step.input(), "Where", &step.nodes)?;
            let (keep, yes, no) = (input(node, 0)?, input(node, 1)?, input(node, 2)?);
            let left_out = |name, x| self.number(name, x) == Some(f64::NEG_INFINITY);
            match self.feeder(keep, "Not", &[index]) {
                _ if left_out(no, yes) => (vec![index], yes, keep),
                Some((not, inner)) if left_out(yes, no) => (vec![index, not], no, input(inner, 0)?),
                _ => return None,
            }
        };
        self.dtype(mask).filter(|&dtype| x != mask && (dtype.is_float() || dtype == Type::Bool))?;
        step.names[0].1 = x.into();
        step.names.push((Slot::Mask, mask.into()));
        step.nodes.append(&mut nodes);
        Some(())
    }
}

/// Whether the input is not also the step's scale, mask or the like, so that it can be replaced.
fn reads_input_once(step: &Step) -> bool {
    step.inputs().filter(|&name| name == step.input()).count() == 1
}
