//! TopK.

use vkreduce_api::Result;
use vkreduce_graph::Tensor;
use vkreduce_tensor::invalid;

use super::entry::{Operator, operator};
use crate::call::Call;

/// Its results are always sorted, which `sorted=0` allows too.
pub const ALL: &[Operator] = &[operator("TopK", 2, "axis k largest sorted", top_k).with_inputs_on_host(&[1])];

fn top_k(call: &mut Call) -> Result<Tensor> {
    let x = call.input(0)?;
    let given = match call.optional_int("k")? {
        Some(k) => vec![k],
        None => call.required_list("K", 1)?,
    };
    let [k @ 0..=i64::MAX] = given[..] else {
        invalid!("its K {given:?} must be one number, and not negative")
    };
    let (axis, least_wins) = (call.axis(&x, -1)?, !call.flag("largest", true)?);
    let mut results = call.top_k(&x, axis, k as u64, least_wins)?;
    call.further_outputs.extend(results.split_off(1));
    Ok(results.remove(0))
}
