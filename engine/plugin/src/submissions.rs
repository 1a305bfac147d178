//! The extension that submits without waiting.

use vkreduce_api::{Status, abi};

use crate::boundary::{guard, null, object, objects};

pub static TABLE: abi::Submissions =
    abi::Submissions { size: size_of::<abi::Submissions>() as u32, submit, wait };

unsafe extern "C" fn submit(
    context: *const abi::Context,
    bindings: *const *const abi::Binding,
    count: u32,
    number: *mut u64,
) -> Status {
    guard(|| unsafe {
        // Looked at first, since work that has no number could never be waited for.
        let number = number.as_mut().ok_or_else(|| null("number"))?;
        *number = object(context)?.submit(&objects(bindings, count, "bindings")?)?;
        Ok(())
    })
}

unsafe extern "C" fn wait(
    context: *const abi::Context,
    number: u64,
    nanoseconds: u64,
    has_completed: *mut u32,
) -> Status {
    guard(|| unsafe {
        let has_completed = has_completed.as_mut().ok_or_else(|| null("has_completed"))?;
        *has_completed = object(context)?.wait(number, nanoseconds)?.into();
        Ok(())
    })
}
