//! GLSL to SPIR-V, through shaderc.

use std::path::Path;

use rspirv::binary::Assemble;
use shaderc::{CompileOptions, Compiler, EnvVersion, ResolvedInclude, ShaderKind, TargetEnv};
use vkreduce_api::Type;

use crate::catalog::Shader;
use crate::declare::{CONSTANTS_SET, Interface, Recipe, TABLE_WORDS};
use crate::divide::{SMALL_DIVISOR_BITS, SMALL_RECIPROCAL_SHIFT};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The size that a module declares. The planner specializes it for the device and the shape.
pub const THREADGROUP_SIZE: u32 = 128;

/// What `glsl/common` counts on.
const COMMON_NUMBERS: [(&str, u32); 5] = [
    ("THREADGROUP_SIZE", THREADGROUP_SIZE),
    ("CONSTANTS_SET", CONSTANTS_SET),
    ("TABLE_WORDS", TABLE_WORDS as u32),
    ("SMALL_DIVISOR_BITS", SMALL_DIVISOR_BITS),
    ("SMALL_RECIPROCAL_SHIFT", SMALL_RECIPROCAL_SHIFT),
];

fn read(name: &str) -> std::result::Result<String, String> {
    std::fs::read_to_string(Path::new("glsl").join(name)).map_err(|error| format!("glsl/{name}: {error}"))
}

/// Compiles one shader. The optimiser is left off: the specializer counts on that, and a module whose functions are not
/// inlined yet is a fraction of the size.
pub fn shader(shader: Shader) -> Result<Vec<u32>> {
    let (interface, recipe) = (shader.interface(), shader.recipe());
    let words = compile(&read(&format!("{}/{}", interface.folder, recipe.file))?, &interface, &recipe)?;
    let mut module = rspirv::dr::load_words(words).map_err(|error| error.to_string())?;
    // The specializer's errors name functions, and nothing needs the other names.
    let functions: Vec<_> = module.functions.iter().map(|function| function.def_id()).collect();
    module.debug_names.retain(|name| functions.contains(&name.operands[0].id_ref_any()));
    Ok(module.assemble())
}

/// Compiles a family's interface alone, for naga, which cannot read expressions on specialization constants.
pub fn interface(interface: &Interface) -> Result<Vec<u32>> {
    let text = format!("#version 450\n#include \"{}/interface.glsl\"\nvoid main() {{}}", interface.folder);
    compile(
        &text,
        interface,
        &Recipe { file: "the interface", defines: vec![("REFLECTING", 1)], renamed_include: None },
    )
}

fn compile(text: &str, interface: &Interface, recipe: &Recipe) -> Result<Vec<u32>> {
    let mut options = CompileOptions::new()?;
    options.set_target_env(TargetEnv::Vulkan, EnvVersion::Vulkan1_1 as u32);
    options.set_warnings_as_errors();
    options.set_include_callback(|name, _, _, _| {
        let resolved_name =
            recipe.renamed_include.as_ref().map_or(name.to_owned(), |(word, file)| name.replace(word, file));
        Ok(ResolvedInclude { content: read(&resolved_name)?, resolved_name })
    });
    let mut define = |name: &str, value: u32| options.add_macro_definition(name, Some(&value.to_string()));
    COMMON_NUMBERS.iter().chain(&recipe.defines).for_each(|&(name, value)| define(name, value));
    interface.bindings.iter().chain(&interface.numbers).for_each(|(name, value)| define(name, *value));
    interface.constant_ids().for_each(|(name, _, id)| define(&format!("ID_{}", name.to_uppercase()), id));
    Type::ALL.iter().for_each(|&dtype| define(&format!("TYPE_{dtype:?}"), dtype as u32));
    let module = Compiler::new()?.compile_into_spirv(
        text,
        ShaderKind::Compute,
        recipe.file,
        "main",
        Some(&options),
    )?;
    Ok(module.as_binary().to_vec())
}
