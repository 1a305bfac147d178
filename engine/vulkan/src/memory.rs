//! The host's buffers and images, as a program is bound to them.

use ash::vk::{self, Handle};
use vkreduce_api::{Error, Result};
use vkreduce_program::{Access, Place};

/// A buffer from some offset on, or an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    handle: u64,
    offset: u64,
    layout: vk::ImageLayout,
}

impl Memory {
    /// A VkBuffer.
    pub fn buffer(handle: u64, offset: u64) -> Self {
        Self { handle, offset, ..Self::default() }
    }

    /// A VkImageView, whose image has the VkImageLayout `layout` when the work runs.
    pub fn image(view: u64, layout: u32, access: Access) -> Result<Self> {
        use vk::ImageLayout as Layout;
        let layout = Layout::from_raw(layout as i32);
        // Those in which colour or depth can be sampled.
        let is_read_only = [
            Layout::SHADER_READ_ONLY_OPTIMAL,
            Layout::READ_ONLY_OPTIMAL,
            Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
            Layout::DEPTH_READ_ONLY_OPTIMAL,
            Layout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
        ]
        .contains(&layout);
        if layout == Layout::GENERAL || is_read_only && access == Access::Read {
            return Ok(Self { handle: view, offset: 0, layout });
        }
        Err(Error::invalid(format!(
            "it has the image layout {layout:?}: use GENERAL or, for an input, one that is READ_ONLY"
        )))
    }

    pub(crate) fn place(&self) -> Place {
        Place { handle: self.handle, offset: self.offset }
    }

    pub(crate) fn as_range(&self, bytes: &std::ops::Range<u64>) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo {
            buffer: vk::Buffer::from_raw(self.handle),
            offset: self.offset + bytes.start,
            range: bytes.end - bytes.start,
        }
    }

    pub(crate) fn as_image(&self) -> vk::DescriptorImageInfo {
        vk::DescriptorImageInfo::default()
            .image_view(vk::ImageView::from_raw(self.handle))
            .image_layout(self.layout)
    }
}
