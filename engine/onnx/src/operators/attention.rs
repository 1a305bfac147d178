//! The operators of attention whose cache grows by concatenation.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{Add, Less, LessOrEqual, Select};
use vkreduce_graph::{KeyWindow, Lengths, Strided, Tensor, Visible};
use vkreduce_tensor::{invalid, unsupported};

use super::entry::{Operator, operator};
use super::heads::{Heads, biased, capped, extents_of, head_count, join_heads, split_heads};
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator(
        "Attention",
        7,
        "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision left_window_size right_window_size",
        attention,
    )
    .with_a_cache_in(4),
    operator("com.microsoft.MultiHeadAttention", 10, "num_heads scale mask_filter_value unidirectional", multi_head).with_a_cache_in(6),
];

/// Keys and values after those of the inputs from `first_past` on, with how many those are. They are the next two outputs.
fn with_the_past(call: &mut Call, new: [Tensor; 2], first_past: usize) -> Result<([Tensor; 2], u64)> {
    let (present, earlier) = match [first_past, first_past + 1].map(|number| call.optional(number)) {
        [None, None] => (new, 0),
        [Some(keys), Some(values)] => {
            let ([_, _, earlier, _], [new_keys, new_values]) = (extents_of(&keys, "past key")?, new);
            extents_of::<4>(&values, "past value")?;
            ([call.concatenate(&[keys, new_keys], 2)?, call.concatenate(&[values, new_values], 2)?], earlier)
        }
        _ => invalid!("it must have both a past key and a past value, or neither"),
    };
    call.further_outputs.extend(present.clone());
    Ok((present, earlier))
}

/// A mask that is shorter than the keys hides the rest.
fn masked(call: &mut Call, scores: &Tensor, mask: &Tensor) -> Result<Tensor> {
    let (mut mask, is_bool) = (mask.clone(), mask.dtype == Type::Bool);
    let (keys, hidden) = (scores.shape()[3], call.scalar(scores.dtype, f64::NEG_INFINITY)?);
    if let Some((&own, outer)) = mask.shape().split_last().filter(|&(&own, _)| own < keys) {
        let filler = if is_bool { call.scalar(Type::Bool, 0.0)? } else { hidden.clone() };
        let (filler, last) = (call.broadcast(&filler, &[outer, &[keys - own]].concat())?, outer.len());
        mask = call.cast(&mask, filler.dtype)?;
        mask = call.concatenate(&[mask, filler], last)?;
    }
    if !is_bool {
        return biased(call, scores, &mask);
    }
    let is_seen = call.broadcast(&mask, scores.shape())?;
    call.apply(Select, &[&is_seen, scores, &hidden])
}

fn visible(call: &Call, queries: u64, earlier: u64) -> Result<Visible> {
    let side = |name| match call.int(name, -1)? {
        size @ ..-1 => invalid!("its {name} is {size}, and must be -1 or more"),
        size => Ok(u64::try_from(size).ok()),
    };
    let (before, after, lengths) = (side("left_window_size")?, side("right_window_size")?, call.optional(6));
    let after = if call.flag("is_causal", false)? { Some(0) } else { after };
    if lengths.is_some() && call.optional(4).is_some() {
        invalid!("it cannot have both a past and nonpad_kv_seqlen");
    }
    let first_position = if lengths.is_some() { -(queries as i64) } else { earlier as i64 };
    let window = KeyWindow { before, after, first_position, follows_lengths: lengths.is_some() };
    Ok(Visible {
        window: before.or(after).map(|_| window),
        lengths: lengths.map(|lengths| (lengths, Lengths::Counts)),
    })
}

fn attention(call: &mut Call) -> Result<Tensor> {
    let [mut queries, mut keys, mut values] = call.first_inputs()?;
    let has_joined_heads = queries.rank() == 3;
    if has_joined_heads {
        let (heads, key_heads) = (head_count(call, "q_num_heads")?, head_count(call, "kv_num_heads")?);
        queries = split_heads(call, &queries, heads, "query")?;
        (keys, values) =
            (split_heads(call, &keys, key_heads, "key")?, split_heads(call, &values, key_heads, "value")?);
    }
    let ([keys, values], earlier) = with_the_past(call, [keys, values], 4)?;
    let heads = Heads::new(&queries, &keys, &values)?;
    let (products, visible) = (heads.scaled_products(call)?, visible(call, heads.shape()[2], earlier)?);
    let capped = capped(call, products.clone())?;
    let scores = match call.optional(3) {
        Some(mask) => masked(call, &capped, &mask)?,
        None => capped.clone(),
    };
    if call.uses_output(3) {
        let visible = heads.with_lengths_of_rank(call, &visible, 2)?;
        let stage = match call.int("qk_matmul_output_mode", 0)? {
            0 => products,
            1 => capped,
            2 => call.hide_keys(&scores, &visible)?,
            3 => call.attention_weights(&scores, &visible)?,
            mode => invalid!("its qk_matmul_output_mode is {mode}, and must be from 0 to 3"),
        };
        let stage = call.cast(&stage, queries.dtype)?;
        call.further_outputs.push(stage);
    }
    let result = heads.attend(call, &scores, &visible)?;
    let result = call.cast(&result, queries.dtype)?;
    if has_joined_heads { join_heads(call, &result) } else { Ok(result) }
}

