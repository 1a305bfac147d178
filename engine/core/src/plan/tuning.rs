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
    /// The same for a row that one workgroup reads twice. Fewer, larger workgroups find more of it in the cache.
    reread_threads = 256,
    /// The most threads that are spent on keeping a normalisation on chip.
    chip_threads = 256,
    /// Bytes in a vector.
    vector_bytes = 16,
    /// Elements in a vector that runs along a kept axis. Each has a state of its own to merge.
    column_vector = 4,
    /// The most bytes of input that a thread of a reduction loads at once.
    tile_bytes = 64,
    /// The same for columns.
    column_tile_bytes = 64,
    /// The most elements that a thread of a reduction loads at once from a row that has no wide vectors.
    narrow_elements = 16,
    /// The most elements in the other tiles: those of ragged vectors, of normalisations and of costly columns.
    tile_elements = 16,
    /// The same for a normalisation's rows of single elements, unless more would keep them on chip.
    single_elements = 16,
    /// The longest row that one thread reads as one run, if it is not made of whole vectors.
    run_elements = 32,
    /// Threads in a workgroup of such rows.
    run_threads = 128,
    /// The bytes of shared memory that a workgroup's states merge through, in several rounds if need be.
    exchange_bytes = 8192,
    /// The bytes of it that a thread's short row goes through at once. On an H200, RMSNormalization of float16 rows of
    /// 31 is at 49% of the limit with 128, 79% with 64 and 97% with 32; rows of 20 and 21 lose a little below 40.
    stage_bytes = 48,
    /// The same for a thread's vectors that are realigned. Softmax of float16 rows of 12,489: 46% with 64, 68% with 32.
    realign_bytes = 32,
    /// 1 has some passes read aligned vectors in runs too.
    gathers = 0,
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
    /// The tiles that a lane of ragged rows, or of a mean and a variance, folds before more lanes are added.
    heavy_row_tiles = 1,
    /// The same for scattered rows.
    scattered_tiles = 4,
    /// The same for rows of packed channels, where a lane has four states to merge.
    pack_tiles = 8,
    /// The least bytes that neighbouring lanes of columns read together.
    column_segment = 256,
    /// The same where a narrower strip lets a normalisation stay on chip.
    chip_segment = 64,
    /// A reduced run of fewer bytes than this, with a kept axis outside it, is interleaved.
    short_run = 256,
    /// The vectors that a lane of columns folds before more lanes are added.
    column_steps = 16,
    /// A reduction of at most this many tiles is one chunk.
    whole_tiles = 1,
    /// The least bytes that a thread reads of a chunk. A mean and a variance get twice as many.
    least_chunk_bytes = 64,
    /// The bytes that a thread reads of a chunk, as long as there are not too many chunks.
    chunk_bytes = 256,
    /// The workgroups that one batch item is split into, if it has that many tiles.
    item_groups = 128,
    /// The device's multiprocessors, or 0 if they are not known.
    multiprocessors = 0,
    /// For each of them, the most workgroups of one batch item: of rows in wide vectors,
    row_groups = 4,
    /// of those with an index, which take more registers (on the H100, ArgMax of float16 is at 80% with 4, 91% with 3),
    index_groups = 3,
    /// of columns in wide vectors,
    column_groups = 3,
    /// and of normalisations and narrow loads.
    narrow_groups = 16,
    /// The most chunks that each lane of a reduction merges. More of them get a pass with more lanes.
    lane_chunks = 4,
    /// Up to this many workgroups leave the merge to the last that finishes, with no second dispatch. Vulkan 1.1 does
    /// not promise that it sees the others' writes, and on MoltenVK it may not.
    merging_groups = 0,
    /// Up to this many workgroups of a normalisation each merge the chunks for themselves, rather than wait for a pass.
    reader_groups = 1024,
    /// The most threads that merge the partial states of one result.
    merge_threads = 256,
    /// The workgroups that keep the device busy.
    busy_groups = 256,
    /// The fewest that take all the chunks of columns or of an exact operator, rather than pay for a merge pass.
    least_groups = 192,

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
    /// Measured on an H100 and an H200. The figures are shares of the limit, with the default and then with this
    /// value, on the H200 unless they say otherwise.
    pub const NVIDIA: Self = Self {
        // softmax_vocab: 72% when it is read twice, 99% on chip.
        chip_threads: 1024,
        // rmsnorm_4096: 95%, 100%. layernorm_one_sentence: 59%, 64%.
        row_threads: 128,
        // AverageInvStdDev of float16 [910, 41777] over axis 1: 66%, 75%.
        moment_threads: 128,
        // On the H100, LayerNormalization of float16 rows of 37,680: 71%, 81%.
        reread_threads: 512,
        // logsumexp_vocab: 77%, 84%.
        tile_bytes: 128,
        // mean_token_pooling: 65%, 91%.
        column_tile_bytes: 256,
        // mean_nhwc_pooling: 74%, 88%.
        gathers: 1,
        // sum_rows_odd: 53%, 92%.
        narrow_elements: 64,
        // layernorm_4096_half: 72%, 89%.
        tile_elements: 32,
        // max_rows_of_17 is at 91% as one run and 67% otherwise. mean_nchw_7x7 is at 81% as one run and 83% ragged.
        run_elements: 40,
        // On the H100, rows of 17 single elements: 72% with one slot a thread, 79% with this, 75% with twice as much.
        slot_bytes: 64,
        // LogSumExp of bfloat16 [3625, 15810] over axis 1: 58% with 2, 67% with 4.
        heavy_row_tiles: 4,
        // ArgMin of bfloat16 [16089, 301, 20] over axis 1 is at 76% with 256, but mean_token_pooling falls from 93% to 81%.
        column_steps: 64,
        // L1 of float16 [2456, 2635, 11] over axis 1: 27%, 62%. logsumexp_vocab: 85%, 91%.
        whole_tiles: 12,
        // LayerNormalization of bfloat16 [767, 142210]: 32%, 46%. Twice as much slows softmax_one_token_vocab by 16%.
        least_chunk_bytes: 128,
        // sum_alternating: 82%, 91%. sum_columns: 79%, 90%. The driver's own count replaces it.
        multiprocessors: 132,
        // These two: sum_all_4m 40%, 46%; argmax_all 90%, 92%.
        lane_chunks: 8,
        merging_groups: 1056,
        // On the H100, sum_all_4m and the long rows are within 1% at 256.
        merge_threads: 1024,
        // 132 multiprocessors of 8 workgroups, twice over. groupnorm_decoder falls from 62% to 13% unsplit.
        busy_groups: 2048,
        ..Self::DEFAULT
    };

    /// NVIDIA's, for a device with this many multiprocessors.
    pub fn nvidia(multiprocessors: u32) -> Self {
        Self { multiprocessors, ..Self::NVIDIA }
    }

    /// With the named fields set.
    pub fn with(mut self, settings: &str) -> Result<Self> {
        settings::apply(settings, &mut self.fields())?;
        let sizes = [
            self.threads,
            self.row_threads,
            self.moment_threads,
            self.reread_threads,
            self.chip_threads,
            self.merge_threads,
            self.run_threads,
        ];
        let fault = if sizes.iter().any(|&threads| !threads.is_power_of_two() || threads < 32) {
            "a count of threads is a power of two, at least 32"
        } else if !(1..=16).contains(&self.vector_bytes) || !self.vector_bytes.is_power_of_two() {
            "vector_bytes is 1, 2, 4, 8 or 16"
        } else if ![1, 2, 4, 8].contains(&self.column_vector) {
            "column_vector is 1, 2, 4 or 8"
        } else if self.steps > 64
            || [self.tile_elements, self.narrow_elements, self.single_elements, self.run_elements]
                .iter()
                .any(|&elements| elements > 64)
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
