//! The C ABI of vkreduce ([`abi`], from which `include/vkreduce.h` is generated), and a safe loader for it.
//!
//! ```no_run
//! use vkreduce_api::{ContextOptions, Descriptor, Operator, Plugin, Slot, Type, View};
//!
//! # fn main() -> vkreduce_api::Result<()> {
//! // SAFETY: the file is a vkreduce plugin.
//! let plugin = unsafe { Plugin::load("libvkreduce_plugin.so") }?;
//! let context = plugin.create_context(ContextOptions::default())?;
//! let sum = context.prepare(&Descriptor::new(Operator::Sum, View::dense(Type::Uint8, &[2, 2]), &[1]))?;
//! let (input, output) = (context.upload(&[1, 2, 3, 4])?, context.allocate(2)?);
//! context.run(&[&sum.bind(&[(Slot::Input, &input), (Slot::Output, &output)])?])?;
//! assert_eq!(output.download()?, [3, 7]);
//! # Ok(())
//! # }
//! ```

pub mod abi;
mod descriptor;
mod error;
mod host;
mod operator;
mod tensor;

pub use abi::{DeviceKind, LogLevel, Precision, Status};
pub use descriptor::{Descriptor, View};
pub use error::{Error, Result};
pub use host::{
    Binding, Buffer, Context, ContextOptions, Device, Features, HostDevice, HostMemory, HostServices,
    LendExternal, Logger, Model, ModelImage, ModelInput, ModelOptions, Operation, OperatorInfo, Plugin, Port,
    PreparedModel, ReadExternal, TensorInfo, Timing,
};
pub use operator::Operator;
pub use tensor::{Layout, Slot, Storage, Type};
