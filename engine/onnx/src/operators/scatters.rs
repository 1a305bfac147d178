//! The operators whose elements go to places that are looked up.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{self, *};
use vkreduce_graph::Tensor;
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::gathers::{element_offsets, slice_offsets};
use crate::call::{Call, widened};

pub const ALL: &[Operator] = &[
    operator("Scatter", 3, "axis", scatter_elements),
    operator("ScatterElements", 3, "axis reduction", scatter_elements),
    operator("ScatterND", 3, "reduction", scatter_slices),
];

/// What becomes of an element and its updates.
#[derive(Clone, Copy)]
enum Outcome {
    Replaced,
    Combined(Function),
    Mean,
}

fn outcome(call: &Call) -> Result<Outcome> {
    let functions =
        if call.input(0)?.dtype == Type::Bool { [Or, And, Or, And] } else { [Add, Multiply, Max, Min] };
    let [add, mul, max, min] = functions.map(Outcome::Combined);
    call.choice(
        "reduction",
        &[
            ("none", Outcome::Replaced),
            ("add", add),
            ("mul", mul),
            ("max", max),
            ("min", min),
            ("mean", Outcome::Mean),
        ],
    )
}

/// Offsets into some data, which may repeat along one axis.
struct Places {
    offsets: Tensor,
    axis: usize,
}

impl Places {
    fn sum(&self, call: &mut Call, data: &Tensor, updates: &Tensor) -> Result<Tensor> {
        call.scatter(data, &self.offsets, updates, Some((Add, self.axis)))
    }

    /// The sum of a function of each term and the count of its element's terms.
    fn sum_of(
        &self,
        call: &mut Call,
        function: Function,
        terms: [&Tensor; 2],
        counts: &Tensor,
    ) -> Result<Tensor> {
        let own_counts = call.look_up(counts, &self.offsets)?;
        let (data, updates) =
            (call.apply(function, &[terms[0], counts])?, call.apply(function, &[terms[1], &own_counts])?);
        self.sum(call, &data, &updates)
    }

    /// A mean of integers is rounded down. Their quotients and remainders are summed apart, so that nothing overflows.
    fn mean(&self, call: &mut Call, data: &Tensor, updates: &Tensor) -> Result<Tensor> {
        let wide = match data.dtype {
            Type::Bool => invalid!("a mean does not take bool"),
            dtype if dtype.is_float() || dtype == Type::Uint64 => widened(dtype),
            _ => Type::Int64,
        };
        let (one, own, others) = (call.scalar(wide, 1.0)?, call.cast(data, wide)?, call.cast(updates, wide)?);
        let (ones, more_ones) = (call.broadcast(&one, data.shape())?, call.broadcast(&one, updates.shape())?);
        let counts = self.sum(call, &ones, &more_ones)?;
        let mean = if wide.is_float() {
            let sum = self.sum(call, &own, &others)?;
            call.apply(Divide, &[&sum, &counts])?
        } else {
            let quotients = self.sum_of(call, Divide, [&own, &others], &counts)?;
            let rests = self.sum_of(call, Remainder, [&own, &others], &counts)?;
            let lost = call.apply(Modulo, &[&rests, &counts])?;
            let multiple = call.apply(Subtract, &[&rests, &lost])?;
            let carried = call.apply(Divide, &[&multiple, &counts])?;
            call.apply(Add, &[&quotients, &carried])?
        };
        call.cast(&mean, data.dtype)
    }

    fn scatter(&self, call: &mut Call, data: &Tensor, updates: &Tensor, outcome: Outcome) -> Result<Tensor> {
        match outcome {
            Outcome::Replaced => call.scatter(data, &self.offsets, updates, None),
            Outcome::Combined(function) => {
                call.scatter(data, &self.offsets, updates, Some((function, self.axis)))
            }
            Outcome::Mean => self.mean(call, data, updates),
        }
    }
}

fn scatter_elements(call: &mut Call) -> Result<Tensor> {
    let (outcome, (data, offsets, axis), updates) = (outcome(call)?, element_offsets(call)?, call.input(2)?);
    Places { offsets, axis }.scatter(call, &data, &updates, outcome)
}

fn scatter_slices(call: &mut Call) -> Result<Tensor> {
    let (outcome, (data, offsets), [_, indices, updates]) =
        (outcome(call)?, slice_offsets(call)?, call.first_inputs()?);
    if updates.shape() != offsets.shape() {
        invalid!("the updates have shape {:?}, and must have {:?}", updates.shape(), offsets.shape());
    }
    // Any two tuples may name the same slice, so they become one axis.
    let (tuples, slice) = offsets.shape().split_at(indices.rank() - 1);
    let shape = [tuples.iter().product(), slice.iter().product()];
    let (offsets, updates) = (call.reshape(&offsets, &shape)?, call.reshape(&updates, &shape)?);
    Places { offsets, axis: 0 }.scatter(call, &data, &updates, outcome)
}
