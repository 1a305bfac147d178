//! The expression language, which is all of elementwise work, and what the families that run it share.
//!
//! An expression is the body of a map, combines a scatter's elements, and finishes a product's results. `space` lines the
//! operands up, `encode` makes a dispatch of them, and `cpu` is the twin of the shaders' evaluator.

pub(crate) mod along;
#[allow(unsafe_code)]
pub(crate) mod cpu;
pub(crate) mod encode;
mod language;
pub(crate) mod space;
mod work;

pub use along::{Along, Plan};
pub use language::{Expression, arity, bits_of};
pub use space::most_bound;
pub use vkreduce_shaders::TexelFormat;
pub use vkreduce_shaders::expression::{
    Encoding, Formula, Function, Instruction, MOST_INSTRUCTIONS, MOST_OPERANDS, Texel,
};
pub use work::{Operand, Role, Work};
