//! What an operator's code is given: the builder, and its node's inputs and attributes.

use std::ops::{Deref, DerefMut};

use vkreduce_api::abi::VKR_MAX_RANK;
use vkreduce_api::{Error, Result, Type};
use vkreduce_graph::{Builder, Tensor};
use vkreduce_tensor::files::tensor_proto;
use vkreduce_tensor::{Array, invalid, unsupported};

use crate::proto::Attribute;

/// The most elements of a list that is read on the host: the sizes of a Split's parts are the longest.
pub const MOST_LISTED: u64 = 1 << 20;

/// The most elements of an input whose values can decide shapes, and of a constant that stays on the host for folding.
pub const MOST_SHAPING_ELEMENTS: u64 = 1 << 12;

/// One node, while it is built. It can be used as the builder.
pub struct Call<'a> {
    pub builder: &'a mut Builder,
    /// How messages refer to the node.
    pub label: &'a str,
    /// The number of its first output. Two calls of one function have the same labels, and differ in this.
    pub first_value: usize,
    pub opset: i64,
    pub inputs: Vec<Option<Tensor>>,
    pub attributes: &'a [Attribute],
    /// For each of the node's outputs, whether anything reads it.
    pub is_used: Vec<bool>,
    /// The outputs after the first, which the operator's code returns.
    pub further_outputs: Vec<Tensor>,
}

impl Deref for Call<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}

pub fn values_on_host(builder: &mut Builder, tensor: &Tensor, name: &str) -> Result<Array> {
    builder.known(tensor, MOST_LISTED)?.ok_or_else(|| {
        Error::unsupported(format!(
            "its {name} depends on data, so the model cannot be recorded: it runs only in stages, on the plugin's own device or on a queue that it is lent"
        ))
    })
}

/// An axis counted from the front. `extra` more places than the shape has axes are allowed.
pub fn axis_in(axis: i64, shape: &[u64], extra: usize) -> Result<usize> {
    let places = (shape.len() + extra) as i64;
    if !(-places..places).contains(&axis) {
        invalid!("axis {axis} is out of range for shape {shape:?}");
    }
    Ok(axis.rem_euclid(places) as usize)
}

/// A list of extents.
pub fn extents(numbers: &[i64]) -> Result<Vec<u64>> {
    check_rank(numbers.len())?;
    let extents = numbers.iter().map(|&extent| u64::try_from(extent).ok()).collect::<Option<_>>();
    extents.ok_or_else(|| Error::invalid(format!("{numbers:?} must not be negative")))
}

pub fn check_rank(rank: usize) -> Result<()> {
    if rank > VKR_MAX_RANK {
        unsupported!("it has a tensor of rank {rank}: the most is {VKR_MAX_RANK}");
    }
    Ok(())
}

/// The type that a float is computed in, and any other type itself.
pub fn widened(dtype: Type) -> Type {
    if matches!(dtype, Type::Float16 | Type::Bfloat16) { Type::Float32 } else { dtype }
}

impl<'a> Call<'a> {
    pub fn optional(&self, number: usize) -> Option<Tensor> {
        self.inputs.get(number).cloned().flatten()
    }

    pub fn input(&self, number: usize) -> Result<Tensor> {
        self.optional(number).ok_or_else(|| Error::invalid(format!("its input {number} is missing")))
    }

    /// The first N.
    pub fn first_inputs<const N: usize>(&self) -> Result<[Tensor; N]> {
        let inputs = (0..N).map(|number| self.input(number)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|number| inputs[number].clone()))
    }

    /// At least one.
    pub fn all_inputs(&self) -> Result<Vec<Tensor>> {
        (0..self.inputs.len().max(1)).map(|number| self.input(number)).collect()
    }

    /// The elements of an input that the operator's entry says it needs on the host.
    pub fn on_host(&mut self, number: usize, name: &str) -> Result<Option<Array>> {
        self.optional(number).map(|tensor| values_on_host(self.builder, &tensor, name)).transpose()
    }

    /// Integers that are an attribute at some opsets, and an input at others.
    pub fn list(&mut self, name: &str, number: usize) -> Result<Option<Vec<i64>>> {
        match self.on_host(number, name)? {
            None => Ok(self.ints(name)),
            Some(list) if matches!(list.dtype(), Type::Int32 | Type::Int64) && list.shape().len() <= 1 => {
                Ok(Some(list.numbers().map(|one| one.integer() as i64).collect()))
            }
            Some(list) => {
                invalid!("its {name} are {} {:?}, but must be a list of int64", list.dtype(), list.shape())
            }
        }
    }

    pub fn required_list(&mut self, name: &str, number: usize) -> Result<Vec<i64>> {
        self.list(name, number)?.ok_or_else(|| Error::invalid(format!("it has no {name}")))
    }

    pub fn attribute(&self, name: &str) -> Option<&'a Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn optional_int(&self, name: &str) -> Result<Option<i64>> {
        match self.attribute(name) {
            Some(one) if one.f.is_some() || one.s.is_some() || !one.ints.is_empty() => {
                invalid!("the attribute `{name}` must be one integer")
            }
            attribute => Ok(attribute.map(|attribute| attribute.i.unwrap_or(0))),
        }
    }

    pub fn int(&self, name: &str, default: i64) -> Result<i64> {
        Ok(self.optional_int(name)?.unwrap_or(default))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name, default.into())? != 0)
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.attribute(name).map(|attribute| attribute.ints.iter().copied().chain(attribute.i).collect())
    }

    pub fn real(&self, name: &str, default: f32) -> f64 {
        self.attribute(name).map_or(default.into(), |attribute| {
            attribute.f.map_or(attribute.i.unwrap_or(0) as f64, f64::from)
        })
    }

    /// The one of `choices` that an attribute names. The first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(text) = self.attribute(name).map(|attribute| attribute.s.as_deref().unwrap_or_default())
        else {
            return Ok(choices[0].1);
        };
        choices.iter().find(|(own, _)| own.as_bytes() == text).map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(own, _)| own).collect();
            Error::unsupported(format!(
                "its {name} is `{}`: use {}",
                String::from_utf8_lossy(text),
                names.join(", ")
            ))
        })
    }

    /// Refuses a node that has any of these inputs, each given by its number and its name.
    pub fn refuse_inputs(&self, inputs: &[(usize, &str)]) -> Result<()> {
        match inputs.iter().find(|&&(number, _)| self.optional(number).is_some()) {
            Some((_, name)) => unsupported!("its input `{name}` is not supported"),
            None => Ok(()),
        }
    }

    pub fn uses_output(&self, number: usize) -> bool {
        self.is_used.get(number) == Some(&true)
    }

    pub fn dtype(&self, name: &str) -> Result<Option<Type>> {
        self.optional_int(name)?.map(|number| tensor_proto::dtype(number as i32)).transpose()
    }

    /// The attribute `axis`, for a tensor.
    pub fn axis(&self, tensor: &Tensor, default: i64) -> Result<usize> {
        axis_in(self.int("axis", default)?, tensor.shape(), 0)
    }

    /// Has `compute` work on a float input in float32 at least, so that its constants keep their digits.
    pub fn on_floats(
        &mut self,
        compute: impl FnOnce(&mut Self, &Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let x = self.input(0)?;
        if !x.dtype.is_float() {
            invalid!("it does not take {}", x.dtype);
        }
        let wide = self.cast(&x, widened(x.dtype))?;
        let result = compute(self, &wide)?;
        self.cast(&result, x.dtype)
    }
}
