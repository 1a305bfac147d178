//! The ways to run the kernel.

use vkreduce_shaders::reduce::Source;

/// Where the states of a reduction's chunks are kept, in scratch. All the passes of a plan agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partials {
    pub per_segment: u64,
    /// Whether those of neighbouring segments lie together, not those of one segment.
    pub segments_adjoin: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Does everything, with each lane's share in one tile. A team has this many segments.
    OneTile { segments: u64 },
    /// Does everything, for a reduction that is one chunk.
    OneChunk,
    /// Does everything for the sequences that have fewer steps than this.
    ShortSequences { least_long_steps: u64 },
    /// Does everything, with each workgroup going through all the chunks.
    AllChunks,
    /// Does everything, with a workgroup for each chunk. The last to finish merges the partials.
    LastMerges(Partials),
    /// The same for rows, with the partials on the board, which spares the fences.
    LastGathers { chunks: u64 },
    /// Does all of a normalisation, with a workgroup for each chunk. They get each other's partials from the board.
    OneRead { chunks: u64 },
    /// Turns each chunk into a partial, from the partial `first` on.
    ToPartials { partials: Partials, first: u64 },
    /// Merges the partials: into results or, for a normalisation, into the first partial.
    Merge(Partials),
    /// Reads a normalisation's elements again and rewrites them. Unless a `Merge` came before it, each workgroup merges
    /// the partials for itself.
    SecondRead { partials: Partials, follows_merge: bool },
}

impl Pass {
    pub fn source(self) -> Source {
        match self {
            Self::OneTile { .. } => Source::Tile,
            Self::OneChunk
            | Self::ShortSequences { .. }
            | Self::LastMerges(_)
            | Self::LastGathers { .. }
            | Self::OneRead { .. }
            | Self::ToPartials { .. } => Source::Chunk,
            Self::AllChunks => Source::AllChunks,
            Self::Merge(_) | Self::SecondRead { follows_merge: false, .. } => Source::Partials,
            Self::SecondRead { follows_merge: true, .. } => Source::MergedPartials,
        }
    }

    pub fn partials(self) -> Option<Partials> {
        match self {
            Self::OneTile { .. }
            | Self::OneChunk
            | Self::ShortSequences { .. }
            | Self::AllChunks
            | Self::LastGathers { .. }
            | Self::OneRead { .. } => None,
            Self::LastMerges(partials)
            | Self::ToPartials { partials, .. }
            | Self::Merge(partials)
            | Self::SecondRead { partials, .. } => Some(partials),
        }
    }

    /// The segments that a team has.
    pub fn segments(self) -> u64 {
        if let Self::OneTile { segments } = self { segments } else { 1 }
    }

    /// The partials that each segment has, in scratch or on the board.
    pub fn partials_per_segment(self) -> u64 {
        if let Self::OneRead { chunks } | Self::LastGathers { chunks } = self {
            chunks
        } else {
            self.partials().map_or(1, |partials| partials.per_segment)
        }
    }

    pub fn uses_board(self) -> bool {
        matches!(self, Self::OneRead { .. } | Self::LastGathers { .. })
    }

    pub fn is_one_tile(self) -> bool {
        matches!(self, Self::OneTile { .. })
    }
}
