//! The conformance suites: one named test a case, all through the built dynamic library and under the validation
//! layer. docs/contributing.md lists the environment variables.

mod abi;
mod addresses;
mod alignment;
mod along;
mod cpu;
mod drivers;
mod embedding;
mod faults;
#[cfg(unix)]
mod forks;
mod fuzz;
mod graphs;
mod hard;
mod harness;
mod huge;
mod images;
mod instances;
mod invariance;
mod json;
mod large;
mod left_out;
mod legs;
mod lifetime;
mod models;
mod nne;
mod overflow;
mod overlap;
mod partials;
mod properties;
mod render_graphs;
mod rules;
mod strides;
mod tables;
mod waiting;
mod weights;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut suite = harness::Suite::default();
    // The slowest come first, so that no thread is left with one at the end.
    lifetime::add(&mut suite);
    #[cfg(unix)]
    forks::add(&mut suite);
    huge::add(&mut suite);
    large::add(&mut suite);
    // Most of Vulkan's own tests make a device of their own, whichever is under test.
    let own: &[fn(&mut harness::Suite)] = if harness::on_cpu() {
        &[cpu::add, tables::add]
    } else {
        &[
            faults::add,
            legs::add,
            embedding::add,
            render_graphs::add,
            addresses::add,
            drivers::add,
            instances::add,
            images::add,
            abi::add,
            waiting::add,
        ]
    };
    let shared = [
        invariance::add,
        fuzz::add,
        hard::add,
        along::add,
        left_out::add,
        alignment::add,
        strides::add,
        properties::add,
        partials::add,
        rules::add,
        overflow::add,
        weights::add,
        overlap::add,
        nne::add,
        json::add,
        graphs::add,
        models::add,
    ];
    own.iter().chain(&shared).for_each(|add| add(&mut suite));
    suite.run()
}
