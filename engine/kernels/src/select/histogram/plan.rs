//! Plans a histogram for Vulkan.

use vkreduce_api::Result;
use vkreduce_program::{Access, Binding, Limits, MemoryId, Resource};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::Reach;
use vkreduce_shaders::select::{Constants, Pass, SOURCE};

use super::problem::{Bins, Histogram, segment_size};
use crate::expression::Plan;
use crate::expression::encode::{self, Launch, radix, words_of};
use crate::expression::space::FIRST_COORDINATE;
use crate::select::Tuning;

const WORKGROUP: u64 = 256;
const STEPS: u64 = 8;

/// The shader's `low`, `scale` and `margin`. Where float32 cannot guess, the margin has it search all the bins.
fn guess(Bins { count, low, high }: Bins) -> [f32; 3] {
    const MODERATE: std::ops::Range<f64> = 1e-25..1e25;
    let (count, range, largest) = (count as f64, high - low, low.abs().max(high.abs()));
    // The element, `low`, their difference, `scale` and the product are each rounded.
    let margin = 8.0 * f64::from(f32::EPSILON) * count * (1.0 + largest / range);
    let numbers = if MODERATE.contains(&range) && MODERATE.contains(&largest) {
        [low, count / range, margin]
    } else {
        [0.0, 0.0, count]
    };
    numbers.map(|number| number as f32)
}

/// Its dispatches, or why the device cannot run it.
pub fn plan(histogram: &Histogram, limits: &Limits, tuning: &Tuning) -> Result<Plan> {
    let Some(edges) = histogram.edges() else { return Ok(Plan::default()) };
    let (work, bins, size) =
        (&histogram.work, edges.lower.len() as u64, WORKGROUP.min(1 << limits.workgroup_size.ilog2()));
    let mut plan = Plan { data: bytemuck::cast_slice(&edges.lower).to_vec(), ..Plan::default() };
    for portion in histogram.space().portions(work, limits)? {
        let segment_size = segment_size(&portion);
        let fits_shared_memory =
            bins.next_power_of_two() <= tuning.histogram_shared_bins.min((limits.shared_bytes / 4).into());
        let counts_in_workgroup = fits_shared_memory && segment_size >= bins;
        let least_chunk = (STEPS * size).max(if counts_in_workgroup { 4 * bins } else { 0 });
        let chunk_size = (portion.elements() / tuning.histogram_workgroups.max(1))
            .max(least_chunk)
            .next_multiple_of(STEPS * size);
        let chunks = segment_size.div_ceil(chunk_size);
        let workgroups = portion.elements() / segment_size * chunks;
        let sizes =
            [segment_size as i64, chunk_size as i64, portion.offsets[FIRST_COORDINATE], histogram.bin_stride];
        let parameters = [
            &sizes.map(|size| size as u32)[..],
            &radix(chunks),
            &[bins as u32],
            &words_of(edges.lower[0]),
            &words_of(edges.last),
            &guess(histogram.bins).map(f32::to_bits),
            &[workgroups as u32],
        ];
        let launch = Launch {
            shader: Shader::Histogram,
            workgroups,
            parameters: parameters.concat(),
            radices: portion.axes.iter().map(|axis| axis.extent).collect(),
            reaches: vec![Reach::Singly; work.operands.len()],
        };
        let dispatch = encode::dispatch(work, &portion, limits, launch, |common| {
            let constants = Constants {
                workgroup_size: size as u32,
                pass: if counts_in_workgroup { Pass::CountInWorkgroup } else { Pass::CountInOutput },
                steps: STEPS as u32,
                capacity: if counts_in_workgroup { bins.next_power_of_two() as u32 } else { 1 },
                lengths: histogram.lengths.map_or(0, |(operand, _)| operand as u32),
                mask: histogram.mask.unwrap_or(0) as u32,
                common,
                ..Constants::default()
            };
            constants.words()
        })?;
        let resource = Resource::Buffer { memory: MemoryId::DATA, bytes: 0..8 * bins, access: Access::Read };
        plan.dispatches.push(encode::with_bindings(
            dispatch,
            vec![Binding { number: SOURCE, resource }],
            limits,
        )?);
    }
    Ok(plan)
}
