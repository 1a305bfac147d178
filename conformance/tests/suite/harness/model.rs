//! Small models, written node by node, and runs of any model on arrays.

use vkreduce_api::{Context, Model, ModelInput, ModelOptions, Precision, Result, Type};
use vkreduce_onnx::proto::{self, Attribute, Message, Node};
use vkreduce_tensor::{Array, Number};

/// For the inputs that have no default, in order.
pub fn lend<'a>(model: &'a Model, arrays: &'a [Array]) -> Vec<ModelInput<'a>> {
    let ports = model.inputs().iter().filter(|port| !port.has_default);
    ports
        .zip(arrays)
        .map(|(port, array)| {
            ModelInput::new(&port.name, array.dtype(), array.shape()).with_data(array.bytes())
        })
        .collect()
}

pub fn run(model: &Model, arrays: &[Array]) -> Result<Vec<Array>> {
    model
        .run(&lend(model, arrays))?
        .into_iter()
        .map(|(info, data)| Array::new(info.dtype, info.shape, data))
        .collect()
}

pub fn integers(dtype: Type, shape: &[i64], values: impl IntoIterator<Item = i128>) -> Array {
    Array::from_numbers(dtype, shape.to_vec(), values.into_iter().map(Number::Integer)).unwrap()
}

pub fn int(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), i: Some(value), ..Default::default() }
}

pub fn ints(name: &str, values: &[i64]) -> Attribute {
    Attribute { name: name.into(), ints: values.to_vec(), ..Default::default() }
}

pub fn real(name: &str, value: f32) -> Attribute {
    Attribute { name: name.into(), f: Some(value), ..Default::default() }
}

pub fn text(name: &str, value: &str) -> Attribute {
    Attribute { name: name.into(), s: Some(value.into()), ..Default::default() }
}

pub fn node(op_type: &str, inputs: &[&str], output: &str, attribute: Vec<Attribute>) -> Node {
    let input = inputs.iter().map(|&name| name.into()).collect();
    let (domain, op_type) = op_type.rsplit_once('.').unwrap_or(("", op_type));
    Node {
        op_type: op_type.into(),
        domain: domain.into(),
        input,
        output: vec![output.into()],
        attribute,
        ..Default::default()
    }
}

pub fn tensor(name: &str, array: &Array) -> proto::Tensor {
    let (dims, raw_data) = (array.shape().to_vec(), Some(array.bytes().to_vec().into()));
    proto::Tensor { name: name.into(), dims, data_type: array.dtype() as i32, raw_data, ..Default::default() }
}

pub fn untyped(name: &str) -> proto::ValueInfo {
    proto::ValueInfo { name: name.into(), r#type: None }
}

/// A model that is being written, with the inputs that it is to run on. Each call gives the name of a new value.
#[derive(Default, Clone)]
pub struct Sketch {
    pub graph: proto::Graph,
    pub functions: Vec<proto::Function>,
    /// `None` for 24.
    pub opset: Option<i64>,
    pub inputs: Vec<Array>,
    pub precision: Precision,
}

impl Sketch {
    pub fn input(&mut self, array: Array) -> String {
        let name = format!("x{}", self.inputs.len());
        self.graph.input.push(untyped(&name));
        self.inputs.push(array);
        name
    }

    pub fn constant(&mut self, array: &Array) -> String {
        let name = format!("c{}", self.graph.initializer.len());
        self.graph.initializer.push(tensor(&name, array));
        name
    }

    pub fn list(&mut self, values: &[i64]) -> String {
        self.constant(&integers(
            Type::Int64,
            &[values.len() as i64],
            values.iter().map(|&value| value.into()),
        ))
    }

    pub fn with(&mut self, op_type: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let name = format!("v{}", self.graph.node.len());
        self.graph.node.push(node(op_type, inputs, &name, attributes));
        name
    }

    /// A node with several outputs.
    pub fn several<const N: usize>(
        &mut self,
        op_type: &str,
        inputs: &[&str],
        attributes: Vec<Attribute>,
    ) -> [String; N] {
        let names = std::array::from_fn(|number| format!("v{}.{number}", self.graph.node.len()));
        self.graph.node.push(Node { output: names.to_vec(), ..node(op_type, inputs, "", attributes) });
        names
    }

    pub fn op(&mut self, op_type: &str, inputs: &[&str]) -> String {
        self.with(op_type, inputs, Vec::new())
    }

    pub fn output(&mut self, name: &str) -> &mut Self {
        self.graph.output.push(untyped(name));
        self
    }

    /// One node on some inputs.
    pub fn single(op_type: &str, inputs: &[Array], attributes: Vec<Attribute>) -> Self {
        let mut sketch = Self::default();
        let names: Vec<_> = inputs.iter().map(|array| sketch.input(array.clone())).collect();
        let result = sketch.with(op_type, &Vec::from_iter(names.iter().map(String::as_str)), attributes);
        sketch.output(&result);
        sketch
    }

    pub fn bytes(&self) -> Vec<u8> {
        let opset_import =
            vec![proto::OperatorSet { domain: String::new(), version: self.opset.unwrap_or(24) }];
        proto::Model { graph: Some(self.graph.clone()), opset_import, functions: self.functions.clone() }
            .encode_to_vec()
    }

    pub fn load(&self, context: &Context, forced: &str) -> Result<Model> {
        let mut options = ModelOptions::default();
        (options.precision, options.force) = (self.precision, forced.into());
        context.load_model_with(&self.bytes(), None, &options)
    }

    /// What `explain` says of its steps.
    pub fn steps(&self) -> Result<Vec<String>> {
        let model = self.load(super::context(), "")?;
        let plan = model.prepare(&lend(&model, &self.inputs))?.explain()?;
        Ok(plan.lines().filter(|line| line.starts_with("step")).map(String::from).collect())
    }

    pub fn run_on(&self, context: &Context, forced: &str) -> Result<Vec<Array>> {
        run(&self.load(context, forced)?, &self.inputs)
    }

    pub fn run(&self) -> Result<Vec<Array>> {
        self.run_on(super::context(), "")
    }
}
