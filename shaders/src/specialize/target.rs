//! What a specialized module is made for, beside its constants.

/// Whether a driver may fuse and reorder floating-point arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Contraction {
    /// It may, except where the GLSL says `precise`.
    #[default]
    Allowed,
    /// It may not, anywhere. Two pipelines that compute the same expression then give the same bits.
    Forbidden,
}

/// The texel format of a storage image. Vulkan's baseline has the module name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TexelFormat {
    Rgba32f,
    Rgba16f,
    Rgba8,
    R32f,
    R16f,
    R8,
    R11fG11fB10f,
}

/// The float types whose NaN, infinity and negative zero a module has the driver keep. Without that, Vulkan lets a driver
/// assume that there are none.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct SpecialValues {
    pub float32: bool,
    pub float64: bool,
}

/// The choices that GLSL has no constant for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// What the driver may do with floating-point arithmetic.
    pub contraction: Contraction,
    /// Those that the device can keep.
    pub special_values: SpecialValues,
    /// Takes the place of the format that a storage image is declared with.
    pub texel_format: Option<TexelFormat>,
    /// Has the module reach storage buffers by device addresses, which lie in the push constants from this offset on.
    /// It is a multiple of 8, past the shader's own block.
    pub addresses_at: Option<u32>,
    /// Makes each of those addresses look as if it differed from one invocation to the next. It is for a driver that
    /// loads from any other address even where no invocation is active, such as past the last iteration of a loop.
    pub disguises_addresses: bool,
}
