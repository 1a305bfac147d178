//! The graph as data. A *value* is a row of elements with no shape. A *tensor* is a view of one, so reshaping, slicing,
//! transposing and broadcasting need no node.

use std::fmt;

use vkreduce_api::{Descriptor, Error, Operator, Result, Slot, Status, Type, View};
use vkreduce_kernels::Strided;
use vkreduce_kernels::expression::{Expression, Formula, Function, Instruction, arity};
use vkreduce_kernels::matrix::Loaders;
use vkreduce_kernels::reduce::Formulas;
use vkreduce_tensor::{Array, Number};

/// The number of what something was built for, such as a node of a model. Messages name it through the caller.
pub type Origin = usize;

pub type ValueId = usize;

/// A view of a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    /// Its type. The value may be stored in a wider one.
    pub dtype: Type,
    pub(crate) value: ValueId,
    pub(crate) view: Strided,
}

impl Tensor {
    /// Its extents.
    pub fn shape(&self) -> &[u64] {
        &self.view.shape
    }

    /// How many axes it has.
    pub fn rank(&self) -> usize {
        self.view.shape.len()
    }

    /// How many elements it has.
    pub fn elements(&self) -> u64 {
        self.view.elements()
    }

    /// What `view` picks from its elements, if that is a view of the same value.
    pub(crate) fn seen_through(&self, view: &Strided) -> Option<Self> {
        Some(Self { view: self.view.seen_through(view)?, ..*self })
    }
}

/// Elements that are known before the graph runs. At least one of the two places has them.
#[derive(Clone, Debug)]
pub struct Constant {
    /// On the host.
    pub array: Option<Array>,
    /// Where they start among the model's weights.
    pub weight_offset: Option<u64>,
    /// Whether other inputs could make them different. They are then kept out of pipelines.
    pub varies: bool,
}

#[derive(Clone, Debug)]
pub enum Source {
    Input(usize),
    Constant(Constant),
    /// Each element is its own number.
    Counter,
    Node(usize),
}

#[derive(Clone, Debug)]
pub struct Value {
    pub dtype: Type,
    pub elements: u64,
    pub source: Source,
    pub origin: Origin,
    pub is_an_output: bool,
}

/// An operator of the reduce family. The fields are those of a descriptor. Reduced axes are always kept.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Reduction {
    pub operator: Operator,
    /// Counted from the front, in ascending order.
    pub axes: Vec<usize>,
    pub select_last_index: bool,
    pub groups: u32,
    pub epsilon: f64,
    pub scale: Option<f64>,
    pub p: f64,
    /// Those of the node's inputs, and then of its outputs. Each list begins with the main one.
    pub(crate) input_slots: Vec<Slot>,
    pub(crate) output_slots: Vec<Slot>,
    pub(crate) formulas: Formulas,
}

impl Reduction {
    /// With no option set, and `p` 2.
    pub fn new(operator: Operator, axes: impl IntoIterator<Item = usize>) -> Self {
        let mut axes = Vec::from_iter(axes);
        axes.sort_unstable();
        axes.dedup();
        let (input_slots, output_slots) = (vec![Slot::Input], vec![Slot::Output]);
        Self {
            operator,
            axes,
            select_last_index: false,
            groups: 0,
            epsilon: 0.0,
            scale: None,
            p: 2.0,
            input_slots,
            output_slots,
            formulas: Formulas::default(),
        }
    }

    /// With a view for each input and then each output.
    pub(crate) fn descriptor(&self, views: impl IntoIterator<Item = View>) -> Descriptor {
        let axes: Vec<_> = self.axes.iter().map(|&axis| axis as i64).collect();
        let mut descriptor =
            Descriptor::new(self.operator, View::inferred(Type::Bool), &axes).with_epsilon(self.epsilon);
        descriptor.views.extend(self.input_slots.iter().chain(&self.output_slots).copied().zip(views));
        descriptor.keep_dims = !self.operator.normalizes();
        (descriptor.select_last_index, descriptor.groups) = (self.select_last_index, self.groups);
        (descriptor.scale, descriptor.p) = (self.scale, self.p);
        descriptor
    }
}

/// What a node does.
#[derive(Clone, Debug)]
pub enum Op {
    /// An expression of the inputs. All but its tables have the output's shape.
    Map(Expression),
    /// The first two inputs are matrices with the output's batch. The expression is given their product.
    Product(Box<Loaders>, Expression),
    /// A reduction or a normalisation.
    Reduce(Box<Reduction>),
    /// Copies each input to its own view of the output.
    Assemble(Vec<Strided>),
    /// Copies the first input, and writes the third over that at the offsets in the second. With a function and an axis,
    /// it combines them with what is there instead, and offsets may repeat along that axis.
    Scatter(Option<(Function, usize)>),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Tensor>,
    /// Each covers its whole value once.
    pub outputs: Vec<Tensor>,
    /// Whose indices it checks.
    pub suspects: Vec<Origin>,
}

impl Node {
    pub fn new(op: Op, inputs: Vec<Tensor>, output: Tensor) -> Self {
        Self { op, inputs, outputs: vec![output], suspects: Vec::new() }
    }

    /// Whether it looks elements up in an input.
    pub fn has_table(&self, input: usize) -> bool {
        matches!(&self.op, Op::Map(expression) if expression.has_table(input))
    }
}

/// Nodes that each read only what earlier ones give.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(crate) values: Vec<Value>,
    pub(crate) nodes: Vec<Node>,
    /// Each is dense, and unless it is empty is the whole of a value that a node gives.
    pub outputs: Vec<Tensor>,
}

