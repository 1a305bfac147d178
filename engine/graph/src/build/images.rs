//! Inputs and outputs that are the host's images.

use vkreduce_api::{Result, Type};
use vkreduce_kernels::expression::{Function, Instruction, Role, Texel, TexelFormat};
use vkreduce_tensor::unsupported;

use super::builder::Builder;
use crate::graph::{Graph, Tensor};

/// The kernels count an image's elements in 30 bits.
const MOST_TEXELS: u64 = 1 << 28;

fn check_size(width: u64, height: u64) -> Result<()> {
    if !(1..=MOST_TEXELS).contains(&width.saturating_mul(height)) {
        unsupported!("an image of {width} x {height} must have from 1 to 2^28 texels");
    }
    Ok(())
}

impl Builder {
    /// The float32 elements at some offsets of the image that is the graph's input `number`. Those count four channels for
    /// each texel, row after row. Being looked up, an image is only ever read by a map.
    pub fn sample(&mut self, number: usize, [width, height]: [u64; 2], offsets: &Tensor) -> Result<Tensor> {
        check_size(width, height)?;
        let image = self.input(number, Type::Float32, &[4 * width * height])?;
        self.graph.values[image.value].image = Some(Role::Sampled { width: width as u32 });
        self.map(Instruction::leaf(Function::Lookup, Type::Float32, 1), &[offsets], Some(&image))
    }
}

impl Graph {
    /// Makes an output of [height, width, channels] an image. It is float32 or float16.
    pub fn store_as_image(&mut self, output: usize, format: TexelFormat, texel: Texel) -> Result<()> {
        let (value, shape) = (self.outputs[output].value, self.outputs[output].shape());
        check_size(shape[1], shape[0])?;
        self.values[value].image = Some(Role::Texels { width: shape[1] as u32, format, texel });
        Ok(())
    }
}
