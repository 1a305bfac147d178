//! Einsum, as views, sums and products. The inputs are combined from the left.

use std::collections::BTreeMap;

use vkreduce_api::{Operator as Kind, Result, Slot};
use vkreduce_graph::Function::Multiply;
use vkreduce_graph::{Builder, Reduction, Strided, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{MANY, Operator, operator};
use crate::call::{Call, check_rank, widened};

pub const ALL: &[Operator] = &[operator("Einsum", MANY, "equation", einsum)];

/// What an equation calls an axis. The order is that of an output which the equation leaves out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Index {
    /// One of those that `...` stands for, counted from -1 for the last.
    Elided(i64),
    Letter(char),
}

/// A tensor with an index for each axis, no two of them the same.
struct Term {
    tensor: Tensor,
    indices: Vec<Index>,
}

/// Those of one side's subscripts. `elided` says how many axes `...` stands for, given the count of the letters.
fn indices_of(subscripts: &str, elided: impl Fn(usize) -> usize) -> Result<Vec<Index>> {
    let (before, after) =
        subscripts.split_once("...").map_or((subscripts, None), |(before, after)| (before, Some(after)));
    if let Some(stray) =
        before.chars().chain(after.unwrap_or_default().chars()).find(|one| !one.is_ascii_alphabetic())
    {
        invalid!("its equation has `{stray}` in `{subscripts}`, where a letter must be");
    }
    let count = after.map_or(0, |after| elided(before.len() + after.len())) as i64;
    let letters = |text: &str| Vec::from_iter(text.chars().map(Index::Letter));
    Ok([letters(before), (-count..0).map(Index::Elided).collect(), letters(after.unwrap_or_default())]
        .concat())
}

/// The indices of each input, and those of the output.
fn parse(equation: &str, inputs: &[Tensor]) -> Result<(Vec<Vec<Index>>, Vec<Index>)> {
    let (left, right) =
        equation.split_once("->").map_or((equation, None), |(left, right)| (left, Some(right)));
    if left.split(',').count() != inputs.len() {
        invalid!("its equation `{equation}` is not for {} inputs", inputs.len());
    }
    let of_an_input = |(subscripts, input): (&str, &Tensor)| {
        let indices = indices_of(subscripts, |letters| input.rank().saturating_sub(letters))?;
        if indices.len() != input.rank() {
            invalid!("the subscripts `{subscripts}` do not fit the shape {:?}", input.shape());
        }
        let axes = || indices.iter().zip(input.shape());
        if axes()
            .any(|(index, extent)| axes().any(|(other, its_extent)| other == index && its_extent != extent))
        {
            invalid!("the shape {:?} has no diagonal `{subscripts}`", input.shape());
        }
        Ok(indices)
    };
    let of_inputs = left.split(',').zip(inputs).map(of_an_input).collect::<Result<Vec<_>>>()?;
    let mut counts = BTreeMap::new();
    of_inputs.iter().flatten().for_each(|&index| *counts.entry(index).or_insert(0) += 1);
    let is_elided = |index: &Index| matches!(index, Index::Elided(_));
    let of_output = match right {
        Some(subscripts) => {
            indices_of(subscripts, |_| counts.keys().filter(|index| is_elided(index)).count())?
        }
        None => counts.keys().copied().filter(|index| is_elided(index) || counts[index] == 1).collect(),
    };
    check_rank(of_output.len())?;
    let is_wrong =
        |(axis, index): (usize, &Index)| !counts.contains_key(index) || of_output[..axis].contains(index);
    if of_output.iter().enumerate().any(is_wrong) {
        invalid!("the output of its equation `{equation}` has a letter twice, or one that no input has");
    }
    Ok((of_inputs, of_output))
}

/// That of each index. An extent of 1 broadcasts.
fn extents_of_indices(inputs: &[Tensor], of_inputs: &[Vec<Index>]) -> Result<BTreeMap<Index, u64>> {
    let mut extents = BTreeMap::new();
    for (input, indices) in inputs.iter().zip(of_inputs) {
        for (&extent, &index) in input.shape().iter().zip(indices) {
            match extents.entry(index).or_insert(1) {
                known @ 1 => *known = extent,
                known if *known == extent || extent == 1 => {}
                known => {
                    invalid!("the shape {:?} has {extent} where its equation needs {known}", input.shape())
                }
            }
        }
    }
    Ok(extents)
}

impl Term {
    /// An index that an input has twice takes its diagonal.
    fn new(call: &mut Call, input: &Tensor, own: &[Index], extents: &BTreeMap<Index, u64>) -> Result<Self> {
        let whole = call.broadcast(input, &Vec::from_iter(own.iter().map(|index| extents[index])))?;
        let is_the_first = |axis: &usize| !own[..*axis].contains(&own[*axis]);
        let indices = Vec::from_iter((0..own.len()).filter(is_the_first).map(|axis| own[axis]));
        let strides = Strided::dense(whole.shape()).strides;
        let stride_of = |index: &Index| {
            (0..own.len()).filter(|&axis| own[axis] == *index).map(|axis| strides[axis]).sum()
        };
        let diagonal = Strided::new(indices.iter().map(|index| (extents[index], stride_of(index))), 0);
        Ok(Self { tensor: call.view(&whole, diagonal)?, indices })
    }

