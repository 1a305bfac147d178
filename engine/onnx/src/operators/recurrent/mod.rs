//! RNN, GRU and LSTM, written out step by step. One product serves the inputs of all the steps, and two directions take each
//! of their steps together.

mod cells;

use cells::{Activation, Cell, Kind};
use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{Add, Less, Select};
use vkreduce_graph::Tensor;
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::heads::extents_of;
use super::sources::positions;
use crate::call::{Call, widened};

pub const ALL: &[Operator] = &[
    operator(
        "RNN",
        6,
        "activations activation_alpha activation_beta clip direction hidden_size layout output_sequence",
        |call| unrolled(call, Kind::Rnn),
    ).written_out(),
    operator(
        "GRU",
        6,
        "activations activation_alpha activation_beta clip direction hidden_size layout output_sequence linear_before_reset",
        |call| unrolled(call, Kind::Gru),
    ).written_out(),
    operator(
        "LSTM",
        8,
        "activations activation_alpha activation_beta clip direction hidden_size layout output_sequence input_forget",
        |call| unrolled(call, Kind::Lstm),
    ).written_out(),
];

/// The numbers of the optional inputs. The initial states follow each other.
const BIAS: usize = 3;
const LENGTHS: usize = 4;
const FIRST_STATE: usize = 5;
const PEEPHOLES: usize = 7;

/// For each direction, its stride through time.
type Directions = &'static [i64];

/// An input of this shape, in the type that the steps compute in.
fn parameter(call: &mut Call, number: usize, name: &str, shape: &[u64]) -> Result<Option<Tensor>> {
    let (Some(own), dtype) = (call.optional(number), call.input(0)?.dtype) else { return Ok(None) };
    if own.shape() != shape || own.dtype != dtype {
        invalid!("its {name} is {} {:?}, and must be {dtype} {shape:?}", own.dtype, own.shape());
    }
    call.cast(&own, widened(dtype)).map(Some)
}

/// Turns [directions, times, ...] into [directions, steps, ...], and back.
fn in_each_order(call: &mut Call, tensor: &Tensor, directions: Directions) -> Result<Tensor> {
    let steps = tensor.shape()[1];
    let ordered = |(direction, &stride): (u64, &i64)| {
        let own = call.slice(tensor, 0, direction, 1, 1)?;
        call.slice(&own, 1, if stride < 0 { steps.saturating_sub(1) } else { 0 }, steps, stride)
    };
    let parts = (0..).zip(directions).map(ordered).collect::<Result<Vec<_>>>()?;
    call.concatenate(&parts, 0)
}

/// From [times, batch, width] to [directions, steps, batch, width].
fn for_each_direction(call: &mut Call, tensor: &Tensor, directions: Directions) -> Result<Tensor> {
    let repeated = call.broadcast(tensor, &[&[directions.len() as u64], tensor.shape()].concat())?;
    in_each_order(call, &repeated, directions)
}

/// One step of [directions, steps, batch, width].
fn at_step(call: &mut Call, all: &Tensor, step: u64) -> Result<Tensor> {
    let ([directions, _, batch, width], one) = (extents_of(all, "input")?, call.slice(all, 1, step, 1, 1)?);
    call.reshape(&one, &[directions, batch, width])
}

/// Whether each sequence reaches each step, as [directions, steps, batch, 1].
fn within_lengths(
    call: &mut Call,
    [steps, batch]: [u64; 2],
    directions: Directions,
) -> Result<Option<Tensor>> {
    let Some(lengths) = call.optional(LENGTHS) else { return Ok(None) };
    if lengths.dtype != Type::Int32 || lengths.shape() != [batch] {
        invalid!("its sequence_lens is {} {:?}, and must be int32 [{batch}]", lengths.dtype, lengths.shape());
    }
    let (lengths, times) = (call.reshape(&lengths, &[batch, 1])?, positions(call, steps, 2)?);
    let lengths = call.cast(&lengths, Type::Int64)?;
    let is_within = call.apply(Less, &[&times, &lengths])?;
    for_each_direction(call, &is_within, directions).map(Some)
}

