//! One operator of a graph: a node, or several that were fused. It becomes a descriptor once shapes are known.

use vkreduce_api::{Descriptor, Operator, Result, Slot, Type, View};
use vkreduce_tensor::invalid;

use crate::graph::label;
use crate::lower::{self, Lowered};
use crate::proto::Node;

/// What a step computes.
#[derive(Clone, Debug)]
pub(crate) enum Core {
    /// A node of one of our operators, at an opset.
    Node(Node, i64),
    /// An operator that was spelled out.
    Spelled { operator: Operator, axes: Vec<i64>, keep_dims: bool, epsilon: f64 },
}

/// One operator of a graph.
#[derive(Clone, Debug)]
pub struct Step {
    /// The numbers of the nodes that it stands for. A residual's is the last.
    pub nodes: Vec<usize>,
    /// How messages refer to it.
    pub label: String,
    pub(crate) core: Core,
    /// The graph's name for each slot, the Input first and the Output second. A node's own come with it.
    pub(crate) names: Vec<(Slot, String)>,
    /// Where that is not the node's own.
    pub(crate) output_type: Option<Type>,
    pub(crate) scale: Option<f64>,
    /// Axes of extent 1 that the weights get, each list in turn.
    pub(crate) unsqueezed: Vec<Vec<i64>>,
    /// Whether the graph sums the weights before they are broadcast.
    pub(crate) narrow_weights: bool,
}

/// NumPy's rule.
fn broadcast(a: &[i64], b: &[i64]) -> Result<Vec<i64>> {
    let extent = |shape: &[i64], back: usize| shape.iter().rev().nth(back).copied().unwrap_or(1);
    let pairs = (0..a.len().max(b.len())).rev().map(|back| (extent(a, back), extent(b, back)));
    pairs
        .map(|pair| match pair {
            (1, extent) | (extent, 1) => Ok(extent),
            (one, other) if one == other => Ok(one),
            _ => invalid!("the shapes {a:?} and {b:?} do not broadcast"),
        })
        .collect()
}

fn shape_of(view: &View) -> &[i64] {
    view.shape.as_deref().unwrap_or_default()
}

/// A dense view as one of a shape that it broadcasts to.
fn expanded(view: &View, shape: &[i64]) -> View {
    if shape_of(view) == shape {
        return view.clone();
    }
    let (mut strides, mut stride) = (vec![0; shape.len()], 1i64);
    for (place, &extent) in strides.iter_mut().rev().zip(shape_of(view).iter().rev()) {
        (*place, stride) = (if extent == 1 { 0 } else { stride }, stride.saturating_mul(extent));
    }
    View::dense(view.dtype, shape).strided(&strides, view.offset)
}

fn unsqueeze(view: &mut View, axes: &[i64]) -> Result<()> {
    let shape = view.shape.get_or_insert_default();
    let rank = (shape.len() + axes.len()) as i64;
    let mut places: Vec<_> = axes.iter().map(|&axis| if axis < 0 { axis + rank } else { axis }).collect();
    places.sort_unstable();
    for place in places {
        match usize::try_from(place) {
            Ok(place) if place <= shape.len() => shape.insert(place, 1),
            _ => invalid!("cannot unsqueeze {shape:?} at {axes:?}"),
        }
    }
    Ok(())
}

impl Step {
    pub(crate) fn new(core: Core, nodes: Vec<usize>, root: &Node, input: &str) -> Self {
        let names = vec![(Slot::Input, input.into()), (Slot::Output, root.output[0].clone())];
        Self {
            nodes,
            label: label(root),
            core,
            names,
            output_type: None,
            scale: None,
            unsqueezed: Vec::new(),
            narrow_weights: false,
        }
    }

    /// What it computes.
    pub fn operator(&self) -> Option<Operator> {
        match &self.core {
            Core::Node(node, _) => lower::operator_of(&node.op_type),
            Core::Spelled { operator, .. } => Some(*operator),
        }
    }

    /// The value that it reduces.
    pub fn input(&self) -> &str {
        &self.names[0].1
    }

    /// The name of its first result.
    pub fn output(&self) -> &str {
        &self.names[1].1
    }

    /// The values that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        let own =
            if let Core::Node(node, _) = &self.core { node.input.get(1..).unwrap_or_default() } else { &[] };
        let named = self.names.iter().filter(|(slot, _)| !slot.is_written()).map(|(_, name)| name);
        named.chain(own).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// The input that holds its axes, if it has one. That value is needed on the host.
    pub fn axes_input(&self) -> Option<&str> {
        if let Core::Node(node, _) = &self.core { lower::axes_input(node).map(String::as_str) } else { None }
    }

