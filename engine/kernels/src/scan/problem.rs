//! A scan.

use vkreduce_shaders::scan::Kind;

use crate::expression::Along;

/// What a scan computes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Sums, products or indices.
    pub kind: Kind,
    /// Whether a result leaves its own element out.
    pub is_exclusive: bool,
    /// Whether it starts at the last element that counts.
    pub is_reversed: bool,
}

/// Running results of one input. Those of floats are floats of the same precision, and all others are integers.
#[derive(Clone, Debug)]
pub struct Scan {
    /// What it runs along.
    pub along: Along,
    /// What it computes.
    pub options: Options,
}
