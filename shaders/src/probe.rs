//! The interface of `glsl/probe`, which measures a device.

use crate::declare::{Interface, constants, numbers, push_constants};

numbers! {
    fn bindings {
        /// What is read.
        INPUT = 0;
        /// What a copy writes.
        OUTPUT = 1;
    }
}

constants! {
    /// The specialization constants of a probe.
    struct Constants {
        /// Invocations in a workgroup.
        workgroup_size: u32,
        /// The loads of 16 bytes that an invocation has in flight.
        quads_per_invocation: u32,
        /// Whether it writes what it reads.
        copies: bool,
    }
}

push_constants! {
    /// The push constants of a probe.
    struct Push {
        /// The length of the input, in 16 bytes.
        quads: u32,
    }
}

/// For the build.
pub fn interface() -> Interface {
    Interface {
        folder: "probe",
        constants: Constants::FIELDS,
        push: Push::FIELDS,
        bindings: bindings(),
        numbers: Vec::new(),
    }
}
