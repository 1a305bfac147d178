//! Inputs and outputs that are the host's images. What lies between a texel and an element is elementwise work,
//! which the passes fuse with the model's own.

use std::collections::BTreeMap;

use vkreduce_api::{Result, Type};
use vkreduce_graph::Function::{Add, Max, Min, Multiply, Round};
use vkreduce_graph::{Builder, Encoding, Strided, Tensor, Texel, TexelFormat};
use vkreduce_tensor::{Array, Number, invalid, unsupported};

use crate::model::Given;

/// How a tensor lies in an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// Whether the tensor is [..., height, width, channels], and not [..., channels, height, width].
    pub has_channels_last: bool,
    /// Whether its channels begin with blue, green and red.
    pub is_bgr: bool,
    /// The bits of a float32 for each of its channels. On their way in or out they are multiplied by this, ...
    pub scale: [u32; 4],
    /// ... and this is added.
    pub bias: [u32; 4],
    /// For an output: the image's VkFormat.
    pub format: u32,
}

/// By the numbers of their ports, with the outputs counted after the inputs.
pub type Images = BTreeMap<usize, Image>;

/// A VkFormat that can be stored to.
struct StoredFormat {
    number: u32,
    name: &'static str,
    /// That of the view that the host binds.
    texels: TexelFormat,
    channels: u64,
    encoding: Encoding,
    is_bgra: bool,
}

const fn stored(
    number: u32,
    name: &'static str,
    texels: TexelFormat,
    channels: u64,
    encoding: Encoding,
) -> StoredFormat {
    StoredFormat { number, name, texels, channels, encoding, is_bgra: false }
}

const STORED_FORMATS: [StoredFormat; 10] = [
    stored(9, "R8_UNORM", TexelFormat::R8, 1, Encoding::Unorm8),
    stored(37, "R8G8B8A8_UNORM", TexelFormat::Rgba8, 4, Encoding::Unorm8),
    stored(43, "R8G8B8A8_SRGB", TexelFormat::Rgba8, 4, Encoding::Srgb8),
    StoredFormat { is_bgra: true, ..stored(44, "B8G8R8A8_UNORM", TexelFormat::Rgba8, 4, Encoding::Unorm8) },
    StoredFormat { is_bgra: true, ..stored(50, "B8G8R8A8_SRGB", TexelFormat::Rgba8, 4, Encoding::Srgb8) },
    stored(76, "R16_SFLOAT", TexelFormat::R16f, 1, Encoding::Float),
    stored(97, "R16G16B16A16_SFLOAT", TexelFormat::Rgba16f, 4, Encoding::Float),
    stored(100, "R32_SFLOAT", TexelFormat::R32f, 1, Encoding::Float),
    stored(109, "R32G32B32A32_SFLOAT", TexelFormat::Rgba32f, 4, Encoding::Float),
    stored(122, "B10G11R11_UFLOAT_PACK32", TexelFormat::R11fG11fB10f, 3, Encoding::Float),
];

impl Image {
    /// The height, the width and the channels of a tensor. A matrix has one channel.
    pub fn extents(&self, shape: &[u64]) -> Result<[u64; 3]> {
        let extents = match *shape {
            [height, width] => Some([height, width, 1]),
            [ref batch @ .., a, b, c] if batch.iter().all(|&extent| extent == 1) => {
                Some(if self.has_channels_last { [a, b, c] } else { [b, c, a] })
            }
            _ => None,
        };
        match extents {
            Some(extents @ [.., channels]) if (if self.is_bgr { 3 } else { 1 }..=4).contains(&channels) => {
                Ok(extents)
            }
            _ => {
                let (axes, least) = (
                    if self.has_channels_last { "H, W, C" } else { "C, H, W" },
                    if self.is_bgr { 3 } else { 1 },
                );
                invalid!(
                    "its shape {shape:?} is no image: that must be [1, {axes}], with {least} to 4 channels"
                )
            }
        }
    }

