//! The tiles that a product can be cut into, and what they cost.

use vkreduce_program::Profile;

use super::tile::{Kernel, Tile};
use crate::settings::settings;

settings! {
    /// What the planner is told instead of choosing. 0 leaves a choice to it.
    struct Forced {
        /// 1 for the plain one, 2 for cooperative matrices and 3 for few rows, wherever that can run the product.
        kernel = 0,
        /// Counted from 1 among the kernel's tiles that fit the device, and round again.
        tile = 0,
        /// For few rows: the invocations that have different columns, ...
        across = 0,
        /// ... and those that have different terms.
        slices = 0,
    }
}

impl Forced {
    /// Nothing is forced.
    pub const NONE: Self = Self::DEFAULT;
}

/// The multiply-adds that a multiprocessor could do while it waits for a load.
pub const LOAD_LATENCY: f64 = 100_000.0;

/// The multiply-adds that it could do in the time that it takes to load one byte.
pub const LOAD_COST: f64 = 4.0;

/// The most workgroups that share a multiprocessor, and so wait for their loads together.
pub const RESIDENT_WORKGROUPS: u64 = 3;

/// The invocations for each multiprocessor that keep memory busy in a product of few rows.
pub const STREAMING_INVOCATIONS: u64 = 512;

/// In a workgroup that unpacks weights, and so needs many registers. With twice as many, an H100 takes 5% longer.
pub const MOST_UNPACKING_INVOCATIONS: u64 = 128;

/// The most rows of the kernel for few rows, and the most for which it is faster than cooperative matrices.
pub const MOST_FEW_ROWS: u64 = 8;
pub const MOST_ROWS_BEFORE_FRAGMENTS: u64 = 4;

/// The terms that an invocation of a float32 convolution adds up before it starts again from 0. Each addition rounds by a
/// share of the sum so far, and a deep network of convolutions magnifies that. Subtotals take twice the registers.
pub const SUBTOTAL_TERMS_PER_SLICE: u64 = 64;

const fn plain(
    [rows, columns, depth]: [u64; 3],
    [own_rows, own_columns]: [u64; 2],
    slices: u64,
    efficiency: f64,
) -> Tile {
    Tile { kernel: Kernel::Plain, rows, columns, depth, own_rows, own_columns, slices, efficiency }
}

const fn cooperative(size: [u64; 3], own: [u64; 2], slices: u64, efficiency: f64) -> Tile {
    Tile { kernel: Kernel::Cooperative, ..plain(size, own, slices, efficiency) }
}

const NVIDIA: &[Tile] = &[
    plain([128, 128, 16], [8, 8], 1, 0.65),
    plain([128, 64, 16], [8, 8], 1, 0.6),
    plain([64, 64, 16], [8, 8], 2, 0.55),
    plain([64, 64, 32], [8, 8], 4, 0.55),
    plain([64, 64, 16], [4, 4], 1, 0.4),
    plain([128, 32, 32], [8, 4], 2, 0.45),
    plain([32, 64, 64], [8, 8], 8, 0.45),
    plain([32, 32, 64], [4, 4], 4, 0.35),
    plain([16, 32, 128], [4, 4], 8, 0.25),
    plain([16, 16, 128], [4, 4], 16, 0.2),
    plain([16, 4, 256], [4, 4], 64, 0.1),
    plain([16, 16, 16], [4, 4], 4, 0.15),
    plain([256, 32, 16], [8, 8], 1, 0.5),
    plain([256, 16, 16], [8, 4], 1, 0.35),
    cooperative([128, 128, 64], [64, 32], 1, 4.0),
    cooperative([128, 256, 32], [64, 64], 1, 3.5),
    cooperative([128, 64, 64], [32, 32], 1, 2.6),
    cooperative([64, 64, 64], [32, 32], 1, 1.8),
    cooperative([64, 64, 128], [32, 32], 2, 1.8),
    cooperative([32, 64, 128], [32, 32], 4, 1.6),
    cooperative([32, 32, 256], [32, 32], 8, 1.2),
    cooperative([16, 64, 128], [16, 32], 4, 1.0),
    cooperative([16, 32, 256], [16, 32], 8, 0.8),
    cooperative([16, 16, 64], [16, 16], 4, 0.3),
    cooperative([128, 64, 32], [32, 32], 1, 2.5),
    cooperative([128, 32, 32], [32, 32], 1, 1.5),
    cooperative([128, 16, 32], [32, 16], 1, 0.8),
];

/// These fit the least limits with any type, and need few registers.
const UNMEASURED: &[Tile] = &[
    plain([64, 32, 16], [4, 4], 1, 0.4),
    plain([16, 16, 32], [4, 4], 4, 0.2),
    plain([4, 16, 64], [4, 4], 16, 0.1),
    plain([16, 4, 64], [4, 4], 16, 0.1),
    cooperative([64, 64, 32], [32, 32], 1, 1.5),
    cooperative([16, 32, 64], [16, 16], 2, 0.8),
    cooperative([64, 32, 16], [32, 16], 1, 0.6),
    cooperative([16, 16, 16], [16, 16], 1, 0.2),
];

pub struct Tuning {
    pub tiles: &'static [Tile],
    /// Those that run side by side.
    pub multiprocessors: u64,
}

impl Tuning {
    /// Sums that take two words would not fit the registers of the large tiles.
    pub fn of(profile: Profile, sum_bytes: u64) -> Self {
        match profile {
            Profile::Nvidia { multiprocessors } => Self {
                tiles: if sum_bytes == 4 { NVIDIA } else { UNMEASURED },
                multiprocessors: multiprocessors.into(),
            },
            Profile::Unmeasured => Self { tiles: UNMEASURED, multiprocessors: 32 },
        }
    }
}
