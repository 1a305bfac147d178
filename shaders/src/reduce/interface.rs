//! What the planner and the shaders of the reduce family must agree on. docs/architecture.md has the vocabulary.

use vkreduce_api::Operator;

use super::format::{self, Format};
use crate::declare::{Interface, choices, constants, numbers, push_constants};
use crate::expression::{self, Formula};

choices! {
    /// Something that has an offset at each position. A tensor's buffer has its operand's number as its binding.
    enum Operand {
        /// What is reduced.
        Input,
        /// The results.
        Output,
        /// Weights or a residual.
        Extra,
        /// A factor.
        Scale,
        /// What is added last.
        Bias,
        /// Input + residual.
        Sum,
        /// A normalisation's mean.
        Mean,
        /// The inverse standard deviation, the value at an index, or MinMax's maximum.
        Second,
        /// What is left out.
        Mask,
        /// Lengths or offsets.
        Bounds,
        /// No tensor: its offset is the index along the packed or the ragged axis.
        Coordinate,
    }
}

/// How many operands there are.
pub const OPERANDS: usize = Operand::ALL.len();

numbers! {
    fn other_bindings {
        /// The binding of the partials, in scratch.
        PARTIALS = 11;
        /// The binding of the board. Without [`Constants::uses_board`], it only counts the finished chunks of each strip.
        BOARD = 12;
        /// The binding of the uniform buffer that continues [`Push::table`].
        TABLE_REST = 13;
        /// The binding of an input that is an image.
        INPUT_TEXELS = 14;
        /// The binding of an output that is an image.
        OUTPUT_TEXELS = 15;
        /// The binding of the word that is set where offsets decrease.
        REPORT = 16;
    }
}

/// The words of the table that fit in push constants.
pub const PUSHED_TABLE_WORDS: usize = 13;

choices! {
    /// What a workgroup reduces.
    enum Source {
        /// The whole reduction is one tile for each lane, which stays in registers.
        Tile,
        /// One chunk, tile by tile.
        Chunk,
        /// Every chunk in turn, merged in the order that `Partials` would use.
        AllChunks,
        /// The partials of every chunk.
        Partials,
        /// The first partial, into which a dispatch before it has merged the others.
        MergedPartials,
    }
}

choices! {
    /// What a workgroup writes.
    enum Sink {
        /// Results, or normalised elements.
        Results,
        /// Each result's state, to the output, for the host to merge.
        States,
        /// Partials, to scratch.
        Partials,
    }
}

choices! {
    /// Which of the reduced axes' steps a team has.
    enum Stretch {
        /// All.
        Whole,
        /// Those up to its length.
        Length,
        /// Those of its sequence, unless that is as long as a chunk.
        ShortSequence,
        /// Those of a sequence that is so long. The workgroup finds it by its own place along the axis.
        LongSequence,
    }
}

choices! {
    /// How a normalisation's tile reaches memory.
    enum StorePath {
        /// Each lane stores its own vectors.
        Direct,
        /// The workgroup's short rows lie together, and meet in shared memory.
        Regrouped,
        /// The vectors are not aligned in the output, and go through shared memory to be cut anew.
        Realigned,
    }
}

