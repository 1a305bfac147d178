//! Between the bytes of each element type and an accumulator.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use vkreduce_api::Type;

use super::machine;
use super::simd::{Level, Scalar, vectorized, with_token};

#[derive(Clone, Copy)]
pub struct Converter {
    pub level: Level,
    /// Whether the accumulator's bits are an integer.
    pub integer: bool,
}

#[inline(always)]
fn read<const N: usize, T>(bytes: &[u8], values: &mut [T], convert: impl Fn([u8; N]) -> T) {
    for (value, &element) in values.iter_mut().zip(bytes.as_chunks().0) {
        *value = convert(element);
    }
}

#[inline(always)]
fn write<const N: usize, T: Copy>(values: &[T], bytes: &mut [u8], convert: impl Fn(T) -> [u8; N]) {
    for (element, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
        *element = convert(value);
    }
}

/// Rounds to nearest even without a branch, so that a loop of it is vectorised.
#[inline(always)]
fn to_bfloat(value: f32) -> [u8; 2] {
    let bits = value.to_bits();
    let rounded = if value.is_nan() { 0x7fff_0000 } else { bits + 0x7fff + (bits >> 16 & 1) };
    ((rounded >> 16) as u16).to_le_bytes()
}

impl Converter {
    /// Whether elements of a type are the accumulator's already.
    pub fn is_native<T: Scalar>(&self, dtype: Type) -> bool {
        if self.integer { matches!(dtype, Type::Int64 | Type::Uint64) } else { dtype == T::TYPE }
    }

    pub fn decode<T: Scalar>(&self, dtype: Type, bytes: &[u8], values: &mut [T]) {
        if self.is_native::<T>(dtype) {
            return bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
        }
        match (dtype, T::TYPE) {
            (Type::Float16, Type::Float32) => {
                widen_halves(self.level, bytes, bytemuck::cast_slice_mut(values))
            }
            (Type::Bfloat16, Type::Float32) => with_token!(self.level, simd => vectorized!(simd, {
                read(bytes, values, |bits| T::from_word(u64::from(u16::from_le_bytes(bits)) << 16))
            })),
            _ if self.integer => decode_any(
                dtype,
                bytes,
                values,
                |real| T::from_word(real as i64 as u64),
                T::from_word,
                |signed| T::from_word(signed as u64),
            ),
            _ => decode_any(
                dtype,
                bytes,
                values,
                T::of,
                |unsigned| T::of(unsigned as f64),
                |signed| T::of(signed as f64),
            ),
        }
    }

    pub fn encode<T: Scalar>(&self, dtype: Type, values: &[T], bytes: &mut [u8]) {
        match dtype {
            _ if self.is_native::<T>(dtype) => bytes.copy_from_slice(bytemuck::cast_slice(values)),
            Type::Float16 if T::TYPE == Type::Float32 => {
                narrow_to_halves(self.level, bytemuck::cast_slice(values), bytes)
            }
            Type::Bfloat16 if T::TYPE == Type::Float32 => with_token!(self.level, simd => vectorized!(simd, {
                write(bytemuck::cast_slice(values), bytes, to_bfloat)
            })),
            Type::Float16 => {
                write(values, bytes, |value| f16::from_f32(narrowed(value.real())).to_le_bytes())
            }
            Type::Bfloat16 => {
                write(values, bytes, |value| bf16::from_f32(narrowed(value.real())).to_le_bytes())
            }
            Type::Float32 => write(values, bytes, |value| (value.real() as f32).to_le_bytes()),
            Type::Float64 => write(values, bytes, |value| value.real().to_le_bytes()),
            Type::Bool => write(values, bytes, |value| [u8::from(value.word() != 0)]),
            Type::Int8 | Type::Uint8 => write(values, bytes, |value| [value.word() as u8]),
            Type::Int16 | Type::Uint16 => write(values, bytes, |value| (value.word() as u16).to_le_bytes()),
            Type::Int32 | Type::Uint32 => write(values, bytes, |value| (value.word() as u32).to_le_bytes()),
            Type::Int64 | Type::Uint64 => write(values, bytes, |value| value.word().to_le_bytes()),
            _ => unreachable!("{dtype} has no conversion"),
        }
    }
}

/// On the way to a two-byte type. What float32 has no room for sets its last bit, so that no false tie comes of it.
fn narrowed(value: f64) -> f32 {
    const LOST: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let bits = value.to_bits();
    f64::from_bits((bits | ((bits & LOST) + LOST)) & !LOST) as f32
}

#[inline(always)]
fn decode_any<T>(
    dtype: Type,
    bytes: &[u8],
    values: &mut [T],
    real: impl Fn(f64) -> T,
    unsigned: impl Fn(u64) -> T,
    signed: impl Fn(i64) -> T,
) {
    macro_rules! by_type {
        ($($name:ident: $type:ident $convert:ident,)*) => {
            match dtype {
                $(Type::$name => read(bytes, values, |bits| $convert($type::from_le_bytes(bits).into())),)*
                Type::Bool => read(bytes, values, |[byte]| unsigned((byte != 0).into())),
                _ => unreachable!("{dtype} has no conversion"),
            }
        };
    }
    by_type! {
        Float16: f16 real, Bfloat16: bf16 real, Float32: f32 real, Float64: f64 real,
        Uint8: u8 unsigned, Uint16: u16 unsigned, Uint32: u32 unsigned, Uint64: u64 unsigned,
        Int8: i8 signed, Int16: i16 signed, Int32: i32 signed, Int64: i64 signed,
    }
}

fn widen_halves(level: Level, bytes: &[u8], values: &mut [f32]) {
    if machine::widen_halves(level, bytes, values) {
        return;
    }
    match bytemuck::try_cast_slice::<u8, f16>(bytes) {
        Ok(halves) => halves.convert_to_f32_slice(values),
        Err(_) => read(bytes, values, |bits| f16::from_le_bytes(bits).into()),
    }
}

fn narrow_to_halves(level: Level, values: &[f32], bytes: &mut [u8]) {
    if machine::narrow_to_halves(level, values, bytes) {
        return;
    }
    match bytemuck::try_cast_slice_mut::<u8, f16>(bytes) {
        Ok(halves) => halves.convert_from_f32_slice(values),
        Err(_) => write(values, bytes, |value| f16::from_f32(value).to_le_bytes()),
    }
}
