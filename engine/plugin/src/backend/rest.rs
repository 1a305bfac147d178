//! All of a decoder's program but its prologue. Many tokens in a row share one, and on the plugin's own device its binding too.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use lru::LruCache;
use vkreduce_api::Result;
use vkreduce_graph::outline::{FIRST_TENSOR, Outline};
use vkreduce_graph::vulkan::Plan;
use vkreduce_program::MemoryId;
use vkreduce_vulkan::{Bound, Context, Memory, Prepared};

use super::lock::lock;

/// A host's buffers of one size may take turns.
const KEPT_BINDINGS: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// All that a binding depends on.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    epoch: u64,
    memories: Vec<Memory>,
    left_out: Vec<Range<usize>>,
}

pub struct Rest {
    prepared: Arc<Prepared>,
    steps: Vec<Range<usize>>,
    outline: Outline,
    /// The memories that it reaches.
    reached: Vec<MemoryId>,
    bindings: Mutex<LruCache<Key, Arc<Bound>>>,
}

impl Rest {
    pub fn new(context: &Arc<Context>, Plan { program, steps, outline }: Plan) -> Result<Self> {
        let reached = Vec::from_iter(program.memories());
        Ok(Self {
            prepared: Prepared::new(context, program)?,
            steps,
            outline,
            reached,
            bindings: Mutex::new(LruCache::new(KEPT_BINDINGS)),
        })
    }

    /// Gives a prologue's plan its steps and its outline too. Its dispatches stay its own, and are numbered after the prologue's.
    pub fn describe_after(&self, prologue: &mut Plan) {
        let (first_dispatch, first_step, read_by_the_prologue) =
            (prologue.program.dispatches.len(), prologue.steps.len(), prologue.program.memories());
        prologue
            .steps
            .extend(self.steps.iter().map(|step| first_dispatch + step.start..first_dispatch + step.end));
        prologue.outline.captions.extend_from_slice(&self.outline.captions);
        prologue.outline.scratch_bytes = prologue.outline.scratch_bytes.max(self.outline.scratch_bytes);
        // Whatever the prologue writes in place, the rest might still want to read.
        prologue.outline.carried.clone_from(&self.outline.carried);
        prologue.outline.carried.retain(|carried| {
            !read_by_the_prologue.contains(&MemoryId((FIRST_TENSOR + carried.input) as u32))
        });
        prologue.outline.carried.iter_mut().for_each(|carried| carried.step += first_step);
    }

    /// Binds a prologue, and this after it. What is left out is all in the rest, and is numbered as the steps are.
    ///
    /// # Safety
    /// As for [`Bound::new`].
    pub unsafe fn bind_after(
        &self,
        prologue: &Arc<Prepared>,
        memories: &[Memory],
        left_out: &[Range<usize>],
    ) -> Result<Bound> {
        // SAFETY: by the caller's promise.
        let prologue = unsafe { Bound::new(prologue, memories, &[]) }?;
        let own =
            left_out.iter().map(|step| step.start - prologue.dispatches()..step.end - prologue.dispatches());
        // SAFETY: by the caller's promise.
        unsafe { self.bind(memories, &Vec::from_iter(own)) }.map(|rest| prologue.followed_by(rest))
    }

    /// # Safety
    /// As for [`Bound::new`].
    unsafe fn bind(&self, memories: &[Memory], left_out: &[Range<usize>]) -> Result<Arc<Bound>> {
        // SAFETY: by the caller's promise.
        let bind = || unsafe { Bound::new(&self.prepared, memories, left_out) }.map(Arc::new);
        let Some(epoch) = self.prepared.context.epoch() else { return bind() };
        let reached = self.reached.iter().map(|id| memories[id.0 as usize]).collect();
        let key = Key { epoch, memories: reached, left_out: left_out.to_vec() };
        lock(&self.bindings).try_get_or_insert(key, bind).cloned()
    }
}
