//! What a model keeps of its stages.

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use lru::LruCache;
use vkreduce_onnx::{Handover, Progress};

use super::prepared_model::PreparedModel;

/// Enough for a few runs of a model with dozens of stages.
const KEPT_STAGES: NonZeroUsize = NonZeroUsize::new(128).unwrap();

pub struct Stage {
    pub prepared: Arc<PreparedModel>,
    pub handover: Option<Handover>,
}

/// The plans of a model's stages.
pub struct Stages {
    pub plans: Mutex<LruCache<Progress, Arc<Stage>>>,
    /// Whether the last run had more than one, so that the next need not try without.
    pub were_needed: AtomicBool,
}

impl Stages {
    pub fn new() -> Self {
        Self { plans: Mutex::new(LruCache::new(KEPT_STAGES)), were_needed: AtomicBool::new(false) }
    }
}
