//! Simulated devices.

use crate::plan::{Limits, Tuning};

pub const NVIDIA: Limits = Limits {
    threads: 1024,
    shared_bytes: 49152,
    window: u32::MAX,
    groups: [i32::MAX as u32, 65535],
    subgroup: 32,
    float64: true,
    storage_16bit: true,
    native_half: true,
    tuning: Tuning::NVIDIA,
    ..Limits::LEAST
};

pub const LAVAPIPE: Limits = Limits {
    threads: 1024,
    shared_bytes: 32768,
    subgroup: 8,
    float64: true,
    storage_16bit: true,
    ..Limits::LEAST
};
