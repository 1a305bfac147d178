//! Shares a job's tasks among threads. Any sharing gives the same bits.

use std::sync::atomic::{AtomicU64, Ordering};

use vkreduce_api::Result;

use super::plan::Band;
use super::task::{Job, Room};
use crate::cpu::machine;
use crate::cpu::simd::Scalar;

/// Calls a function once with each number below a count, on any threads, and returns when all are done.
pub type ParallelFor<'a> = &'a dyn Fn(usize, &(dyn Fn(usize) + Sync)) -> Result<()>;

/// A worker takes a run of tasks at a time, so that it reads long stretches of memory: this many runs each.
const RUNS_PER_WORKER: u64 = 16;

/// The scratch, of which each thread takes its own parts.
pub struct Scratch<T>(pub *mut T);

// SAFETY: no two threads take the same part.
unsafe impl<T> Sync for Scratch<T> {}

impl<T> Scratch<T> {
    /// # Safety
    /// The part is inside the scratch, and no other thread writes it or, if it is written, reads it.
    #[allow(clippy::mut_from_ref)]
    unsafe fn part(&self, start: usize, length: usize) -> &mut [T] {
        // SAFETY: by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(start), length) }
    }
}

impl<T: Scalar> Job<'_, T> {
    fn each_task(
        &self,
        scratch: &Scratch<T>,
        parallel: ParallelFor,
        tasks: u64,
        task: &(dyn Fn(u64, &mut Room<T>) + Sync),
    ) -> Result<()> {
        let (workers, next) = ((self.plan.workers as u64).min(tasks), AtomicU64::new(0));
        let run = (tasks / (workers * RUNS_PER_WORKER)).max(1);
        let work = |worker: usize| {
            // SAFETY: each worker has its own room.
            let room =
                &mut Room::new(self.plan, unsafe { scratch.part(worker * self.plan.room, self.plan.room) });
            while let first = next.fetch_add(run, Ordering::Relaxed)
                && first < tasks
            {
                (first..tasks.min(first + run)).for_each(|number| task(number, room));
            }
            machine::end_streams();
        };
        if workers == 1 {
            work(0);
            return Ok(());
        }
        parallel(workers as usize, &work)
    }

    /// # Safety
    /// The scratch is aligned, has the plan's size, and is this call's alone.
    pub unsafe fn run(&self, scratch: Scratch<T>, parallel: ParallelFor) -> Result<()> {
        let (plan, scratch) = (self.plan, &scratch);
        let (bands, chunks, normalizes) = (plan.bands, plan.chunks, plan.problem.operator.normalizes());
        self.check_offsets()?;
        if !plan.split {
            return self.each_task(scratch, parallel, bands, &|band, room| {
                let band @ Band { segments, chunks, .. } = &self.band(band);
                if plan.has_whole_rows(band) {
                    return self.normalize_whole_rows(band, room);
                }
                let states = ..self.states_of(segments);
                self.fold_chunk(band, 0, room);
                std::mem::swap(&mut room.total, &mut room.chunk);
                for number in 1..*chunks {
                    self.fold_chunk(band, number, room);
                    self.reducer.merge(&mut room.total[states], room.chunk, 0);
                }
                self.conclude(segments, &mut room.total[states], &mut room.buffers);
                (0..*chunks)
                    .filter(|_| normalizes)
                    .for_each(|number| self.rewrite_chunk(band, number, None, room));
            });
        }

        let parts = |task: u64| (task / chunks, task % chunks);
        let start = |band: u64, chunk: u64| {
            plan.workers * plan.room + (band * chunks + chunk) as usize * plan.band_states
        };
        // SAFETY: the first pass gives each task the states of its own chunk, and the second those of its band.
        let partial = |band, chunk| unsafe {
            scratch.part(start(band, chunk), self.states_of(&plan.segments_of(band)))
        };
        self.each_task(scratch, parallel, bands * chunks, &|task, room| {
            let (band, chunk) = parts(task);
            // A chunk past the band's stretch is not merged, whatever it leaves here.
            let own = &self.band(band);
            self.fold_chunk(own, chunk, room);
            partial(band, chunk).copy_from_slice(&room.chunk[..self.states_of(&own.segments)]);
        })?;
        self.each_task(scratch, parallel, bands, &|band, room| {
            let total = partial(band, 0);
            (1..self.band(band).chunks).for_each(|chunk| self.reducer.merge(total, partial(band, chunk), 0));
            self.conclude(&plan.segments_of(band), total, &mut room.buffers);
        })?;
        if !normalizes {
            return Ok(());
        }
        self.each_task(scratch, parallel, bands * chunks, &|task, room| {
            let (band, chunk) = parts(task);
            let own @ Band { segments, .. } = &self.band(band);
            // SAFETY: the factors are only read from here on.
            let factors = unsafe {
                std::slice::from_raw_parts(scratch.0.add(start(band, 0)), self.states_of(segments))
            };
            self.rewrite_chunk(own, chunk, Some(factors), room);
        })
    }
}
