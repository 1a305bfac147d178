//! Plans an attention for Vulkan.

use vkreduce_api::{Result, Type};
use vkreduce_program::{Dispatch, Limits, Resource};
use vkreduce_shaders::Shader;
use vkreduce_shaders::attention::{Constants, Kernel};
use vkreduce_shaders::expression::Reach;

use super::choose::{Chooser, Tile, rows_of};
use super::problem::{
    Attention, GROUP_AXIS, KEYS, Lengths, OUTPUT, Options, QUERIES, VALUES, element_axis, key_axis,
};
use super::tuning::Forced;
use crate::expression::along::WORKING_MEMORY;
use crate::expression::encode::{self, Launch};
use crate::expression::space::{Axis, Space};
use crate::expression::{Expression, Operand, Role, Work};
use crate::strided::Strided;

/// How an attention runs.
#[derive(Default)]
pub struct Plan {
    /// In order.
    pub dispatches: Vec<Dispatch>,
    /// Those that it would have instead with more keys.
    pub alternatives: Vec<Dispatch>,
    /// The length of the one memory that is no operand's.
    pub working_bytes: u64,
}

fn reach(work: &Work, space: &Space, operand: usize) -> Reach {
    let count = if operand == OUTPUT { 4 } else { 8 };
    let has_vectors =
        operand <= VALUES && space.has_vectors(work, operand, element_axis(space, operand), count);
    if has_vectors { Reach::Along } else { Reach::Singly }
}

fn constants(attention: &Attention, space: &Space, limits: &Limits, tile: &Tile) -> Constants {
    let Options { window, lengths, empty_rows } = attention.options;
    let fragment = limits.fragment.filter(|_| tile.kernel == Kernel::Cooperative);
    let [fragment_rows, fragment_columns, fragment_depth] =
        fragment.map_or([0; 3], |one| [one.rows, one.columns, one.depth]);
    Constants {
        workgroup_size: tile.invocations as u32,
        width: attention.elements[QUERIES].0 as u32,
        value_width: attention.elements[VALUES].0 as u32,
        group: space.axes[GROUP_AXIS].extent as u32,
        tile_rows: tile.rows as u32,
        tile_keys: tile.keys as u32,
        own_rows: tile.own_rows as u32,
        across: tile.across as u32,
        fragment_rows,
        fragment_columns,
        fragment_depth,
        subgroup_size: if matches!(tile.kernel, Kernel::Cooperative | Kernel::FewRows) {
            limits.subgroup_size
        } else {
            0
        },
        empty_rows,
        prefetches: tile.prefetches,
        has_window: window.is_some(),
        has_lengths: lengths.is_some(),
        lengths_are_last_keys: lengths == Some(Lengths::LastKeys),
        window_follows_lengths: window.is_some_and(|window| window.follows_lengths),
        is_split: false,
        exp2_drops_nan: !limits.exp2_keeps_nan,
        common: Default::default(),
    }
}

/// `parts` is the output's axis for those, if the keys are split.
fn dispatch(
    attention: &Attention,
    mut space: Space,
    limits: &Limits,
    tile: &Tile,
    parts: Option<Axis>,
) -> Result<Dispatch> {
    space.uncut.extend(parts);
    let (work, options, workgroups) = (&attention.work, attention.options, tile.workgroups(&space));
    let reaches: Vec<_> = (0..work.operands.len()).map(|operand| reach(work, &space, operand)).collect();
    let mut parameters = [workgroups, rows_of(&space), attention.keys].map(|number| number as i64).to_vec();
    parameters.extend(parts.map(|axis| axis.strides[OUTPUT]));
    parameters.extend(options.window.iter().flat_map(|window| window.of_first_query()));
    for (operand, &reach) in reaches.iter().enumerate() {
        if operand <= VALUES && reach != Reach::Along {
            parameters.push(element_axis(&space, operand).strides[operand]);
        }
        if matches!(operand, KEYS | VALUES) || operand > options.inputs() {
            parameters.push(key_axis(&space).strides[operand]);
        }
    }
    let launch = Launch {
        shader: Shader::Attention(tile.kernel),
        workgroups,
        parameters: parameters.into_iter().map(|number| number as u32).collect(),
        // The shader finds the rows itself. It leaves the rest of a number to the last axis, which is then 0.
        radices: [1, 1].into_iter().chain(space.axes[2..].iter().map(|axis| axis.extent)).collect(),
        reaches,
    };
    let constants = Constants { is_split: parts.is_some(), ..constants(attention, &space, limits, tile) };
    let mut dispatch =
        encode::dispatch(work, &space, limits, launch, |common| Constants { common, ..constants }.words())?;
    dispatch.pipeline.subgroup_size = constants.subgroup_size;
    dispatch.grid[2] = parts.map_or(1, |axis| axis.extent as u32);
    Ok(dispatch)
}

