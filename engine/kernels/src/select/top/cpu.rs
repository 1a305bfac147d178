//! A top-k on the CPU. One thread goes through a segment, and lists what beats a bar. A full list is cut to its best k, which
//! raises the bar.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vkreduce_api::{Result, Type};
use vkreduce_tensor::Number;

use super::problem::TopK;
use crate::cpu::{Context, TASK_ELEMENTS, Threads};
use crate::expression::along::{INPUT, OUTPUT, SECOND};
use crate::expression::bits_of;
use crate::expression::cpu::{BLOCK, Evaluator};
use crate::expression::space::Space;
use crate::select::keys::{key_of, range_of};

/// A key with the best as the least, and an index. So the best entries sort first.
type Entry = (u64, u64);

/// A top-k that is prepared for the CPU.
pub struct Twin {
    top: TopK,
    space: Space,
    /// The entries of a list, and the lists of the scratch: one for each thread.
    capacity: usize,
    lists: usize,
}

impl Twin {
    /// Plans it.
    pub fn new(context: &Context, top: TopK) -> Self {
        let (space, extent) = (top.along.space(), top.along.extent());
        let capacity = (2 * top.k()).min(extent) as usize + BLOCK;
        let lists =
            space.elements().div_ceil(TASK_ELEMENTS.div_ceil(extent)).min(context.threads as u64) as usize;
        Self { top, space, capacity, lists }
    }

    /// The working memory that it needs, at any alignment.
    pub fn scratch_bytes(&self) -> u64 {
        ((self.lists * self.capacity + 1) * size_of::<Entry>()) as u64
    }

    /// What every element beats or equals. It fills the ranks past a length.
    fn worst(&self, dtype: Type) -> u64 {
        let end = usize::from(self.top.least_wins);
        let number = if dtype.is_float() {
            Number::Real([f64::NEG_INFINITY, f64::INFINITY][end])
        } else {
            Number::Integer(range_of(dtype)[end])
        };
        bits_of(number, dtype)
    }

    /// Leaves the best entries at the start of the list, in order.
    fn choose(&self, evaluator: &Evaluator, segment: u64, length: u64, list: &mut [Entry]) {
        let (input, stride, k) =
            (evaluator.memory(INPUT), self.top.along.stride(INPUT), self.top.k() as usize);
        let (start, flip) =
            (evaluator.offset_at(INPUT, segment), if self.top.least_wins { 0 } else { u64::MAX });
        let cut = |list: &mut [Entry]| list.select_nth_unstable(k - 1).1.0;
        let (mut block, mut listed, mut bar) = ([0; BLOCK], 0, None);
        for first in (0..length).step_by(BLOCK) {
            let keys = &mut block[..(length - first).min(BLOCK as u64) as usize];
            // SAFETY: the block is inside the segment, whose memory the evaluator has been promised.
            unsafe { input.read(start + first as i64 * stride, stride, keys) };
            match input.dtype {
                // The same as below, but the compiler makes vectors of it.
                Type::Float32 | Type::Float16 | Type::Bfloat16 => {
                    keys.iter_mut().for_each(|key| *key = key_of(Type::Float32, *key) ^ flip)
                }
                dtype => keys.iter_mut().for_each(|key| *key = key_of(dtype, *key) ^ flip),
            }
            if listed + BLOCK > list.len() {
                (bar, listed) = (Some(cut(&mut list[..listed])), k);
            }
            // An element that only equals the bar comes later, and loses.
            for (index, &key) in (first..).zip(&*keys).filter(|&(_, &key)| bar.is_none_or(|bar| key < bar)) {
                list[listed] = (key, index);
                listed += 1;
            }
        }
        if listed > k {
            cut(&mut list[..listed]);
        }
        list[..listed.min(k)].sort_unstable();
    }

    fn segment(&self, evaluator: &Evaluator, segment: u64, list: &mut [Entry]) {
        let along = &self.top.along;
        let length = evaluator.length_at(along.lengths, segment, along.extent());
        self.choose(evaluator, segment, length, list);
        let starts = [OUTPUT, INPUT, SECOND].map(|operand| evaluator.offset_at(operand, segment));
        let offset = |operand: usize, index: u64| starts[operand] + index as i64 * along.stride(operand);
        for (rank, &(_, index)) in (0..self.top.k()).zip(&*list) {
            let (mut value, exists) = ([self.worst(evaluator.memory(INPUT).dtype)], rank < length);
            // SAFETY: the index is inside the segment, and the rank is below k.
            unsafe {
                if exists {
                    evaluator.memory(INPUT).read(offset(INPUT, index), 0, &mut value);
                }
                evaluator.memory(OUTPUT).write(offset(OUTPUT, rank), 1, &value);
                evaluator.memory(SECOND).write(
                    offset(SECOND, rank),
                    1,
                    &[if exists { index } else { u64::MAX }],
                );
            }
        }
    }

    /// Does the work.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`]. `scratch` is the address of [`Self::scratch_bytes`] that nothing else uses, and
    /// `threads` are of the context that it was planned for.
    pub unsafe fn execute(&self, addresses: &[usize], scratch: usize, threads: Threads) -> Result<()> {
        // SAFETY: by the caller's promise, and each task has its own segments.
        let evaluator =
            unsafe { Evaluator::new(&self.top.along.work, &self.space, addresses, threads.level()) };
        let (lists, taken) = (scratch.next_multiple_of(align_of::<Entry>()), AtomicUsize::new(0));
        let own_list = || {
            let number = taken.fetch_add(1, Relaxed);
            assert!(number < self.lists, "there are more threads than were planned for");
            // SAFETY: each thread has its own part of the scratch, and any bits are an entry.
            unsafe {
                std::slice::from_raw_parts_mut(
                    (lists as *mut Entry).add(number * self.capacity),
                    self.capacity,
                )
            }
        };
        threads.share_each(self.space.elements(), self.top.along.extent(), own_list, |segment, list| {
            self.segment(&evaluator, segment, list)
        })
    }
}
