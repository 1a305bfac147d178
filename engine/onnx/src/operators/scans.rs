//! Running sums and products.

use vkreduce_api::Result;
use vkreduce_graph::{ScanKind, ScanOptions, Tensor};
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use crate::call::{Call, axis_in};

pub const ALL: &[Operator] = &[
    operator("CumSum", 2, "exclusive reverse", |call| scan(call, ScanKind::Sum)).with_inputs_on_host(&[1]),
    operator("CumProd", 2, "exclusive reverse", |call| scan(call, ScanKind::Product))
        .with_inputs_on_host(&[1]),
];

fn scan(call: &mut Call, kind: ScanKind) -> Result<Tensor> {
    let (x, axes) = (call.input(0)?, call.required_list("axis", 1)?);
    let [axis] = axes[..] else { invalid!("its axis {axes:?} must be one number") };
    let options = ScanOptions {
        kind,
        is_exclusive: call.flag("exclusive", false)?,
        is_reversed: call.flag("reverse", false)?,
    };
    call.scan(&x, axis_in(axis, x.shape(), 0)?, options)
}
