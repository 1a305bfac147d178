//! The Vulkan planner's thresholds, as data, each with its evidence. `vkreduce bench --force` sets any of them by name.
//!
//! A figure is a share of the memory limit. Names such as `sum_rows_odd` are the benchmark's workloads.

use vkreduce_api::{Error, Operator, Result};
use vkreduce_program::Profile;

use super::problem::Problem;
use crate::settings::{self, settings};

settings! {
    /// Thresholds, and choices that tests and sweeps can force. The defaults are for devices that nobody measured.
    struct Tuning {
        // Workgroups.

        /// Invocations in a workgroup.
        workgroup = 256,
        /// The same for whole rows of a normalisation or of a mean and a variance.
        row_workgroup = 256,
        /// The same where it loops over tiles for a mean and a variance, whose state takes many registers.
        moment_workgroup = 256,
        /// The same for a row that one workgroup reads twice. Fewer, larger workgroups find more of it in the cache.
        reread_workgroup = 256,
        /// The same for rows that are one run each.
        run_workgroup = 128,
        /// The same for an exact operator on an input of up to `few_elements`. On the H100, argmax_one_token_vocab takes
        /// 4.7 us with 256 and 4.3 with 128.
        small_workgroup = 128,
        /// See `small_workgroup`.
        few_elements = 0,
        /// Invocations in a workgroup for a reduction's rows of one tile, if the usual size would leave multiprocessors idle.
        /// On the H100, mean_one_image takes 2.8 us with 256 and 2.6 with 64.
        small_batch_workgroup = 64,
        /// The most invocations that are spent on keeping a normalisation on chip.
        chip_workgroup = 256,
        /// The same for a two-byte row that is ragged, or has a mean, a variance and a scale for each element.
        crowded_chip_workgroup = 256,
        /// The same for a row of single elements with a scale or a bias for each. On the H100, LayerNormalization of float32
        /// rows of 9,001: 54% with 1024, 70% with 256.
        single_affine_chip_workgroup = 256,
        /// The most invocations that merge the partials of one result.
        merge_workgroup = 256,

        // Vectors.

        /// Bytes in a vector.
        vector_bytes = 16,
        /// Components in a vector that runs along a kept axis. Each has a state of its own to merge.
        column_vector = 4,
        /// Shorter columns get no ragged vectors: they have so many results that storing those singly costs too much.
        least_ragged_column = 8,
        /// Four-byte elements gain from ragged vectors only where those are aligned, as they are in a batch of one long
        /// row. This is the least length that gets them.
        least_ragged_words = 1 << 20,
        /// Columns up to this long spend their time on storing indices, of which two make the widest store, and get
        /// pairs. On the H100, ArgMax down float32 columns of 2: 83% in vectors of four, 93% in pairs.
        index_column = 4,
        /// Columns from this length on spend it on merging states, and get pairs where a state is dear. On the H100,
        /// AverageInvStdDev of two-byte columns gains up to 13 points, and Softmax of [6990, 300, 24] over axis 1
        /// gains 16.
        merging_column = 64,

        // Runs.

        /// The longest row that one lane reads as one run, if it is not made of whole vectors.
        run_elements = 32,
        /// How far such a row of a two-byte normalisation may pass `tile_elements`, in percent, if no scale or bias takes
        /// registers. On the H100, LogSoftmax of float16 rows of 38: 71% ragged, 96% as one run.
        long_run_percent = 125,
        /// 1 reads aligned vectors in runs too, in the cases below. NVIDIA's compiler saves registers by waiting for a
        /// few loads at a time, but it has those of runs all in flight.
        aligned_runs = 0,
        /// With that: from this many segments a team. On the H100, Average of float16 [1080, 2, 25770] over axis 1:
        /// 77%, 94%.
        aligned_run_segments = 4,
        /// With that: from this many single words in the only tile of a row. sum_rows_odd: 94%, 98%.
        aligned_run_steps = 32,

        // Tiles.

        /// The most bytes of input that a lane of a reduction loads at once.
        tile_bytes = 64,
        /// The same for columns.
        column_tile_bytes = 64,
        /// The most elements of that, unless the operator has registers to spare. On the H100, twice as many take
        /// LogSumExp of float16 rows from 84% to 66%, and Min over scattered axes from 87% to 72%.
        crowded_elements = 32,
        /// The most elements that a lane of a reduction loads at once from a row that has no wide vectors.
        narrow_elements = 16,
        /// The most elements in the other tiles: those of ragged vectors, of normalisations and of costly columns.
        tile_elements = 16,
        /// The same for a mean and a variance of a ragged row, where each tile ends in a dear merge.
        ragged_moment_elements = 16,
        /// From half this length up to it, a normalisation's row of four-byte elements gets tiles of half of
        /// `tile_elements`. On the H100, layernorm_one_sentence takes 3.4 us without that and 3.1 with it, and large batches are as fast.
        short_row = 0,
        /// So does a two-byte row of this length, if it needs no mean and variance. On the H100, rmsnorm_one_token takes 2.9 us
        /// without that and 2.8 with it, and large batches are as fast.
        short_half_row = 0,
        /// The most elements in a tile of a normalisation's rows of single elements, unless more would keep them on chip.
        single_elements = 16,
        /// How large, in percent, the tile of an odd two-byte row may grow to keep a normalisation in a workgroup of the
        /// usual size. On the H100, Softmax of float16 rows of 9,094: 82%, 98%.
        odd_row_tile_percent = 150,
        /// How large it may grow to hold a whole column, which then has no states to merge. On the H100,
        /// AverageInvStdDev of bfloat16 columns of 9: 64%, 93%.
        whole_column_tile_percent = 150,
        /// A team takes more segments until each lane loads this many bytes at once.
        lane_bytes = 32,
        /// The most results that a lane then works on. Sixteen took 114 registers.
        lane_results = 8,
        /// The same for columns.
        column_results = 8,

        // Lanes. A burst is what neighbouring invocations read or write together, in bytes.

        /// The least burst of a row.
        row_burst = 32,
        /// The same for a normalisation, which also writes it.
        store_burst = 64,
        /// The least burst that a normalisation writes, whatever that costs in merges. Dear merges get half.
        least_store_burst = 32,
        /// The least burst of columns.
        column_burst = 256,
        /// The same for whole vectors of four two-byte elements, and for a normalisation that is read twice. On the H100 they
        /// gain up to 7 points from it.
        half_column_burst = 512,
        /// The same where a narrower strip of columns lets a normalisation stay on chip.
        chip_burst = 64,
        /// A reduced stretch of fewer bytes than this, with a kept axis outside it, is interleaved.
        interleaved_burst = 256,
        /// A row gets fewer lanes than its burst asks for if each would have fewer elements than this.
        lane_elements = 8,
        /// The tiles that a lane of ragged rows, or of a mean and a variance, folds before more lanes are added.
        heavy_row_tiles = 1,
        /// Up to this many lanes, they are added after half as many tiles, since fewer read too little together.
        few_lanes = 32,
        /// The tiles that a lane of scattered rows folds before more lanes are added.
        scattered_tiles = 4,
        /// The same for rows of packed channels, where a lane has four states to merge.
        pack_tiles = 8,
        /// The steps that a lane of columns folds before more lanes are added.
        column_steps = 16,
        /// Up to this many vectors of columns side by side are read as rows with a stride, if they are no power of two,
        uneven_pitch = 0,
        /// and have up to this many steps.
        uneven_column_steps = 1 << 16,

        // Shared memory.

        /// The bytes of it that a workgroup's states merge through, in several turns if need be.
        exchange_bytes = 8192,
        /// From this many steps in a tile, a row with one lane shares the pipeline of those with several.
        shared_pipeline_steps = 8,
        /// The bytes of it that a lane's short row goes through at once. On an H200, RMSNormalization of float16 rows of
        /// 31 is at 49% with 128, 79% with 64 and 97% with 32; rows of 20 and 21 lose a little below 40.
        regroup_bytes = 48,
        /// The same for vectors that are realigned. Softmax of float16 rows of 12,489: 46% with 64, 68% with 32.
        realign_bytes = 32,
        /// Fewer lanes than this take all the room that there is instead: each turn has two ends, which take them long.
        realign_lanes = 32,

        // Chunks.

        /// A reduction of at most this many tiles a lane is one chunk.
        whole_tiles = 1,
        /// The least bytes that a lane reads of a chunk. A mean and a variance get twice as many.
        least_chunk_bytes = 64,
        /// The bytes that a lane reads of a chunk, as long as there are not too many chunks.
        chunk_bytes = 256,
        /// Chunks of a row that lie a multiple of this many bytes apart are slow, as if they queued for the same channels of
        /// memory. They get a tile more. 0 if no such distance is known.
        colliding_bytes = 0,
        /// The workgroups that one batch item is split into, if it has that many tiles.
        item_workgroups = 128,
        /// The most tiles that a lane has of a sequence's chunk.
        sequence_tiles = 2,
        /// The device's multiprocessors, or 0 if they are not known.
        multiprocessors = 0,
        /// For each of them, the most workgroups of one batch item: of rows in wide vectors,
        row_workgroups = 4,
        /// of those with an index, which take more registers (on the H100, ArgMax of float16: 80% with 4, 91% with 3),
        index_workgroups = 3,
        /// of those whose elements have four bytes (argmax_all: 93% with 3, 96% with 2),
        word_index_workgroups = 2,
        /// of columns in wide vectors,
        column_workgroups = 3,
        /// of two-byte elements in narrow loads, which gain a point or two from fewer partials,
        narrow_half_workgroups = 4,
        /// and of normalisations and other narrow loads.
        narrow_workgroups = 16,

        // Passes.

        /// The most chunks that each lane of a reduction merges. More of them get a pass with more lanes.
        lane_chunks = 4,
        /// Up to this many workgroups leave the merge to the last that finishes, with no second dispatch. Vulkan 1.1
        /// does not promise that it sees the others' writes, and on MoltenVK it may not.
        merging_workgroups = 0,
        /// Up to this many workgroups of rows do so through the board. On the H100 that takes ArgMax of float16
        /// [169, 237994] from 37.3 us to 35.1, and argmax_one_token_vocab from 5.2 us to 4.7.
        gathering_workgroups = 0,
        /// Up to this many chunks of a normalisation's row wait for each other, so that the row is read once. The device must
        /// be known to run as many workgroups at once, or else they would mostly wait in vain.
        waiting_workgroups = 0,
        /// How often a workgroup looks for another's partial before it gives up.
        polls = 200,
        /// The most bytes of a waiting chunk that a lane keeps in registers. Memory is only busy if most of the registers hold
        /// input: on the H100, instancenorm_style is at 73% with 256 and 85% with 384.
        resident_bytes = 0,
        /// The same for two-byte elements. With 384, LogSoftmax takes so many registers that it falls from 77% to 62%.
        resident_half_bytes = 0,
        /// These two again, beside a scale or a bias for each element. On the H100, RMSNormalization of float16 rows of
        /// 600,000: 74% with 352, 83% with 160.
        resident_affine_bytes = 0,
        /// See `resident_affine_bytes`.
        resident_affine_half_bytes = 0,
        /// Chunks that are not resident wait only if their row has up to this many bytes. A longer one is faster in two
        /// reads: on the H100, LayerNormalization of float32 rows of 2 million is at 45% in one and 57% in two.
        waiting_row_bytes = 4 << 20,
        /// How far ahead, in bytes, a waiting chunk brings another into the cache. 0 turns that off.
        ahead_bytes = 0,
        /// The chunks that such a row has before they grow.
        resident_chunks = 32,
        /// The tiles that they grow from. On the H100, softmax_one_token_vocab takes 5.8 us with 2, 6.1 with 3 and 7.3 with 6,
        /// but a large batch of its rows gains about 8 points from 6.
        least_resident_tiles = 2,
        /// The same for two-byte elements. logsoftmax_large_vocab: 78% with 4, 80% with 6.
        least_resident_half_tiles = 6,
        /// Up to this many workgroups of a normalisation each merge the chunks themselves, rather than wait for a pass.
        reader_workgroups = 1024,
        /// The workgroups that keep the device busy.
        busy_workgroups = 256,
        /// The fewest that take all the chunks of columns or of an exact operator, rather than pay for a merge pass.
        least_workgroups = 192,
        /// With up to this many segments latency is all that counts, and a scale and a bias are asked for early.
        few_segments = 256,
        /// A scale or a bias of up to this many bytes stays in the cache while a row streams past it.
        cached_affine_bytes = 1 << 20,

        // Forced choices. 0 leaves each to the planner.

        /// Lanes in a team.
        lanes = 0,
        /// Neighbouring invocations that are in different teams.
        across = 0,
        /// Steps in a tile.
        tile_steps = 0,
        /// Segments that a team has.
        segments = 0,
        /// Tiles that a lane has of a chunk.
        chunk_tiles = 0,
        /// 1 gives each chunk its own workgroup.
        split_chunks = 0,
        /// 1 gives one workgroup all the chunks, where it can.
        join_chunks = 0,
        /// 1 loops over tiles even where there is only one.
        always_loops = 0,
        /// Bytes in a binding.
        binding_bytes = 0,
    }
}

