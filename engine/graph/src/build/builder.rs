//! The builder itself, and the values that no node gives.

use std::collections::HashMap;
use std::panic::Location;
use std::sync::Arc;

use vkreduce_api::{Result, Type};
use vkreduce_kernels::expression::{Expression, bits_of};
use vkreduce_kernels::{MAX_ELEMENTS, Strided, cpu};
use vkreduce_tensor::{Array, Number, unsupported};

use super::fold::{can_fold, fold};
use crate::graph::{Constant, Graph, Node, Op, Origin, Source, Tensor, Value};
use crate::target::Target;

/// A graph that is being made.
pub struct Builder {
    /// What is being built now.
    pub origin: Origin,
    /// A node whose inputs are known is computed at once, if no output has more elements than this.
    pub most_folded: u64,
    /// Whether such a node is refused where the host has no work left for it. Otherwise it is left to the device.
    pub must_fold: bool,
    /// The elements that the host may still read or write, in folding and in lists.
    pub host_work_left: u64,
    pub(super) graph: Graph,
    pub(super) target: Target,
    /// So that the same work is done once.
    pub(super) maps: HashMap<(Expression, Vec<Tensor>), Tensor>,
    /// By their type and their bits and, for those that vary, by the code that asked for them.
    scalars: HashMap<(Type, u64, Option<&'static Location<'static>>), Tensor>,
    cpu: Arc<cpu::Context>,
}

/// A few bytes of a file can ask for any amount of folding. This much takes seconds, and about 1 GiB.
pub const MOST_HOST_WORK: u64 = 1 << 27;

/// What a turn of an unrolled loop counts for toward that limit, which then holds a model to 2^15 of them.
const HOST_WORK_OF_A_TURN: u64 = 1 << 12;

/// The value that every counter is a view of.
const COUNTER: usize = 0;

impl Builder {
    /// An empty one.
    pub fn new(target: Target) -> Result<Self> {
        let counter = Value {
            dtype: Type::Int64,
            elements: MAX_ELEMENTS,
            source: Source::Counter,
            origin: 0,
            is_an_output: false,
            image: None,
        };
        let graph = Graph { values: vec![counter], ..Graph::default() };
        let cpu = cpu::Context::new(1, "")?;
        Ok(Self {
            origin: 0,
            most_folded: 0,
            must_fold: false,
            host_work_left: MOST_HOST_WORK,
            graph,
            target,
            maps: HashMap::new(),
            scalars: HashMap::new(),
            cpu,
        })
    }

    /// Refuses a shape that is too large. Every other call counts on shapes that have passed.
    pub fn check_shape(shape: &[u64]) -> Result<()> {
        match shape.iter().try_fold(1u64, |product, &extent| product.checked_mul(extent.max(1))) {
            Some(..=MAX_ELEMENTS) => Ok(()),
            _ => unsupported!("the shape {shape:?} is too large: the most is 2^48 elements"),
        }
    }

    /// Counts elements that the host is about to read or write, and refuses those past [`MOST_HOST_WORK`].
    pub fn spend_host_work(&mut self, elements: u64) -> Result<()> {
        let Some(left) = self.host_work_left.checked_sub(elements) else {
            unsupported!(
                "working out shapes, constants and lists would take the host more than 2^27 elements in all"
            );
        };
        self.host_work_left = left;
        Ok(())
    }

    /// Counts the turns of a loop that builds nodes in each, as often as a shape says. `what` names them in an error.
    pub fn spend_unrolled_turns(&mut self, count: u64, what: &str) -> Result<()> {
        if self.spend_host_work(count.saturating_mul(HOST_WORK_OF_A_TURN)).is_err() {
            unsupported!(
                "its {count} {what} are too many: a model may have 2^15 in all, and fewer the more work its shapes are"
            );
        }
        Ok(())
    }

    /// Whether a node is to be computed at once. If so, that work has been counted.
    fn should_fold(&mut self, node: &Node) -> Result<bool> {
        if node.outputs.iter().any(|output| output.elements() > self.most_folded)
            || !can_fold(&self.graph, node)
        {
            return Ok(false);
        }
        // A view may repeat its elements, so that a small result can still be much work. Of a table, a map reads only some.
        let read = if let Op::Map(_) = node.op { &[][..] } else { &node.inputs };
        let work = read.iter().chain(&node.outputs).map(Tensor::elements).fold(0, u64::saturating_add);
        match self.spend_host_work(work) {
            Err(_) if !self.must_fold => Ok(false),
            spent => spent.map(|()| true),
        }
    }

    fn add_value(&mut self, dtype: Type, shape: &[u64], source: Source) -> Result<Tensor> {
        Self::check_shape(shape)?;
        self.graph.values.push(Value {
            dtype,
            elements: shape.iter().product(),
            source,
            origin: self.origin,
            is_an_output: false,
            image: None,
        });
        Ok(Tensor { dtype, value: self.graph.values.len() - 1, view: Strided::dense(shape) })
    }

    /// The graph's input with this number.
    pub fn input(&mut self, number: usize, dtype: Type, shape: &[u64]) -> Result<Tensor> {
        self.add_value(dtype, shape, Source::Input(number))
    }

    /// Known elements, which are as many as the shape has.
    pub fn constant(&mut self, dtype: Type, shape: &[u64], constant: Constant) -> Result<Tensor> {
        self.add_value(dtype, shape, Source::Constant(constant))
    }

    /// Elements from the host that are the same for all inputs.
    pub fn fixed_array(&mut self, array: Array) -> Result<Tensor> {
        self.array(array, false)
    }

    /// Elements from the host that follow from one set of inputs, and so must not become part of a pipeline.
    pub fn varying_array(&mut self, array: Array) -> Result<Tensor> {
        self.array(array, true)
    }

