//! Keys: unsigned integers that order elements. This is the twin of `keyOf` in `glsl/select/kernel.glsl`.

use vkreduce_api::Type;

const TOP_BIT: u64 = 1 << 63;

/// The key of an element as a register holds it. Zeros of both signs have one key, and every NaN has the greatest. A type of up
/// to four bytes has only the high word.
#[inline(always)]
pub fn key_of(dtype: Type, register: u64) -> u64 {
    let is_wide = dtype.size() == 8;
    let bits = if is_wide { register } else { register << 32 };
    if !dtype.is_float() {
        return if dtype.is_signed() { bits ^ TOP_BIT } else { bits };
    }
    let (size, infinity) = (
        bits & !TOP_BIT,
        if is_wide { f64::INFINITY.to_bits() } else { u64::from(f32::INFINITY.to_bits()) << 32 },
    );
    match () {
        _ if size > infinity => u64::MAX,
        _ if bits & TOP_BIT != 0 => TOP_BIT - size,
        _ => TOP_BIT + size,
    }
}

/// The least and the greatest value of an integer type.
pub fn range_of(dtype: Type) -> [i128; 2] {
    let bits = 8 * dtype.size() - usize::from(dtype.is_signed());
    [if dtype.is_signed() { -(1 << bits) } else { 0 }, (1 << bits) - 1]
}
