//! The tiles that a product can be cut into, and what they cost.

use vkreduce_program::Profile;

/// The work of one workgroup. The fields are those of the shader's constants.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub rows: u64,
    pub columns: u64,
    pub depth: u64,
    pub blocks_down: u64,
    pub blocks_across: u64,
    pub slices: u64,
    /// The share of a multiprocessor's arithmetic that it reaches on a large product.
    pub efficiency: f64,
}

const fn tile(
    [rows, columns, depth]: [u64; 3],
    [blocks_down, blocks_across]: [u64; 2],
    slices: u64,
    efficiency: f64,
) -> Tile {
    Tile { rows, columns, depth, blocks_down, blocks_across, slices, efficiency }
}

impl Tile {
    pub fn invocations(&self) -> u64 {
        self.rows * self.columns / (16 * self.blocks_down * self.blocks_across) * self.slices
    }

    /// The terms that it has in shared memory: both factors' with their padding, or a block from each invocation.
    pub fn shared_terms(&self) -> u64 {
        (self.depth * (self.rows + self.columns + 8)).max(16 * self.invocations())
    }
}

pub struct Tuning {
    pub tiles: &'static [Tile],
    /// Those that run side by side.
    pub multiprocessors: u64,
}

/// The multiply-adds that a multiprocessor could do while it waits for a load.
pub const LOAD_LATENCY: f64 = 100_000.0;

/// The multiply-adds that it could do in the time that it takes to load one element.
pub const LOAD_COST: f64 = 16.0;

/// The most workgroups that share a multiprocessor, and so wait for their loads together.
pub const RESIDENT_WORKGROUPS: u64 = 3;

const NVIDIA: &[Tile] = &[
    tile([128, 128, 16], [2, 2], 1, 0.65),
    tile([128, 64, 16], [2, 2], 1, 0.6),
    tile([64, 64, 16], [2, 2], 2, 0.55),
    tile([64, 64, 32], [2, 2], 4, 0.55),
    tile([64, 64, 16], [1, 1], 1, 0.4),
    tile([128, 32, 32], [2, 1], 2, 0.45),
    tile([32, 64, 64], [2, 2], 8, 0.45),
    tile([32, 32, 64], [1, 1], 4, 0.35),
    tile([16, 32, 128], [1, 1], 8, 0.25),
    tile([16, 16, 128], [1, 1], 16, 0.2),
    tile([4, 16, 256], [1, 1], 64, 0.1),
    tile([4, 64, 64], [1, 1], 16, 0.1),
    tile([16, 4, 256], [1, 1], 64, 0.1),
    tile([16, 16, 16], [1, 1], 4, 0.15),
];

/// These fit the least limits with any type, and need few registers.
const UNMEASURED: &[Tile] = &[
    tile([64, 32, 16], [1, 1], 1, 0.4),
    tile([16, 16, 32], [1, 1], 4, 0.2),
    tile([4, 16, 64], [1, 1], 16, 0.1),
    tile([16, 4, 64], [1, 1], 16, 0.1),
];

impl Tuning {
    /// Sums that take two words would not fit the registers of the large tiles.
    pub fn of(profile: Profile, term_bytes: u64) -> Self {
        match profile {
            Profile::Nvidia { multiprocessors } => Self {
                tiles: if term_bytes == 4 { NVIDIA } else { UNMEASURED },
                multiprocessors: multiprocessors.into(),
            },
            Profile::Unmeasured => Self { tiles: UNMEASURED, multiprocessors: 32 },
        }
    }
}
