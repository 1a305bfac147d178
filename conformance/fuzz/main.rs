//! The entry for cargo fuzz. VKREDUCE_FUZZ names the target.

#![no_main]

mod draw;
mod graphs;
mod targets;

use std::sync::LazyLock;

use vkreduce_api::{Context, ContextOptions, Plugin};

fn context(device: &str) -> Context {
    let mut options = ContextOptions::default();
    (options.device, options.threads) = (Some(device.into()), 1);
    // SAFETY: it is the plugin's entry.
    unsafe { Plugin::from_entry(vkreduce_plugin::vkreduce_plugin_entry) }.unwrap().create_context(options).unwrap()
}

static CPU: LazyLock<Context> = LazyLock::new(|| context("cpu"));
static VULKAN: LazyLock<Context> = LazyLock::new(|| context("vulkan"));
static SAMPLES: LazyLock<Vec<Vec<graphs::Sample>>> =
    LazyLock::new(|| graphs::samples("conformance/generated".as_ref()).unwrap());
static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("VKREDUCE_FUZZ").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match TARGET.as_str() {
        "descriptor" => targets::descriptor(&CPU, &VULKAN, bytes),
        "tensor" => targets::tensor(bytes),
        "model" => targets::model(&CPU, bytes),
        "graph" => graphs::any_model(&mut arbitrary::Unstructured::new(bytes), &SAMPLES)
            .is_ok_and(|model| targets::model(&CPU, &model)),
        _ => panic!("set VKREDUCE_FUZZ to descriptor, tensor, model or graph"),
    };
});
