//! Every shader is stored. Once it is specialized it is valid for Vulkan 1.1, and can be translated to Metal.

mod samples;

use std::io::Write;
use std::process::{Command, Stdio};

use rspirv::spirv::Capability;
use vkreduce_shaders::{Contraction, Shader, SpecialValues, Target, TexelFormat};

/// Four modules of each shader. `adjust` has the last word on their targets.
fn modules(adjust: fn(Target) -> Target) -> impl Iterator<Item = (String, Vec<u32>)> {
    Shader::all().enumerate().flat_map(move |(index, shader)| {
        let template = shader.template().unwrap_or_else(|error| panic!("{shader:?}: {error}"));
        (4 * index..4 * index + 4).map(move |number| {
            let constants = samples::constants(shader, number);
            let target = adjust(Target {
                contraction: shader.contraction(),
                special_values: SpecialValues { float32: number % 2 == 0, float64: number % 4 == 0 },
                texel_format: Some(
                    [TexelFormat::Rgba32f, TexelFormat::Rgba16f, TexelFormat::Rgba8][index % 3],
                ),
                addresses_at: (number % 5 < 2).then_some(128),
                disguises_addresses: number % 5 == 0,
            });
            let module = template
                .specialize(&constants, &target)
                .unwrap_or_else(|error| panic!("{shader:?}: {error}"));
            (format!("{shader:?} with {constants:?}"), module.words)
        })
    })
}

/// What a tool prints of a module, which it must accept.
fn given_to(tool: &mut Command, name: &str, words: &[u32]) -> String {
    let started = tool.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = started.unwrap_or_else(|error| panic!("{tool:?}: {error}; scripts/test installs it"));
    child.stdin.take().unwrap().write_all(bytemuck::cast_slice(words)).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{tool:?} refuses {name}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn spirv_val_accepts_every_shader() {
    // Debian 12's is older than cooperative matrices, so scripts/test names another.
    let validator = std::env::var_os("VKREDUCE_TEST_SPIRV_VAL").unwrap_or("spirv-val".into());
    for (name, words) in modules(|target| target) {
        given_to(Command::new(&validator).args(["--target-env", "vulkan1.1", "-"]), &name, &words);
    }
}

/// As MoltenVK does. Only Apple's systems have a compiler for the result.
#[test]
fn spirv_cross_translates_every_shader_to_metal() {
    let (mut translated, mut left_out) = (0, 0);
    for (name, words) in
        modules(|target| Target { contraction: Contraction::Allowed, addresses_at: None, ..target })
    {
        let module = rspirv::dr::load_words(&words).unwrap();
        let needs =
            |wanted| module.capabilities.iter().any(|own| own.operands[0].unwrap_capability() == wanted);
        // Without these features the planners choose other shaders, or refuse float64.
        if needs(Capability::Float64) || needs(Capability::CooperativeMatrixKHR) {
            left_out += 1;
            continue;
        }
        let metal = given_to(
            Command::new("spirv-cross").args(["-", "--msl", "--msl-version", "20200"]),
            &name,
            &words,
        );
        // For an instruction that it does not know, it writes a comment and goes on.
        assert!(metal.contains("kernel void") && !metal.contains("unimplemented"), "{name}:\n{metal}");
        translated += 1;
    }
    println!("{translated} modules translated; {left_out} need float64 or cooperative matrices");
    assert!(translated > left_out);
}
