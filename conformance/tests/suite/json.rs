//! The cases of conformance/cases/*.json: each is one ONNX node, with the right value or the error that it must give.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use vkreduce_api::Type;
use vkreduce_onnx::proto;
use vkreduce_tensor::{Array, Number};

use crate::harness::model::Sketch;
use crate::harness::{self, Suite, need_type, refused};
use crate::models::Tolerance;

#[derive(Deserialize)]
struct Tensor {
    dtype: String,
    shape: Vec<i64>,
    /// Numbers, "inf", "-inf", "nan" and {"repeat", "value"}.
    values: Vec<Value>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    op: String,
    opset: i64,
    #[serde(default)]
    attributes: BTreeMap<String, Value>,
    /// A second input.
    axes: Option<Vec<i64>>,
    inputs: Vec<Tensor>,
    output: Option<Tensor>,
    error: Option<String>,
    #[serde(flatten)]
    tolerance: Tolerance,
}

fn numbers(value: &Value) -> Option<Vec<Number>> {
    Some(match value {
        Value::Object(run) => numbers(&run["value"])?.repeat(run["repeat"].as_u64()? as usize),
        Value::String(text) => vec![Number::Real(text.parse().ok()?)],
        Value::Number(number) => {
            vec![number.as_i128().map(Number::Integer).or(number.as_f64().map(Number::Real))?]
        }
        _ => return None,
    })
}

impl Tensor {
    fn array(&self) -> Result<Array> {
        let numbers =
            self.values.iter().map(numbers).collect::<Option<Vec<_>>>().context("a value is no number")?;
        Ok(Array::from_numbers(self.dtype.parse()?, self.shape.clone(), numbers.concat())?)
    }
}

impl Case {
    fn sketch(&self, inputs: &[Array]) -> Sketch {
        let attribute = |(name, value): (&String, &Value)| proto::Attribute {
            name: name.clone(),
            i: value.as_i64(),
            f: value.as_f64().filter(|_| value.is_f64()).map(|real| real as f32),
            ints: value.as_array().into_iter().flatten().filter_map(Value::as_i64).collect(),
            ..Default::default()
        };
        Sketch {
            opset: Some(self.opset),
            ..Sketch::single(&self.op, inputs, self.attributes.iter().map(attribute).collect())
        }
    }

    fn run(&self) -> Result<()> {
        let mut arrays = self.inputs.iter().map(Tensor::array).collect::<Result<Vec<_>>>()?;
        need_type(arrays[0].dtype())?;
        if let Some(axes) = &self.axes {
            let numbers = axes.iter().map(|&axis| Number::Integer(axis.into()));
            arrays.push(Array::from_numbers(Type::Int64, vec![axes.len() as i64], numbers)?);
        }
        let outputs = self.sketch(&arrays).run();
        match &self.output {
            Some(expected) => self.tolerance.compare(&outputs?[0], &expected.array()?),
            None => refused(outputs, &[self.error.as_deref().context("a case has an output or an error")?]),
        }
    }
}

pub fn add(suite: &mut Suite) {
    let mut files: Vec<_> = std::fs::read_dir(harness::folder().join("cases"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    for file in files {
        for case in serde_json::from_slice::<Vec<Case>>(&std::fs::read(&file).unwrap()).unwrap() {
            suite.add(format!("json/{}/{}", file.file_stem().unwrap().display(), case.name), move || {
                case.run()
            });
        }
    }
}
