//! What the operators of attention share. They work on tensors of the shape [batch, heads, positions, width].

use vkreduce_api::{Error, Result};
use vkreduce_graph::Function::{Multiply, Tanh};
use vkreduce_graph::{Tensor, Visible};
use vkreduce_tensor::invalid;

use crate::call::{Call, widened};

/// The extents of a tensor that must have so many axes.
pub fn extents_of<const N: usize>(tensor: &Tensor, name: &str) -> Result<[u64; N]> {
    let wrong =
        |_| Error::invalid(format!("its {name} has the shape {:?}, and must have {N} axes", tensor.shape()));
    tensor.shape().try_into().map_err(wrong)
}

/// An attribute that counts heads.
pub fn head_count(call: &Call, name: &str) -> Result<u64> {
    match call.int(name, 0)? {
        count @ 1..0x10_0000 => Ok(count as u64),
        count => invalid!("its {name} is {count}, and must be from 1 to 2^20"),
    }
}

/// From [batch, positions, heads * width].
pub fn split_heads(call: &mut Call, x: &Tensor, heads: u64, name: &str) -> Result<Tensor> {
    let [batch, positions, hidden] = extents_of(x, name)?;
    if !hidden.is_multiple_of(heads) {
        invalid!("its {name} has the shape {:?}, which cannot hold {heads} heads", x.shape());
    }
    let x = call.reshape(x, &[batch, positions, heads, hidden / heads])?;
    call.transpose(&x, &[0, 2, 1, 3])
}

/// Back to that.
pub fn join_heads(call: &mut Call, x: &Tensor) -> Result<Tensor> {
    let ([batch, heads, positions, width], x) = (extents_of(x, "result")?, call.transpose(x, &[0, 2, 1, 3])?);
    call.reshape(&x, &[batch, positions, heads * width])
}

/// The queries, the keys and the values of one attention. Several heads of queries may share one of keys and values.
pub struct Heads {
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    /// The batch, the heads of the keys, and the heads of queries for each.
    grouped: [u64; 3],
}

impl Heads {
    pub fn new(queries: &Tensor, keys: &Tensor, values: &Tensor) -> Result<Self> {
        let ([batch, heads, _, width], of_keys) =
            (extents_of(queries, "query")?, extents_of::<4>(keys, "key")?);
        let (of_values, key_heads) = (extents_of::<4>(values, "value")?, of_keys[1]);
        let is_grouped = key_heads > 0 && heads.is_multiple_of(key_heads);
        if !is_grouped || [of_keys[0], of_keys[3]] != [batch, width] || of_values[..3] != of_keys[..3] {
            invalid!(
                "queries of {:?}, keys of {of_keys:?} and values of {of_values:?} do not fit together",
                queries.shape()
            );
        }
        if !queries.dtype.is_float() || !values.dtype.is_float() {
            invalid!("it does not take {} and {}", queries.dtype, values.dtype);
        }
        let grouped = [batch, key_heads, heads / key_heads];
        Ok(Self { queries: queries.clone(), keys: keys.clone(), values: values.clone(), grouped })
    }

    /// That of the scores.
    pub fn shape(&self) -> [u64; 4] {
        let queries = self.queries.shape();
        [queries[0], queries[1], queries[2], self.keys.shape()[2]]
    }

    /// A tensor with its heads in their groups.
    fn in_groups(&self, call: &mut Call, tensor: &Tensor) -> Result<Tensor> {
        let ([batch, key_heads, _], shape) = (self.grouped, tensor.shape());
        call.reshape(tensor, &[batch, key_heads, shape[1] / key_heads, shape[2], shape[3]])
    }

    /// The products of the queries with the keys, times the attribute `scale` or else 1 / sqrt(width). They are float32 at least.
    pub fn scaled_products(&self, call: &mut Call) -> Result<Tensor> {
        let (queries, keys) = (self.in_groups(call, &self.queries)?, self.in_groups(call, &self.keys)?);
        let keys = call.transpose(&keys, &[0, 1, 2, 4, 3])?;
        let products = call.product(&queries, &keys, widened(queries.dtype))?;
        let products = call.reshape(&products, &self.shape())?;
        let usual = (self.queries.shape()[3].max(1) as f64).sqrt().recip();
        let scale = Some(call.real("scale", 0.0)).filter(|&scale| scale != 0.0).unwrap_or(usual);
        call.apply_with(Multiply, &products, scale)
    }

    /// The weighted values. Any lengths have one element for each item of the batch.
    pub fn attend(&self, call: &mut Call, scores: &Tensor, visible: &Visible) -> Result<Tensor> {
        let (scores, values) = (self.in_groups(call, scores)?, self.in_groups(call, &self.values)?);
        let visible = self.with_lengths_of_rank(call, visible, 3)?;
        let result = call.attend(&scores, &values, &visible)?;
        call.reshape(&result, &[&self.shape()[..3], &self.values.shape()[3..]].concat())
    }

    /// The same keys, with lengths that broadcast to a batch of so many axes.
    pub fn with_lengths_of_rank(&self, call: &mut Call, visible: &Visible, rank: usize) -> Result<Visible> {
        let mut visible = visible.clone();
        if let Some((lengths, _)) = &mut visible.lengths {
            if lengths.dtype.is_float() || lengths.elements() != self.grouped[0] {
                invalid!(
                    "its lengths are {} {:?}, and must be {} integers",
                    lengths.dtype,
                    lengths.shape(),
                    self.grouped[0]
                );
            }
            *lengths = call.reshape(lengths, &[self.grouped[0], 1, 1][..rank])?;
        }
        Ok(visible)
    }
}

/// Scores that are held softly below the attribute `softcap`, if that is set.
pub fn capped(call: &mut Call, scores: Tensor) -> Result<Tensor> {
    let cap = call.real("softcap", 0.0);
    if cap <= 0.0 {
        return Ok(scores);
    }
    let shares = call.apply_with(Multiply, &scores, cap.recip())?;
    let shares = call.apply(Tanh, &[&shares])?;
    call.apply_with(Multiply, &shares, cap)
}

/// Scores plus a bias that broadcasts to them.
pub fn biased(call: &mut Call, scores: &Tensor, bias: &Tensor) -> Result<Tensor> {
    let bias = call.broadcast(bias, scores.shape())?;
    let bias = call.cast(&bias, scores.dtype)?;
    call.apply(vkreduce_graph::Function::Add, &[scores, &bias])
}
