//! The graph as data. A *value* is a row of elements with no shape. A *tensor* is a view of one, so reshaping, slicing,
//! transposing and broadcasting need no node.

use vkreduce_api::{Descriptor, Error, Operator, Result, Slot, Status, Type, View};
use vkreduce_kernels::expression::{Expression, Function, Role, arity};
use vkreduce_kernels::matrix::Loaders;
use vkreduce_kernels::reduce::Formulas;
use vkreduce_kernels::{Strided, attention, scan};
use vkreduce_tensor::{Array, Number};

use crate::windows::{Kind, Windowed};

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

    /// The same elements in another shape, if that is a view of the same value.
    pub(crate) fn reshaped(&self, shape: &[u64]) -> Option<Self> {
        self.seen_through(&Strided::dense(shape))
    }

    /// The same elements, repeated up to a shape that they broadcast to.
    pub(crate) fn broadcast(&self, shape: &[u64]) -> Self {
        let strides =
            std::iter::repeat_n(0, shape.len() - self.rank()).chain(self.view.strides.iter().copied());
        Self { view: Strided::new(shape.iter().copied().zip(strides), self.view.offset), ..*self }
    }

    /// Whether it is of a float type that float32 holds.
    pub(crate) fn is_a_short_float(&self) -> bool {
        self.dtype.is_float() && self.dtype != Type::Float64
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
    /// If it is an image of the host's: `Sampled` for an input, or `Texels` for an output.
    pub image: Option<Role>,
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
    /// Whether it has taken in a Cast that narrows. Only the store of its output rounds as that did.
    pub(crate) ends_in_a_cast: bool,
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
            ends_in_a_cast: false,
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
    /// A convolution, a pooling or a resampling. The expression is given its results.
    Windowed(Box<Windowed>, Expression),
    /// A reduction or a normalisation.
    Reduce(Box<Reduction>),
    /// Running sums or products of one input.
    #[allow(missing_docs)]
    Scan { axis: usize, options: scan::Options },
    /// The best elements of one input along an axis, and as a second output their indices.
    #[allow(missing_docs)]
    TopK { axis: usize, least_wins: bool },
    /// Copies each input to its own view of the output.
    Assemble(Vec<Strided>),
    /// Copies the last input, and writes an expression of the others over that. It ends with `At`.
    Scatter(Box<Updates>, Expression),
    /// The first inputs are queries, keys and values with the output's batch, and what the options ask for. The expression
    /// is given the product of a query with a key. Its own inputs have the shape [..., queries, keys].
    Attention(attention::Options, Expression),
}

/// What a scatter writes.
#[derive(Clone, Debug)]
pub struct Updates {
    /// That of the expression's inputs.
    pub shape: Vec<u64>,
    /// Where the expression is given what the output holds: the one axis along which offsets may repeat.
    pub combined_axis: Option<usize>,
}

impl Op {
    /// Whether it is a step that only Vulkan has.
    pub(crate) fn needs_vulkan(&self) -> bool {
        match self {
            Self::Map(_) | Self::Assemble(_) | Self::Scatter(..) | Self::Scan { .. } | Self::TopK { .. } => {
                false
            }
            Self::Product(loaders, _) => **loaders != Loaders::default(),
            Self::Windowed(windowed, _) => !windowed.on_loads.is_empty(),
            Self::Reduce(reduction) => reduction.formulas != Formulas::default(),
            Self::Attention(..) => true,
        }
    }

    /// Whether it is a map that computes nothing.
    pub(crate) fn is_a_copy(&self) -> bool {
        matches!(self, Self::Map(expression) if expression.computes_nothing())
    }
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
        matches!(&self.op, Op::Map(expression) | Op::Scatter(_, expression) if expression.has_table(input))
    }

    pub fn is_a_convolution(&self) -> bool {
        matches!(&self.op, Op::Windowed(windowed, _) if matches!(windowed.kind, Kind::Convolution(_)))
    }

    /// The function of a map that has just one, of all its inputs.
    pub fn function(&self) -> Option<Function> {
        let Op::Map(expression) = &self.op else { return None };
        let (function, inputs) = (expression.0.last()?.function, self.inputs.len());
        (expression.0.len() == inputs + 1 && arity(function) == inputs).then_some(function)
    }

    /// Whether it is a map that gives its input as it is.
    pub fn only_copies(&self) -> bool {
        matches!(&self.op, Op::Map(expression) if *expression == Expression::input(0, self.outputs[0].dtype))
    }

    /// The factors, if it is a product and nothing more.
    pub fn plain_factors(&self) -> Option<&[Tensor; 2]> {
        let is_plain = matches!(&self.op, Op::Product(_, expression) if expression.computes_nothing());
        <&[Tensor; 2]>::try_from(&self.inputs[..]).ok().filter(|_| is_plain && !self.op.needs_vulkan())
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

    pub(crate) fn is_an_image(&self, tensor: &Tensor) -> bool {
        self.values[tensor.value].image.is_some()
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
            let (span, elements) = (tensor.view.span(), self.values[tensor.value].elements as i64);
            tensor.elements() == 0 || span.start >= 0 && span.end <= elements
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
