//! Images as a model's inputs and outputs.

use super::model::Model;
use super::model_inputs::{Described, ModelInput};
use super::prepared_model::PreparedModel;
use crate::abi::{self, VKR_SLOT_FIRST_INPUT, VKR_SLOT_FIRST_OUTPUT, Versioned};
use crate::{Error, Result};

/// An input or an output that is an image. [`abi::ModelImage`] has the rules.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ModelImage<'a> {
    /// That of the input or the output.
    pub name: &'a str,
    /// For an output: the image's VkFormat.
    pub format: Option<u32>,
    /// Whether the tensor is [1, H, W, C], and not [1, C, H, W].
    pub has_channels_last: bool,
    /// Whether its channels begin with blue, green and red.
    pub is_bgr: bool,
    /// What each of those is multiplied by, on its way into the model or out of it.
    pub scale: [f32; 4],
    /// What is then added.
    pub bias: [f32; 4],
}

impl<'a> ModelImage<'a> {
    /// An input of [1, C, H, W], which is what sampling the image gives.
    pub fn input(name: &'a str) -> Self {
        Self { name, format: None, has_channels_last: false, is_bgr: false, scale: [1.0; 4], bias: [0.0; 4] }
    }

    /// An output of [1, C, H, W], which is stored as it is.
    pub fn output(name: &'a str, format: u32) -> Self {
        Self { format: Some(format), ..Self::input(name) }
    }
}

impl Model {
    fn image_for_abi(&self, image: &ModelImage) -> Result<abi::ModelImage> {
        let (kind, ports, first_slot) = match image.format {
            Some(_) => ("output", self.outputs(), VKR_SLOT_FIRST_OUTPUT),
            None => ("input", self.inputs(), VKR_SLOT_FIRST_INPUT),
        };
        let number = ports.iter().position(|port| port.name == image.name);
        let number =
            number.ok_or_else(|| Error::invalid(format!("the model has no {kind} `{}`", image.name)))?;
        Ok(abi::ModelImage {
            slot: first_slot + number as u32,
            format: image.format.unwrap_or(0),
            flags: (u32::from(image.has_channels_last) * abi::VKR_IMAGE_CHANNELS_LAST)
                | (u32::from(image.is_bgr) * abi::VKR_IMAGE_BGR),
            scale: image.scale.as_ptr(),
            bias: image.bias.as_ptr(),
            ..abi::ModelImage::blank()
        })
    }

    /// As [`Self::prepare`], with some inputs and outputs as images. Those are bound as [`super::HostMemory::Image`].
    pub fn prepare_with_images(&self, inputs: &[ModelInput], images: &[ModelImage]) -> Result<PreparedModel> {
        let Described { views, values } = self.describe(inputs)?;
        let images = images.iter().map(|image| self.image_for_abi(image)).collect::<Result<Vec<_>>>()?;
        let [view_count, value_count, image_count] =
            [views.len(), values.len(), images.len()].map(|count| count as u32);
        // SAFETY: the model is alive, and all that the lists point to is lent for the call.
        self.prepared(&views, |out| unsafe {
            (self.calls.prepare_with_images)(
                self.object.raw,
                views.as_ptr(),
                view_count,
                values.as_ptr(),
                value_count,
                images.as_ptr(),
                image_count,
                out,
            )
        })
    }
}
