//! ONNX Runtime's GroupQueryAttention, whose cache has a length on the device and can be updated in place.

use vkreduce_api::{Operator as Kind, Result, Slot, Type};
use vkreduce_graph::Function::Add;
use vkreduce_graph::{KeyWindow, Lengths, Reduction, Strided, Tensor, Visible};
use vkreduce_tensor::{invalid, unsupported};

use super::entry::{LengthInputs, Operator, operator};
use super::gathers::plus_view;
use super::heads::{Heads, biased, capped, extents_of, head_count, join_heads, split_heads};
use super::rotary::{Rotation, positions_from};
use crate::call::Call;

const ATTRIBUTES: &str = "num_heads kv_num_heads scale softcap causal local_window_size do_rotary rotary_interleaved \
                          qk_norm_epsilon q_norm_epsilon k_norm_epsilon smooth_softmax qk_output sliding_window_cache \
                          k_quant_type v_quant_type kv_cache_bit_width";

/// The numbers of its inputs.
const PAST_KEY: usize = 3;
const PAST_VALUE: usize = 4;
const LAST_KEYS: usize = 5;
const TOTAL_LENGTH: usize = 6;
const COSINES: usize = 7;
const SINES: usize = 8;
const POSITION_IDS: usize = 9;
const BIAS: usize = 10;
const QUERY_NORM: usize = 14;
const KEY_NORM: usize = 15;

pub const ALL: &[Operator] =
    &[operator("com.microsoft.GroupQueryAttention", 17, ATTRIBUTES, grouped_attention)
        .with_inputs_on_host(&[TOTAL_LENGTH])
        .with_a_cache_in(LAST_KEYS)
        .with_lengths(LengthInputs {
            on_device: LAST_KEYS,
            total: TOTAL_LENGTH,
            pasts: [PAST_KEY, PAST_VALUE],
            needs_exact_total: BIAS,
        })];

fn refuse_what_is_missing(call: &Call) -> Result<()> {
    call.refuse_inputs(&[(11, "head_sink"), (12, "k_scale"), (13, "v_scale"), (16, "query_seqlens")])?;
    for name in ["smooth_softmax", "qk_output", "sliding_window_cache"] {
        if call.int(name, 0)? > 0 {
            unsupported!("its attribute `{name}` is not supported");
        }
    }
    ["k_quant_type", "v_quant_type"].into_iter().try_for_each(|name| call.choice(name, &[("NONE", ())]))
}

/// The queries, the new keys and the new values, which may come packed in one input.
fn projections(call: &mut Call) -> Result<[Tensor; 3]> {
    let (heads, key_heads, query) =
        (head_count(call, "num_heads")?, head_count(call, "kv_num_heads")?, call.input(0)?);
    if call.optional(1).is_some() {
        let [_, key, value] = call.first_inputs()?;
        let queries = split_heads(call, &query, heads, "query")?;
        return Ok([
            queries,
            split_heads(call, &key, key_heads, "key")?,
            split_heads(call, &value, key_heads, "value")?,
        ]);
    }
    let packed = split_heads(call, &query, heads + 2 * key_heads, "packed query")?;
    let mut part = |first, count| call.slice(&packed, 1, first, count, 1);
    Ok([part(0, heads)?, part(heads, key_heads)?, part(heads + key_heads, key_heads)?])
}

/// Each head's RMS norm, if the input with this number has its scale.
fn normalised(call: &mut Call, x: Tensor, number: usize, epsilon: &str) -> Result<Tensor> {
    let Some(scale) = call.optional(number) else { return Ok(x) };
    let mut reduction = Reduction::new(Kind::RMSNormalization, [3]);
    reduction.epsilon = call.real(epsilon, call.real("qk_norm_epsilon", 1e-6) as f32);
    Ok(call
        .reduce(reduction, &[(Slot::Input, &x), (Slot::Scale, &scale)], &[(Slot::Output, x.dtype)])?
        .remove(0))
}

/// Where one run's tokens stand in their sequences.
struct Progress {
    /// The most keys of any item of the batch, with the new ones.
    total: u64,
    /// A first prompt starts every item at 0, and pads the shorter ones at their end.
    is_first_prompt: bool,
    /// Of the new tokens: [batch, tokens].
    positions: Tensor,
}

impl Progress {
    fn new(call: &mut Call, batch: u64, tokens: u64) -> Result<Self> {
        let total =
            call.on_host(TOTAL_LENGTH, "total_sequence_length")?.filter(|total| total.elements() == 1);
        let total = total
            .map(|total| total.get(0).integer())
            .filter(|total| (tokens.into()..1 << 31).contains(total));
        let Some(total) = total.map(|total| total as u64) else {
            invalid!("its total_sequence_length must be one number, and at least the {tokens} new tokens")
        };
        let last_keys = call.input(LAST_KEYS)?;
        if last_keys.dtype != Type::Int32 || last_keys.elements() != batch {
            invalid!(
                "its seqlens_k are {} {:?}, and must be int32 [{batch}]",
                last_keys.dtype,
                last_keys.shape()
            );
        }
        let positions = if total == tokens {
            call.counter(Strided::new([(batch, 0), (tokens, 1)], 0))?
        } else {
            let (last_keys, back) = (call.reshape(&last_keys, &[batch, 1])?, call.size(1 - tokens as i64)?);
            let last_keys = call.cast(&last_keys, Type::Int64)?;
            let firsts = call.apply(Add, &[&last_keys, &back])?;
            // As an unsigned number, a negative position is out of range, and does not count from the end.
            let firsts = call.cast(&firsts, Type::Uint32)?;
            positions_from(call, &firsts, tokens)?
        };
        Ok(Self { total, is_first_prompt: total == tokens, positions })
    }

