//! Numbers the values of a model, inlines its functions, and checks that every name has one source.

use std::collections::HashMap;

use vkreduce_api::{Error, Result};
use vkreduce_tensor::error::Within;
use vkreduce_tensor::files::tensor_proto;
use vkreduce_tensor::{invalid, unsupported};

use crate::constants::Stored;
use crate::model::{Body, Model, Node, Port, ValueNumber};
use crate::operators;
use crate::proto::{self, Attribute, OperatorSet};

/// The newest opset whose operators are known here.
pub const NEWEST_OPSET: i64 = 29;

/// With functions inlined, and their calls counted too.
const MOST_NODES: usize = 1 << 20;

/// Of branches and calls of functions, together.
const MOST_NESTING: usize = 32;

/// A model whose constants have not been read yet.
pub struct Outline<'a> {
    pub model: Model,
    /// For each value that is a constant: how messages refer to it, and where it is.
    pub constants: Vec<Option<(String, Stored<'a>)>>,
}

/// What the names in one graph or function mean.
struct Scope<'s, 'a> {
    /// `None` for a function's input that its call leaves out.
    values: HashMap<&'a str, Option<ValueNumber>>,
    /// The graph around a branch.
    outer: Option<&'s Scope<'s, 'a>>,
    /// What the call of the function around it has passed.
    arguments: &'s HashMap<&'a str, &'a Attribute>,
    opset: i64,
    nesting: usize,
}

impl<'a> Scope<'_, 'a> {
    fn find(&self, name: &str) -> Option<Option<ValueNumber>> {
        self.values.get(name).copied().or_else(|| self.outer?.find(name))
    }

    /// A node's attributes by their names there, with references to a function's own followed.
    fn attributes(&self, node: &'a proto::Node) -> Vec<(&'a str, &'a Attribute)> {
        let resolved = |own: &'a Attribute| match own.ref_attr_name.as_str() {
            "" => Some((own.name.as_str(), own)),
            name => Some((own.name.as_str(), *self.arguments.get(name)?)),
        };
        node.attribute.iter().filter_map(resolved).collect()
    }
}

fn is_standard(domain: &str) -> bool {
    domain.is_empty() || domain == "ai.onnx"
}

fn op_type_of(node: &proto::Node) -> String {
    if is_standard(&node.domain) { node.op_type.clone() } else { format!("{}.{}", node.domain, node.op_type) }
}

fn label(node: &proto::Node) -> String {
    match (node.name.as_str(), node.output.iter().find(|name| !name.is_empty())) {
        ("", Some(output)) => format!("the {} node that gives `{output}`", op_type_of(node)),
        (name, _) => format!("the {} node `{name}`", op_type_of(node)),
    }
}

/// Of several imports of the standard domain, the highest counts.
fn standard_opset(imports: &[OperatorSet]) -> Result<Option<i64>> {
    match imports.iter().filter(|set| is_standard(&set.domain)).map(|set| set.version).max() {
        Some(opset) if !(1..=NEWEST_OPSET).contains(&opset) => {
            unsupported!("the model has opset {opset}: use 1 to {NEWEST_OPSET}")
        }
        opset => Ok(opset),
    }
}

fn port(info: &proto::ValueInfo, value: ValueNumber) -> Result<Port> {
    let tensor = info.r#type.as_ref().and_then(|value| value.tensor_type.as_ref());
    let dtype =
        tensor.filter(|tensor| tensor.elem_type != 0).map(|tensor| tensor_proto::dtype(tensor.elem_type));
    let extents = |shape: &proto::Shape| shape.dim.iter().map(|dim| dim.dim_value?.try_into().ok()).collect();
    Ok(Port {
        name: info.name.clone(),
        dtype: dtype.transpose()?,
        shape: tensor.and_then(|tensor| tensor.shape.as_ref()).map(extents),
        has_default: false,
        decides_shapes: false,
        value,
    })
}

struct Reader<'a> {
    outline: Outline<'a>,
    /// By their domain, name and overload.
    functions: HashMap<[&'a str; 3], &'a proto::Function>,
    nodes_seen: usize,
}

