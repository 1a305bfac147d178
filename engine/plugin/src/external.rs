//! A model's external data, which the host lends or reads while the model loads.

use std::ffi::CString;
use std::sync::Arc;

use bytes::Bytes;
use vkreduce_api::{Error, Result, Status, abi};
use vkreduce_tensor::error::OrInvalid;
use vkreduce_tensor::files::tensor_proto::External;
use vkreduce_tensor::files::zeros;
use vkreduce_tensor::invalid;

/// Bytes of the host's. They do not really live for ever, so each loan is counted.
struct Loan {
    data: &'static [u8],
    _count: Arc<()>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        self.data
    }
}

pub struct Externals<'a> {
    source: &'a abi::ModelSource,
    loans: Arc<()>,
}

impl<'a> Externals<'a> {
    pub fn new(source: &'a abi::ModelSource) -> Self {
        Self { source, loans: Arc::default() }
    }

    /// # Safety
    /// The source's callbacks keep to the ABI. What this gives is not used after `load` has returned.
    pub unsafe fn fetch(&self, &External { location, offset, length }: &External) -> Result<Bytes> {
        let abi::ModelSource { lend_external, read_external, user, .. } = *self.source;
        let (name, mut file_bytes) = (CString::new(location).or_invalid("the external data's location")?, 0);
        let file = lend_external.map(|lend| unsafe { lend(user, name.as_ptr(), &mut file_bytes) });
        if let Some(file) = file.filter(|file| !file.is_null()) {
            if offset.checked_add(length).is_none_or(|end| end > file_bytes) {
                invalid!(
                    "`{location}` is cut off: it has {file_bytes} bytes, and {length} are needed from offset {offset}"
                );
            }
            let data = unsafe { std::slice::from_raw_parts(file.add(offset as usize), length as usize) };
            return Ok(Bytes::from_owner(Loan { data, _count: self.loans.clone() }));
        }
        let Some(read) = read_external else {
            invalid!("its data is in `{location}`, which the host does not give")
        };
        let mut data = zeros(length)?;
        if unsafe { read(user, name.as_ptr(), offset, data.as_mut_ptr(), length) } != 0 {
            invalid!("cannot read {length} bytes at offset {offset} of `{location}`");
        }
        Ok(data.into())
    }

    /// A model that had kept a loan would read memory that the host has freed.
    pub fn check_all_are_returned(self) -> Result<()> {
        let kept = || Error::new(Status::Internal, "the model has kept some of the host's external data");
        Arc::into_inner(self.loans).ok_or_else(kept)
    }
}
