//! A histogram on the CPU. One thread counts a segment.

use vkreduce_api::{Result, Type};

use super::problem::{Bins, Edges, Histogram, segment_size};
use crate::cpu::Threads;
use crate::expression::along::{INPUT, OUTPUT};
use crate::expression::cpu::{BLOCK, Evaluator};
use crate::expression::space::Space;
use crate::select::keys::key_of;

/// A histogram that is prepared for the CPU.
pub struct Twin {
    histogram: Histogram,
    space: Space,
    edges: Option<Edges>,
}

impl Twin {
    /// Plans it.
    pub fn new(histogram: Histogram) -> Self {
        Self { space: histogram.space(), edges: histogram.edges(), histogram }
    }

    fn bin_of(&self, Edges { lower, last }: &Edges, register: u64) -> Option<usize> {
        let (dtype, Bins { count, low, high }) = (self.histogram.dtype(), self.histogram.bins);
        let key = key_of(dtype, register);
        if key < lower[0] || key > *last {
            return None;
        }
        let value = match dtype {
            Type::Float64 => f64::from_bits(register),
            _ if dtype.is_float() => f32::from_bits(register as u32).into(),
            _ if dtype.is_signed() => register as i64 as f64,
            _ => register as f64,
        };
        let guess = (((value - low) * (count as f64 / (high - low))) as usize).min(lower.len() - 1);
        let is_right = lower[guess] <= key && lower.get(guess + 1).is_none_or(|&next| key < next);
        Some(if is_right { guess } else { lower.partition_point(|&edge| edge <= key) - 1 })
    }

    fn segment(&self, evaluator: &Evaluator, edges: &Edges, origin: u64, size: u64) {
        let Histogram { bin_stride, mask, lengths, .. } = self.histogram;
        let length = evaluator.length_at(lengths.map(|(operand, _)| operand), origin, size);
        let (output, first_bin) = (evaluator.memory(OUTPUT), evaluator.offset_at(OUTPUT, origin));
        let (mut elements, mut marks) = ([0; BLOCK], [1; BLOCK]);
        for first in (0..length).step_by(BLOCK) {
            let count = (length - first).min(BLOCK as u64) as usize;
            evaluator.load(INPUT, origin + first, &mut elements[..count]);
            mask.inspect(|&mask| evaluator.load(mask, origin + first, &mut marks[..count]));
            let live = elements[..count].iter().zip(&marks).filter(|&(_, &mark)| mark != 0);
            for bin in live.filter_map(|(&element, _)| self.bin_of(edges, element)) {
                let (at, mut held) = (first_bin + bin as i64 * bin_stride, [0]);
                // SAFETY: the bin is one of the segment's, whose memory the evaluator has been promised.
                unsafe {
                    output.read(at, 0, &mut held);
                    output.write(at, 1, &[held[0].wrapping_add(1)]);
                }
            }
        }
    }

    /// Does the work.
    ///
    /// # Safety
    /// As for [`crate::map::Twin::execute`].
    pub unsafe fn execute(&self, addresses: &[usize], threads: Threads) -> Result<()> {
        let Some(edges) = &self.edges else { return Ok(()) };
        // SAFETY: by the caller's promise, and each task has its own segments.
        let evaluator =
            unsafe { Evaluator::new(&self.histogram.work, &self.space, addresses, threads.level()) };
        let size = segment_size(&self.space);
        let visit = |segment: u64, (): &mut ()| self.segment(&evaluator, edges, segment * size, size);
        threads.share_each(self.space.elements() / size, size, || (), visit)
    }
}
