//! The formats that renderers use, as plain arithmetic on their bytes.

use ash::vk::Format;

#[derive(Clone, Copy)]
enum Encoding {
    Unorm,
    Srgb,
    Half,
    Single,
    /// Two floats of 11 bits and one of 10, without signs, in one word.
    Packed,
}

#[derive(Clone, Copy)]
pub struct Texels {
    pub format: Format,
    pub channels: usize,
    encoding: Encoding,
    is_bgra: bool,
}

const fn texels(format: Format, channels: usize, encoding: Encoding, is_bgra: bool) -> Texels {
    Texels { format, channels, encoding, is_bgra }
}

pub const RGBA32: Texels = texels(Format::R32G32B32A32_SFLOAT, 4, Encoding::Single, false);
pub const RGBA8: Texels = texels(Format::R8G8B8A8_UNORM, 4, Encoding::Unorm, false);
pub const DEPTH: Texels = texels(Format::D32_SFLOAT, 1, Encoding::Single, false);

pub const COLOURS: [Texels; 10] = [
    RGBA8,
    RGBA32,
    texels(Format::R8_UNORM, 1, Encoding::Unorm, false),
    texels(Format::R8G8B8A8_SRGB, 4, Encoding::Srgb, false),
    texels(Format::B8G8R8A8_UNORM, 4, Encoding::Unorm, true),
    texels(Format::B8G8R8A8_SRGB, 4, Encoding::Srgb, true),
    texels(Format::R16_SFLOAT, 1, Encoding::Half, false),
    texels(Format::R16G16B16A16_SFLOAT, 4, Encoding::Half, false),
    texels(Format::R32_SFLOAT, 1, Encoding::Single, false),
    texels(Format::B10G11R11_UFLOAT_PACK32, 3, Encoding::Packed, false),
];

/// A float with five bits of exponent and no sign.
fn small_float(bits: u32, mantissa_bits: u32) -> f64 {
    let (exponent, fraction) = (
        (bits >> mantissa_bits & 31) as i32,
        f64::from(bits & ((1 << mantissa_bits) - 1)) / f64::from(1 << mantissa_bits),
    );
    if exponent == 0 { fraction * 2f64.powi(-14) } else { (1.0 + fraction) * 2f64.powi(exponent - 15) }
}

fn linear_of(encoded: f64) -> f64 {
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}

impl Texels {
    /// Those of one texel.
    pub fn bytes(self) -> usize {
        match self.encoding {
            Encoding::Unorm | Encoding::Srgb => self.channels,
            Encoding::Half => 2 * self.channels,
            Encoding::Single => 4 * self.channels,
            Encoding::Packed => 4,
        }
    }

    /// That of the view through which it is stored to.
    pub fn storage_format(self) -> Format {
        if self.bytes() == 4 && self.channels == 4 { Format::R8G8B8A8_UNORM } else { self.format }
    }

    /// A texel whose channels are from 0 to 1, made of some random bytes.
    pub fn random(self, mut byte: impl FnMut() -> u8) -> Vec<u8> {
        let channels = 0..self.channels;
        match self.encoding {
            Encoding::Unorm | Encoding::Srgb => channels.map(|_| byte()).collect(),
            Encoding::Half => channels.flat_map(|_| [byte(), 0x30 + byte() % 12]).collect(),
            Encoding::Single => channels.flat_map(|_| (f32::from(byte()) / 256.0).to_le_bytes()).collect(),
            Encoding::Packed => {
                let [red, green, blue] = [(); 3].map(|()| (11 << 6) + u32::from(byte()));
                (red | green << 11 | blue >> 1 << 22).to_le_bytes().to_vec()
            }
        }
    }

    /// Red, green, blue or alpha, as a shader samples it.
    pub fn channel(self, texel: &[u8], channel: usize) -> f64 {
        let place = if self.is_bgra && channel < 3 { 2 - channel } else { channel };
        match self.encoding {
            Encoding::Srgb if channel < 3 => linear_of(f64::from(texel[place]) / 255.0),
            Encoding::Unorm | Encoding::Srgb => f64::from(texel[place]) / 255.0,
            Encoding::Half => {
                let bits = u16::from_le_bytes(texel.as_chunks().0[place]);
                small_float(bits.into(), 10) * if bits >> 15 == 1 { -1.0 } else { 1.0 }
            }
            Encoding::Single => f32::from_le_bytes(texel.as_chunks().0[place]).into(),
            Encoding::Packed => small_float(
                u32::from_le_bytes(texel.as_chunks().0[0]) >> (11 * place),
                if place < 2 { 6 } else { 5 },
            ),
        }
    }

    /// The nearest value in its range, and how far what is stored may be from that.
    pub fn stored(self, value: f64, channel: usize) -> (f64, f64) {
        match self.encoding {
            // Half of a step, by the slope of the curve.
            Encoding::Srgb if channel < 3 => {
                (value.clamp(0.0, 1.0), 0.51 / 255.0 * (2.3 * value.clamp(0.0, 1.0).powf(0.583)).max(0.09))
            }
            Encoding::Unorm | Encoding::Srgb => (value.clamp(0.0, 1.0), 0.51 / 255.0),
            Encoding::Half => (value, value.abs() / 2048.0 + 1e-6),
            Encoding::Single => (value, 2e-6),
            // The driver may round either way.
            Encoding::Packed => (value.max(0.0), value.abs() / 32.0 + 1e-5),
        }
    }

    /// How far a sample may be from `channel`. Vulkan leaves the precision of sRGB to the driver.
    pub fn sampling_error(self) -> f64 {
        if let Encoding::Srgb = self.encoding { 0.004 } else { 1e-6 }
    }
}
