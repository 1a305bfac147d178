//! The interface of `glsl/index`, which writes elements to places that are looked up.

use crate::declare::constants;
use crate::expression::Common;

constants! {
    /// The specialization constants of a scatter.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// Whether an invocation goes through all of axis 0 in order, and gives the expression what the output holds.
        combines: bool,
        /// Its operands and its expression, which ends with `At`.
        common: Common,
    }
}