    fn stored_format(&self) -> Result<&'static StoredFormat> {
        let Some(format) = STORED_FORMATS.iter().find(|format| format.number == self.format) else {
            let names = Vec::from_iter(STORED_FORMATS.iter().map(|format| format.name));
            unsupported!("its image has the VkFormat {}: use {}", self.format, names.join(", "));
        };
        Ok(format)
    }

    /// The scale and the bias, on float32 [height, width, channels].
    fn scaled(&self, builder: &mut Builder, mut x: Tensor) -> Result<Tensor> {
        let channels = x.shape()[2] as usize;
        for (function, bits, neutral) in [(Multiply, self.scale, 1f32), (Add, self.bias, 0.0)] {
            // One number for all channels needs no memory.
            let count = if bits[..channels].iter().all(|&own| own == bits[0]) { 1 } else { channels };
            if bits[..count] != [neutral.to_bits()] {
                let numbers = bits[..count].iter().map(|&own| Number::Real(f32::from_bits(own).into()));
                let numbers = builder.varying_array(Array::from_numbers(
                    Type::Float32,
                    vec![count as i64],
                    numbers,
                )?)?;
                x = builder.apply(function, &[&x, &numbers])?;
            }
        }
        Ok(x)
    }

    /// The graph's input `number`. Integers are rounded, and held to their range.
    pub(crate) fn read(
        &self,
        builder: &mut Builder,
        number: usize,
        Given { dtype, shape, values }: &Given,
    ) -> Result<Tensor> {
        if values.is_some() {
            unsupported!("it decides shapes, and so cannot be an image");
        }
        let [height, width, channels] = self.extents(shape)?;
        let texels = builder.counter(Strided::new(
            [(height, 4 * width as i64), (width, 4), (channels, (!self.is_bgr).into())],
            0,
        ))?;
        let mut offsets = texels.clone();
        if self.is_bgr {
            let order = [2, 1, 0, 3].into_iter().take(channels as usize).map(Number::Integer);
            let order =
                builder.fixed_array(Array::from_numbers(Type::Int64, vec![channels as i64], order)?)?;
            offsets = builder.apply(Add, &[&texels, &order])?;
        }
        let sampled = builder.sample(number, [width, height], &offsets)?;
        let mut x = self.scaled(builder, sampled)?;
        if !dtype.is_float() {
            let end = 2f64.powi(8 * dtype.size() as i32 - i32::from(dtype.is_signed()));
            x = builder.apply(Round, &[&x])?;
            x = builder.apply_with(Max, &x, if dtype.is_signed() { -end } else { 0.0 })?;
            x = builder.apply_with(Min, &x, end - 1.0)?;
        }
        let x = builder.cast(&x, *dtype)?;
        let x = builder.transpose(&x, if self.has_channels_last { &[0, 1, 2] } else { &[2, 0, 1] })?;
        builder.reshape(&x, shape)
    }

    /// What is stored for an output, and how.
    pub(crate) fn written(&self, builder: &mut Builder, y: &Tensor) -> Result<(Tensor, TexelFormat, Texel)> {
        let ([height, width, channels], format) = (self.extents(y.shape())?, self.stored_format()?);
        if channels > format.channels {
            invalid!("it has {channels} channels, and {} has {}", format.name, format.channels);
        }
        let y = builder.reshape(
            y,
            &if self.has_channels_last { [height, width, channels] } else { [channels, height, width] },
        )?;
        let y = builder.transpose(&y, if self.has_channels_last { &[0, 1, 2] } else { &[1, 2, 0] })?;
        let y = builder.cast(&y, Type::Float32)?;
        let (y, has_halves) =
            (self.scaled(builder, y)?, matches!(format.texels, TexelFormat::R16f | TexelFormat::Rgba16f));
        let texel = Texel {
            channels: channels as u8,
            swaps_red_and_blue: self.is_bgr != format.is_bgra,
            encoding: format.encoding,
        };
        Ok((builder.cast(&y, if has_halves { Type::Float16 } else { Type::Float32 })?, format.texels, texel))
    }
}