/// One of the tensors that are packed in [batch, positions, heads, 2 or 3, width].
fn unpacked(call: &mut Call, packed: &Tensor, count: u64, number: u64) -> Result<Tensor> {
    let [batch, positions, heads, own_count, width] = extents_of(packed, "packed input")?;
    if own_count != count {
        invalid!("its packed input has the shape {:?}, and must hold {count} tensors", packed.shape());
    }
    let one = call.slice(packed, 3, number, 1, 1)?;
    let one = call.reshape(&one, &[batch, positions, heads, width])?;
    call.transpose(&one, &[0, 2, 1, 3])
}

/// MultiHeadAttention's queries, keys and values, in any of the forms that it takes them, and with their bias. Keys and
/// values that have four axes come from a cache, and have had theirs.
fn projections(call: &mut Call) -> Result<[Tensor; 3]> {
    let (count, query, key, value) =
        (head_count(call, "num_heads")?, call.input(0)?, call.optional(1), call.optional(2));
    let are_cached = key.as_ref().is_some_and(|key| key.rank() == 4);
    let mut all = match (key, value) {
        (None, None) => {
            [unpacked(call, &query, 3, 0)?, unpacked(call, &query, 3, 1)?, unpacked(call, &query, 3, 2)?]
        }
        (Some(both), None) => [
            split_heads(call, &query, count, "query")?,
            unpacked(call, &both, 2, 0)?,
            unpacked(call, &both, 2, 1)?,
        ],
        (Some(key), Some(value)) if are_cached => [split_heads(call, &query, count, "query")?, key, value],
        (Some(key), Some(value)) => [
            split_heads(call, &query, count, "query")?,
            split_heads(call, &key, count, "key")?,
            split_heads(call, &value, count, "value")?,
        ],
        (None, Some(_)) => invalid!("it has a value but no key"),
    };
    if let Some(bias) = call.optional(3) {
        let ([_], mut first) = (extents_of(&bias, "bias")?, 0);
        for tensor in all.iter_mut().take(if are_cached { 1 } else { 3 }) {
            let [_, heads, _, width] = extents_of(tensor, "input")?;
            let own = call.slice(&bias, 0, first, heads * width, 1)?;
            let own = call.reshape(&own, &[heads, 1, width])?;
            (*tensor, first) = (call.apply(Add, &[tensor, &own])?, first + heads * width);
        }
    }
    Ok(all)
}

/// What a mask of integers adds to the scores. A list has the length of each item, and anything else 0 for a key that is padding.
fn padding_bias(
    call: &mut Call,
    mask: &Tensor,
    [batch, _, queries, keys]: [u64; 4],
    dtype: Type,
) -> Result<Tensor> {
    let is_padding = match *mask.shape() {
        [own] if own == batch => {
            let (lengths, numbers) =
                (call.reshape(mask, &[batch, 1, 1, 1])?, call.counter(Strided::dense(&[keys]))?);
            let lengths = call.cast(&lengths, Type::Int64)?;
            call.apply(LessOrEqual, &[&lengths, &numbers])?
        }
        [own] if own == 3 * batch + 2 => {
            unsupported!("a key_padding_mask with the starts of packed sequences is not supported")
        }
        [_, _] | [_, _, _] => {
            let mask = call.reshape(mask, &[batch, 1, if mask.rank() == 3 { queries } else { 1 }, keys])?;
            call.apply_with(Less, &mask, 1.0)?
        }
        _ => invalid!("its key_padding_mask has the shape {:?}, for a batch of {batch}", mask.shape()),
    };
    let filter = call.real("mask_filter_value", -10000.0);
    let (filter, zero) = (call.scalar(dtype, filter)?, call.scalar(dtype, 0.0)?);
    call.apply(Select, &[&is_padding, &filter, &zero])
}

fn multi_head(call: &mut Call) -> Result<Tensor> {
    call.refuse_inputs(&[(8, "past_sequence_length"), (9, "cache_indirection")])?;
    if call.uses_output(3) {
        unsupported!("its output `qk` is not supported");
    }
    let [queries, keys, values] = projections(call)?;
    let ([keys, values], earlier) = with_the_past(call, [keys, values], 6)?;
    let heads = Heads::new(&queries, &keys, &values)?;
    let mut scores = heads.scaled_products(call)?;
    let padding =
        call.optional(4).map(|mask| padding_bias(call, &mask, heads.shape(), scores.dtype)).transpose()?;
    for bias in call.optional(5).into_iter().chain(padding) {
        scores = biased(call, &scores, &bias)?;
    }
    let is_causal = call.flag("unidirectional", false)? && heads.shape()[2] > 1;
    let window =
        KeyWindow { before: None, after: Some(0), first_position: earlier as i64, follows_lengths: false };
    let result =
        heads.attend(call, &scores, &Visible { window: is_causal.then_some(window), lengths: None })?;
    join_heads(call, &result)
}
