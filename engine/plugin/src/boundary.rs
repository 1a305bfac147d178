//! What every call has in common: errors and panics become a status and a message, and objects become handles.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use vkreduce_api::{Error, Result, Status, abi};

const MESSAGE_BYTES: usize = 1024;

thread_local! {
    // An array has no destructor, which would keep the library from being unloaded.
    static MESSAGE: Cell<[c_char; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

pub unsafe extern "C" fn last_error() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

/// As much of `text` as fits, in whole characters, and a NUL.
pub fn c_array<const N: usize>(text: &str) -> [c_char; N] {
    let end = (0..N.min(text.len() + 1)).rev().find(|&end| text.is_char_boundary(end)).unwrap_or(0);
    std::array::from_fn(|index| if index < end { text.as_bytes()[index] as c_char } else { 0 })
}

/// Runs the body of a call.
pub fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let reason =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(Status::Internal, format!("a fault in vkreduce: {}", reason.unwrap_or("a panic"))))
    });
    outcome.map_or_else(
        |error| {
            MESSAGE.set(c_array(&error.message));
            error.status
        },
        |()| Status::Ok,
    )
}

pub fn null(name: &str) -> Error {
    Error::invalid(format!("`{name}` is null"))
}

/// What a handle points to.
struct Held<T> {
    /// The process that made it. After `fork`, a child has the object but none of the threads that it counts on, ours or
    /// a driver's, and would wait for them for ever.
    process: u32,
    inner: T,
}

/// An opaque type of the ABI, which points to a box of `Held<Inner>`.
pub trait Opaque {
    type Inner;
    const NAME: &str;
}

macro_rules! opaque {
    ($($type:ident = $inner:ty, $name:literal;)*) => {$(
        impl Opaque for abi::$type {
            type Inner = $inner;
            const NAME: &str = $name;
        }
    )*};
}

opaque! {
    Context = crate::backend::Context, "context";
    Operation = crate::backend::Operation, "operation";
    Binding = crate::backend::Binding, "binding";
    Model = crate::backend::Model, "model";
    Buffer = crate::backend::Buffer, "buffer";
}

/// Runs the body of a call that creates an object. The host gets null if it fails.
pub unsafe fn create<T: Opaque>(out: *mut *mut T, body: impl FnOnce() -> Result<T::Inner>) -> Status {
    guard(|| {
        let out = unsafe { out.as_mut() }
            .ok_or_else(|| Error::invalid(format!("the place for the {} is null", T::NAME)))?;
        *out = std::ptr::null_mut();
        *out = Box::into_raw(Box::new(Held { process: std::process::id(), inner: body()? })).cast();
        Ok(())
    })
}

pub unsafe fn object<'a, T: Opaque>(handle: *const T) -> Result<&'a T::Inner> {
    let held = unsafe { handle.cast::<Held<T::Inner>>().as_ref() }.ok_or_else(|| null(T::NAME))?;
    if held.process != std::process::id() {
        return Err(Error::invalid(format!(
            "the {} was made before a fork, and works only in the parent process: create a new context here",
            T::NAME
        )));
    }
    Ok(&held.inner)
}

/// The objects of a C array of handles.
pub unsafe fn objects<'a, T: Opaque>(
    handles: *const *const T,
    count: u32,
    name: &str,
) -> Result<Vec<&'a T::Inner>> {
    unsafe { abi::read_slice(handles, count as usize, name)?.iter().map(|&handle| object(handle)).collect() }
}

pub unsafe extern "C" fn destroy<T: Opaque>(handle: *mut T) {
    // One that was inherited is left as it is: its resources are the parent's.
    if unsafe { object(handle) }.is_ok() {
        guard(|| {
            drop(unsafe { Box::from_raw(handle.cast::<Held<T::Inner>>()) });
            Ok(())
        });
    }
}

/// A C string; `default` for null.
pub unsafe fn text(pointer: *const c_char, default: &str) -> Result<&str> {
    if pointer.is_null() {
        return Ok(default);
    }
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_str().map_err(|_| Error::invalid(format!("{text:?} is not UTF-8")))
}

/// Bytes that the host lends for writing.
pub unsafe fn bytes_mut<'a>(data: *mut c_void, bytes: u64, name: &str) -> Result<&'a mut [u8]> {
    let length = unsafe { abi::read_slice(data.cast::<u8>(), bytes as usize, name) }?.len();
    Ok(if length == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(data.cast(), length) } })
}

/// Gives bytes to the host.
pub unsafe fn pour(sink: abi::SinkFn, user: *mut c_void, bytes: &[u8]) -> Result<()> {
    unsafe { sink.ok_or_else(|| null("sink"))?(user, bytes.as_ptr(), bytes.len() as u64) };
    Ok(())
}