/// Has some operands of a dispatch be in the working memory.
fn with_working_memory(mut dispatch: Dispatch, operands: &[usize]) -> Dispatch {
    for binding in
        dispatch.bindings.iter_mut().filter(|binding| operands.contains(&(binding.number as usize)))
    {
        if let Resource::Buffer { memory, .. } = &mut binding.resource {
            *memory = WORKING_MEMORY;
        }
    }
    dispatch
}

/// The dispatch for the parts and their merge, and the bytes between the two.
fn split(attention: &Attention, limits: &Limits, tile: &Tile, parts: u64) -> Result<(Vec<Dispatch>, u64)> {
    let (shape, value_width) = (&attention.work.shape, attention.elements[VALUES].0);
    let row_length = value_width.next_multiple_of(4) + 4;
    let part_length = shape.iter().product::<u64>() * row_length;
    let rows = Strided::new(
        Strided::dense(shape).axes().map(|(extent, stride)| (extent, stride * row_length as i64)),
        0,
    );
    let results = Operand::new(Type::Float32, rows, Role::Elements);

    let mut of_parts = attention.clone();
    (of_parts.work.operands[OUTPUT], of_parts.elements[OUTPUT]) = (results.clone(), (row_length, 1));
    let part_axis = Axis::of_one(OUTPUT, (parts, part_length as i64));
    let first = dispatch(&of_parts, of_parts.space(), limits, tile, Some(part_axis))?;

    // The merge reads only its keys. The operands around those are there to give them their number.
    let operands = vec![attention.work.operands[OUTPUT].clone(), results.clone(), results.clone(), results];
    let merge = Attention {
        work: Work { shape: shape.clone(), operands, expression: Expression::given(Type::Float32) },
        keys: parts,
        key_strides: vec![0, 0, part_length as i64, 0],
        elements: [attention.elements[OUTPUT], (value_width, 1), (row_length, 1), (value_width, 1)],
        options: Options { empty_rows: attention.options.empty_rows, ..Options::default() },
    };
    let second = dispatch(&merge, merge.space(), limits, &Tile::of_merge(value_width), None)?;
    let dispatches =
        vec![with_working_memory(first, &[OUTPUT]), with_working_memory(second, &[QUERIES, KEYS, VALUES])];
    Ok((dispatches, 4 * parts * part_length))
}

/// Its plan, or why the device cannot run it. `may_round` lets float32 elements be rounded to float16.
/// `may_grow` says that it will be planned again with more keys.
pub fn plan(
    attention: &Attention,
    limits: &Limits,
    forced: &Forced,
    may_round: bool,
    may_grow: bool,
) -> Result<Plan> {
    let (portions, mut plan) = (attention.space().portions(&attention.work, limits)?, Plan::default());
    for space in &portions {
        let chooser = Chooser { attention, space, limits, forced, may_round };
        let tile = chooser.tile()?;
        let (whole, parts) = (dispatch(attention, space.clone(), limits, &tile, None)?, chooser.parts(&tile));
        if parts > 1 && portions.len() == 1 {
            (plan.dispatches, plan.working_bytes) = split(attention, limits, &tile, parts)?;
            continue;
        }
        // A cache starts short, and its pipelines for later are made now.
        if may_grow && chooser.most_parts(&tile) > 1 && portions.len() == 1 {
            plan.alternatives = split(attention, limits, &tile, 2)?.0;
        }
        plan.dispatches.push(whole);
    }
    Ok(plan)
}
