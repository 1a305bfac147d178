//! Divisors as `glsl/common/divide.glsl` takes them, which divides by multiplying.

/// The low bits of a small divisor, which hold the divisor itself.
pub const SMALL_DIVISOR_BITS: u32 = 11;

/// The bits above those hold 2 to this power, over the divisor.
pub const SMALL_RECIPROCAL_SHIFT: u32 = 20;

/// Packs a divisor of at most 1024 with its reciprocal, exact for dividends below 1024.
pub fn small_divisor(divisor: u32) -> u32 {
    (1u32 << SMALL_RECIPROCAL_SHIFT).div_ceil(divisor) << SMALL_DIVISOR_BITS | divisor
}

/// The multiplier and shift for `(mulhi(n, multiplier) + n) >> shift`, exact for `n` and `divisor` up to 2^31.
pub fn divisor(divisor: u32) -> [u32; 2] {
    let shift = divisor.next_power_of_two().trailing_zeros();
    let excess = (1u64 << shift) - u64::from(divisor);
    [((excess << 32) / u64::from(divisor) + 1) as u32, shift]
}