    fn rotation(&self, call: &mut Call) -> Result<Rotation> {
        let (cosines, sines, tokens) = (call.input(COSINES)?, call.input(SINES)?, self.positions.shape()[1]);
        let positions = match call.optional(POSITION_IDS) {
            Some(ids) if self.is_first_prompt => {
                let list = call.reshape(&ids, &[1, ids.elements()])?;
                let first = call.slice(&list, 1, 0, 1, 1)?;
                positions_from(call, &first, tokens)?
            }
            Some(ids) => call.reshape(&ids, self.positions.shape())?,
            None => self.positions.clone(),
        };
        let is_interleaved = call.flag("rotary_interleaved", false)?;
        Rotation::at(call, [cosines, sines], &positions, is_interleaved)
    }

    /// The cache in one input, with new keys or values at their positions. `cut_width` says how their last axis is cut, so that
    /// a rotation can run inside the scatter.
    fn updated(&self, call: &mut Call, past: usize, new: &Tensor, cut_width: &[u64]) -> Result<Tensor> {
        let ([batch, heads, tokens, width], zero) = (extents_of(new, "key")?, call.scalar(new.dtype, 0.0)?);
        let past =
            call.optional(past).map_or_else(|| call.broadcast(&zero, &[batch, heads, 0, width]), Ok)?;
        let [_, _, room, _] = extents_of(&past, "past")?;
        let more = call.broadcast(&zero, &[batch, heads, self.total.saturating_sub(room), width])?;
        let cache = call.concatenate(&[past, more], 2)?;
        let (layout, positions) =
            (Strided::dense(cache.shape()), call.reshape(&self.positions, &[batch, 1, tokens, 1])?);
        let starts = call.offsets(&positions, &layout, 2)?;
        let offsets = plus_view(
            call,
            &starts,
            [(batch, layout.strides[0]), (heads, layout.strides[1]), (tokens, 0), (width, 1)],
        )?;
        let shape = [&[batch, heads, tokens], cut_width].concat();
        let (offsets, new) = (call.reshape(&offsets, &shape)?, call.reshape(new, &shape)?);
        call.scatter(&cache, &offsets, &new, None)
    }

    fn visible(&self, call: &Call) -> Result<Visible> {
        let (tokens, is_causal) = (self.positions.shape()[1], call.flag("causal", true)?);
        // The size of a local window counts the query's own key.
        let before =
            u64::try_from(call.int("local_window_size", -1)?).ok().map(|size| size.saturating_sub(1));
        let first_position = if self.is_first_prompt { 0 } else { -(tokens as i64) };
        let window =
            KeyWindow { before, after: Some(0), first_position, follows_lengths: !self.is_first_prompt };
        let hides_keys = is_causal && (tokens > 1 || before.is_some());
        Ok(Visible {
            window: hides_keys.then_some(window),
            lengths: Some((call.input(LAST_KEYS)?, Lengths::LastKeys)),
        })
    }
}

fn grouped_attention(call: &mut Call) -> Result<Tensor> {
    refuse_what_is_missing(call)?;
    // What is folded here would have to be uploaded for each new length, and is cheaper to compute.
    call.most_folded = 0;
    let [queries, keys, values] = projections(call)?;
    let [batch, _, tokens, width] = extents_of(&queries, "query")?;
    if keys.shape() != values.shape() || [keys.shape()[0], keys.shape()[2]] != [batch, tokens] {
        invalid!(
            "keys of {:?} and values of {:?} do not fit queries of {:?}",
            keys.shape(),
            values.shape(),
            queries.shape()
        );
    }
    let progress = Progress::new(call, batch, tokens)?;
    let (mut queries, mut keys) = (
        normalised(call, queries, QUERY_NORM, "q_norm_epsilon")?,
        normalised(call, keys, KEY_NORM, "k_norm_epsilon")?,
    );
    let mut key_width = vec![width];
    if call.flag("do_rotary", false)? {
        let rotation = progress.rotation(call)?;
        (queries, keys) = (rotation.apply(call, &queries)?, rotation.apply(call, &keys)?);
        if rotation.width() == width {
            key_width = rotation.pairs().to_vec();
        }
    }
    let present = [
        progress.updated(call, PAST_KEY, &keys, &key_width)?,
        progress.updated(call, PAST_VALUE, &values, &[width])?,
    ];
    let (keys, values) = (
        call.slice(&present[0], 2, 0, progress.total, 1)?,
        call.slice(&present[1], 2, 0, progress.total, 1)?,
    );
    call.further_outputs.extend(present);

    let heads = Heads::new(&queries, &keys, &values)?;
    let products = heads.scaled_products(call)?;
    let mut scores = capped(call, products)?;
    if let Some(bias) = call.optional(BIAS) {
        scores = biased(call, &scores, &bias)?;
    }
    let result = heads.attend(call, &scores, &progress.visible(call)?)?;
    join_heads(call, &result)
}
