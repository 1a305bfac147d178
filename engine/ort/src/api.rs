//! Calling ONNX Runtime, and being called by it: its statuses become errors, and ours and any panic become statuses.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use vkreduce_api::{Error, Result, Type};

use crate::ffi::*;

pub static API: OnceLock<&OrtApi> = OnceLock::new();

pub fn api() -> &'static OrtApi {
    API.get().expect("CreateEpFactories comes first")
}

pub fn ep_api() -> &'static crate::ffi::OrtEpApi {
    unsafe { &*(api().GetEpApi)().cast() }
}

pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        String::new()
    } else {
        unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
    }
}

pub unsafe fn check(status: Status) -> Result<()> {
    if status.0.is_null() {
        return Ok(());
    }
    let message = unsafe { text((api().GetErrorMessage)(status.0)) };
    unsafe { (api().ReleaseStatus)(status.0) };
    Err(Error::new(vkreduce_api::Status::Internal, message))
}

/// What a function stores through its last argument.
macro_rules! get {
    ($table:expr, $function:ident($($argument:expr),*)) => {{
        let mut out = std::mem::zeroed();
        $crate::api::check(($table.$function)($($argument,)* &mut out)).map(|()| out)
    }};
}
pub(crate) use get;

/// The list that one function counts and another fills.
macro_rules! list {
    ($count:ident, $fill:ident, $of:expr) => {
        get!(api(), $count($of)).and_then(|count| {
            let mut items = vec![std::mem::zeroed(); count];
            check((api().$fill)($of, items.as_mut_ptr(), count)).map(|()| items)
        })
    };
}
pub(crate) use list;

pub unsafe fn slice<'a, T>(start: *const T, count: usize) -> &'a [T] {
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}

/// Runs the body of a call from ONNX Runtime.
pub fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Error::new(vkreduce_api::Status::Internal, "a fault in the provider")));
    outcome.err().map_or_else(Status::default, |error| {
        let message = CString::new(format!("vkreduce: {error}").replace('\0', " ")).unwrap_or_default();
        unsafe { (api().CreateStatus)(OrtErrorCode::ORT_EP_FAIL, message.as_ptr()) }
    })
}

/// A function that stores an enumeration, as one that stores its number: a later release may have more values.
pub unsafe fn as_number<A, E>(
    function: unsafe extern "system" fn(A, *mut E) -> Status,
    of: A,
) -> Result<u32> {
    const { assert!(size_of::<E>() == 4) };
    let mut number = 0u32;
    unsafe { check(function(of, (&raw mut number).cast())) }.map(|()| number)
}

/// A tensor of ONNX Runtime's. On a Vulkan device its address is not one of host memory.
pub struct Tensor {
    pub dtype: Option<Type>,
    pub shape: Vec<i64>,
    pub address: *mut u8,
    pub bytes: usize,
}

impl Tensor {
    pub unsafe fn new(value: *const OrtValue) -> Result<Self> {
        unsafe {
            let (mut dtype, mut shape, mut rank) = (0u32, std::ptr::null(), 0);
            check((api().GetTensorElementTypeAndShapeDataReference)(
                value,
                (&raw mut dtype).cast(),
                &mut shape,
                &mut rank,
            ))?;
            Ok(Self {
                dtype: Type::from_repr(dtype),
                shape: slice(shape, rank).to_vec(),
                address: get!(api(), GetTensorData(value))?.cast_mut().cast(),
                bytes: get!(api(), GetTensorSizeInBytes(value))?,
            })
        }
    }
}

pub const NAME: &CStr = c"VkReduceExecutionProvider";

pub unsafe extern "system" fn name(_: Opaque) -> *const c_char {
    NAME.as_ptr()
}

/// Destroys one of our structs, which comes back as a pointer to its table.
pub unsafe extern "system" fn release<Ours, Table>(_: Opaque, object: *mut Table) {
    if !object.is_null() {
        drop(unsafe { Box::from_raw(object.cast::<Ours>()) })
    }
}

/// As [`release`], for an object whose `Release` is given nothing else.
pub unsafe extern "system" fn release_alone<Ours, Table>(object: *mut Table) {
    unsafe { release::<Ours, Table>(std::ptr::null(), object) }
}
