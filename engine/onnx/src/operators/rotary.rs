//! Rotary embeddings, which turn pairs of a head's elements by angles that depend on the token's position.

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{Add, Equal, Multiply, Negate, Select};
use vkreduce_graph::{Strided, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use super::gathers::gathered;
use super::heads::{extents_of, head_count, join_heads, split_heads};
use crate::call::Call;

pub const ALL: &[Operator] = &[
    operator("RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", standard),
    operator(
        "com.microsoft.RotaryEmbedding",
        4,
        "interleaved num_heads rotary_embedding_dim is_packed_batching scale",
        contributed,
    ),
];

/// For firsts of the shape [batch, 1]: so many int64 positions from each on.
pub fn positions_from(call: &mut Call, firsts: &Tensor, count: u64) -> Result<Tensor> {
    let (firsts, steps) = (call.cast(firsts, Type::Int64)?, call.counter(Strided::dense(&[count]))?);
    if count == 1 { Ok(firsts) } else { call.apply(Add, &[&firsts, &steps]) }
}

pub struct Rotation {
    /// The cosines and the sines: [batch, tokens, pairs].
    angles: [Tensor; 2],
    /// Whether the two elements of a pair adjoin. Otherwise all the first ones come before all the second ones.
    is_interleaved: bool,
}

impl Rotation {
    fn new(angles: [Tensor; 2], is_interleaved: bool) -> Result<Self> {
        if extents_of::<3>(&angles[0], "cos_cache")? != angles[1].shape() {
            invalid!(
                "its cosines have the shape {:?}, and its sines {:?}",
                angles[0].shape(),
                angles[1].shape()
            );
        }
        Ok(Self { angles, is_interleaved })
    }

    /// From tables with a row for each position, and positions of the shape [batch, tokens].
    pub fn at(
        call: &mut Call,
        tables: [Tensor; 2],
        positions: &Tensor,
        is_interleaved: bool,
    ) -> Result<Self> {
        extents_of::<2>(positions, "position_ids")?;
        let mut rows = |table: &Tensor| {
            extents_of::<2>(table, "cache of angles").and_then(|_| gathered(call, table, positions, 0))
        };
        Self::new([rows(&tables[0])?, rows(&tables[1])?], is_interleaved)
    }

    /// How many of a head's elements it turns.
    pub fn width(&self) -> u64 {
        2 * self.angles[0].shape()[2]
    }

    /// Those as a matrix, one of whose axes is that of a pair.
    pub fn pairs(&self) -> [u64; 2] {
        if self.is_interleaved { [self.width() / 2, 2] } else { [2, self.width() / 2] }
    }

    /// To a tensor of the shape [batch, heads, tokens, width].
    pub fn apply(&self, call: &mut Call, x: &Tensor) -> Result<Tensor> {
        let ([batch, heads, tokens, width], turned) = (extents_of(x, "input")?, self.width());
        if turned > width {
            invalid!("it turns {turned} elements of a head, which has {width}");
        }
        let (part, rest) = (call.slice(x, 3, 0, turned, 1)?, call.slice(x, 3, turned, width - turned, 1)?);
        let (shape, pair_axis) =
            ([&[batch, heads, tokens][..], &self.pairs()].concat(), 3 + usize::from(self.is_interleaved));
        let own = call.reshape(&part, &shape)?;
        let partners = call.slice(&own, pair_axis, 1, 2, -1)?;
        let mut times = |elements: &Tensor, angles: &Tensor| {
            let mut spread = vec![angles.shape()[0], 1, angles.shape()[1], turned / 2];
            spread.insert(pair_axis, 1);
            let angles = call.reshape(angles, &spread)?;
            let angles = call.broadcast(&angles, &shape)?;
            call.apply(Multiply, &[elements, &angles])
        };
        let kept = times(&own, &self.angles[0])?;
        // Each element gets a share of its partner, which for the first of a pair is negative.
        let swapped = times(&partners, &self.angles[1])?;
        let place = call.counter(Strided::dense(&[2, 1][..5 - pair_axis]))?;
        let (is_first, negated) = (call.apply_with(Equal, &place, 0.0)?, call.apply(Negate, &[&swapped])?);
        let share = call.apply(Select, &[&is_first, &negated, &swapped])?;
        let sum = call.apply(Add, &[&kept, &share])?;
        let sum = call.reshape(&sum, part.shape())?;
        call.concatenate(&[sum, rest], 3)
    }
}

/// Turns the first input, whose heads may be joined. The attribute says how much of each, and the angles must fit that.
fn turn(call: &mut Call, heads: impl FnOnce(&Call) -> Result<u64>, rotation: &Rotation) -> Result<Tensor> {
    let x = call.input(0)?;
    let apart = if x.rank() == 3 { split_heads(call, &x, heads(call)?, "input")? } else { x.clone() };
    let wanted = match call.int("rotary_embedding_dim", 0)? {
        0 => extents_of::<4>(&apart, "input")?[3],
        wanted => wanted as u64,
    };
    if wanted != rotation.width() {
        invalid!("it turns {wanted} elements of a head, but has the angles for {}", rotation.width());
    }
    let result = rotation.apply(call, &apart)?;
    if x.rank() == 3 { join_heads(call, &result) } else { Ok(result) }
}

fn standard(call: &mut Call) -> Result<Tensor> {
    let ([_, cosines, sines], is_interleaved) = (call.first_inputs()?, call.flag("interleaved", false)?);
    let rotation = match call.optional(3) {
        Some(positions) => Rotation::at(call, [cosines, sines], &positions, is_interleaved)?,
        None => Rotation::new([cosines, sines], is_interleaved)?,
    };
    turn(call, |call| head_count(call, "num_heads"), &rotation)
}

/// One position is that of the first token. Without `num_heads`, a head is as wide as the angles are for.
fn contributed(call: &mut Call) -> Result<Tensor> {
    let ([x, mut positions, cosines, sines], is_interleaved) =
        (call.first_inputs()?, call.flag("interleaved", false)?);
    if let (&[.., tokens, _], 1) = (x.shape(), positions.elements()) {
        let first = call.reshape(&positions, &[1, 1])?;
        positions = positions_from(call, &first, tokens)?;
    }
    // The tables may have a column for each pair of the whole head, where only part of it is turned.
    let ([_, columns], turned) =
        (extents_of(&cosines, "cos_cache")?, call.int("rotary_embedding_dim", 0)? as u64);
    let pairs = if turned == 0 { columns } else { columns.min(turned / 2) };
    extents_of::<2>(&sines, "sin_cache")?;
    let tables = [call.slice(&cosines, 1, 0, pairs, 1)?, call.slice(&sines, 1, 0, pairs, 1)?];
    let rotation = Rotation::at(call, tables, &positions, is_interleaved)?;
    let heads = |call: &Call| match call.int("num_heads", 0)? {
        0 => Ok((x.shape()[2] / (2 * columns).max(1)).max(1)),
        _ => head_count(call, "num_heads"),
    };
    turn(call, heads, &rotation)
}
