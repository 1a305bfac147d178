//! The draft extension.

use std::ffi::{c_char, c_void};

use vkreduce_api::{Status, abi};

use crate::backend::Problem;
use crate::boundary::{create, guard, object, pour, text};
use crate::contexts::create_restricted;
use crate::models::load_forced;
use crate::operations::parse;

pub static TABLE: abi::Draft = abi::Draft {
    size: size_of::<abi::Draft>() as u32,
    create_context: create_restricted,
    prepare,
    prepare_probe,
    explain,
    choices,
    load_model: load_forced,
    time_steps,
};

unsafe extern "C" fn prepare(
    context: *const abi::Context,
    descriptor: *const abi::Descriptor,
    settings: *const c_char,
    out: *mut *mut abi::Operation,
) -> Status {
    unsafe {
        create(out, || object(context)?.prepare(Problem::new(&parse(descriptor)?)?, text(settings, "")?))
    }
}

unsafe extern "C" fn prepare_probe(
    context: *const abi::Context,
    kind: *const c_char,
    bytes: u64,
    out: *mut *mut abi::Operation,
) -> Status {
    unsafe { create(out, || object(context)?.prepare_probe(text(kind, "")?, bytes)) }
}

unsafe extern "C" fn explain(
    operation: *const abi::Operation,
    sink: abi::SinkFn,
    user: *mut c_void,
) -> Status {
    guard(|| unsafe { pour(sink, user, object(operation)?.explain().as_bytes()) })
}

unsafe extern "C" fn choices(
    operation: *const abi::Operation,
    sink: abi::SinkFn,
    user: *mut c_void,
) -> Status {
    guard(|| unsafe { pour(sink, user, object(operation)?.choices().as_bytes()) })
}

unsafe extern "C" fn time_steps(
    binding: *const abi::Binding,
    sink: abi::SinkFn,
    user: *mut c_void,
) -> Status {
    guard(|| unsafe {
        let steps = object(binding)?.time_steps()?;
        let lines: String =
            steps.iter().map(|(seconds, caption)| format!("{seconds}\t{caption}\n")).collect();
        pour(sink, user, lines.as_bytes())
    })
}
