//! What the host and the shaders must agree on. The build turns these constants into defines, and checks
//! these structs against naga's reflection of `glsl/interface.glsl`.

use bytemuck::{Pod, Zeroable};

/// Declares a struct of 32-bit words, and lists its fields for the build to check.
macro_rules! words {
    ($(#[$meta:meta])* struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $name {
            /// Each field's name, offset and size.
            pub const FIELDS: &[(&str, usize, usize)] =
                &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),)*];
        }
    };
}

/// Declares constants that the shaders get as defines of the same names.
macro_rules! defines {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: u32 = $value;)*
        /// The constants above, by name.
        pub const DEFINES: &[(&str, u32)] = &[$((stringify!($name), $name),)*];
    };
}

defines! {
    /// Operand, and binding: what is reduced.
    INPUT = 0;
    /// Operand: the result.
    OUTPUT = 1;
    /// Operand: weights, a mask or a residual.
    EXTRA = 2;
    /// Operand: a factor.
    SCALE = 3;
    /// Operand: a bias.
    BIAS = 4;
    /// Operand: input + residual.
    SUM = 5;
    /// Operand: a normalisation's mean.
    MEAN = 6;
    /// Operand: the inverse standard deviation.
    INV_STD_DEV = 7;
    /// An operand without memory, whose offset is the index along the packed or the ragged axis.
    CHANNEL = 8;
    /// The binding of partial states.
    SCRATCH = 8;
    /// The binding of the uniform buffer that continues [`Push::table`].
    SPILL = 9;
    /// With LAST_MERGES: the binding that counts each group's finished chunks. It is all zeros between dispatches.
    ARRIVALS = 10;

    /// Format: the bits that hold the element type; 0 for an operand that is not there.
    TYPE_BITS = 0x1f;
    /// Format: the table has the operand's strides along the kept axes.
    ALONG_KEPT = 1 << 5;
    /// Format: the table has its strides along the reduced axes.
    ALONG_REDUCED = 1 << 6;
    /// Format: the table has its stride within a vector.
    STRIDED = 1 << 7;
    /// Format: a vector is contiguous and aligned. With neither this nor STRIDED, it is one element.
    WIDE = 1 << 8;
    /// Format: channels are packed by four, and the table has the stride of a pack.
    PACKED = 1 << 9;
    /// Format: an output with one channel, which three lanes of padding follow.
    LONE = 1 << 10;
    /// Format: an image with one channel, not four.
    ONE_CHANNEL = 1 << 11;
    /// Format: where the position of the operand's entry in the table starts.
    ENTRY_SHIFT = 16;

    /// Source: the whole reduction is one tile a thread, which stays in registers.
    FROM_TILE = 0;
    /// Source: one chunk, tile by tile.
    FROM_CHUNK = 1;
    /// Source: every chunk in turn, merged in the order that FROM_PARTIALS would use.
    FROM_ALL_CHUNKS = 2;
    /// Source: partial states in scratch.
    FROM_PARTIALS = 3;

    /// Option: write partial states to scratch, not results.
    TO_PARTIALS = 1;
    /// Option: a vector runs along a kept axis, not a reduced one.
    VECTOR_IS_KEPT = 1 << 1;
    /// Option: a vector may run past the end of its axis, whose index [`CHANNEL`] gives.
    RAGGED = 1 << 2;
    /// Option: threads interleave kept and reduced lanes twice.
    INTERLEAVED = 1 << 3;
    /// Option: FROM_PARTIALS finds one state, which a pass before it has merged.
    MERGED = 1 << 4;
    /// Option: [`Push::scale`] is in use.
    SCALED = 1 << 5;
    /// Option: combine the result with what the output holds.
    UPDATE = 1 << 6;
    /// Option: the last of equal elements wins.
    SELECT_LAST = 1 << 7;
    /// Option: LpNormalization with p = 1.
    FIRST_POWER = 1 << 8;
    /// Option: indices need more than 32 bits.
    LONG_INDEX = 1 << 9;
    /// Option: the device's float16 conversions round to nearest even and keep subnormals, and every NaN that its
    /// float32 arithmetic gives is 0x7fffffff.
    NATIVE_HALF = 1 << 10;
    /// Option: squares and products of the elements can leave the accumulator's range, as those of float16 cannot.
    WIDE_RANGE = 1 << 11;
    /// Option: the output gets each result's partial state, for the host to merge.
    TO_STATES = 1 << 12;
    /// Option: with FROM_CHUNK, the last workgroup to finish a chunk goes on as FROM_PARTIALS would.
    LAST_MERGES = 1 << 13;
    /// Option: a workgroup's outputs lie together, and go through shared memory.
    STAGED = 1 << 14;
    /// Option: the output's vectors are not aligned, and go through shared memory to be cut anew.
    REALIGNED = 1 << 15;
    /// Option: what lies past the end of a RAGGED axis is not padding, and may be neither written nor used.
    OVERHANGS = 1 << 16;
    /// Option: there are so few slots that latency is all that counts.
    FEW_SLOTS = 1 << 17;
    /// Option: every tensor that is written has two-byte elements.
    NARROW_RESULTS = 1 << 18;
    /// Option: a lane's steps differ only along the outermost reduced axis, and so lie evenly apart.
    EVEN_STEPS = 1 << 19;
    /// Option: storage buffers are reached by [`Addresses`], not by descriptors.
    ADDRESSED = 1 << 20;
    /// Option: in scratch, the partial states of neighbouring slots lie together, not those of one slot.
    SLOTS_ADJOIN = 1 << 21;

    /// The words of the table that fit in push constants.
    PUSH_WORDS = 13;
    /// The words of the table in the uniform buffer.
    SPILL_WORDS = 256;
}

