//! The types of a byte or less that files hold and no operator takes. They can only be looked at.

/// A type of 8 or 4 bits. Two of 4 bits share a byte, the first in its low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "the names are ONNX's")]
pub enum Narrow {
    Float8E4M3Fn,
    Float8E4M3Fnuz,
    Float8E5M2,
    Float8E5M2Fnuz,
    Float8E8M0,
    Float4E2M1,
    Uint4,
    Int4,
}

/// A float with a sign bit before these fields, as if all its codes were finite.
fn finite(code: u8, exponent_bits: u32, mantissa_bits: u32, bias: i32) -> f64 {
    let (exponent, mantissa) =
        (code >> mantissa_bits & ((1 << exponent_bits) - 1), code & ((1 << mantissa_bits) - 1));
    let significand = f64::from(mantissa) / f64::from(1 << mantissa_bits) + f64::from(exponent > 0);
    let magnitude = significand * 2f64.powi(i32::from(exponent.max(1)) - bias);
    if code >> (exponent_bits + mantissa_bits) == 1 { -magnitude } else { magnitude }
}

impl Narrow {
    /// How many elements a byte holds.
    pub fn in_a_byte(self) -> u64 {
        if matches!(self, Self::Float4E2M1 | Self::Uint4 | Self::Int4) { 2 } else { 1 }
    }

    /// Whether it is an integer type.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Uint4 | Self::Int4)
    }

    /// The elements in a byte.
    pub fn values(self, byte: u8) -> impl Iterator<Item = f64> {
        let codes = if self.in_a_byte() == 2 { [byte & 15, byte >> 4] } else { [byte, 0] };
        codes.into_iter().take(self.in_a_byte() as usize).map(move |code| self.value(code))
    }

    fn value(self, code: u8) -> f64 {
        match (self, code) {
            (Self::Float8E4M3Fn, 0x7f | 0xff)
            | (Self::Float8E4M3Fnuz | Self::Float8E5M2Fnuz, 0x80)
            | (Self::Float8E5M2, 0x7d..=0x7f | 0xfd..)
            | (Self::Float8E8M0, 0xff) => f64::NAN,
            (Self::Float8E5M2, 0x7c) => f64::INFINITY,
            (Self::Float8E5M2, 0xfc) => f64::NEG_INFINITY,
            (Self::Float8E4M3Fn, _) => finite(code, 4, 3, 7),
            (Self::Float8E4M3Fnuz, _) => finite(code, 4, 3, 8),
            (Self::Float8E5M2, _) => finite(code, 5, 2, 15),
            (Self::Float8E5M2Fnuz, _) => finite(code, 5, 2, 16),
            (Self::Float8E8M0, _) => 2f64.powi(i32::from(code) - 127),
            (Self::Float4E2M1, _) => finite(code, 2, 1, 1),
            (Self::Uint4, _) => code.into(),
            (Self::Int4, _) => ((code << 4) as i8 >> 4).into(),
        }
    }
}
