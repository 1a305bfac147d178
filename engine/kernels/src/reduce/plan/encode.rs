//! One pass over one portion, in the shaders' terms: constants, push constants, bindings and a grid.

use vkreduce_api::Slot;
use vkreduce_program::{Access, Binding, Dispatch, PipelineKey, Resource};
use vkreduce_shaders::divide::small_divisor;
use vkreduce_shaders::reduce::{
    Accumulator, BOARD, Constants, INPUT_TEXELS, OUTPUT_TEXELS, PARTIALS, PUSHED_TABLE_WORDS, Push, REPORT,
    Sink, Stretch, TABLE_REST, Variant,
};
use vkreduce_shaders::{Shader, TexelFormat};

use super::pass::Pass;
use super::pipeline;
use super::table::Table;
use super::work::Work;
use crate::reduce::axes::operand_of;
use crate::reduce::problem::OFFSETS_DECREASE;
use crate::signature::memory_of;
use crate::tensor::Tensor;

/// A dispatch whose constants still have their names.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub variant: Variant,
    pub constants: Constants,
    texel_format: Option<TexelFormat>,
    push: Push,
    pub bindings: Vec<Binding>,
    pub grid: [u32; 3],
}

/// The workgroups of a dispatch.
struct Grid {
    /// Those that have different segments.
    strips: u64,
    chunks: u64,
    chunks_first: bool,
}

impl Encoded {
    pub fn new(work: &Work) -> Self {
        let (table, grid) = (Table::new(work), Grid::of(work));
        let constants = pipeline::constants(work, &table);
        let (pushed, rest) = table.words.split_at(table.words.len().min(PUSHED_TABLE_WORDS));
        let texel_format = constants.output_image.then(|| work.problem.output().texel_format());
        let extents =
            if grid.chunks_first { [grid.chunks, grid.strips, 1] } else { [grid.strips, grid.chunks, 1] };
        Self {
            variant: work.problem.variant,
            constants,
            texel_format,
            push: push_constants(work, &grid, pushed),
            bindings: bindings(work, &grid, rest),
            grid: extents.map(|workgroups| workgroups as u32),
        }
    }

    pub fn storage_buffers(&self) -> usize {
        self.bindings.iter().filter(|binding| binding.resource.is_storage_buffer()).count()
    }

    pub fn dispatch(&self) -> Dispatch {
        let pipeline = PipelineKey {
            shader: Shader::Reduce(self.variant),
            constants: self.constants.words().into(),
            texel_format: self.texel_format,
            subgroup_size: self.constants.subgroup_size,
        };
        Dispatch {
            pipeline,
            push: bytemuck::bytes_of(&self.push).to_vec(),
            bindings: self.bindings.clone(),
            grid: self.grid,
            arithmetic: 0,
        }
    }
}

impl Grid {
    fn of(work: &Work) -> Self {
        let (order, portion) = (&work.order, work.portion);
        let teams_take_all = matches!(work.pass, Pass::AllChunks | Pass::ShortSequences { .. });
        let chunks = if teams_take_all { 1 } else { order.chunks_in(portion.reduced.positions()) };
        let strips = work.segments().div_ceil(order.teams() * work.pass.segments());
        // Workgroups that run together should read neighbouring memory, or else the same part of a long scale.
        let is_long_affine = |tensor: &Tensor| {
            [Slot::Scale, Slot::Bias].contains(&tensor.slot)
                && work.touches(tensor)
                && tensor.elements() * tensor.dtype.size() as u64 > work.device.tuning.cached_affine_bytes
        };
        let chunks_adjoin = chunks > 1 && order.strategy.is_rows();
        let gains_from_chunks_first = chunks_adjoin
            && !work.problem.tensors.iter().any(is_long_affine)
            && strips <= work.device.grid_height();
        // Workgroups that wait for each other must start together.
        let chunks_first = gains_from_chunks_first || work.pass.uses_board();
        Self { strips, chunks, chunks_first }
    }
}

fn pair(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

fn push_constants(work: &Work, grid: &Grid, table: &[u32]) -> Push {
    let (problem, order, portion) = (work.problem, &work.order, work.portion);
    let in_accumulator = |value: f64| {
        pair(match problem.accumulator() {
            Accumulator::Float32 => (value as f32).to_bits().into(),
            Accumulator::Float64 => value.to_bits(),
            Accumulator::Integer => value as i64 as u64,
        })
    };
    let (digits, small) = (order.strategy.digits(), |base: u64| small_divisor(base as u32));
    let mut push = Push {
        count: pair(problem.count),
        first_index: pair(portion.reduced.first * portion.space.elements_per_step()),
        epsilon_or_p: in_accumulator(problem.options.epsilon_or_p),
        scale: in_accumulator(problem.options.scale.unwrap_or(1.0)),
        segments: work.segments() as u32,
        steps: portion.reduced.positions() as u32,
        chunk_steps: order.chunk_steps() as u32,
        chunks_first: grid.chunks_first.into(),
        teams: order.teams() as u32,
        inner_teams: small(digits.inner_teams),
        inner_lanes: small(digits.inner_lanes),
        outer_teams: small(digits.outer_teams),
        outer_lanes: small(digits.outer_lanes),
        partials: work.pass.partials_per_segment() as u32,
        first_partial: if let Pass::ToPartials { first, .. } = work.pass { first as u32 } else { 0 },
        table: Default::default(),
    };
    push.table[..table.len()].copy_from_slice(table);
    push
}

fn binding_of(work: &Work, tensor: &Tensor) -> Binding {
    let (memory, access) =
        (memory_of(tensor.slot), if tensor.slot.is_written() { Access::Write } else { Access::Read });
    if tensor.is_image() {
        let number = if access == Access::Write { OUTPUT_TEXELS } else { INPUT_TEXELS };
        return Binding { number, resource: Resource::Image { memory, access } };
    }
    let resource = Resource::Buffer { memory, bytes: work.portion.bytes_of(tensor), access };
    Binding { number: operand_of(tensor.slot) as u32, resource }
}

fn bindings(work: &Work, grid: &Grid, table_rest: &[u32]) -> Vec<Binding> {
    let touched = work.problem.tensors.iter().filter(|tensor| work.touches(tensor));
    let mut bindings: Vec<_> = touched.map(|tensor| binding_of(work, tensor)).collect();
    let last_merges = matches!(work.pass, Pass::LastMerges(_));
    if let Some(partials) = work.pass.partials() {
        let states = work.segments() * work.portion.space.results_per_segment() * partials.per_segment;
        let access = if last_merges || work.sink() == Sink::Partials { Access::Write } else { Access::Read };
        let resource = Resource::Buffer {
            memory: memory_of(Slot::Scratch),
            bytes: 0..states * work.problem.state_bytes(),
            access,
        };
        bindings.push(Binding { number: PARTIALS, resource });
    }
    if last_merges {
        bindings.push(Binding { number: BOARD, resource: Resource::Counters { words: grid.strips } });
    }
    if work.pass.uses_board() {
        let words = grid.strips * work.board_words_of_a_strip(work.pass.partials_per_segment());
        bindings.push(Binding { number: BOARD, resource: Resource::Counters { words } });
    }
    if work.stretch() == Stretch::ShortSequence {
        bindings.push(Binding { number: REPORT, resource: Resource::Report(OFFSETS_DECREASE.into()) });
    }
    if !table_rest.is_empty() {
        bindings.push(Binding { number: TABLE_REST, resource: Resource::Table(table_rest.to_vec()) });
    }
    bindings
}
