//! Plans a scan for Vulkan. The order of its operations follows from one batch item, so its bits do not depend on the others.

use vkreduce_api::Result;
use vkreduce_program::{Access, Binding, Dispatch, Limits, Resource};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::Precision;
use vkreduce_shaders::scan::{BOARD, Constants, Pass, STEPS, TOTALS};

use super::problem::Scan;
use super::tuning::Tuning;
use crate::expression::along::{Choices, INPUT, Plan, working};
use crate::expression::encode::{self, radix};
use crate::expression::space::Space;

/// More would spill from an invocation's registers.
const MOST_TILES: u64 = 8;

/// How the invocations lie over a segment.
#[derive(Clone, Copy)]
struct Order {
    workgroup_size: u64,
    lanes: u64,
    tiles: u64,
    chunk_rounds: u64,
    looks_back: bool,
}

impl Order {
    fn round_steps(&self) -> u64 {
        self.lanes * self.tiles * u64::from(STEPS)
    }

    fn chunk_steps(&self) -> u64 {
        self.round_steps() * self.chunk_rounds
    }
}

struct Planner<'a> {
    scan: &'a Scan,
    limits: &'a Limits,
    tuning: &'a Tuning,
    precision: Precision,
}

/// MOST_GROUPS of `glsl/scan/look_back.glsl`: half the lanes look at the notes of groups of chunks.
fn most_groups(lanes: u64) -> u64 {
    lanes / 2
}

