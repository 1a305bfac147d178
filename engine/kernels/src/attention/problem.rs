//! An attention.

use vkreduce_shaders::attention::EmptyRows;

use crate::expression::Work;
use crate::expression::space::{Axis, Space};

/// The operands that every attention has.
pub(super) const OUTPUT: usize = 0;
pub(super) const QUERIES: usize = 1;
pub(super) const KEYS: usize = 2;
pub(super) const VALUES: usize = 3;

/// The axes of its space: heads that share their keys, and queries. The batch follows.
pub(super) const GROUP_AXIS: usize = 0;
pub(super) const QUERY_AXIS: usize = 1;

/// The most elements of a query, a key or a value.
pub const MOST_WIDTH: u64 = 256;

/// The most queries, and the most keys. A few of these added up still fit 31 bits.
pub const MOST_POSITIONS: u64 = 1 << 28;

/// Its expression and its exponential, beside the two products.
const EFFORT_OF_A_SCORE: u64 = 32;

/// The keys that a query sees, counted from its own position among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyWindow {
    /// How many before it; `None` for all.
    pub before: Option<u64>,
    /// How many after it; `None` for all.
    pub after: Option<u64>,
    /// The position of query 0.
    pub first_position: i64,
    /// Whether that is counted from the end of the keys that exist, which [`Lengths`] then gives.
    pub follows_lengths: bool,
}

impl KeyWindow {
    /// The first key that query 0 sees, and the one after its last.
    pub fn of_first_query(&self) -> [i64; 2] {
        let reach = |keys: Option<u64>| keys.unwrap_or(u64::MAX).min(2 * MOST_POSITIONS) as i64;
        [self.first_position - reach(self.before), self.first_position + reach(self.after) + 1]
    }
}

/// What an integer says of the keys that exist. The others are never read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lengths {
    /// How many there are.
    Counts,
    /// Which is the last.
    LastKeys,
}

/// All that is not a tensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// With one, the input after the values counts the queries.
    pub window: Option<KeyWindow>,
    /// With these, the input after that has them. It is the same for every query.
    pub lengths: Option<Lengths>,
    /// What a row gives that sees no key.
    pub empty_rows: EmptyRows,
}

impl Options {
    /// How many inputs come before those of the expression.
    pub fn inputs(&self) -> usize {
        VALUES + usize::from(self.window.is_some()) + usize::from(self.lengths.is_some())
    }
}

/// For each query, the mean of the values, weighted by the softmax of its scores. The expression is given the product of the
/// query with a key, and makes the score.
#[derive(Clone, Debug)]
pub struct Attention {
    /// Its shape is [..., queries]. Each view is of the operand's first element, at the first key.
    pub work: Work,
    /// How many keys there are room for.
    pub keys: u64,
    /// For each operand.
    pub key_strides: Vec<i64>,
    /// For the output, the queries, the keys and the values: the extent and the stride along their elements.
    pub elements: [(u64, i64); 4],
    /// The rest.
    pub options: Options,
}

pub(super) fn key_axis(space: &Space) -> &Axis {
    &space.uncut[VALUES + 1]
}

pub(super) fn element_axis(space: &Space, operand: usize) -> &Axis {
    &space.uncut[operand]
}

impl Attention {
    /// The first axis of the batch whose heads have the same keys becomes the group.
    pub(super) fn space(&self) -> Space {
        let mut space = Space::new(&self.work).simplified(1);
        let lengths = self.options.lengths.map(|_| self.options.inputs());
        let shares_keys =
            |axis: &Axis| [KEYS, VALUES].into_iter().chain(lengths).all(|operand| axis.strides[operand] == 0);
        let group = (1..space.axes.len())
            .find(|&axis| shares_keys(&space.axes[axis]))
            .map(|axis| space.axes.remove(axis));
        space.axes.insert(GROUP_AXIS, group.unwrap_or(Axis::SINGLE));
        let strides = std::array::from_fn(|operand| self.key_strides.get(operand).copied().unwrap_or(0));
        space.uncut =
            self.elements.iter().enumerate().map(|(operand, &axis)| Axis::of_one(operand, axis)).collect();
        space.uncut.push(Axis { extent: self.keys, strides });
        space.effort_of_each =
            self.keys * (self.elements[KEYS].0 + self.elements[VALUES].0 + EFFORT_OF_A_SCORE);
        space
    }
}
