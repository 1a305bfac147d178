//! The sizes that the plan, the tasks and the operators all count on.

/// The SIMD lanes whose states a task holds. A column takes one, and a row a whole vector.
pub const BAND_LANES: usize = 1024;

/// The most fields in a state.
pub const FIELDS: usize = 5;