/// The cell, and what it is given at each step. `x` is [times, batch, width].
fn cell_and_inputs(
    call: &mut Call,
    kind: Kind,
    x: &Tensor,
    directions: Directions,
) -> Result<(Cell, Tensor)> {
    let ([steps, batch, width], count) = (extents_of(x, "X")?, directions.len() as u64);
    let [_, _, hidden] = extents_of(&call.input(2)?, "R")?;
    if call.int("hidden_size", hidden as i64)? != hidden as i64 {
        invalid!("its hidden_size is not {hidden}, as its R has it");
    }
    let sums = kind.gates() * hidden;
    let mut right_factor = |number, name, depth| {
        let Some(weights) = parameter(call, number, name, &[count, sums, depth])? else {
            invalid!("it has no {name}")
        };
        call.transpose(&weights, &[0, 2, 1])
    };
    let (of_inputs, weights) = (right_factor(1, "W", width)?, right_factor(2, "R", hidden)?);
    let mut one_row = |number, name, length| {
        let own = parameter(call, number, name, &[count, length])?;
        own.map(|own| call.reshape(&own, &[count, 1, length])).transpose()
    };
    let (biases, peepholes) = (one_row(BIAS, "B", 2 * sums)?, one_row(PEEPHOLES, "P", 3 * hidden)?);

    let rows = for_each_direction(call, x, directions)?;
    let rows = call.reshape(&rows, &[count, steps * batch, width])?;
    let (mut given, mut bias_before_reset) = (call.product(&rows, &of_inputs, x.dtype)?, None);
    let resets_the_product = call.flag("linear_before_reset", false)?;
    if let Some(biases) = biases {
        let (of_inputs, mut of_states) =
            (call.slice(&biases, 2, 0, sums, 1)?, call.slice(&biases, 2, sums, sums, 1)?);
        if resets_the_product {
            let (column, zero) = (positions(call, sums, 0)?, call.scalar(x.dtype, 0.0)?);
            let comes_with_the_input = call.apply_with(Less, &column, (sums - hidden) as f64)?;
            bias_before_reset = Some(call.slice(&of_states, 2, sums - hidden, hidden, 1)?);
            of_states = call.apply(Select, &[&comes_with_the_input, &of_states, &zero])?;
        }
        let both = call.apply(Add, &[&of_inputs, &of_states])?;
        given = call.apply(Add, &[&given, &both])?;
    }
    let (activations, clip) =
        (Activation::all_of(call, kind, count)?, call.attribute("clip").map(|_| call.real("clip", 0.0)));
    if let Some(bound) = clip.filter(|&bound| bound.is_nan() || bound <= 0.0) {
        invalid!("its clip is {bound}, and must be above 0");
    }
    let cell =
        Cell { kind, hidden, weights, resets_the_product, bias_before_reset, peepholes, activations, clip };
    Ok((cell, call.reshape(&given, &[count, steps, batch, sums])?))
}

fn unrolled(call: &mut Call, kind: Kind) -> Result<Tensor> {
    let directions = call.choice::<Directions>(
        "direction",
        &[("forward", &[1]), ("reverse", &[-1]), ("bidirectional", &[1, -1])],
    )?;
    let (x, batch_is_first) = (call.input(0)?, call.flag("layout", false)?);
    let dtype = x.dtype;
    if !dtype.is_float() {
        invalid!("it does not take {dtype}");
    }
    extents_of::<3>(&x, "X")?;
    // Between the node's layout and that of the steps, either way.
    let order = if batch_is_first { [1, 0, 2] } else { [0, 1, 2] };
    let x = call.transpose(&x, &order)?;
    let ([steps, batch, _], x) = (extents_of(&x, "X")?, call.cast(&x, widened(dtype))?);
    call.spend_unrolled_turns(steps, "steps")?;
    let (cell, given) = cell_and_inputs(call, kind, &x, directions)?;
    let (is_within, zero) = (within_lengths(call, [steps, batch], directions)?, call.scalar(x.dtype, 0.0)?);

    let (count, hidden) = (directions.len() as u64, cell.hidden);
    let initial = |number| match parameter(
        call,
        FIRST_STATE + number,
        "initial state",
        &order.map(|axis| [count, batch, hidden][axis]),
    )? {
        Some(state) => call.transpose(&state, &order),
        None => call.broadcast(&zero, &[count, batch, hidden]),
    };
    let mut states = (0..kind.states()).map(initial).collect::<Result<Vec<_>>>()?;
    // An empty part gives the result its shape where there is no step.
    let mut results = vec![call.broadcast(&zero, &[0, count, batch, hidden])?];
    for step in 0..steps {
        let input = at_step(call, &given, step)?;
        let mut next = cell.step(call, &input, &states)?;
        if let Some(is_within) = &is_within {
            let goes_on = at_step(call, is_within, step)?;
            for (new, old) in next.iter_mut().zip(&states) {
                *new = call.apply(Select, &[&goes_on, new, old])?;
            }
        }
        states = next;
        results.push(call.reshape(&states[0], &[1, count, batch, hidden])?);
    }
    // A sequence of no steps ends in zeros, as in ONNX Runtime.
    let has_a_step = match &is_within {
        Some(is_within) if steps > 0 => {
            let at_time_0 = in_each_order(call, is_within, directions)?;
            Some(at_step(call, &at_time_0, 0)?)
        }
        _ => None,
    };
    for mut state in states {
        if let Some(has_a_step) = &has_a_step {
            state = call.apply(Select, &[has_a_step, &state, &zero])?;
        }
        let state = call.transpose(&state, &order)?;
        let state = call.cast(&state, dtype)?;
        call.further_outputs.push(state);
    }

    let all = call.concatenate(&results, 0)?;
    let mut all = call.transpose(&all, &[1, 0, 2, 3])?;
    if let Some(is_within) = &is_within {
        all = call.apply(Select, &[is_within, &all, &zero])?;
    }
    let all = in_each_order(call, &all, directions)?;
    let all = call.transpose(&all, if batch_is_first { &[2, 1, 0, 3] } else { &[1, 0, 2, 3] })?;
    call.cast(&all, dtype)
}