impl Planner<'_> {
    fn state_words(&self) -> u64 {
        if self.precision == Precision::Float64 { 4 } else { 2 }
    }

    /// A power of two, for which shared memory has two states each and a little more.
    fn workgroup_of(&self, wanted: u64) -> u64 {
        let have_room = (u64::from(self.limits.shared_bytes) - 64) / (8 * self.state_words());
        1 << wanted.max(32).min(self.limits.workgroup_size.into()).min(have_room).ilog2()
    }

    /// As many of `wanted` tiles as a lane has registers for.
    fn tiles_of(&self, wanted: u64) -> u64 {
        let takes_one_register =
            self.precision == Precision::Float32 && self.scan.along.work.operands[0].dtype.is_float();
        (if takes_one_register { wanted } else { wanted / 2 }).clamp(1, MOST_TILES)
    }

    /// One round for each chunk, if the board can hold so many.
    fn looking_back(&self) -> Option<Order> {
        let (along, tuning) = (&self.scan.along, self.tuning);
        let lanes = self.workgroup_of(tuning.scan_workgroup);
        let tiles_in_all = along.extent().div_ceil(lanes * u64::from(STEPS));
        let tiles = (tiles_in_all / tuning.scan_few_chunks.max(1))
            .next_power_of_two()
            .min(self.tiles_of(tuning.scan_chunk_tiles));
        // A group then has no more chunks than there are groups, so one workgroup's lanes can merge it.
        let most_chunks = most_groups(lanes).pow(2);
        let has_a_buffer_to_spare = along.work.operands.len() < self.limits.storage_buffers as usize;
        let applies =
            tuning.scan_looks_back != 0 && !along.segments_adjoin() && along.extent() > tuning.scan_whole;
        (applies && has_a_buffer_to_spare && tiles_in_all.div_ceil(tiles) <= most_chunks).then_some(Order {
            workgroup_size: lanes,
            lanes,
            tiles,
            chunk_rounds: 1,
            looks_back: true,
        })
    }

    fn without_waiting(&self) -> Order {
        let (along, tuning) = (&self.scan.along, self.tuning);
        // What lies between two elements of a segment is judged by their stride, since the batch may lie there too.
        let columns = along.stride(INPUT).unsigned_abs().max(1);
        let (workgroup_size, teams, tiles) = match along.segments_adjoin() {
            true => (
                self.workgroup_of(tuning.scan_column_workgroup),
                tuning.scan_teams.min(columns),
                tuning.scan_column_tiles,
            ),
            false => (self.workgroup_of(tuning.scan_workgroup), 1, tuning.scan_row_tiles),
        };
        let tiles_in_all = along.extent().div_ceil(STEPS.into()).max(1);
        let tiles = self.tiles_of(tiles).min(tiles_in_all);
        let most_lanes = (workgroup_size / teams.next_power_of_two()).max(1);
        let lanes = tiles_in_all.div_ceil(tiles).next_power_of_two().min(most_lanes);
        let rounds = tiles_in_all.div_ceil(lanes * tiles);
        // With few lanes, merging the states of many chunks would take as long as the chunk itself.
        let most_chunks = tuning.scan_chunks.min(lanes * rounds.isqrt()).max(1);
        let is_whole = along.extent() <= tuning.scan_whole || columns >= tuning.scan_many_columns;
        let chunk_rounds = if is_whole { rounds } else { rounds.div_ceil(most_chunks) };
        Order { workgroup_size, lanes, tiles, chunk_rounds, looks_back: false }
    }

    fn chunks(&self, order: &Order) -> u64 {
        self.scan.along.extent().div_ceil(order.chunk_steps()).max(1)
    }

    /// What a segment needs of the board or of working memory.
    fn segment_words(&self, order: &Order) -> u64 {
        match self.chunks(order) {
            chunks if order.looks_back => {
                let groups = if chunks > order.lanes { most_groups(order.lanes) } else { 0 };
                1 + (chunks + groups) * (self.state_words() + 1)
            }
            1 => 0,
            chunks => chunks * self.state_words(),
        }
    }

    fn dispatch(&self, portion: &Space, order: &Order, pass: Pass) -> Result<Dispatch> {
        let (Scan { along, options }, chunks) = (self.scan, self.chunks(order));
        let words = portion.elements() * self.segment_words(order);
        let binding = match pass {
            Pass::Whole => None,
            Pass::LooksBack => Some(Binding { number: BOARD, resource: Resource::Counters { words } }),
            Pass::Totals => Some(working(TOTALS, 0..4 * words, Access::Write)),
            Pass::AfterTotals => Some(working(TOTALS, 0..4 * words, Access::Read)),
        };
        let subgroup_size = u64::from(self.limits.subgroup_size);
        let shuffles = !along.segments_adjoin() && (1..=order.workgroup_size).contains(&subgroup_size);
        let squad = if shuffles { order.lanes.min(subgroup_size) } else { 1 };
        let subgroup_size = if squad > 1 { self.limits.subgroup_size } else { 0 };
        let vector = (16 / along.work.operands[INPUT].dtype.size() as u64).min(STEPS.into());
        let choices = Choices {
            shader: Shader::Scan(self.precision),
            workgroups: portion.elements().div_ceil(order.workgroup_size / order.lanes) * chunks,
            parameters: [&[order.chunk_steps() as u32], &radix(chunks)[..]].concat(),
            vector,
            bindings: Vec::from_iter(binding),
        };
        let mut dispatch = along.dispatch(portion, self.limits, choices, |common| {
            let constants = Constants {
                workgroup_size: order.workgroup_size as u32,
                lanes: order.lanes as u32,
                squad: squad as u32,
                subgroup_size,
                tiles: order.tiles as u32,
                vector: vector as u32,
                segments_adjoin: along.segments_adjoin(),
                prefetches: self.tuning.scan_prefetches != 0 && order.chunk_rounds > 1,
                pass,
                polls: if order.looks_back { self.tuning.scan_polls as u32 } else { 0 },
                kind: options.kind,
                is_exclusive: options.is_exclusive,
                is_reversed: options.is_reversed,
                lengths: along.lengths.unwrap_or(0) as u32,
                common,
            };
            constants.words()
        })?;
        dispatch.pipeline.subgroup_size = subgroup_size;
        Ok(dispatch)
    }
}

/// Its dispatches, or why the device cannot run it.
pub fn plan(scan: &Scan, limits: &Limits, tuning: &Tuning) -> Result<Plan> {
    let planner = Planner { scan, limits, tuning, precision: encode::precision(&scan.along.work, limits)? };
    let order = planner.looking_back().unwrap_or_else(|| planner.without_waiting());
    let passes: &[Pass] = match planner.chunks(&order) {
        _ if order.looks_back => &[Pass::LooksBack],
        1 => &[Pass::Whole],
        _ => &[Pass::Totals, Pass::AfterTotals],
    };
    let (segment_bytes, mut plan) = (4 * planner.segment_words(&order), Plan::default());
    for portion in scan.along.portions(segment_bytes, limits)? {
        for &pass in passes {
            plan.dispatches.push(planner.dispatch(&portion, &order, pass)?);
        }
        if !order.looks_back {
            plan.working_bytes = plan.working_bytes.max(portion.elements() * segment_bytes);
        }
    }
    Ok(plan)
}
