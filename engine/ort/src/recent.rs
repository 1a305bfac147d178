//! The bindings of a fused node's last runs. Most runs have the same shapes and buffers as one of those.

use std::sync::Mutex;

use vkreduce_api::{Binding, HostMemory, Result};

use crate::device::lock;

/// Buffers of one size may take turns, and so may two sets of shapes.
const KEPT: usize = 4;

/// What a plan depends on in an input.
#[derive(Clone, PartialEq)]
pub struct Form {
    pub shape: Vec<i64>,
    /// Its bytes, if they decide shapes.
    pub values: Option<Vec<u8>>,
}

/// All that a binding depends on.
#[derive(PartialEq)]
pub struct Key {
    epoch: u64,
    inputs: Vec<Form>,
    /// The handle and the offset of each memory.
    places: Vec<[u64; 2]>,
}

impl Key {
    /// `epoch` is that of [`crate::device::Device::epoch`], taken when all the memories were held.
    pub fn new<'a>(epoch: u64, inputs: Vec<Form>, memories: impl Iterator<Item = &'a HostMemory>) -> Self {
        let place = |memory: &HostMemory| match *memory {
            HostMemory::Buffer { handle, offset, .. } => [handle, offset],
            _ => [0; 2],
        };
        Self { epoch, inputs, places: memories.map(place).collect() }
    }
}

/// The oldest first. A run takes its binding out, so no two share one.
#[derive(Default)]
pub struct Recent(Mutex<Vec<(Key, Binding)>>);

impl Recent {
    /// Calls `run` with the binding for a key, which `bind` makes if there is none.
    pub fn with(
        &self,
        key: Key,
        bind: impl FnOnce() -> Result<Binding>,
        run: impl FnOnce(&Binding) -> Result<()>,
    ) -> Result<()> {
        let kept = lock(&self.0).extract_if(.., |(own, _)| *own == key).next();
        let binding = kept.map_or_else(bind, |(_, binding)| Ok(binding))?;
        run(&binding)?;
        let mut all = lock(&self.0);
        all.push((key, binding));
        let excess = all.len().saturating_sub(KEPT);
        all.drain(..excess);
        Ok(())
    }
}