impl Graph {
    /// The node that gives a tensor's value, and its number.
    pub(crate) fn producer(&self, tensor: &Tensor) -> Option<(usize, &Node)> {
        if let Source::Node(number) = self.values[tensor.value].source {
            Some((number, &self.nodes[number]))
        } else {
            None
        }
    }

    pub(crate) fn is_counter(&self, tensor: &Tensor) -> bool {
        matches!(self.values[tensor.value].source, Source::Counter)
    }

    /// Whether the host supplies a tensor's memory. All other values have room to a multiple of 256 bytes.
    pub(crate) fn is_the_hosts(&self, tensor: &Tensor) -> bool {
        self.values[tensor.value].is_an_output || matches!(self.values[tensor.value].source, Source::Input(_))
    }

    /// The one number that a tensor repeats, if that is known, and whether it varies.
    pub(crate) fn scalar(&self, tensor: &Tensor) -> Option<(Number, bool)> {
        let Source::Constant(Constant { array: Some(array), varies, .. }) = &self.values[tensor.value].source
        else {
            return None;
        };
        (tensor.view.compact().elements() == 1).then(|| (array.get(tensor.view.offset as usize), *varies))
    }

    /// Whether a tensor has just as many elements as its value.
    pub(crate) fn is_whole(&self, tensor: &Tensor) -> bool {
        tensor.elements() == self.values[tensor.value].elements
    }

    /// Puts a node in another's place, and makes it the source of its outputs.
    pub(crate) fn replace(&mut self, number: usize, node: Node) {
        node.outputs.iter().for_each(|output| self.values[output.value].source = Source::Node(number));
        self.nodes[number] = node;
    }

    /// For each value, how many inputs of nodes and outputs of the graph are views of it.
    pub(crate) fn readers(&self) -> Vec<u32> {
        let mut readers = vec![0; self.values.len()];
        let read = self.nodes.iter().flat_map(|node| &node.inputs).chain(&self.outputs);
        read.for_each(|tensor| readers[tensor.value] += 1);
        readers
    }

    /// For each node, its operation and the origins of its outputs.
    pub fn origins(&self) -> impl Iterator<Item = (&Op, Vec<Origin>)> {
        self.nodes.iter().map(|node| {
            (&node.op, node.outputs.iter().map(|output| self.values[output.value].origin).collect())
        })
    }

    /// Fails if a node comes before what it reads, or if a view leaves its value. The kernels' safety rests on that.
    pub(crate) fn check(&self) -> Result<()> {
        let is_inside = |tensor: &Tensor| {
            let reaches = tensor.view.axes().map(|(extent, stride)| stride * (extent as i64 - 1));
            let (below, above) =
                reaches.fold((0, 0), |(below, above), reach| (below + reach.min(0), above + reach.max(0)));
            let (offset, elements) = (tensor.view.offset, self.values[tensor.value].elements as i64);
            tensor.elements() == 0 || offset + below >= 0 && offset + above < elements
        };
        let is_sound = |(number, node): (usize, &Node)| {
            node.inputs.iter().chain(&node.outputs).all(is_inside)
                && node
                    .inputs
                    .iter()
                    .filter_map(|input| self.producer(input))
                    .all(|(producer, _)| producer < number)
        };
        match self.nodes.iter().enumerate().position(|numbered| !is_sound(numbered)) {
            Some(number) => Err(Error::new(
                Status::Internal,
                format!("a fault in vkreduce: {} is unsound", self.nodes[number]),
            )),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let computed = |one: Instruction| (arity(one.function) > 0).then(|| format!("{:?}", one.function));
        let functions =
            |expression: &Expression| Vec::from_iter(expression.0.iter().copied().filter_map(computed));
        let on = |place: &str, formula: &Formula| {
            let functions = Vec::from_iter(formula.instructions().filter_map(computed));
            (!functions.is_empty()).then(|| format!("{} on {place}", functions.join(" ")))
        };
        let (name, fused) = match self {
            Self::Map(expression) if expression.0.len() == 1 => ("Copy".into(), Vec::new()),
            Self::Map(expression) => ("Map".into(), functions(expression)),
            Self::Product(loaders, expression) => {
                let packed = loaders.packing.map(|packing| format!("{}-bit weights", packing.bits));
                let factors =
                    [on("the left", &loaders.on_loads[0]), on("the right", &loaders.on_loads[1]), packed];
                ("Product".into(), factors.into_iter().flatten().chain(functions(expression)).collect())
            }
            Self::Reduce(reduction) => {
                let Reduction { operator, scale, input_slots, output_slots, formulas, .. } = &**reduction;
                let slots = input_slots[1..].iter().chain(&output_slots[1..]);
                let fused =
                    (on("loads", &formulas.on_loads).into_iter().chain(scale.map(|_| "Scale".into())))
                        .chain(slots.filter(|&&slot| !formulas.have_operand_in(slot)).map(Slot::to_string))
                        .chain(on("results", &formulas.on_results));
                (operator.to_string(), fused.collect())
            }
            Self::Assemble(_) => ("Assemble".into(), Vec::new()),
            Self::Scatter(combined) => {
                ("Scatter".into(), Vec::from_iter(combined.map(|(function, _)| format!("{function:?}"))))
            }
        };
        if fused.is_empty() {
            formatter.write_str(&name)
        } else {
            write!(formatter, "{name}({})", fused.join(", "))
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let list = |tensors: &[Tensor]| {
            tensors
                .iter()
                .map(|one| format!("%{} {} {:?}", one.value, one.dtype, one.shape()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        write!(formatter, "{} = {} of {}", list(&self.outputs), self.op, list(&self.inputs))
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.nodes.iter().try_for_each(|node| writeln!(formatter, "{node}"))
    }
}
