//! The planner's thresholds, as data. `vkreduce bench --force` sets any of them by name.

use vkreduce_api::{Error, Result};

use crate::settings;

macro_rules! tuning {
    ($($(#[$doc:meta])* $name:ident = $default:expr,)*) => {
        /// Thresholds, and choices that tests and sweeps can force.
        #[derive(Clone, Copy, Debug)]
        pub struct Tuning { $($(#[$doc])* pub(super) $name: u32,)* }

        impl Tuning {
            /// For devices that nobody measured.
            pub const DEFAULT: Self = Self { $($name: $default,)* };

            fn fields(&mut self) -> Vec<(&'static str, &mut u32)> {
                vec![$((stringify!($name), &mut self.$name),)*]
            }
        }
    };
}

tuning! {
    /// Threads in a workgroup.
    threads = 256,
    /// The same for whole rows of a normalisation or of a mean and a variance.
    row_threads = 256,
    /// Threads in a workgroup that loops over tiles for a mean and a variance, whose state takes many registers.
    moment_threads = 256,
    /// The most threads that are spent on keeping a normalisation on chip.
    chip_threads = 256,
    /// Threads in a workgroup of a normalisation of columns that does not fit on chip.
    long_column_threads = 256,
    /// Bytes in a vector.
    vector_bytes = 16,
    /// Elements in a vector that runs along a kept axis. Each has a state of its own to merge.
    column_vector = 4,
    /// The most bytes of input that a thread of a reduction loads at once.
    tile_bytes = 64,
    /// The most elements that a thread loads at once, if they are not in wide vectors or must stay in registers.
    tile_elements = 16,
    /// A thread takes more slots until it loads this many bytes at once.
    slot_bytes = 32,
    /// The least bytes that neighbouring lanes of a row read together.
    row_segment = 32,
    /// The same for a normalisation, which also writes them.
    store_segment = 64,
    /// The least bytes that they write together, whatever that costs in merges.
    least_store = 32,
    /// A row gets fewer lanes than its segment asks for if each would have fewer elements than this.
    lane_elements = 8,
    /// Rows of single elements with at most this many lanes have two more sizes of tile, and so more pipelines.
    fine_lanes = 0,
    /// The tiles that a lane of scattered rows folds before more lanes are added.
    scattered_tiles = 4,
    /// The same for rows of packed channels, where a lane has four states to merge.
    pack_tiles = 8,
    /// The least bytes that neighbouring lanes of columns read together.
    column_segment = 256,
    /// The same where a narrower strip lets a normalisation stay on chip.
    chip_segment = 64,
    /// A reduced run of fewer bytes than this, with a kept axis outside it, is interleaved.
    short_run = 256,
    /// The tiles that a lane of columns folds before more lanes are added.
    column_tiles = 4,
    /// The bytes that a thread reads of a chunk, as long as there are not too many chunks.
    chunk_bytes = 256,
    /// The workgroups that one batch item is split into, if it has that many tiles.
    item_groups = 128,
    /// The most threads that merge the partial states of one result.
    merge_threads = 256,
    /// The workgroups that keep the device busy.
    busy_groups = 256,
    /// The fewest that take all the chunks of columns or of an exact operator, rather than pay for a merge pass.
    least_groups = 256,

    /// Forced: lanes of one reduction. 0 leaves each forced choice to the planner.
    lanes = 0,
    /// Forced: neighbouring threads that have different slots.
    across = 0,
    /// Forced: vectors in a tile.
    steps = 0,
    /// Forced: slots a thread.
    slots = 0,
    /// Forced: tiles in a chunk.
    tiles = 0,
    /// Forced: 1 gives each chunk its own workgroup, 2 gives one workgroup all the chunks where it can.
    schedule = 0,
    /// Forced: bytes in a binding window.
    window = 0,
}

impl Tuning {
    /// Measured on an H100. Each figure is a share of the limit, with the default and then with this value.
    pub const NVIDIA: Self = Self {
        // softmax_vocab: 67% when it is read twice, 98% on chip.
        chip_threads: 1024,
        // layernorm_4096_half: 96%, 99%. layernorm_one_sentence: 53%, 57%.
        row_threads: 128,
        // AverageInvStdDev of bfloat16 [19, 203347, 10] over axis 1: 44%, 64%.
        moment_threads: 128,
        // LogSoftmax of float16 [1363, 79151] over axis 0: 38%, 45%.
        long_column_threads: 512,
        // These two: sum_rows_odd 71%, 94%; batch_statistics 73%, 87%.
        tile_bytes: 128,
        tile_elements: 32,
        // max_rows_of_17: 72% with one slot a thread, 79% with this, 75% with twice as much.
        slot_bytes: 64,
        // sum_all_4m and the long rows are within 1% at 256.
        merge_threads: 1024,
        // 132 multiprocessors of 8 workgroups, twice over. groupnorm_decoder falls from 64% to 18% unsplit.
        busy_groups: 2048,
        fine_lanes: 4,
        ..Self::DEFAULT
    };

    /// With the named fields set.
    pub fn with(mut self, settings: &str) -> Result<Self> {
        settings::apply(settings, &mut self.fields())?;
        let sizes = [
            self.threads,
            self.row_threads,
            self.moment_threads,
            self.chip_threads,
            self.long_column_threads,
            self.merge_threads,
        ];
        let fault = if sizes.iter().any(|&threads| !threads.is_power_of_two() || threads < 32) {
            "a count of threads is a power of two, at least 32"
        } else if !(1..=16).contains(&self.vector_bytes) || !self.vector_bytes.is_power_of_two() {
            "vector_bytes is 1, 2, 4, 8 or 16"
        } else if ![1, 2, 4, 8].contains(&self.column_vector) {
            "column_vector is 1, 2, 4 or 8"
        } else if self.steps > 64
            || self.tile_elements > 64
            || self.tile_bytes > 256
            || ![0, 1, 2, 4, 8].contains(&self.slots)
        {
            "a tile has at most 64 steps or elements and 256 bytes, and 1, 2, 4 or 8 slots"
        } else if (1..4096).contains(&self.window) {
            "a window has at least 4096 bytes"
        } else {
            return Ok(self);
        };
        Err(Error::invalid(format!("cannot force `{settings}`: {fault}")))
    }
}

/// The forced value, or else the planner's own.
pub(super) fn forced_or(forced: u32, own: u64) -> u64 {
    if forced == 0 { own } else { forced.into() }
}
