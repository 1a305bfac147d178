//! Cuts a sweep into parts that each slide plainly, which is all that the kernels know.
//!
//! The results of a transposed sweep have *phases*: their places, modulo its stride. Those of one phase all have the same taps,
//! and so are a plain sweep with the stride 1. No tap is spent on the gaps between the input's elements.

use super::Sweep;

/// Some of the results along one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Part {
    /// The place of the first.
    pub first_result: u64,
    /// The neighbouring phases that it has. Each has the weights that follow those of the one before.
    pub phases: u64,
    /// The places from one result of a phase to the next.
    pub spacing: u64,
    /// How the first phase slides.
    pub sweep: Sweep,
    /// The weight of its first tap, and how far each next one's is from that.
    pub first_weight: u64,
    pub weight_step: i64,
    /// Without any, the results are sums of nothing.
    pub has_taps: bool,
}

impl Part {
    /// All the results of a sweep that is not transposed.
    pub fn whole(sweep: Sweep) -> Self {
        Self {
            first_result: 0,
            phases: 1,
            spacing: 1,
            sweep,
            first_weight: 0,
            weight_step: 1,
            has_taps: true,
        }
    }

    fn is_continued_by(&self, next: &Self) -> bool {
        let weights_follow = !self.has_taps || next.first_weight == self.first_weight + self.phases;
        (next.sweep, next.has_taps) == (self.sweep, self.has_taps) && weights_follow
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Tap T of the input's element I adds to the result at `I * stride + T * dilation - padding`.
pub fn of_transposed(Sweep { taps, stride, dilation, padding, results }: Sweep) -> Vec<Part> {
    let common = greatest_common_divisor(stride, dilation);
    // Taps that are so far apart reach the same phase.
    let period = stride / common;
    let reach_of = |tap: u64| (tap * dilation) as i64 - padding;
    let mut last_taps = vec![None; stride as usize];
    for tap in taps.saturating_sub(period)..taps {
        last_taps[reach_of(tap).rem_euclid(stride as i64) as usize] = Some(tap);
    }
    let of_phase = |(phase, last_tap): (u64, Option<u64>)| {
        // The last tap meets the earliest element of the input, so the weights are gone through backwards.
        let sweep = Sweep {
            taps: last_tap.map_or(1, |tap| tap / period + 1),
            stride: 1,
            dilation: dilation / common,
            padding: last_tap.map_or(0, |tap| reach_of(tap).div_euclid(stride as i64)),
            results: (results - phase).div_ceil(stride),
        };
        Part {
            first_result: phase,
            phases: 1,
            spacing: stride,
            sweep,
            first_weight: last_tap.unwrap_or(0),
            weight_step: -(period as i64),
            has_taps: last_tap.is_some(),
        }
    };
    let mut parts = Vec::from_iter((0..results).zip(last_taps).map(of_phase));
    parts.dedup_by(|next, part| {
        let joins = part.is_continued_by(next);
        part.phases += u64::from(joins);
        joins
    });
    parts
}