impl<'a> Reader<'a> {
    fn add_value(&mut self, constant: Option<(String, Stored<'a>)>) -> ValueNumber {
        self.outline.constants.push(constant);
        self.outline.constants.len() - 1
    }

    fn add_initializers(&mut self, graph: &'a proto::Graph, scope: &mut Scope<'_, 'a>) {
        let dense = graph.initializer.iter().map(|tensor| (&tensor.name, Stored::Dense(tensor)));
        let sparse = graph
            .sparse_initializer
            .iter()
            .filter_map(|sparse| Some((&sparse.values.as_ref()?.name, Stored::Sparse(sparse))));
        for (name, stored) in dense.chain(sparse) {
            scope
                .values
                .insert(name, Some(self.add_value(Some((format!("the initializer `{name}`"), stored)))));
        }
    }

    /// Appends nodes to a body, and gives the values with some names.
    fn add_nodes(
        &mut self,
        nodes: &'a [proto::Node],
        outputs: impl Iterator<Item = &'a String>,
        scope: &mut Scope<'_, 'a>,
        body: &mut Body,
    ) -> Result<Vec<ValueNumber>> {
        if scope.nesting > MOST_NESTING {
            unsupported!(
                "its branches and functions nest more than {MOST_NESTING} deep, or a function calls itself"
            );
        }
        for node in nodes {
            self.nodes_seen += 1;
            if self.nodes_seen > MOST_NODES {
                unsupported!("the model has more than {MOST_NODES} nodes, with its functions inlined");
            }
            let results = self.add_node(node, scope, body)?;
            for (name, value) in node.output.iter().zip(results).filter(|(name, _)| !name.is_empty()) {
                if scope.values.insert(name, Some(value)).is_some() {
                    invalid!("{} gives `{name}`, which is there already", label(node));
                }
            }
        }
        outputs
            .map(|name| {
                scope
                    .find(name)
                    .flatten()
                    .ok_or_else(|| Error::invalid(format!("nothing gives the output `{name}`")))
            })
            .collect()
    }

    fn inline(
        &mut self,
        function: &'a proto::Function,
        node: &'a proto::Node,
        inputs: &[Option<ValueNumber>],
        caller: &Scope<'_, 'a>,
        body: &mut Body,
    ) -> Result<Vec<ValueNumber>> {
        if inputs.len() > function.input.len() || node.output.len() > function.output.len() {
            invalid!("{} has more inputs or outputs than its function", label(node));
        }
        let defaults = function.attribute_proto.iter().map(|default| (default.name.as_str(), default));
        let given = inputs.iter().copied().chain(std::iter::repeat(None));
        let mut scope = Scope {
            values: function.input.iter().map(String::as_str).zip(given).collect(),
            outer: None,
            arguments: &defaults.chain(caller.attributes(node)).collect(),
            opset: standard_opset(&function.opset_import)?.unwrap_or(caller.opset),
            nesting: caller.nesting + 1,
        };
        self.add_nodes(&function.node, function.output.iter(), &mut scope, body)
    }

    fn branch(&mut self, node: &'a proto::Node, name: &str, outer: &Scope<'_, 'a>) -> Result<Body> {
        let Some(graph) = outer
            .attributes(node)
            .into_iter()
            .find(|(own, _)| *own == name)
            .and_then(|(_, own)| own.g.as_deref())
        else {
            invalid!("{} has no {name}", label(node));
        };
        if graph.output.len() != node.output.len() {
            invalid!(
                "{} has {} outputs, and its {name} has {}",
                label(node),
                node.output.len(),
                graph.output.len()
            );
        }
        let (mut scope, mut body) = (
            Scope { values: HashMap::new(), outer: Some(outer), nesting: outer.nesting + 1, ..*outer },
            Body::default(),
        );
        self.add_initializers(graph, &mut scope);
        body.outputs =
            self.add_nodes(&graph.node, graph.output.iter().map(|info| &info.name), &mut scope, &mut body)?;
        Ok(body)
    }

    /// Gives a value for each of its outputs.
    fn add_node(
        &mut self,
        node: &'a proto::Node,
        scope: &Scope<'_, 'a>,
        body: &mut Body,
    ) -> Result<Vec<ValueNumber>> {
        let input = |name: &String| match scope.find(name) {
            None if !name.is_empty() => {
                invalid!("{} needs `{name}`, which nothing before it gives", label(node))
            }
            found => Ok(found.flatten()),
        };
        let (inputs, op_type) = (node.input.iter().map(input).collect::<Result<Vec<_>>>()?, op_type_of(node));
        if let Some(&function) = self.functions.get(&[&*node.domain, &node.op_type, &node.overload]) {
            return self.inline(function, node, &inputs, scope, body);
        }
        let attributes = scope.attributes(node);
        let branches = match (op_type.as_str(), &attributes[..], node.output.len()) {
            (.., 0) => invalid!("{} has no output", label(node)),
            ("Constant", &[(name, attribute)], 1) => {
                return Ok(vec![self.add_value(Some((label(node), Stored::Attribute(name, attribute))))]);
            }
            ("Constant", ..) => invalid!("{} must have one attribute and one output", label(node)),
            ("If", ..) => {
                vec![self.branch(node, "then_branch", scope)?, self.branch(node, "else_branch", scope)?]
            }
            _ => Vec::new(),
        };
        let results: Vec<_> = node.output.iter().map(|_| self.add_value(None)).collect();
        let own = |&(name, attribute): &(&str, &Attribute)| {
            attribute.g.is_none().then(|| Attribute { name: name.into(), ..attribute.clone() })
        };
        let attributes: Vec<_> = attributes.iter().filter_map(own).collect();
        body.nodes.push(self.outline.model.nodes.len());
        self.outline.model.nodes.push(Node {
            label: label(node),
            operator: operators::find(&op_type, inputs.len(), &attributes),
            op_type,
            opset: scope.opset,
            inputs,
            outputs: results.iter().copied().map(Some).collect(),
            attributes,
            branches,
            decides_shapes: false,
        });
        Ok(results)
    }
}

pub fn read(proto: &proto::Model) -> Result<Outline<'_>> {
    let Some(graph) = &proto.graph else { invalid!("this is not an ONNX model: it has no graph") };
    // A model that only calls functions need not import the standard domain itself.
    let opset = match standard_opset(&proto.opset_import)? {
        None if proto.opset_import.is_empty() => {
            invalid!("the model does not state its opset; is it cut off?")
        }
        opset => opset.unwrap_or(NEWEST_OPSET),
    };
    let functions = proto
        .functions
        .iter()
        .map(|function| ([&*function.domain, &function.name, &function.overload], function));
    let outline = Outline { model: Model::default(), constants: Vec::new() };
    let mut reader = Reader { outline, functions: functions.collect(), nodes_seen: 0 };
    let mut scope =
        Scope { values: HashMap::new(), outer: None, arguments: &HashMap::new(), opset, nesting: 0 };
    reader.add_initializers(graph, &mut scope);
    for info in &graph.input {
        let value = scope.find(&info.name).flatten().unwrap_or_else(|| reader.add_value(None));
        scope.values.insert(&info.name, Some(value));
        let has_default = reader.outline.constants[value].is_some();
        reader
            .outline
            .model
            .inputs
            .push(Port { has_default, ..port(info, value).within(format!("the input `{}`", info.name))? });
    }
    let mut body = Body::default();
    body.outputs =
        reader.add_nodes(&graph.node, graph.output.iter().map(|info| &info.name), &mut scope, &mut body)?;
    let output = |(info, &value): (&proto::ValueInfo, _)| {
        port(info, value).within(format!("the output `{}`", info.name))
    };
    let mut outline = reader.outline;
    outline.model.outputs = graph.output.iter().zip(&body.outputs).map(output).collect::<Result<_>>()?;
    outline.model.body = body;
    Ok(outline)
}
