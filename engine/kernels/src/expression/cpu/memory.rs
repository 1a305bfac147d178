//! Elements between host memory, of any alignment, and registers.

use half::{bf16, f16};
use vkreduce_api::Type;

#[derive(Clone, Copy)]
pub struct Memory {
    pub address: usize,
    pub dtype: Type,
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

impl Memory {
    /// # Safety
    /// The elements at `offset` and each `stride` further are in the memory; so for the functions below.
    #[inline(always)]
    unsafe fn read_as<T>(self, offset: i64, stride: i64, out: &mut [u64], decode: impl Fn(T) -> u64) {
        let first = (self.address as *const T).wrapping_offset(offset as isize);
        // SAFETY: by the caller's promise.
        let at = |index: isize| decode(unsafe { first.offset(index).read_unaligned() });
        match stride {
            0 => out.fill(at(0)),
            // The same as below, but the compiler makes vectors of it.
            1 => (0..).zip(out).for_each(|(index, out)| *out = at(index)),
            _ => (0..).zip(out).for_each(|(index, out)| *out = at(index * stride as isize)),
        }
    }

    #[inline(always)]
    unsafe fn write_as<T>(self, offset: i64, stride: i64, elements: &[u64], encode: impl Fn(u64) -> T) {
        let first = (self.address as *mut T).wrapping_offset(offset as isize);
        // SAFETY: by the caller's promise.
        let put = |index: isize, bits| unsafe { first.offset(index).write_unaligned(encode(bits)) };
        match stride {
            1 => (0..).zip(elements).for_each(|(index, &bits)| put(index, bits)),
            _ => (0..).zip(elements).for_each(|(index, &bits)| put(index * stride as isize, bits)),
        }
    }

    #[inline(always)]
    pub unsafe fn read(self, offset: i64, stride: i64, out: &mut [u64]) {
        // SAFETY: by the caller's promise, and any bits are a value of each of these types.
        unsafe {
            match self.dtype {
                Type::Float16 => self.read_as(offset, stride, out, |x: f16| x.to_f32().to_bits().into()),
                Type::Bfloat16 => self.read_as(offset, stride, out, |x: bf16| x.to_f32().to_bits().into()),
                Type::Bool => self.read_as(offset, stride, out, |x: u8| (x != 0).into()),
                Type::Uint8 => self.read_as(offset, stride, out, |x: u8| x.into()),
                Type::Uint16 => self.read_as(offset, stride, out, |x: u16| x.into()),
                Type::Uint32 | Type::Float32 => self.read_as(offset, stride, out, |x: u32| x.into()),
                Type::Int8 => self.read_as(offset, stride, out, |x: i8| x as u64),
                Type::Int16 => self.read_as(offset, stride, out, |x: i16| x as u64),
                Type::Int32 => self.read_as(offset, stride, out, |x: i32| x as u64),
                _ => self.read_as(offset, stride, out, |x: u64| x),
            }
        }
    }

    #[inline(always)]
    pub unsafe fn write(self, offset: i64, stride: i64, elements: &[u64]) {
        // SAFETY: by the caller's promise.
        unsafe {
            match (self.dtype, self.dtype.size()) {
                (Type::Float16, _) => {
                    self.write_as(offset, stride, elements, |bits| f16::from_f32(single(bits)))
                }
                (Type::Bfloat16, _) => {
                    self.write_as(offset, stride, elements, |bits| bf16::from_f32(single(bits)))
                }
                (_, 1) => self.write_as(offset, stride, elements, |bits| bits as u8),
                (_, 2) => self.write_as(offset, stride, elements, |bits| bits as u16),
                (_, 4) => self.write_as(offset, stride, elements, |bits| bits as u32),
                _ => self.write_as(offset, stride, elements, |bits| bits),
            }
        }
    }
}
