//! Plans a scan for Vulkan. The order of its operations follows from one segment alone, so its bits do not depend on the others.

use vkreduce_api::{Result, Type};
use vkreduce_program::{Dispatch, Limits, MemoryId, Resource};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::{MOST_OPERANDS, Reach};
use vkreduce_shaders::scan::{Constants, Pass, STEPS};

use super::problem::{INPUT, OUTPUT, Scan};
use super::tuning::Tuning;
use crate::expression::encode::{self, Launch, radix};
use crate::expression::space::Space;
use crate::expression::{Operand, Role};
use crate::strided::Strided;

/// The operand that has the chunks' states, in the pass that reads them.
const TOTALS: usize = 2;

const STATE_WORDS: u64 = 4;

/// No operand has this number.
const WORKING_MEMORY: MemoryId = MemoryId(MOST_OPERANDS);

/// A scan's dispatches.
#[derive(Default)]
pub struct Plan {
    /// In order.
    pub dispatches: Vec<Dispatch>,
    /// The length of the memory that is no operand's.
    pub working_bytes: u64,
}

/// How the invocations lie over a segment.
struct Order {
    workgroup_size: u64,
    lanes: u64,
    segments_adjoin: bool,
    chunk_steps: u64,
    chunks: u64,
}

impl Order {
    fn of(space: &Space, limits: &Limits, tuning: &Tuning) -> Self {
        let (length, segments_adjoin) = (space.uncut[0].extent, space.uncut[0].strides[INPUT].abs() > 1);
        let workgroup_size =
            1 << tuning.scan_workgroup.clamp(32, limits.workgroup_size.min(256).into()).ilog2();
        let most_lanes = if segments_adjoin {
            (workgroup_size / tuning.scan_teams.next_power_of_two()).max(1)
        } else {
            workgroup_size
        };
        let lanes = length.div_ceil(STEPS.into()).next_power_of_two().min(most_lanes);
        let tile_steps = lanes * u64::from(STEPS);
        let tiles = length.div_ceil(tile_steps);
        // With few lanes, merging the states of many chunks would take as long as the chunk itself.
        let most_chunks = tuning.scan_chunks.min(lanes * tiles.isqrt()).max(1);
        let chunk_tiles = if length <= tuning.scan_whole { tiles } else { tiles.div_ceil(most_chunks) };
        Self {
            workgroup_size,
            lanes,
            segments_adjoin,
            chunk_steps: chunk_tiles * tile_steps,
            chunks: tiles.div_ceil(chunk_tiles),
        }
    }
}

fn dispatch(scan: &Scan, portion: &Space, order: &Order, pass: Pass, limits: &Limits) -> Result<Dispatch> {
    let (mut work, mut space, segments) = (scan.work.clone(), portion.clone(), portion.elements());
    space.axes[0] = space.uncut.remove(0);
    let totals =
        Operand::new(Type::Uint32, Strided::dense(&[segments * order.chunks * STATE_WORDS]), Role::Table);
    match pass {
        Pass::Whole => {}
        Pass::Totals => {
            (work.operands[OUTPUT], space.offsets[OUTPUT]) = (totals, 0);
            space.axes.iter_mut().for_each(|axis| axis.strides[OUTPUT] = 0);
        }
        Pass::AfterTotals => work.operands.push(totals),
    }
    let workgroups = segments.div_ceil(order.workgroup_size / order.lanes) * order.chunks;
    let sizes = [workgroups, segments, space.axes[0].extent, order.chunk_steps].map(|size| size as u32);
    let reach = |operand| {
        if space.has_vectors(&work, operand, &space.axes[0], STEPS.into()) {
            Reach::Along
        } else {
            Reach::Singly
        }
    };
    let launch = Launch {
        shader: Shader::Scan(encode::precision(&scan.work, limits)?),
        workgroups,
        parameters: [&sizes[..], &radix(order.chunks)].concat(),
        radices: portion.axes.iter().map(|axis| axis.extent).collect(),
        reaches: (0..work.operands.len()).map(reach).collect(),
    };
    let mut dispatch = encode::dispatch(&work, &space, limits, launch, |common| {
        let constants = Constants {
            workgroup_size: order.workgroup_size as u32,
            lanes: order.lanes as u32,
            segments_adjoin: order.segments_adjoin,
            pass,
            multiplies: scan.options.multiplies,
            is_exclusive: scan.options.is_exclusive,
            common,
        };
        constants.words()
    })?;
    let of_totals = MemoryId(if pass == Pass::Totals { OUTPUT } else { TOTALS } as u32);
    for binding in &mut dispatch.bindings {
        match &mut binding.resource {
            Resource::Buffer { memory, .. } if *memory == of_totals => *memory = WORKING_MEMORY,
            _ => {}
        }
    }
    Ok(dispatch)
}

/// Its dispatches, or why the device cannot run it.
pub fn plan(scan: &Scan, limits: &Limits, tuning: &Tuning) -> Result<Plan> {
    let (space, mut plan) = (scan.space(), Plan::default());
    let order = Order::of(&space, limits, tuning);
    for portion in space.portions(&scan.work, limits)? {
        if order.chunks == 1 {
            plan.dispatches.push(dispatch(scan, &portion, &order, Pass::Whole, limits)?);
            continue;
        }
        for pass in [Pass::Totals, Pass::AfterTotals] {
            plan.dispatches.push(dispatch(scan, &portion, &order, pass, limits)?);
        }
        plan.working_bytes = plan.working_bytes.max(portion.elements() * order.chunks * STATE_WORDS * 4);
    }
    Ok(plan)
}