    fn array(&mut self, array: Array, varies: bool) -> Result<Tensor> {
        let shape: Vec<_> = array.shape().iter().map(|&extent| extent as u64).collect();
        self.constant(array.dtype(), &shape, Constant { array: Some(array), weight_offset: None, varies })
    }

    fn number(
        &mut self,
        dtype: Type,
        number: Number,
        varying_for: Option<&'static Location>,
    ) -> Result<Tensor> {
        let array = Array::from_numbers(dtype, Vec::new(), [number])?;
        let key = (dtype, bits_of(array.get(0), dtype), varying_for);
        if let Some(tensor) = self.scalars.get(&key) {
            return Ok(tensor.clone());
        }
        let tensor = self.array(array, varying_for.is_some())?;
        self.scalars.insert(key, tensor.clone());
        Ok(tensor)
    }

    /// A number that is the same for all inputs, rounded to `dtype`.
    pub fn scalar(&mut self, dtype: Type, number: f64) -> Result<Tensor> {
        self.number(dtype, Number::Real(number), None)
    }

    /// An int64 that follows from shapes. Two sizes of different meanings stay apart where they happen to be equal, since
    /// that one shape would otherwise need a pipeline of its own.
    #[track_caller]
    pub fn size(&mut self, number: i64) -> Result<Tensor> {
        self.number(Type::Int64, Number::Integer(number.into()), Some(Location::caller()))
    }

    pub(super) fn empty(&mut self, dtype: Type, shape: &[u64]) -> Result<Tensor> {
        Self::check_shape(shape)?;
        self.fixed_array(Array::new(dtype, shape.iter().map(|&extent| extent as i64).collect(), Vec::new())?)
    }

    /// The int64 offsets that a view picks, from 0 up.
    pub fn counter(&mut self, view: Strided) -> Result<Tensor> {
        match view.elements() {
            0 => self.empty(Type::Int64, &view.shape),
            _ => Ok(Tensor { dtype: Type::Int64, value: COUNTER, view }),
        }
    }

    /// Adds a node with dense outputs of these types and shapes, or folds it.
    pub(super) fn add_node(
        &mut self,
        op: Op,
        inputs: Vec<Tensor>,
        outputs: &[(Type, &[u64])],
    ) -> Result<Vec<Tensor>> {
        if outputs.iter().all(|(_, shape)| shape.contains(&0)) {
            return outputs.iter().map(|&(dtype, shape)| self.empty(dtype, shape)).collect();
        }
        let source = Source::Node(self.graph.nodes.len());
        let outputs = outputs.iter().map(|&(dtype, shape)| self.add_value(dtype, shape, source.clone()));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let checks_indices = matches!(&op, Op::Map(expression) if expression.has(crate::Function::Offset));
        let node = Node {
            op,
            inputs,
            outputs: outputs.clone(),
            suspects: Vec::from_iter(checks_indices.then_some(self.origin)),
        };
        if !self.should_fold(&node)? {
            self.graph.nodes.push(node);
            return Ok(outputs);
        }
        let is_fixed = |input: &Tensor| {
            matches!(self.graph.values[input.value].source, Source::Constant(Constant { varies: false, .. }))
        };
        let varies = !node.inputs.iter().all(is_fixed);
        for (output, bytes) in outputs.iter().zip(fold(&self.cpu, &self.graph, &node)?) {
            let array = Some(Array::new(output.dtype, vec![output.elements() as i64], bytes)?);
            self.graph.values[output.value].source =
                Source::Constant(Constant { array, weight_offset: None, varies });
        }
        Ok(outputs)
    }

    pub(super) fn add_simple(
        &mut self,
        op: Op,
        inputs: Vec<Tensor>,
        dtype: Type,
        shape: &[u64],
    ) -> Result<Tensor> {
        Ok(self.add_node(op, inputs, &[(dtype, shape)])?.remove(0))
    }

    /// The same elements in a dense value of their own.
    pub(super) fn copy(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.add_simple(
            Op::Map(Expression::input(0, tensor.dtype)),
            vec![tensor.clone()],
            tensor.dtype,
            tensor.shape(),
        )
    }

    /// A tensor's elements, if they are known and at most `most`.
    pub fn known(&mut self, tensor: &Tensor, most: u64) -> Result<Option<Array>> {
        let shape: Vec<_> = tensor.shape().iter().map(|&extent| extent as i64).collect();
        match &self.graph.values[tensor.value].source {
            _ if tensor.elements() > most => Ok(None),
            _ if tensor.elements() == 0 => Array::new(tensor.dtype, shape, Vec::new()).map(Some),
            Source::Constant(Constant { array: Some(array), .. }) if tensor.view.is_dense() => {
                array.part(tensor.view.offset as usize, &shape).map(Some)
            }
            Source::Constant(Constant { array: Some(_), .. }) | Source::Counter => {
                let usual = std::mem::replace(&mut self.most_folded, most);
                let dense = self.copy(tensor);
                self.most_folded = usual;
                self.known(&dense?, most)
            }
            _ => Ok(None),
        }
    }

    /// What a tensor's value was built for.
    pub fn origin_of(&self, tensor: &Tensor) -> Origin {
        self.graph.values[tensor.value].origin
    }

    /// Ends the graph. Each output is copied to a value of its own, and the passes take away the copies that they can.
    pub fn finish(mut self, outputs: &[(Tensor, Origin)]) -> Result<Graph> {
        self.most_folded = 0;
        for (output, origin) in outputs {
            self.origin = *origin;
            let copy = self.copy(output)?;
            self.graph.values[copy.value].is_an_output = true;
            self.graph.outputs.push(copy);
        }
        Ok(self.graph)
    }
}
