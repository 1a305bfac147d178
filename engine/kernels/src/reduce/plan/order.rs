//! The order of operations: how many lanes share a reduction, what each loads at once, and where chunks end.

/// The most tiles that a lane folds in turn. It bounds the drift of uncompensated states, and keeps loops far from the
/// 65,535 iterations at which lavapipe 22 silently ends them.
pub const MOST_TILES: u64 = 256;

/// How the invocations of a workgroup are laid over memory. Those that are left over make more teams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Neighbouring invocations are the lanes of one team.
    Rows { lanes: u64 },
    /// They are in different teams, `across` of them, and then comes the next lane of each.
    Columns { across: u64, lanes: u64 },
    /// Short reduced stretches alternate with a kept axis in memory, and invocations alternate with them.
    Interleaved(Digits),
}

/// The bases of the digits of an invocation's number, fastest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digits {
    pub inner_teams: u64,
    pub inner_lanes: u64,
    pub outer_teams: u64,
    pub outer_lanes: u64,
}

impl Digits {
    /// The teams that lie among each other.
    pub fn teams(self) -> u64 {
        self.inner_teams * self.outer_teams
    }

    pub fn lanes(self) -> u64 {
        self.inner_lanes * self.outer_lanes
    }

    pub fn has_outer(self) -> bool {
        self.outer_teams * self.outer_lanes > 1
    }
}

impl Strategy {
    pub fn digits(self) -> Digits {
        let inner =
            |inner_teams, inner_lanes| Digits { inner_teams, inner_lanes, outer_teams: 1, outer_lanes: 1 };
        match self {
            Self::Rows { lanes } => inner(1, lanes),
            Self::Columns { across, lanes } => inner(across, lanes),
            Self::Interleaved(digits) => digits,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Rows { .. } => "Rows",
            Self::Columns { .. } => "Columns",
            Self::Interleaved(_) => "Interleaved",
        }
    }

    pub fn is_rows(self) -> bool {
        matches!(self, Self::Rows { .. })
    }

    pub fn is_columns(self) -> bool {
        matches!(self, Self::Columns { .. })
    }
}

/// What a workgroup does with one reduction.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub strategy: Strategy,
    pub workgroup_size: u64,
    /// Steps in a tile.
    pub tile_steps: u64,
    /// Those of the next smaller size of tile. A reduction that was given a single tile of this size fills that one.
    pub sure_steps: u64,
    /// The tiles that each lane has of a chunk.
    pub chunk_tiles: u64,
    /// The most bytes of those that stay in registers, for a normalisation's results.
    pub resident_bytes: u64,
}

impl Order {
    pub fn lanes(&self) -> u64 {
        self.strategy.digits().lanes()
    }

    /// The teams in a workgroup.
    pub fn teams(&self) -> u64 {
        let digits = self.strategy.digits();
        match digits.lanes() {
            1 => self.workgroup_size,
            lanes => self.workgroup_size / (digits.teams() * lanes) * digits.teams(),
        }
    }

    /// The steps that a team covers with one tile in each lane.
    pub fn team_steps(&self) -> u64 {
        self.lanes() * self.tile_steps
    }

    pub fn chunk_steps(&self) -> u64 {
        self.team_steps() * self.chunk_tiles
    }

    /// The chunks that this many steps make. An empty reduction has one.
    pub fn chunks_in(&self, steps: u64) -> u64 {
        steps.div_ceil(self.chunk_steps()).max(1)
    }
}