/// How many operands there are, [`CHANNEL`] among them.
pub const OPERANDS: usize = 9;

words! {
    /// The push constants of a dispatch. A *slot* is one kept position and a *step* one reduced position, both
    /// counted in vectors along the axis that vectors follow.
    struct Push {
        /// Elements in one whole reduction, low word first.
        count: [u32; 2],
        /// The index of this dispatch's first reduced element.
        start: [u32; 2],
        /// Epsilon or p, in the accumulator's type.
        constant: [u32; 2],
        /// The constant scale, in the accumulator's type.
        scale: [u32; 2],
        /// Slots in this dispatch.
        slots: u32,
        /// Steps in this dispatch.
        steps: u32,
        /// Steps in a chunk.
        chunk_steps: u32,
        /// Nonzero if the grid's x counts chunks and its y slots, not the reverse.
        chunks_first: u32,
        /// Threads that have different slots.
        kept_lanes: u32,
        /// The digits of a thread's number, fastest first: kept, reduced, then with INTERLEAVED kept and reduced
        /// again. What is left is kept. Each is a [`small_divisor`].
        digits: [u32; 4],
        /// Partial states that a slot has room for.
        partials: u32,
        /// FROM_PARTIALS: how many to read. Otherwise: the number of this dispatch's first chunk.
        partial: u32,
        /// A divisor for each axis but the outermost, kept then reduced, and then each operand's entry.
        table: [u32; PUSH_WORDS as usize],
    }
}

/// What stands for the descriptors of storage buffers, with ADDRESSED.
pub type Addresses = [u64; 12];

/// The push constants with ADDRESSED. Other pipelines have only the first part.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Constants(pub Push, pub Addresses);

words! {
    /// The specialization constants of a pipeline: word N has the id N.
    struct Specialization {
        /// Threads in a workgroup.
        threads: u32,
        /// Elements in a vector.
        vector: u32,
        /// Vectors that a thread loads at once for one slot.
        steps: u32,
        /// FROM_TILE: how many of those exist in every lane.
        full_steps: u32,
        /// Slots that a thread has.
        slots: u32,
        /// Kept axes.
        kept_rank: u32,
        /// Reduced axes.
        reduced_rank: u32,
        /// A FROM constant.
        source: u32,
        /// Option bits.
        options: u32,
        /// The subgroup size if lanes merge by shuffles first, or 0.
        subgroup: u32,
        /// How many of a thread's states go through shared memory at once; 0 if none need to.
        shared_states: u32,
        /// The threads that put them there, at most.
        shared_cells: u32,
        /// The words of a state up to the last that is in use.
        shared_words: u32,
        /// With STAGED or REALIGNED: the parts that a tile goes through shared memory in, one after the other.
        stage_parts: u32,
        /// Elements in a run, which is a vector or all of a thread's steps; at least 1.
        run: u32,
        /// Words that cover a run at any alignment; 0 if the input is not read in runs.
        run_words: u32,
        /// Words in each load of a run: 1, 2 or 4.
        run_piece: u32,
        /// Each operand's format.
        formats: [u32; OPERANDS],
    }
}

/// Packs a divisor of at most 1024 with its reciprocal, exact for dividends below 1024.
pub fn small_divisor(divisor: u32) -> u32 {
    (1u32 << 20).div_ceil(divisor) << 11 | divisor
}

/// The multiplier and shift for `(mulhi(n, multiplier) + n) >> shift`, exact for `n` and `divisor` up to 2^31.
pub fn divisor(divisor: u32) -> [u32; 2] {
    let shift = divisor.next_power_of_two().trailing_zeros();
    let excess = (1u64 << shift) - u64::from(divisor);
    [((excess << 32) / u64::from(divisor) + 1) as u32, shift]
}
