//! Cooperative matrices: whether a device has some that the shaders can use.

use std::ffi::{CStr, c_void};

use ash::vk::{self, ComponentTypeKHR};
use vkreduce_program::Fragment;

use crate::instance::Instance;

/// What VKR_FEATURE_COOPERATIVE_MATRIX needs of Vulkan 1.1.
pub const EXTENSIONS: [&CStr; 3] = [
    ash::khr::cooperative_matrix::NAME,
    ash::khr::shader_float16_int8::NAME,
    ash::khr::vulkan_memory_model::NAME,
];

/// What VKR_FEATURE_BFLOAT16_MATRIX needs.
pub const BFLOAT16_EXTENSION: &CStr = c"VK_KHR_shader_bfloat16";

/// The first Vulkan that has each. An older validation layer takes every use for a fault.
pub const FIRST_VERSION: u32 = vk::make_api_version(0, 1, 3, 255);
pub const FIRST_BFLOAT16_VERSION: u32 = vk::make_api_version(0, 1, 4, 311);

/// The first value that the extension adds to any enum. It is newer than ash.
const BFLOAT16_NUMBER: i32 = 1_000_141_000;

/// VkPhysicalDeviceShaderBfloat16FeaturesKHR.
#[repr(C)]
pub struct Bfloat16Features {
    structure_type: vk::StructureType,
    next: *mut c_void,
    has_the_type: vk::Bool32,
    has_dot_products: vk::Bool32,
    has_matrices: vk::Bool32,
}

// SAFETY, for both: it has the layout that Vulkan gives it, and the specification lets it extend these.
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Bfloat16Features {}
#[allow(clippy::undocumented_unsafe_blocks)]
unsafe impl vk::ExtendsDeviceCreateInfo for Bfloat16Features {}

/// The features that go with those extensions.
pub struct Features {
    pub matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    pub float16: vk::PhysicalDeviceShaderFloat16Int8Features<'static>,
    pub memory_model: vk::PhysicalDeviceVulkanMemoryModelFeatures<'static>,
    pub bfloat16: Bfloat16Features,
}

impl Features {
    pub fn enabled() -> Self {
        Self {
            matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true),
            float16: vk::PhysicalDeviceShaderFloat16Int8Features::default().shader_float16(true),
            // Once the model is enabled, every shader's atomics need the scope, whichever model it declares.
            memory_model: vk::PhysicalDeviceVulkanMemoryModelFeatures::default()
                .vulkan_memory_model(true)
                .vulkan_memory_model_device_scope(true),
            bfloat16: Bfloat16Features {
                structure_type: vk::StructureType::from_raw(BFLOAT16_NUMBER),
                next: std::ptr::null_mut(),
                has_the_type: vk::TRUE,
                has_dot_products: vk::FALSE,
                has_matrices: vk::TRUE,
            },
        }
    }
}

/// The rows, the columns and the depth, if it takes factors of this type and sums in float32.
fn shape_for(one: &vk::CooperativeMatrixPropertiesKHR, factors: ComponentTypeKHR) -> Option<[u32; 3]> {
    let has_our_types = [one.a_type, one.b_type] == [factors; 2]
        && [one.c_type, one.result_type] == [ComponentTypeKHR::FLOAT32; 2];
    let shape = [one.m_size, one.n_size, one.k_size];
    let fits_our_tiles = shape.iter().all(|extent| [8, 16].contains(extent));
    (has_our_types && fits_our_tiles && one.scope == vk::ScopeKHR::SUBGROUP).then_some(shape)
}

/// The largest shape that takes float16. No quirk is set in it.
///
/// # Safety
/// The device is one of the instance's. It has [`EXTENSIONS`], and with `asks_for_bfloat16` that extension too.
pub unsafe fn fragment(
    instance: &Instance,
    device: vk::PhysicalDevice,
    asks_for_bfloat16: bool,
) -> Option<Fragment> {
    let Features { matrices, float16, memory_model, bfloat16 } = &mut Features::enabled();
    let mut all =
        vk::PhysicalDeviceFeatures2::default().push_next(matrices).push_next(float16).push_next(memory_model);
    if asks_for_bfloat16 {
        all = all.push_next(bfloat16);
    }
    // SAFETY: by the caller's promise, and both calls only read.
    unsafe { instance.raw.get_physical_device_features2(device, &mut all) };
    let functions = instance.matrices();
    // SAFETY: as above.
    let offered = unsafe { functions.get_physical_device_cooperative_matrix_properties(device) }.ok()?;
    let shapes_for = |factors| offered.iter().filter_map(move |one| shape_for(one, factors));
    let shape @ [rows, columns, depth] = shapes_for(ComponentTypeKHR::FLOAT16).max()?;
    let takes_bfloat16 = asks_for_bfloat16
        && bfloat16.has_the_type & bfloat16.has_matrices == vk::TRUE
        && shapes_for(ComponentTypeKHR::from_raw(BFLOAT16_NUMBER)).any(|other| other == shape);
    let has_memory_model = memory_model.vulkan_memory_model & memory_model.vulkan_memory_model_device_scope;
    (matrices.cooperative_matrix & float16.shader_float16 & has_memory_model == vk::TRUE)
        .then_some(Fragment { rows, columns, depth, is_spread_evenly: false, takes_bfloat16 })
}
