//! A map that makes each value once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use vkreduce_api::Result;

use crate::support::lock;

/// Threads that want different values do not wait for each other.
pub struct Memo<K, V>(Mutex<HashMap<K, Cell<V>>>);

type Cell<V> = Arc<Mutex<Option<Arc<V>>>>;

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let cell = lock(&self.0).entry(key).or_default().clone();
        match &mut *lock(&cell) {
            Some(value) => Ok(value.clone()),
            empty => Ok(empty.insert(Arc::new(make()?)).clone()),
        }
    }

    /// Whether the value is ready. It does not wait for a thread that is making it.
    pub fn has(&self, key: &K) -> bool {
        lock(&self.0).get(key).is_some_and(|cell| cell.try_lock().is_ok_and(|value| value.is_some()))
    }
}
