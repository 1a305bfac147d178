//! `vkreduce._native`: the plugin's calls for the Python package, each without the GIL. `_native.pyi` has their types.
//!
//! It is private to that package, which vouches for every address that it passes and keeps that memory alive for the call.

mod context;
mod convert;
mod dlpack;
mod model;
mod operation;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::context::{Buffer, Context, devices};
    #[pymodule_export]
    use crate::dlpack::disguise_bfloat16;
    #[pymodule_export]
    use crate::model::{Model, PreparedModel};
    #[pymodule_export]
    use crate::operation::{Operation, finish_states, input_types, merge_states};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
