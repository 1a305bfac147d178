//! Pipeline cache data behind a checksum. Drivers check whose data it is, but not that it is whole.

use ash::vk;

const CHECKSUM_BYTES: usize = 4;

/// Covers the data and all that makes it stale.
fn checksum(properties: &vk::PhysicalDeviceProperties, data: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes());
    hasher.update(bytemuck::cast_slice(&[
        properties.vendor_id,
        properties.device_id,
        properties.driver_version,
    ]));
    hasher.update(&properties.pipeline_cache_uuid);
    hasher.update(data);
    hasher.finalize().to_le_bytes()
}

pub fn seal(properties: &vk::PhysicalDeviceProperties, data: &[u8]) -> Vec<u8> {
    [&checksum(properties, data), data].concat()
}

/// The driver's data, unless it is stale or damaged.
pub fn unseal<'a>(properties: &vk::PhysicalDeviceProperties, sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (stated, data) = sealed.split_first_chunk::<CHECKSUM_BYTES>()?;
    (*stated == checksum(properties, data)).then_some(data)
}
