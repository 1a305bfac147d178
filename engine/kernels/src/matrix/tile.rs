//! The work of one workgroup of a product.

use vkreduce_program::{Fragment, Limits};

/// Each has a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// Tiles in shared memory, and plain arithmetic.
    Plain,
    /// The same in float16, on cooperative matrices.
    Cooperative,
    /// Nothing is staged, and the right factor is read once.
    FewRows,
}

/// Every size is a power of two.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub kernel: Kernel,
    pub rows: u64,
    pub columns: u64,
    /// The terms of one round.
    pub depth: u64,
    /// The results that one invocation sums or, with cooperative matrices, one subgroup.
    pub own_rows: u64,
    pub own_columns: u64,
    /// How many of those share the terms of a result.
    pub slices: u64,
    /// The share of a multiprocessor's plain arithmetic that it reaches on a large product.
    pub efficiency: f64,
}

impl Tile {
    pub fn invocations(&self, limits: &Limits) -> u64 {
        let each = if self.kernel == Kernel::Cooperative { limits.subgroup_size.into() } else { 1 };
        self.rows / self.own_rows * (self.columns / self.own_columns) * self.slices * each
    }

    /// At most, with padding: for the factors or, if that is more, for a patch of sums.
    fn shared_bytes(&self, limits: &Limits, sum_bytes: u64) -> u64 {
        let Self { rows, columns, depth, slices, .. } = *self;
        match self.kernel {
            Kernel::Plain => sum_bytes * (depth * (rows + columns + 8)).max(16 * self.invocations(limits)),
            Kernel::Cooperative => {
                let factor = |lines: u64| 2 * (depth * lines + 8 * depth.max(lines));
                (factor(rows) + factor(columns)).max(4 * slices * 16 * (rows / self.own_rows) * (columns + 4))
            }
            Kernel::FewRows => 4 * slices * (columns + 4),
        }
    }

    pub fn fits(&self, limits: &Limits, sum_bytes: u64) -> bool {
        let is_short = |fragment: Fragment| {
            fragment.can_unroll(self.own_rows, self.own_columns, self.depth / self.slices)
        };
        (self.kernel != Kernel::Cooperative || limits.fragment.is_some_and(is_short))
            && self.invocations(limits) <= limits.workgroup_size.into()
            && self.shared_bytes(limits, sum_bytes) <= limits.shared_bytes.into()
    }

    /// How many there are along each axis.
    pub fn counts(&self, extents: &[u64]) -> Vec<u64> {
        let sizes = [self.columns, self.rows].into_iter().chain(std::iter::repeat(1));
        extents.iter().zip(sizes).map(|(extent, size)| extent.div_ceil(size)).collect()
    }
}
