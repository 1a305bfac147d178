//! GLSL to SPIR-V, through shaderc.

use std::path::Path;

use rspirv::binary::Assemble;
use shaderc::{CompileOptions, Compiler, EnvVersion, ResolvedInclude, ShaderKind, TargetEnv};
use vkreduce_api::{Operator, Type};

use crate::Result;
use crate::interface::DEFINES;
use crate::manifest::{Accumulator, Variant};

/// The size that a module declares. The planner specializes it for the device and the shape.
pub const THREADGROUP_SIZE: u32 = 128;

/// Compiles one variant. The optimiser is left off: `specialize` counts on that, and modules whose functions are
/// not inlined yet are a fraction of the size.
pub fn variant(variant: Variant) -> Result<Vec<u32>> {
    let mut defines = vec![("BINDINGS", variant.bindings())];
    let (file, operator_file) = match variant {
        Variant::Probe => ("probe.comp", String::new()),
        Variant::Kernel(kernel, needs) => {
            let (state, words) = kernel.state().ok_or("the manifest lists a kernel without a state")?;
            defines.extend([
                ("REDUCE_OPERATOR_TYPE", kernel.operator as u32),
                ("NORMALIZES", kernel.operator.normalizes().into()),
                ("STATE_WORDS", words),
                ("FLOAT64", (kernel.accumulator == Accumulator::Float64).into()),
                ("INTEGER", (kernel.accumulator == Accumulator::Integer).into()),
                ("SUBGROUPS", needs.subgroups.into()),
                ("STORAGE_16BIT", needs.storage_16bit.into()),
                ("INPUT_IMAGE", needs.input_image.into()),
                ("OUTPUT_IMAGE", needs.output_image.into()),
            ]);
            (
                if kernel.operator.normalizes() { "normalize.comp" } else { "reduce.comp" },
                format!("{state:?}").to_lowercase(),
            )
        }
    };
    let words = compile(file, &operator_file, &defines).map_err(|error| format!("{variant:?}: {error}"))?;
    let mut module = rspirv::dr::load_words(words).map_err(|error| format!("{variant:?}: {error}"))?;
    // The specializer's errors name functions, and nothing needs the other names.
    let functions: Vec<_> = module.functions.iter().map(|function| function.def_id()).collect();
    module.debug_names.retain(|name| functions.contains(&name.operands[0].id_ref_any()));
    Ok(module.assemble())
}

/// Compiles the interface alone, for naga, which cannot read expressions on specialization constants.
pub fn interface() -> Result<Vec<u32>> {
    compile("reflect.comp", "", &[("BINDINGS", 0xffff)])
}

fn compile(file: &str, operator_file: &str, defines: &[(&str, u32)]) -> Result<Vec<u32>> {
    let read = |name: &str| {
        std::fs::read_to_string(Path::new("glsl").join(name)).map_err(|error| format!("glsl/{name}: {error}"))
    };
    let mut options = CompileOptions::new()?;
    options.set_target_env(TargetEnv::Vulkan, EnvVersion::Vulkan1_1 as u32);
    options.set_warnings_as_errors();
    options.set_include_callback(|name, _, _, _| {
        let resolved_name = name.replace("THE_OPERATOR", operator_file);
        Ok(ResolvedInclude { content: read(&resolved_name)?, resolved_name })
    });
    let mut define = |name: &str, value: u32| options.add_macro_definition(name, Some(&value.to_string()));
    define("THREADGROUP_SIZE", THREADGROUP_SIZE);
    DEFINES.iter().chain(defines).for_each(|&(name, value)| define(name, value));
    Operator::ALL.iter().for_each(|&operator| define(&format!("OP_{operator}"), operator as u32));
    Type::ALL.iter().for_each(|&dtype| define(&format!("TYPE_{dtype:?}"), dtype as u32));
    let module = Compiler::new()?.compile_into_spirv(
        &read(file)?,
        ShaderKind::Compute,
        file,
        "main",
        Some(&options),
    )?;
    Ok(module.as_binary().to_vec())
}
