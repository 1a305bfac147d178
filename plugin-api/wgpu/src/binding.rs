//! Work with its resources.

use std::sync::Arc;

use vkreduce_api::{Error, Result};

use crate::device::Device;
use crate::resource::Attached;

/// An operation or a model with its resources, which an [`Encoder`](crate::Encoder) records any number of times. It may be
/// dropped at any time: submitted work keeps what it needs.
#[derive(Clone)]
pub struct Binding(pub(crate) Arc<Bound>);

pub struct Bound {
    pub work: vkreduce_api::Binding,
    /// Those that are only read come first. wgpu then knows as written a buffer that is both.
    pub resources: Vec<Arc<Attached>>,
    pub device: Arc<Device>,
}

impl Binding {
    pub(crate) fn new(
        device: &Arc<Device>,
        work: vkreduce_api::Binding,
        mut resources: Vec<Arc<Attached>>,
    ) -> Result<Self> {
        resources.sort_by_key(|resource| resource.usage.is_written);
        // The plugin finds buffers that overlap, but cannot tell that two views are of one image.
        for (place, written) in resources.iter().enumerate().filter(|(_, resource)| resource.usage.is_written)
        {
            if let Some(other) = resources[..place].iter().find(|other| other.is_same_image(written)) {
                let (written, other) = (&written.usage.name, &other.usage.name);
                return Err(Error::invalid(format!("the texture of {written} is also that of {other}")));
            }
        }
        Ok(Self(Arc::new(Bound { work, resources, device: device.clone() })))
    }
}
