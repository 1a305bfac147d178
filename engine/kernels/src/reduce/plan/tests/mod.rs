//! The planner's tests, on devices that need not be here.

mod devices;
mod promises;
mod samples;
mod snapshot;
