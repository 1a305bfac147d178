//! The safe loader: each object of the ABI with an owner that destroys it.

mod buffer;
mod context;
mod memory;
mod model;
mod model_images;
mod model_inputs;
mod operation;
mod owned;
mod partials;
mod plugin;
mod prepare;
mod prepared_model;
mod runtime;
mod tables;

pub use buffer::Buffer;
pub use context::{Context, ContextOptions, HostDevice, HostServices, Logger};
pub use memory::HostMemory;
pub use model::{LendExternal, Model, ModelOptions, Port, ReadExternal};
pub use model_images::ModelImage;
pub use model_inputs::ModelInput;
pub use operation::{Binding, Operation};
pub use plugin::{Device, Features, OperatorInfo, Plugin};
pub use prepared_model::{PreparedModel, TensorInfo};
pub use runtime::Timing;
