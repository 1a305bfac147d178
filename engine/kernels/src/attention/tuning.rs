//! The tiles that attention can be cut into. In each list the first that fits and fills the device is taken.

use vkreduce_program::Profile;

use crate::settings::settings;

settings! {
    /// What the planner is told instead of choosing. 0 leaves a choice to it.
    struct Forced {
        /// 1 for the plain kernel, 2 for cooperative matrices and 3 for few rows, wherever that can run the attention.
        attention = 0,
        /// Counted from 1 among the kernel's tiles that fit the device, and round again.
        attention_tile = 0,
        /// How many the keys are split into.
        parts = 0,
    }
}

impl Forced {
    /// Nothing is forced.
    pub const NONE: Self = Self::DEFAULT;
}

/// The most rows of the kernel for few rows.
pub const MOST_FEW_ROWS: u64 = 8;

/// A tile with fewer rows makes more workgroups, but is no faster even where the device is not full.
pub const LEAST_WORTHWHILE_ROWS: u64 = 16;

/// Keys are split only if a workgroup would otherwise go more rounds than this, which take as long as the merge does.
pub const MOST_UNSPLIT_ROUNDS: u64 = 4;

/// The workgroups for each multiprocessor that splitting aims for.
pub const SPLIT_WORKGROUPS: u64 = 2;

/// Of the plain kernel.
pub struct PlainTile {
    /// The invocations that share a row, and how many such teams there are.
    pub across: u64,
    pub down: u64,
    pub own_rows: u64,
}

/// Of the cooperative one.
pub struct CooperativeTile {
    pub subgroups: u64,
    /// The fragments of rows that each has.
    pub blocks: u64,
    pub keys: u64,
    pub prefetches: bool,
    /// Past this width its registers spill.
    pub most_width: u64,
}

/// Of the one for few rows.
pub struct FewRowsTile {
    pub invocations: u64,
    /// The keys that each loads in a round.
    pub own_keys: u64,
}

pub struct Tuning {
    pub plain: &'static [PlainTile],
    pub cooperative: &'static [CooperativeTile],
    pub few_rows: &'static [FewRowsTile],
    /// Those that run side by side.
    pub multiprocessors: u64,
}

const NVIDIA: Tuning = Tuning {
    plain: &[
        PlainTile { across: 16, down: 8, own_rows: 4 },
        PlainTile { across: 8, down: 16, own_rows: 4 },
        PlainTile { across: 16, down: 8, own_rows: 2 },
        PlainTile { across: 8, down: 8, own_rows: 1 },
    ],
    cooperative: &[
        CooperativeTile { subgroups: 4, blocks: 1, keys: 32, prefetches: true, most_width: 128 },
        CooperativeTile { subgroups: 4, blocks: 1, keys: 32, prefetches: false, most_width: 256 },
        CooperativeTile { subgroups: 2, blocks: 1, keys: 64, prefetches: true, most_width: 64 },
        CooperativeTile { subgroups: 2, blocks: 1, keys: 32, prefetches: true, most_width: 128 },
        CooperativeTile { subgroups: 2, blocks: 1, keys: 16, prefetches: false, most_width: 256 },
    ],
    few_rows: &[FewRowsTile { invocations: 256, own_keys: 4 }, FewRowsTile { invocations: 64, own_keys: 2 }],
    multiprocessors: 132,
};

/// The last of each list fits the least limits, and all need few registers.
const UNMEASURED: Tuning = Tuning {
    plain: &[
        PlainTile { across: 16, down: 8, own_rows: 2 },
        PlainTile { across: 8, down: 16, own_rows: 2 },
        PlainTile { across: 8, down: 8, own_rows: 1 },
    ],
    cooperative: &[
        CooperativeTile { subgroups: 4, blocks: 1, keys: 32, prefetches: false, most_width: 128 },
        CooperativeTile { subgroups: 4, blocks: 1, keys: 16, prefetches: true, most_width: 64 },
        CooperativeTile { subgroups: 2, blocks: 1, keys: 16, prefetches: false, most_width: 256 },
    ],
    few_rows: &[FewRowsTile { invocations: 128, own_keys: 2 }, FewRowsTile { invocations: 64, own_keys: 2 }],
    multiprocessors: 32,
};

impl Tuning {
    pub fn of(profile: Profile) -> Self {
        match profile {
            Profile::Nvidia { multiprocessors } => Self { multiprocessors: multiprocessors.into(), ..NVIDIA },
            Profile::Unmeasured => UNMEASURED,
        }
    }
}