    fn axes_of(&self, indices: &[Index]) -> Vec<usize> {
        indices.iter().filter_map(|index| self.indices.iter().position(|own| own == index)).collect()
    }

    fn extents_of(&self, indices: &[Index]) -> Vec<u64> {
        self.axes_of(indices).into_iter().map(|axis| self.tensor.shape()[axis]).collect()
    }

    /// Summed over the indices that are not kept.
    fn keeping(self, call: &mut Call, is_kept: impl Fn(&Index) -> bool) -> Result<Self> {
        let (kept, summed): (Vec<_>, Vec<_>) = self.indices.iter().partition(|index| is_kept(index));
        if summed.is_empty() {
            return Ok(self);
        }
        let sum = Reduction::new(Kind::Sum, self.axes_of(&summed));
        let sums = call.reduce(sum, &[(Slot::Input, &self.tensor)], &[(Slot::Output, self.tensor.dtype)])?;
        Ok(Self { tensor: call.reshape(&sums[0], &self.extents_of(&kept))?, indices: kept })
    }

    /// As a batch of matrices. The three lists have all its indices.
    fn matrices(&self, call: &mut Call, [batch, rows, columns]: [&[Index]; 3]) -> Result<Tensor> {
        let ordered = call.transpose(&self.tensor, &self.axes_of(&[batch, rows, columns].concat()))?;
        let sides = [rows, columns].map(|side| self.extents_of(side).iter().product());
        call.reshape(&ordered, &[&self.extents_of(batch)[..], &sides].concat())
    }

    /// Their product, summed over the indices that are not kept.
    fn times(self, call: &mut Call, right: Self, is_kept: impl Fn(&Index) -> bool) -> Result<Self> {
        let left = self.keeping(call, |index| is_kept(index) || right.indices.contains(index))?;
        let right = right.keeping(call, |index| is_kept(index) || left.indices.contains(index))?;
        let (shared, rows): (Vec<_>, Vec<_>) =
            left.indices.iter().partition(|index| right.indices.contains(index));
        let (batch, depth): (Vec<_>, Vec<_>) = shared.iter().partition(|index| is_kept(index));
        let columns = Vec::from_iter(right.indices.iter().copied().filter(|index| !shared.contains(index)));
        let shape = [left.extents_of(&batch), left.extents_of(&rows), right.extents_of(&columns)].concat();
        check_rank(shape.len()).and_then(|()| Builder::check_shape(&shape))?;
        let (a, b) = (
            left.matrices(call, [&batch, &rows, &depth])?,
            right.matrices(call, [&batch, &depth, &columns])?,
        );
        // With nothing to sum, a column times a row is elementwise work.
        let product =
            if depth.is_empty() { call.apply(Multiply, &[&a, &b]) } else { call.product(&a, &b, a.dtype) }?;
        Ok(Self { tensor: call.reshape(&product, &shape)?, indices: [batch, rows, columns].concat() })
    }
}

fn einsum(call: &mut Call) -> Result<Tensor> {
    let (inputs, text) =
        (call.all_inputs()?, call.attribute("equation").and_then(|equation| equation.s.as_deref()));
    let Some(text) = text else { invalid!("it has no equation") };
    let (of_inputs, of_output) = parse(&String::from_utf8_lossy(text).replace(' ', ""), &inputs)?;
    let (extents, dtype) = (extents_of_indices(&inputs, &of_inputs)?, inputs[0].dtype);
    if let Some(other) = inputs.iter().find(|input| input.dtype != dtype) {
        invalid!("its inputs are {dtype} and {}, and must have one type", other.dtype);
    }
    let last_input_with = BTreeMap::from_iter(
        of_inputs
            .iter()
            .enumerate()
            .flat_map(|(number, indices)| indices.iter().map(move |&index| (index, number))),
    );
    // What passes from one step to the next must not be rounded to half precision.
    let is_one_step = match &of_inputs[..] {
        [_] => true,
        [a, b] => {
            extents.keys().all(|index| of_output.contains(index) || a.contains(index) && b.contains(index))
        }
        _ => false,
    };
    let term = |call: &mut Call, number: usize| {
        let input = call.cast(&inputs[number], if is_one_step { dtype } else { widened(dtype) })?;
        Term::new(call, &input, &of_inputs[number], &extents)
    };
    let mut result = term(call, 0)?;
    for number in 1..inputs.len() {
        let next = term(call, number)?;
        result =
            result.times(call, next, |index| of_output.contains(index) || last_input_with[index] > number)?;
    }
    let result = result.keeping(call, |index| of_output.contains(index))?;
    let ordered = call.transpose(&result.tensor, &result.axes_of(&of_output))?;
    call.cast(&ordered, dtype)
}
