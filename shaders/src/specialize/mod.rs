//! The specializer: makes a stored module into the small, flat one of a single pipeline.
//!
//! It runs the shader with its constants fixed, and writes down only what cannot be known until the device runs it.
//! What comes out is one function with no call, no local variable and no dead code. It declares only the bindings and
//! the capabilities that are still in use, so an `if` on a constant can guard a feature that the device lacks.
//!
//! Drivers can do all that, but not dependably. NVIDIA's leaves some loops rolled, which puts tiles in local memory,
//! and both it and Mesa's inline before they fold, which takes seconds for one unrolled kernel.
//!
//! # The GLSL that it accepts
//!
//! The input is glslang's unoptimised output for one compute shader. Anything outside this list is an [`Error`] that
//! names it and the function that it is in.
//!
//! - **Constants** of type `bool`, `int`, `uint` and `float`. The one with the id N gets word N. All the words can also
//!   be read as an array, from the buffer in descriptor set `CONSTANTS_SET`, at indices that are constant.
//! - **`if`**, `?:`, `&&` and `||` on anything. glslang miscompiles a `&&` or `||` of constants whose operand is
//!   another such expression that needs a branch; naming the inner one in a local `bool` avoids that.
//! - **`switch`** on a constant.
//! - **Loops** with a condition, and without `break`, `continue` or `return`. One marked `[[unroll]]` must have a
//!   constant condition, and is gone round here. Any other stays a loop.
//! - **Functions**, which are all inlined. They may return early.
//! - **Local and global variables** of any type. An index into an array of them must be constant by the time it is
//!   reached, which keeps them in registers. Vectors, buffers and shared memory take any index.
//! - **Cooperative matrices**, whose elements take only constant indices. Do not just copy one under a condition.
//! - **Instructions and capabilities** that `opcodes.rs` lists.
//!
//! "Constant" means known to this run: an unrolled loop's counter is, and so is any arithmetic on constants.
//!
//! From the top down: `template` indexes a stored module and `structure` finds its statements; `control` runs those, and
//! `instructions` the rest, on a `machine` that records `code`; `blocks` and `emit` make a module of that.

mod addresses;
mod blocks;
mod cells;
mod code;
mod control;
mod descriptors;
mod emit;
mod error;
mod fold;
mod instructions;
mod machine;
mod opcodes;
mod structure;
mod target;
mod template;
#[cfg(test)]
mod tests;
mod types;

pub use addresses::Pushed;
pub use descriptors::{Descriptor, DescriptorKind};
pub use error::Error;
use machine::Machine;
use rspirv::binary::Assemble;
pub use target::{Contraction, SpecialValues, Target, TexelFormat};
pub use template::Template;

/// The module of one pipeline.
#[derive(Clone, Debug)]
pub struct Specialized {
    /// The SPIR-V.
    pub words: Vec<u32>,
    /// The bindings that it reaches through descriptors, in ascending order.
    pub descriptors: Vec<Descriptor>,
    /// With [`Target::addresses_at`]: what it expects there, eight bytes each.
    pub pushed: Vec<Pushed>,
}

impl Template {
    /// Fixes the specialization constant with the id N at `constants[N]`, and removes all that those decide.
    pub fn specialize(&self, constants: &[u32], target: &Target) -> Result<Specialized, Error> {
        let mut machine = Machine::new(self, constants);
        machine.run_module()?;
        let mut module = emit::module(&machine, target)?;
        let pushed = match target.addresses_at {
            Some(offset) => addresses::use_addresses(&mut module, offset, target.disguises_addresses)?,
            None => Vec::new(),
        };
        Ok(Specialized { descriptors: descriptors::descriptors(&module), words: module.assemble(), pushed })
    }
}
