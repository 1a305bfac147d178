//! The devices as ONNX Runtime sees them.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use vkreduce_api::{DeviceKind, Result};

use crate::api::{api, check, ep_api, get};
use crate::device::Device;
use crate::ffi::*;
use crate::transfer::VENDOR;

/// The offer that the selection policies take: the first GPU, with ONNX Runtime's tensors in host memory. A policy hands
/// a provider its first GPU and its first CPU together, and fails unless the two have the same memory.
pub const FOR_POLICIES: &str = "auto";

/// One entry of `GetEpDevices`.
pub struct Offer<'a> {
    selector: &'a str,
    name: &'a str,
    kind: String,
    pub is_on_a_gpu: bool,
    /// Null for host memory.
    memory: *const OrtMemoryInfo,
}

/// Hosts take the first GPU that is offered. A laptop may list its integrated one before its card.
pub fn best_first(mut devices: Vec<vkreduce_api::Device>) -> Vec<vkreduce_api::Device> {
    devices.sort_by_key(|device| !device.is_discrete);
    devices
}

/// The CPU comes first, so that it is there whatever the room, and is what a host that does not choose gets. The offer for
/// policies comes before the other GPUs.
pub fn all<'a>(devices: impl Iterator<Item = (&'a Device, *const OrtMemoryInfo)>) -> Vec<Offer<'a>> {
    let offer = |(Device { info, .. }, memory): (&'a Device, _)| Offer {
        selector: &info.selector,
        name: &info.name,
        kind: format!("{:?}", info.kind).to_lowercase(),
        is_on_a_gpu: info.kind == DeviceKind::Gpu,
        memory,
    };
    let (cpu, vulkan): (Vec<_>, Vec<_>) = devices.map(offer).partition(|offer| offer.memory.is_null());
    let for_policies = vulkan.iter().find(|offer| offer.is_on_a_gpu).map(|gpu| Offer {
        selector: FOR_POLICIES,
        kind: FOR_POLICIES.into(),
        memory: null(),
        ..*gpu
    });
    cpu.into_iter().chain(for_policies).chain(vulkan).collect()
}

/// Stands for a GPU that Vulkan has and ONNX Runtime has not discovered, as in most containers.
pub unsafe fn create_gpu_hardware() -> Result<*const OrtHardwareDevice> {
    let gpu = OrtHardwareDeviceType::OrtHardwareDeviceType_GPU as _;
    unsafe { get!(ep_api(), CreateHardwareDevice(gpu, VENDOR, 0, c"vkreduce".as_ptr(), null())) }
}

impl Offer<'_> {
    /// Its OrtEpDevice, which ONNX Runtime will own.
    pub unsafe fn create(
        &self,
        factory: *mut OrtEpFactory,
        hardware: *const OrtHardwareDevice,
    ) -> Result<Opaque> {
        unsafe {
            let mut metadata = null_mut();
            (api().CreateKeyValuePairs)(&mut metadata);
            for (key, value) in [(c"device", self.selector), (c"name", self.name), (c"kind", &self.kind)] {
                (api().AddKeyValuePair)(
                    metadata,
                    key.as_ptr(),
                    CString::new(value).unwrap_or_default().as_ptr(),
                );
            }
            let created = get!(ep_api(), CreateEpDevice(factory, hardware, metadata, null()));
            (api().ReleaseKeyValuePairs)(metadata);
            let created = created?;
            if !self.memory.is_null() {
                check((ep_api().EpDevice_AddAllocatorInfo)(created, self.memory))?;
            }
            Ok(created)
        }
    }
}

#[cfg(test)]
mod tests {
    use vkreduce_api::abi::{DeviceInfo, VKR_DEVICE_DISCRETE, Versioned};

    use super::*;

    #[test]
    fn cards_come_first_and_keep_their_order() {
        let device = |(memory, flags)| (&DeviceInfo { memory, flags, ..DeviceInfo::blank() }).into();
        let listed = [(1, 0), (2, VKR_DEVICE_DISCRETE), (3, 0), (4, VKR_DEVICE_DISCRETE)].map(device);
        assert_eq!(Vec::from_iter(best_first(listed.into()).iter().map(|one| one.memory)), [2, 4, 1, 3]);
    }
}
