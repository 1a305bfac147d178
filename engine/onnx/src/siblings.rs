//! Makes one product of those that multiply the same input by different weights, as a layer's queries, keys and values do. A
//! Split then gives each its result, as a view.

use std::collections::{BTreeMap, HashMap};

use vkreduce_api::Result;
use vkreduce_graph::Origin;
use vkreduce_tensor::{Array, Number};

use crate::model::{Model, Node, ValueNumber};
use crate::needs::Needs;
use crate::operators;
use crate::proto::Attribute;

const PACKED: &str = "com.microsoft.MatMulNBits";

/// A product that could be joined with others.
struct Sibling {
    node: Origin,
    /// The Add of a bias that alone reads a MatMul's result.
    addition: Option<Origin>,
    columns: i64,
    /// The constants that have something for each column, by their places among the node's inputs. Each has those along
    /// `column_axis` or, after the weights, along its first axis.
    parts: Vec<(usize, Array)>,
    column_axis: usize,
    bias: Option<Array>,
}

/// What siblings have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Kinship {
    input: ValueNumber,
    op_type: String,
    /// As they are printed.
    attributes: String,
    parts: Vec<PartForm>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct PartForm {
    /// Among the node's inputs.
    place: usize,
    dtype: u32,
    elements_of_a_column: usize,
}

pub struct Joiner<'a> {
    pub model: &'a mut Model,
    pub arrays: &'a mut Vec<Option<Array>>,
    pub needs: &'a mut Needs,
    /// The new products' weights. They have no entry in `arrays`, so that they need not be copied together.
    pub joined: &'a mut HashMap<ValueNumber, Joined>,
}

/// Arrays that are alike but for one axis, and stand for the one that has them side by side along that.
pub struct Joined {
    pub arrays: Vec<Array>,
    pub axis: usize,
}

impl Joined {
    pub fn of_one(array: Array) -> Self {
        Self { arrays: vec![array], axis: 0 }
    }

    pub fn shape(&self) -> Vec<i64> {
        let mut shape = self.arrays[0].shape().to_vec();
        self.arrays[1..].iter().for_each(|array| shape[self.axis] += array.shape()[self.axis]);
        shape
    }

    pub fn whole(&self) -> Result<Array> {
        if let [only] = &self.arrays[..] {
            return Ok(only.clone());
        }
        let (shape, mut bytes) = (self.shape(), Vec::new());
        let rows = shape[..self.axis].iter().product::<i64>() as usize;
        for row in 0..rows {
            for array in &self.arrays {
                let length = array.bytes().len() / rows;
                bytes.extend_from_slice(&array.bytes()[row * length..][..length]);
            }
        }
        Array::new(self.arrays[0].dtype(), shape, bytes)
    }
}

