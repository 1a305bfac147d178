//! What a device's features and its driver's quirks mean for its pipelines.

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Pipelines that use subgroups require them to be full, and of the size that was planned for.
    pub pins_subgroups: bool,
    /// The driver may contract all that the GLSL does not mark `precise`, whatever a family would like.
    pub allows_contraction: bool,
}
