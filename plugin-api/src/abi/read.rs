//! Reading and filling structs whose size the other side of the ABI chose.

use std::mem::{MaybeUninit, offset_of};

use super::{
    Allocation, AllocationRequest, Allocator, ContextInfo, Descriptor, DeviceInfo, Memory, ModelImage,
    ModelInfo, ModelSource, NneDescriptor, OperatorInfo, Parallel, PortInfo, Queue, SlotInfo, Timing, View,
    VulkanDevice,
};
use crate::{Error, Result};

/// No struct of this ABI will grow past this; a larger size is an unset field.
const LARGEST: usize = 4096;

/// A struct that begins with its size. Fields past a shorter size read as zero.
///
/// # Safety
/// The type is `repr(C)`, starts with a `u32`, and all zeros is a value of it.
pub unsafe trait Versioned: Copy {
    /// Its name in C.
    const NAME: &'static str;
    /// The size up to the first field that may be left out.
    const LEAST: usize;

    /// All zeros but for the size.
    fn blank() -> Self {
        let mut value = MaybeUninit::<Self>::zeroed();
        // SAFETY: by the trait's contract.
        unsafe {
            value.as_mut_ptr().cast::<u32>().write(size_of::<Self>() as u32);
            value.assume_init()
        }
    }

    /// The size that the struct at `pointer` states.
    ///
    /// # Safety
    /// `pointer` is null or points to as many bytes as it states; so for the methods below.
    #[doc(hidden)]
    unsafe fn stated_size(pointer: *const Self) -> Result<usize> {
        if pointer.is_null() {
            return Err(Error::invalid(format!("the pointer to a {} is null", Self::NAME)));
        }
        // SAFETY: by the caller's promise.
        let size = unsafe { pointer.cast::<u32>().read_unaligned() } as usize;
        if !(Self::LEAST..=LARGEST).contains(&size) {
            return Err(Error::invalid(format!("a {0} has size {size}: set it to sizeof({0})", Self::NAME)));
        }
        Ok(size)
    }

    /// Copies the struct in. A longer one is accepted if the fields unknown here are zero.
    ///
    /// # Safety
    /// As for `stated_size`.
    #[doc(hidden)]
    unsafe fn read(pointer: *const Self) -> Result<Self> {
        // SAFETY: at most the stated size is read.
        unsafe {
            let size = Self::stated_size(pointer)?;
            if (size_of::<Self>()..size).any(|at| pointer.cast::<u8>().add(at).read() != 0) {
                let name = Self::NAME;
                return Err(Error::unsupported(format!("a {name} sets fields that need a newer plugin")));
            }
            Ok(known_fields(pointer))
        }
    }

    /// Copies as much of `self` out as the struct at `pointer` has room for, leaving its size.
    ///
    /// # Safety
    /// As for `stated_size`.
    #[doc(hidden)]
    unsafe fn write(&self, pointer: *mut Self) -> Result<()> {
        // SAFETY: at most the stated size is written.
        unsafe {
            let size = Self::stated_size(pointer)?.min(size_of::<Self>());
            (&raw const *self).cast::<u8>().add(4).copy_to(pointer.cast::<u8>().add(4), size - 4);
        }
        Ok(())
    }

    /// Copies in an array, whose stride is the size that its first element states.
    ///
    /// # Safety
    /// `pointer` is null or points to `count` such structs.
    #[doc(hidden)]
    unsafe fn read_array(pointer: *const Self, count: u32) -> Result<Vec<Self>> {
        (0..count as usize)
            // SAFETY: by the caller's promise.
            .map(|index| unsafe { Self::read(pointer.byte_add(index * Self::stated_size(pointer)?)) })
            .collect()
    }
}

/// The fields that both this release and the struct's own have. The others are zero.
///
/// # Safety
/// `pointer` points to as many bytes as it states.
pub(crate) unsafe fn known_fields<T: Versioned>(pointer: *const T) -> T {
    let mut value = T::blank();
    // SAFETY: at most the stated size is read, and at most this type's size is written.
    unsafe {
        let stated = pointer.cast::<u32>().read_unaligned() as usize;
        pointer.cast::<u8>().copy_to((&raw mut value).cast(), stated.min(size_of::<T>()));
    }
    value
}

macro_rules! versioned {
    ($($name:ident: $least:expr,)*) => {$(
        // SAFETY: each is plain data that starts with `size`.
        unsafe impl Versioned for $name {
            const NAME: &'static str = concat!("Vkr", stringify!($name));
            const LEAST: usize = $least;
        }
    )*};
}

versioned! {
    View: offset_of!(View, strides),
    Descriptor: offset_of!(Descriptor, flags),
    NneDescriptor: offset_of!(NneDescriptor, dtype) + 4,
    SlotInfo: offset_of!(SlotInfo, alignment),
    Memory: offset_of!(Memory, kind),
    DeviceInfo: offset_of!(DeviceInfo, features),
    VulkanDevice: offset_of!(VulkanDevice, pipeline_cache),
    ContextInfo: offset_of!(ContextInfo, vulkan),
    OperatorInfo: offset_of!(OperatorInfo, slots),
    Timing: offset_of!(Timing, device_seconds),
    Parallel: offset_of!(Parallel, user),
    ModelSource: offset_of!(ModelSource, read_external),
    ModelImage: offset_of!(ModelImage, scale),
    ModelInfo: offset_of!(ModelInfo, alignment),
    PortInfo: offset_of!(PortInfo, flags),
    AllocationRequest: offset_of!(AllocationRequest, name),
    Allocation: offset_of!(Allocation, token),
    Allocator: offset_of!(Allocator, user),
    Queue: offset_of!(Queue, lock),
}

/// Borrows a C array, which may be null only if it is empty.
///
/// # Safety
/// `pointer` is null or points to `count` elements that stay as they are for `'a`.
#[doc(hidden)]
pub unsafe fn read_slice<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(Error::invalid(format!("`{name}` is null, but its length is {count}"))),
        // SAFETY: by the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}