impl Joiner<'_> {
    /// A constant that nothing else reads, so that joining it takes no more memory.
    fn private_constant(&self, value: Option<ValueNumber>) -> Option<Array> {
        let value = value.filter(|&value| self.needs.readers[value] == 1)?;
        self.arrays[value].clone().filter(|array| array.elements() > 0)
    }

    /// The bias in an input that may be left out. `None` if it is no list of constants.
    fn bias_in(&self, value: Option<ValueNumber>, columns: i64) -> Option<Option<Array>> {
        value.map_or(Some(None), |value| {
            self.arrays[value].clone().filter(|bias| bias.shape() == [columns]).map(Some)
        })
    }

    fn sibling(&self, number: Origin, additions: &HashMap<ValueNumber, Origin>) -> Option<Sibling> {
        let node = &self.model.nodes[number];
        let attribute = |name: &str| node.attributes.iter().find(|attribute| attribute.name == name);
        let (weights, result) =
            (self.private_constant(node.input(1))?, node.outputs[0].filter(|_| node.outputs.len() == 1)?);
        let is_packed = node.op_type == PACKED;
        let has_plain_sums =
            ["alpha", "beta"].iter().all(|name| attribute(name).is_none_or(|factor| factor.f == Some(1.0)));
        let column_axis = match node.op_type.as_str() {
            PACKED if node.input(4).is_none() && weights.shape().first() == attribute("N")?.i.as_ref() => 0,
            "MatMul" | "Gemm"
                if weights.shape().len() == 2 && weights.dtype().is_float() && has_plain_sums =>
            {
                usize::from(attribute("transB").is_none_or(|transposed| transposed.i.unwrap_or(0) == 0))
            }
            _ => return None,
        };
        let (columns, mut parts) = (*weights.shape().get(column_axis)?, vec![(1, weights)]);
        for place in (2..=3).filter(|&place| is_packed && node.input(place).is_some()) {
            let part = self.private_constant(node.input(place))?;
            parts.push((
                place,
                Array::new(
                    part.dtype(),
                    vec![columns, part.elements() as i64 / columns],
                    part.bytes().to_vec(),
                )
                .ok()?,
            ));
        }
        let (mut addition, mut bias) =
            (None, self.bias_in(node.input(if is_packed { 5 } else { 2 }), columns)?);
        if let Some(&add) =
            additions.get(&result).filter(|_| bias.is_none() && self.needs.readers[result] == 1)
        {
            let other = self.model.nodes[add].inputs.iter().copied().flatten().find(|&value| value != result);
            bias = self.bias_in(other, columns).flatten();
            addition = bias.as_ref().map(|_| add);
        }
        Some(Sibling { node: number, addition, columns, parts, column_axis, bias })
    }

    fn kinship(&self, sibling: &Sibling) -> Option<Kinship> {
        let node = &self.model.nodes[sibling.node];
        let mut attributes: Vec<_> =
            node.attributes.iter().filter(|attribute| attribute.name != "N").collect();
        attributes.sort_by_key(|attribute| &attribute.name);
        let form = |&(place, ref part): &(usize, Array)| PartForm {
            place,
            dtype: part.dtype() as u32,
            elements_of_a_column: part.elements() / sibling.columns as usize,
        };
        // Packed weights have the type of their scales.
        let (_, typed_part) = sibling.parts.get(1).unwrap_or(&sibling.parts[0]);
        let types_agree = sibling.bias.as_ref().is_none_or(|bias| bias.dtype() == typed_part.dtype());
        let broadcasts_as_numpy_does = node.opset >= 7;
        let input =
            node.input(0).filter(|_| types_agree && !node.decides_shapes && broadcasts_as_numpy_does)?;
        Some(Kinship {
            input,
            op_type: node.op_type.clone(),
            attributes: format!("{attributes:?}"),
            parts: sibling.parts.iter().map(form).collect(),
        })
    }

    fn add_value(&mut self, array: Option<Array>) -> Option<ValueNumber> {
        self.arrays.push(array);
        self.needs.readers.push(1);
        self.needs.decides_shapes.push(false);
        Some(self.arrays.len() - 1)
    }

    fn add_node(
        &mut self,
        like: &Node,
        op_type: &str,
        inputs: Vec<Option<ValueNumber>>,
        outputs: Vec<Option<ValueNumber>>,
        attributes: Vec<Attribute>,
    ) -> Origin {
        let operator = operators::find(op_type, inputs.len(), &attributes);
        self.model.nodes.push(Node {
            op_type: op_type.into(),
            operator,
            inputs,
            outputs,
            attributes,
            ..like.clone()
        });
        self.model.nodes.len() - 1
    }

    /// The nodes that take a family's place.
    fn join(&mut self, family: &[Sibling]) -> Result<Vec<Origin>> {
        let (first, mut like) = (&family[0], self.model.nodes[family[0].node].clone());
        like.label = format!("{} and {} more of its input", like.label, family.len() - 1);
        let (mut inputs, mut attributes) = (vec![like.input(0)], like.attributes.clone());
        for (number, (place, _)) in first.parts.iter().enumerate() {
            let arrays = family.iter().map(|sibling| sibling.parts[number].1.clone()).collect();
            let (value, axis) = (self.add_value(None), if number == 0 { first.column_axis } else { 0 });
            self.joined.extend(value.map(|value| (value, Joined { arrays, axis })));
            inputs.resize(*place, None);
            inputs.push(value);
            for sibling in family {
                self.model.nodes[sibling.node]
                    .input(*place)
                    .iter()
                    .for_each(|&value| self.arrays[value] = None);
            }
        }
        let columns: Vec<_> = family.iter().map(|sibling| sibling.columns).collect();
        attributes
            .iter_mut()
            .filter(|attribute| attribute.name == "N")
            .for_each(|total| total.i = Some(columns.iter().sum()));
        let mut result = self.add_value(None);
        let mut nodes = vec![self.add_node(&like, &like.op_type, inputs, vec![result], attributes)];

        if let Some(dtype) = family.iter().find_map(|sibling| sibling.bias.as_ref()).map(Array::dtype) {
            // Adding -0 changes no number.
            let none = |columns: i64| {
                Array::from_numbers(dtype, vec![columns], (0..columns).map(|_| Number::Real(-0.0)))
            };
            let biases =
                family.iter().map(|sibling| sibling.bias.clone().map_or_else(|| none(sibling.columns), Ok));
            let biases = Joined { arrays: biases.collect::<Result<_>>()?, axis: 0 };
            let (bias, sum) = (self.add_value(Some(biases.whole()?)), self.add_value(None));
            nodes.push(self.add_node(&like, "Add", vec![result, bias], vec![sum], Vec::new()));
            result = sum;
        }
        let outputs = family
            .iter()
            .map(|sibling| self.model.nodes[sibling.addition.unwrap_or(sibling.node)].outputs[0])
            .collect();
        let axis = Attribute { name: "axis".into(), i: Some(-1), ..Attribute::default() };
        let sizes = Attribute { name: "split".into(), ints: columns, ..Attribute::default() };
        nodes.push(self.add_node(&like, "Split", vec![result], outputs, vec![axis, sizes]));
        Ok(nodes)
    }

    pub fn run(mut self) -> Result<()> {
        let (body, mut additions, mut families) =
            (self.model.body.nodes.clone(), HashMap::new(), BTreeMap::<_, Vec<_>>::new());
        for &number in body.iter().filter(|&&number| self.model.nodes[number].op_type == "Add") {
            let node = &self.model.nodes[number];
            additions.extend(
                node.inputs
                    .iter()
                    .flatten()
                    .filter(|_| node.outputs.len() == 1)
                    .map(|&value| (value, number)),
            );
        }
        for sibling in body.iter().filter_map(|&number| self.sibling(number, &additions)) {
            if let Some(kinship) = self.kinship(&sibling) {
                families.entry(kinship).or_default().push(sibling);
            }
        }
        let mut instead: HashMap<Origin, Vec<Origin>> = HashMap::new();
        for family in families.into_values().filter(|family| family.len() > 1) {
            let members =
                family.iter().flat_map(|sibling| sibling.addition.into_iter().chain([sibling.node]));
            instead.extend(members.map(|number| (number, Vec::new())));
            instead.insert(family[0].node, self.join(&family)?);
        }
        self.model.body.nodes =
            body.into_iter().flat_map(|number| instead.remove(&number).unwrap_or(vec![number])).collect();
        Ok(())
    }
}