    /// `view_of` gives a dense view of a value, and `axes` is the value of [`Self::axes_input`].
    /// There is one descriptor, or two where a scale or a bias is wider than a sum that comes out too.
    pub fn lower(
        &self,
        view_of: impl Fn(&str) -> Option<View>,
        axes: Option<Vec<i64>>,
    ) -> Result<Vec<Lowered<'_>>> {
        let mut names: Vec<(Slot, &str)> =
            self.names.iter().map(|(slot, name)| (*slot, name.as_str())).collect();
        let mut views = Vec::new();
        for &(slot, name) in names.iter().filter(|(slot, _)| !slot.is_written()) {
            let Some(mut view) = view_of(name) else { invalid!("it has no {slot}") };
            if slot == Slot::Weights {
                self.unsqueezed.iter().try_for_each(|axes| unsqueeze(&mut view, axes))?;
            }
            views.push((slot, view));
        }
        // Elementwise nodes broadcast both ways. The axes refer to what is reduced, before any scale or bias.
        let joint = |affine: bool| {
            let mut chosen =
                views.iter().filter(|(slot, _)| affine || ![Slot::Scale, Slot::Bias].contains(slot));
            chosen.try_fold(Vec::new(), |shape, (_, view)| broadcast(&shape, shape_of(view)))
        };
        let (reduced, shape) = (joint(false)?, joint(true)?);
        let input = expanded(&views[0].1, &shape);
        let mut descriptor = match &self.core {
            Core::Node(node, opset) => {
                let lowered = lower::lower(node, *opset, input, &view_of, axes)?;
                names.extend(
                    lowered.names.into_iter().filter(|(slot, _)| ![Slot::Input, Slot::Output].contains(slot)),
                );
                lowered.descriptor
            }
            &Core::Spelled { operator, ref axes, keep_dims, epsilon } => {
                let rank = reduced.len() as i64;
                if let Some(axis) = axes.iter().find(|axis| !(-rank..rank).contains(axis)) {
                    invalid!("axis {axis} is out of range for shape {reduced:?}");
                }
                let axes: Vec<_> = axes.iter().map(|axis| axis.rem_euclid(rank) - rank).collect();
                let mut descriptor = Descriptor::new(operator, input, &axes).with_epsilon(epsilon);
                descriptor.keep_dims = keep_dims;
                descriptor
            }
        };
        let narrow = expanded(&views[0].1, &reduced);
        descriptor.views.extend(
            views
                .into_iter()
                .skip(1)
                .chain(self.output_type.map(|dtype| (Slot::Output, View::inferred(dtype)))),
        );
        descriptor.scale = self.scale;
        if self.narrow_weights {
            self.count_weights_once(&mut descriptor, &shape);
        }
        let Some(place) = names.iter().position(|(slot, _)| *slot == Slot::Sum) else {
            return Ok(vec![Lowered { descriptor, names }]);
        };
        let sum = View::inferred(narrow.dtype);
        if reduced == shape {
            return Ok(vec![Lowered { descriptor: descriptor.with(Slot::Sum, sum), names }]);
        }
        let alone = Descriptor::new(Operator::RMSNormalization, narrow, &[])
            .with(Slot::Residual, descriptor.views[&Slot::Residual].clone())
            .with(Slot::Sum, sum);
        let mut its_names = vec![(Slot::Output, ""), names.remove(place)];
        its_names.extend(names.iter().filter(|(slot, _)| [Slot::Input, Slot::Residual].contains(slot)));
        Ok(vec![Lowered { descriptor: alone, names: its_names }, Lowered { descriptor, names }])
    }

    /// A weighted mean counts a weight again for each element that it is broadcast to, which the graph did not.
    fn count_weights_once(&self, descriptor: &mut Descriptor, shape: &[i64]) {
        let weights = shape_of(&descriptor.views[&Slot::Weights]);
        let repeated = (1..=shape.len()).filter(|&back| {
            descriptor.axes.contains(&-(back as i64))
                && weights.iter().rev().nth(back - 1).is_none_or(|&extent| extent == 1)
        });
        let repeats: f64 = repeated.map(|back| shape[shape.len() - back] as f64).product();
        if repeats == 0.0 {
            descriptor.operator = Operator::Sum;
        } else if repeats > 1.0 {
            (descriptor.scale, descriptor.epsilon) = (Some(repeats), descriptor.epsilon * repeats);
        }
    }
}