/// More elements than this spill from an invocation's registers.
pub(super) const MOST_TILE_ELEMENTS: u64 = 64;

impl Tuning {
    /// Measured on an H100 and an H200. The figures are with the default and then with this value, on the H200 unless
    /// they say otherwise.
    const NVIDIA: Self = Self {
        // softmax_vocab: 72% when it is read twice, 99% on chip.
        chip_workgroup: 1024,
        // On the H100, LayerNormalization of bfloat16 rows of 22,032: 61% with 1024, 77% with 512. Softmax of float16
        // rows of 22,001: 69%, 79%.
        crowded_chip_workgroup: 512,
        // rmsnorm_4096: 95%, 100%. layernorm_one_sentence: 59%, 64%.
        row_workgroup: 128,
        // AverageInvStdDev of float16 [910, 41777] over axis 1: 66%, 75%.
        moment_workgroup: 128,
        // On the H100, LayerNormalization of float16 rows of 37,680: 71%, 81%.
        reread_workgroup: 512,
        // On the H100, sum_all_4m and the long rows are within 1% at 256.
        merge_workgroup: 1024,
        few_elements: 1 << 19,
        // max_rows_of_17 is at 91% as one run and 67% otherwise. mean_nchw_7x7 is at 81% as one run and 83% ragged.
        run_elements: 40,
        // mean_nhwc_pooling: 74%, 88%.
        aligned_runs: 1,
        // logsumexp_vocab: 77%, 84%.
        tile_bytes: 128,
        // mean_token_pooling: 65%, 91%.
        column_tile_bytes: 256,
        // On the H100, sum_rows_odd is as fast with 64, and rows of scattered single elements lose up to 22 points.
        narrow_elements: 32,
        // layernorm_4096_half: 72%, 89%.
        tile_elements: 32,
        // On the H100, AverageInvStdDev of 54 million float16 elements: 80%, 86%.
        ragged_moment_elements: 64,
        short_row: 512,
        short_half_row: 4096,
        // On the H100, columns that this makes whole gain 2 to 11 points.
        whole_column_tile_percent: 200,
        // On the H100, rows of 17 single elements: 72% with one segment a team, 79% with this, 75% with twice as much.
        lane_bytes: 64,
        // On the H100, short columns gain 2 points on average, and up to 15.
        column_results: 4,
        // LogSumExp of bfloat16 [3625, 15810] over axis 1: 58% with 2, 67% with 4.
        heavy_row_tiles: 4,
        // ArgMin of bfloat16 [16089, 301, 20] over axis 1 is at 76% with 256, but mean_token_pooling falls from 93% to 81%.
        column_steps: 64,
        // On the H100, such columns gain 5 points on average, and up to 24. With 31, the wider ones lose.
        uneven_pitch: 15,
        // L1 of float16 [2456, 2635, 11] over axis 1: 27%, 62%. logsumexp_vocab: 85%, 91%.
        whole_tiles: 12,
        // LayerNormalization of bfloat16 [767, 142210]: 32%, 46%. Twice as much slows softmax_one_token_vocab by 16%.
        least_chunk_bytes: 128,
        // On the H100, whole reductions of 160 to 170 MB: about 82%, 90%.
        colliding_bytes: 320 << 10,
        // These two: sum_all_4m 40%, 46%; argmax_all 90%, 92%.
        lane_chunks: 8,
        merging_workgroups: 1056,
        // On the H100, sentences_even: 66%, 78%.
        sequence_tiles: 8,
        gathering_workgroups: 8192,
        resident_bytes: 384,
        resident_half_bytes: 352,
        resident_affine_bytes: 256,
        resident_affine_half_bytes: 160,
        // On the H100: logsoftmax_large_vocab 80%, 87%; instancenorm_style 86%, 90%. From 18 MB on, the cache loses it again.
        ahead_bytes: 10_000_000,
        // 132 multiprocessors of 8 workgroups, twice over. groupnorm_decoder falls from 62% to 13% unsplit.
        busy_workgroups: 2048,
        ..Self::DEFAULT
    };

