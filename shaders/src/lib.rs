//! The compute shaders: compiled to SPIR-V by the build, stored compressed, and specialized for each pipeline.
//!
//! A family has a folder in `glsl`, a module here with its interface, and its entries in [`Shader`].

#![forbid(unsafe_code)]

pub mod attention;
mod catalog;
mod declare;
pub mod divide;
pub mod expression;
pub mod index;
pub mod map;
pub mod matrix;
pub mod probe;
pub mod reduce;
pub mod scan;
pub mod select;
mod specialize;
mod stored;
pub mod window;

pub use catalog::Shader;
pub use declare::{ConstantType, TABLE_WORDS};
pub use specialize::{
    Contraction, Descriptor, DescriptorKind, Error, Pushed, SpecialValues, Specialized, Target, Template,
    TexelFormat,
};
