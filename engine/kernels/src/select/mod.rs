//! The select family: top-k and histograms. Both are exact, so their plans may follow the batch.

pub(crate) mod histogram;
mod keys;
pub mod top;
mod tuning;

pub use tuning::Tuning;
