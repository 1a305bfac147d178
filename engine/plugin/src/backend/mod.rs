//! The objects of the ABI, each on Vulkan or on the CPU. The files beside this folder only carry them across it.

mod binding;
mod buffer;
mod context;
mod lock;
mod model;
mod operation;
mod pieces;
mod prepared_model;
mod problem;
mod rest;
mod stage_plans;
mod stages;
mod weights;

pub use binding::Binding;
pub use buffer::{Buffer, StageBuffers};
pub use context::{Context, Request, devices};
pub use model::Model;
pub use operation::Operation;
pub use prepared_model::{SlotNeeds, port_in};
pub use problem::Problem;
