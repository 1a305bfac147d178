//! The conformance suites: one named test a case, all through the built dynamic library and under the validation
//! layer. docs/contributing.md lists the environment variables.

mod abi;
mod embedding;
mod hard;
mod harness;
mod images;
mod invariance;
mod json;
mod large;
mod models;
mod nne;
mod properties;
mod rules;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut suite = harness::Suite::default();
    // The slowest come first, so that no thread is left with one at the end.
    large::add(&mut suite);
    embedding::add(&mut suite);
    invariance::add(&mut suite);
    hard::add(&mut suite);
    properties::add(&mut suite);
    images::add(&mut suite);
    rules::add(&mut suite);
    nne::add(&mut suite);
    abi::add(&mut suite);
    json::add(&mut suite);
    models::add(&mut suite);
    suite.run()
}