constants! {
    /// The specialization constants of a pipeline.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// Components in a vector.
        vector: u32,
        /// Steps in a tile.
        tile_steps: u32,
        /// With [`Source::Tile`]: how many of those exist in every lane.
        full_steps: u32,
        /// Segments that a team has.
        segments: u32,
        /// Kept axes.
        kept_rank: u32,
        /// Reduced axes.
        reduced_rank: u32,

        /// What a workgroup reduces.
        source: Source,
        /// What it writes.
        sink: Sink,
        /// Which steps a team has.
        stretch: Stretch,
        /// With [`Source::Chunk`]: the last workgroup to finish a chunk goes on as [`Source::Partials`] would.
        last_merges: bool,
        /// In scratch, the partials of neighbouring segments lie together, not those of one segment.
        segments_adjoin: bool,
        /// With [`Source::Chunk`]: the workgroups post their partials on the board. Unless the last merges, each does.
        uses_board: bool,
        /// With that: how often a workgroup looks for a partial before it computes that itself.
        polls: u32,
        /// With that: the words of a state up to the last that is in use.
        note_words: u32,
        /// With [`Source::Chunk`]: the first tiles of a normalisation's chunk, which stay in registers for its results.
        resident_tiles: u32,
        /// While such a chunk waits, it brings the one that is so many further on into the cache.
        chunks_ahead: u32,
        /// The loads that each lane spends on that, or 0.
        ahead_loads: u32,

        /// A vector runs along a kept axis, not a reduced one.
        vector_is_kept: bool,
        /// A vector may run past the end of its axis, whose index [`Operand::Coordinate`] gives.
        ragged: bool,
        /// What lies past the end of a ragged axis is not padding, and may be neither written nor used.
        overhangs: bool,
        /// Invocations alternate between teams and lanes twice.
        interleaved: bool,
        /// A lane's steps differ only along the outermost reduced axis, and so lie evenly apart.
        even_steps: bool,
        /// The scale and the bias are asked for before the reduction, where latency is all that counts.
        prefetch_affine: bool,

        /// [`Push::scale`] is in use.
        scaled: bool,
        /// The result is combined with what the output holds.
        update: bool,
        /// The last of equal elements wins.
        select_last: bool,
        /// A row of a softmax that has nothing in it gives zeros.
        zero_empty_rows: bool,
        /// LpNormalization has p = 1.
        first_power: bool,
        /// Indices need more than 32 bits.
        long_index: bool,
        /// Squares and products of the elements can leave the accumulator's range, as those of float16 cannot.
        wide_range: bool,
        /// A softmax's scale or mask can carry an element out of the accumulator's range.
        wide_logits: bool,
        /// Every tensor that is written has two-byte elements.
        narrow_results: bool,
        /// [`Operand::Extra`] is the operand of `on_loads`, and nothing else.
        loads_read_extra: bool,
        /// [`Operand::Bias`] is the operand of `on_results`, and nothing else.
        results_read_bias: bool,

        /// The device's own float16 conversions will do.
        native_half: bool,
        /// The kernel takes exponentials, and the device's `exp2` may make a number of a NaN.
        exp2_drops_nan: bool,
        /// Two bytes can be loaded and stored alone.
        storage_16bit: bool,
        /// The input is a sampled image.
        input_image: bool,
        /// The output is a storage image.
        output_image: bool,

        /// The subgroup size if lanes merge by shuffles first, or 0.
        subgroup_size: u32,
        /// How many of a lane's states go through shared memory at once; 0 if none need to.
        exchange_states: u32,
        /// The invocations that put them there, at most.
        exchange_cells: u32,
        /// The words of a state up to the last that is in use.
        exchange_words: u32,

        /// How a normalisation's tile reaches memory.
        store_path: StorePath,
        /// The turns that it takes to go through shared memory; at least 1.
        store_turns: u32,

        /// Elements in a run, which is a vector or a whole tile; at least 1.
        run_elements: u32,
        /// Words that cover a run at any alignment; 0 if the input is not read in runs.
        run_words: u32,
        /// Words in each piece of a cover: 1, 2 or 4.
        run_piece_words: u32,

        /// For each [`Operand`].
        formats: [Format; OPERANDS],

        /// What is made of each element of the input, before anything else is done with it.
        on_loads: Formula,
        /// What is made of each result, last of all.
        on_results: Formula,
    }
}

push_constants! {
    /// The push constants of a dispatch. Pairs of words have the low one first.
    struct Push {
        /// Elements in one whole reduction.
        count: [u32; 2],
        /// The index of this dispatch's first reduced element.
        first_index: [u32; 2],
        /// Whichever of the two the operator takes, in the accumulator's type.
        epsilon_or_p: [u32; 2],
        /// The constant scale, in the accumulator's type.
        scale: [u32; 2],
        /// Segments in this dispatch.
        segments: u32,
        /// Steps in this dispatch.
        steps: u32,
        /// Steps in a chunk.
        chunk_steps: u32,
        /// Nonzero if the grid's x counts chunks and its y segments, not the reverse.
        chunks_first: u32,
        /// Teams in a workgroup.
        teams: u32,
        /// The base of the lowest digit of an invocation's number. This and the next three are small divisors.
        inner_teams: u32,
        /// That of the second digit.
        inner_lanes: u32,
        /// With [`Constants::interleaved`]: that of the third.
        outer_teams: u32,
        /// With [`Constants::interleaved`]: that of the fourth.
        outer_lanes: u32,
        /// Partials that each segment has.
        partials: u32,
        /// The partial that this dispatch's first chunk becomes.
        first_partial: u32,
        /// Divisors and strides, as `memory/address.glsl` reads them.
        table: [u32; PUSHED_TABLE_WORDS],
    }
}

/// For the build.
pub fn interface() -> Interface {
    let (tensors, coordinate): (Vec<_>, Vec<_>) =
        Operand::defines("").partition(|(_, number)| *number != Operand::Coordinate as u32);
    let numbers = (coordinate.into_iter().chain(format::defines()))
        .chain(expression::language())
        .chain(Source::defines("FROM"))
        .chain(Sink::defines("TO"))
        .chain(Stretch::defines("STRETCH"))
        .chain(StorePath::defines("STORE"))
        .chain(Operator::ALL.iter().map(|&operator| (format!("OP_{operator}"), operator as u32)))
        .chain([("PUSHED_TABLE_WORDS".to_owned(), PUSHED_TABLE_WORDS as u32)]);
    Interface {
        folder: "reduce",
        constants: Constants::FIELDS,
        push: Push::FIELDS,
        bindings: [tensors, other_bindings()].concat(),
        numbers: numbers.collect(),
    }
}
