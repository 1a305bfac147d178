//! The constants of a pipeline.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

/// Hundreds of words, which are quick to clone and to hash. A decoder whose cache is not in place looks up every pipeline
/// again for each token.
#[derive(Clone, PartialEq, Eq)]
pub struct Words {
    digest: u64,
    all: Arc<[u32]>,
}

impl From<Vec<u32>> for Words {
    fn from(all: Vec<u32>) -> Self {
        let mut hasher = DefaultHasher::new();
        all.hash(&mut hasher);
        Self { digest: hasher.finish(), all: all.into() }
    }
}

impl Hash for Words {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

impl std::ops::Deref for Words {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.all
    }
}

impl std::fmt::Debug for Words {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.all.fmt(formatter)
    }
}
