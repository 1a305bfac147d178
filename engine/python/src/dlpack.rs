//! The one thing that NumPy's import of DLPack cannot do: bfloat16.

use std::ffi::c_void;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const UNSIGNED: u8 = 1;
const BFLOAT: u8 = 4;

/// DLPack's DLTensor, as far as its type.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    type_code: u8,
    type_bits: u8,
}

/// DLPack's DLManagedTensorVersioned, of major version 1.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    manager: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Tensor,
}

/// Makes a capsule of bfloat16 one of uint16, and says whether it was one. Its header is its consumer's to change.
#[pyfunction]
pub fn disguise_bfloat16(capsule: &Bound<PyCapsule>) -> bool {
    // SAFETY: each name stands for that struct, and one without a version begins with its tensor.
    let tensor = unsafe {
        if let Ok(versioned) = capsule.pointer_checked(Some(c"dltensor_versioned")) {
            let is_known = versioned.cast::<u32>().read() == 1;
            is_known.then(|| &mut versioned.cast::<Versioned>().as_mut().tensor)
        } else {
            capsule.pointer_checked(Some(c"dltensor")).ok().map(|plain| plain.cast::<Tensor>().as_mut())
        }
    };
    let bfloat16 = tensor.filter(|tensor| (tensor.type_code, tensor.type_bits) == (BFLOAT, 16));
    bfloat16.map(|tensor| tensor.type_code = UNSIGNED).is_some()
}