    /// The tuning for a kind of device.
    pub fn of(profile: Profile) -> Self {
        match profile {
            Profile::Unmeasured => Self::DEFAULT,
            // Knowing them: sum_alternating 82%, 91%; sum_columns 79%, 90%.
            Profile::Nvidia { multiprocessors } => {
                let multiprocessors = multiprocessors.into();
                // Each holds at least one workgroup, however many registers that takes.
                Self { multiprocessors, waiting_workgroups: multiprocessors, ..Self::NVIDIA }
            }
        }
    }

    /// The same, but with one pipeline for every length if the problem is a few sums of integers, as those of a decoder's
    /// mask are. They are exact, so their order is free.
    pub fn for_any_length(self, problem: &Problem) -> Self {
        const MOST_RESULTS: u64 = 256;
        const MOST_LENGTH: u64 = 1 << 17;
        let (input, results) = (problem.input(), problem.output().elements());
        let is_a_count = problem.operator == Operator::Sum && !input.dtype.is_float();
        if !is_a_count || results > MOST_RESULTS || input.elements() > results * MOST_LENGTH {
            return self;
        }
        Self {
            vector_bytes: 1,
            run_elements: 0,
            aligned_runs: 0,
            lanes: 256,
            tile_steps: 16,
            chunk_tiles: 64,
            always_loops: 1,
            ..self
        }
    }

