//! What a host knows of a value.

use vkreduce_api::Type;

/// Its type and its shape, as far as they are known.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// `None` if that is unknown, or not one of ours.
    pub dtype: Option<Type>,
    /// With `None` for an open extent.
    pub shape: Option<Vec<Option<u64>>>,
}
