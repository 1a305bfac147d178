//! Running sums and products.

use vkreduce_api::Result;
use vkreduce_graph::{ScanOptions, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use crate::call::{Call, axis_in};

pub const ALL: &[Operator] = &[
    operator("CumSum", 2, "exclusive reverse", |call| scan(call, false)).with_inputs_on_host(&[1]),
    operator("CumProd", 2, "exclusive reverse", |call| scan(call, true)).with_inputs_on_host(&[1]),
];

fn scan(call: &mut Call, multiplies: bool) -> Result<Tensor> {
    let (x, axes) = (call.input(0)?, call.required_list("axis", 1)?);
    let [axis] = axes[..] else { invalid!("its axis {axes:?} must be one number") };
    let options = ScanOptions {
        axis: axis_in(axis, x.shape(), 0)?,
        multiplies,
        is_exclusive: call.flag("exclusive", false)?,
        is_reversed: call.flag("reverse", false)?,
    };
    call.scan(&x, options)
}
