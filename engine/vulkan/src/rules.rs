//! What a device's features and its driver's quirks mean for its pipelines.

use vkreduce_shaders::SpecialValues;

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Those that the driver is told to keep.
    pub special_values: SpecialValues,
    /// Pipelines that use subgroups require them to be full, and of the size that was planned for.
    pub pins_subgroups: bool,
    /// The driver may contract all that the GLSL does not mark `precise`, whatever a family would like.
    pub allows_contraction: bool,
    /// Buffer addresses are made to look as if they differed between invocations.
    pub disguises_addresses: bool,
}