    /// With the fields set that `forced` names, as in "lanes=32,tile_steps=4".
    pub fn with(mut self, forced: &str) -> Result<Self> {
        if forced.is_empty() {
            return Ok(self);
        }
        settings::apply(forced, &mut self.settings())?;
        let workgroups = [
            self.workgroup,
            self.row_workgroup,
            self.moment_workgroup,
            self.reread_workgroup,
            self.run_workgroup,
            self.small_workgroup,
            self.small_batch_workgroup,
            self.chip_workgroup,
            self.crowded_chip_workgroup,
            self.single_affine_chip_workgroup,
            self.merge_workgroup,
        ];
        let tiles = [
            self.tile_steps,
            self.tile_elements,
            self.narrow_elements,
            self.ragged_moment_elements,
            self.single_elements,
            self.run_elements,
        ];
        let fault = if workgroups.iter().any(|&size| !size.is_power_of_two() || size < 32) {
            "the size of a workgroup is a power of two, at least 32"
        } else if ![1, 2, 4, 8, 16].contains(&self.vector_bytes) {
            "vector_bytes is 1, 2, 4, 8 or 16"
        } else if ![1, 2, 4, 8].contains(&self.column_vector) {
            "column_vector is 1, 2, 4 or 8"
        } else if tiles.iter().any(|&size| size > MOST_TILE_ELEMENTS) || self.tile_bytes > 256 {
            "a tile has at most 64 steps or elements, and 256 bytes"
        } else if ![0, 1, 2, 4, 8].contains(&self.segments) {
            "a team has 1, 2, 4 or 8 segments"
        } else if (1..4096).contains(&self.binding_bytes) {
            "a binding has at least 4096 bytes"
        } else {
            return Ok(self);
        };
        Err(Error::invalid(format!("cannot force `{forced}`: {fault}")))
    }
}
