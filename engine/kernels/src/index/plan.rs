//! Plans a scatter for Vulkan.

use vkreduce_api::Result;
use vkreduce_program::{Dispatch, Limits};
use vkreduce_shaders::Shader;
use vkreduce_shaders::expression::Reach;
use vkreduce_shaders::index::Constants;

use super::problem::Scatter;
use crate::expression::encode::{self, Launch, words_of};
use crate::expression::space::{Axis, Space, check_dispatches, most_bound};
use crate::strided::Strided;

/// Every device has this many invocations in a workgroup.
const WORKGROUP: u32 = 128;

/// The most updates that an invocation combines in one dispatch. lavapipe 22 ends a longer loop, and a watchdog may.
const MOST_TURNS: u64 = 1 << 15;

/// Its dispatches, or why the device cannot run it. A table that is larger than a binding is done a window at a time.
pub fn plan(scatter: &Scatter, limits: &Limits) -> Result<Vec<Dispatch>> {
    let (table, mut dispatches) = (&scatter.work.operands[0], Vec::new());
    let (length, window) = (table.view.elements(), most_bound(limits.binding_bytes, table.dtype.size()));
    for first in (0..length).step_by(window as usize) {
        let mut part = scatter.clone();
        part.work.operands[0].view =
            Strided::new([(window.min(length - first), 1)], table.view.offset + first as i64);
        for mut space in part.space().portions(&part.work, limits)? {
            check_dispatches(dispatches.len() + space.axes[0].extent.div_ceil(MOST_TURNS) as usize)?;
            while space.axes[0].extent > MOST_TURNS {
                let [before, after] = space.cut(0, MOST_TURNS);
                dispatches.push(dispatch(&part, before, first, limits)?);
                space = after;
            }
            dispatches.push(dispatch(&part, space, first, limits)?);
        }
    }
    Ok(dispatches)
}

fn dispatch(scatter: &Scatter, mut space: Space, first_bound: u64, limits: &Limits) -> Result<Dispatch> {
    // The shader's `locate` leaves the rest of a number to the last axis, which must not be the combined one.
    space.axes.resize(space.axes.len().max(2), Axis::SINGLE);
    let (work, turns) = (&scatter.work, space.axes[0].extent);
    let total = space.elements() / turns;
    let launch = Launch {
        shader: Shader::Scatter(encode::precision(work, limits)?),
        workgroups: total.div_ceil(WORKGROUP.into()),
        parameters: [[total as u32, turns as u32], words_of(first_bound)].concat(),
        radices: [1].into_iter().chain(space.axes[1..].iter().map(|axis| axis.extent)).collect(),
        reaches: vec![Reach::Singly; work.operands.len()],
    };
    let combines = scatter.combined_axis.is_some();
    encode::dispatch(work, &space, limits, launch, |common| {
        Constants { workgroup_size: WORKGROUP, combines, common }.words()
    })
}
