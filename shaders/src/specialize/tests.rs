//! Small shaders, each specialized, held to spirv-val, and then looked into.

use std::io::Write;
use std::process::{Command, Stdio};

use rspirv::dr::{Module, Operand};
use rspirv::spirv::{Capability, Decoration, ExecutionMode, Op};

use super::template::decorations;
use super::{Contraction, Error, Pushed, SpecialValues, Specialized, Target, Template};

const PRELUDE: &str = "#version 450
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 1) in;
layout(push_constant) uniform Push { uint unknown; float real; };
layout(binding = 0) buffer Words { uint words[]; };
layout(binding = 1) buffer Reals { float reals[]; };
layout(set = 1, binding = 0) readonly buffer Constants { uint constants[]; };
";

fn try_specialize(glsl: &str, constants: &[u32], target: Target) -> Result<Specialized, Error> {
    let mut options = shaderc::CompileOptions::new().unwrap();
    options.set_target_env(shaderc::TargetEnv::Vulkan, shaderc::EnvVersion::Vulkan1_1 as u32);
    let (compiler, text) = (shaderc::Compiler::new().unwrap(), format!("{PRELUDE}{glsl}"));
    let compiled = compiler
        .compile_into_spirv(&text, shaderc::ShaderKind::Compute, "test", "main", Some(&options))
        .unwrap();
    let specialized = Template::new(compiled.as_binary())?.specialize(constants, &target)?;
    let mut validator = Command::new("spirv-val")
        .args(["--target-env", "vulkan1.1", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .expect("spirv-val is missing: scripts/test installs it");
    validator.stdin.take().unwrap().write_all(bytemuck::cast_slice(&specialized.words)).unwrap();
    assert!(validator.wait().unwrap().success());
    Ok(specialized)
}

fn specialize_for(glsl: &str, constants: &[u32], target: Target) -> Module {
    rspirv::dr::load_words(try_specialize(glsl, constants, target).unwrap().words).unwrap()
}

fn specialize(glsl: &str, constants: &[u32]) -> Module {
    specialize_for(glsl, constants, Target::default())
}

fn count(module: &Module, opcode: Op) -> usize {
    module.functions[0].all_inst_iter().filter(|instruction| instruction.class.opcode == opcode).count()
}

/// What each store writes, where that is a constant.
fn stored(module: &Module) -> Vec<Option<u32>> {
    let constant = |id: &Operand| {
        let declared =
            module.types_global_values.iter().find(|global| global.result_id == id.id_ref_any())?;
        Some(declared.operands[0].unwrap_literal_bit32())
    };
    let stores = module.all_inst_iter().filter(|instruction| instruction.class.opcode == Op::Store);
    stores.map(|store| constant(&store.operands[1])).collect()
}

#[test]
fn constants_of_every_type_get_their_values() {
    let glsl = "layout(constant_id = 0) const bool FLAG = false;
        layout(constant_id = 1) const float FACTOR = 1.0;
        layout(constant_id = 2) const int SIGNED = 0;
        void main() {
            words[0] = FLAG ? 7 : 8;
            reals[0] = FACTOR * 2.0;
            words[1] = SIGNED < 0 ? constants[3] : 0;
        }";
    let module = specialize(glsl, &[1, 1.5f32.to_bits(), (-1i32).cast_unsigned(), 42]);
    assert_eq!(stored(&module), [Some(7), Some(3f32.to_bits()), Some(42)]);
}

#[test]
fn calls_arrays_and_unrolled_loops_leave_only_their_results() {
    let glsl = "layout(constant_id = 0) const uint COUNT = 1;
        struct Pair { uint low; uvec2 high; };
        Pair pairs[COUNT];
        void bump(inout uint total, uint by) { total += by; }
        uint weight(uint index) {
            switch (index) { case 0: return 100; case 1: case 2: break; default: return 0; }
            return 10;
        }
        void main() {
            [[unroll]] for (uint i = 0; i < COUNT; ++i) pairs[i] = Pair(weight(i), uvec2(i) * 2);
            uint total = 0;
            [[unroll]] for (uint i = 0; i < COUNT; ++i) bump(total, pairs[i].low + pairs[i].high.y);
            words[0] = total;
        }";
    let module = specialize(glsl, &[4]);
    assert_eq!(stored(&module), [Some(100 + 10 + 10 + 2 + 4 + 6)]);
    assert_eq!(
        (module.functions.len(), module.functions[0].blocks.len(), count(&module, Op::Variable)),
        (1, 1, 0)
    );
}

#[test]
fn a_loop_carries_only_what_it_changes_and_what_is_used() {
    let glsl = "void main() {
            uint total = 0, unused = 0, same = 5;
            for (uint i = 0; i < unknown; ++i) { total += words[i]; unused += total; same = 5; }
            words[0] = total;
            words[1] = same;
        }";
    let module = specialize(glsl, &[]);
    assert_eq!((count(&module, Op::LoopMerge), count(&module, Op::Phi)), (1, 2));
    assert_eq!(stored(&module), [None, Some(5)]);
}

#[test]
fn an_early_return_keeps_later_stores_from_happening() {
    let glsl = "void write() {
            if (unknown > 1) { if (unknown > 2) return; words[0] = 1; }
            words[1] = 2;
        }
        void main() { write(); words[2] = 3; }";
    let module = specialize(glsl, &[]);
    assert_eq!(stored(&module), [Some(1), Some(2), Some(3)]);
    // The last store alone is outside every branch.
    let blocks = &module.functions[0].blocks;
    let stores =
        blocks.last().unwrap().instructions.iter().filter(|one| one.class.opcode == Op::Store).count();
    assert_eq!((stores, count(&module, Op::SelectionMerge)), (1, 3));
}

#[test]
fn equal_arithmetic_is_shared_and_loads_of_buffers_are_not() {
    let module =
        specialize("void main() { words[0] = words[unknown * 3]; words[1] = words[unknown * 3]; }", &[]);
    assert_eq!((count(&module, Op::IMul), count(&module, Op::Load)), (1, 3));
}

#[test]
fn a_constant_takes_away_a_binding_and_a_capability() {
    let glsl = "layout(constant_id = 0) const bool FANCY = false;
        void main() {
            if (FANCY) reals[0] = subgroupShuffleXor(float(double(real) * double(real)), 1);
            words[0] = 1;
        }";
    let capabilities = |fancy| -> Vec<_> {
        specialize(glsl, &[fancy])
            .capabilities
            .iter()
            .map(|one| one.operands[0].unwrap_capability())
            .collect()
    };
    assert_eq!(capabilities(0), [Capability::Shader]);
    assert_eq!(capabilities(1).len(), 4);
    let descriptors = |fancy| -> Vec<_> {
        try_specialize(glsl, &[fancy], Target::default())
            .unwrap()
            .descriptors
            .iter()
            .map(|one| one.binding)
            .collect()
    };
    assert_eq!((descriptors(0), descriptors(1)), (vec![0], vec![0, 1]));
}

#[test]
fn contraction_is_forbidden_everywhere_or_where_the_shader_says() {
    let glsl =
        "void main() { precise float exact = real + 1.0; reals[0] = exact; reals[1] = real * 3.0 - 2.0; }";
    let marked = |contraction| {
        let module = specialize_for(glsl, &[], Target { contraction, ..Target::default() });
        decorations(&module, Decoration::NoContraction).count()
    };
    assert_eq!((marked(Contraction::Allowed), marked(Contraction::Forbidden)), (1, 3));
}

#[test]
fn addresses_take_the_place_of_descriptors() {
    let target = Target { addresses_at: Some(8), ..Target::default() };
    let specialized = try_specialize("void main() { reals[0] = words.length(); }", &[], target).unwrap();
    assert_eq!(
        (specialized.descriptors, specialized.pushed),
        (vec![], vec![Pushed::Words(0), Pushed::Address(1)])
    );
}

#[test]
fn what_is_not_accepted_is_named_with_its_function() {
    let cases = [
        ("for (uint i = 0; i < 9; ++i) { if (words[i] == 0) break; }", "`break` and `continue`"),
        (
            "for (uint i = 0; i < 9; ++i) { if (words[i] == 0) continue; words[i] = 1; }",
            "`break` and `continue`",
        ),
        ("for (uint i = 0; i < 9; ++i) { if (words[i] == 0) return; }", "`return`"),
        ("[[unroll]] for (uint i = 0; i < unknown; ++i) words[i] = 0;", "[[unroll]] is not constant"),
        ("[[unroll]] for (uint i = 0; i != 1; i += 2) {}", "has not ended"),
        ("uint list[2] = uint[](1, 2); words[0] = list[unknown];", "array in registers"),
        ("uint list[2] = uint[](1, 2), at = 2; words[0] = list[at];", "index 2 is past the end of 2"),
        ("switch (unknown) { case 1: words[0] = 1; }", "`switch`"),
        ("words[0] = constants[unknown];", "array of constants"),
        ("words[0] = constants[3];", "id 3 has no value"),
        ("reals[0] = atan(real);", "Atan"),
        ("atomicXor(words[0], 1);", "OpAtomicXor"),
    ];
    for (statements, expected) in cases {
        let glsl = format!("void culprit() {{ {statements} }} void main() {{ culprit(); }}");
        let message = try_specialize(&glsl, &[], Target::default()).unwrap_err().to_string();
        assert!(message.contains("in `culprit`") && message.contains(expected), "{statements}: {message}");
    }
}

#[test]
fn special_values_are_kept_in_the_types_that_are_used_and_that_the_device_can() {
    let kept = |glsl: &str, float32, float64| {
        let target = Target { special_values: SpecialValues { float32, float64 }, ..Target::default() };
        let mut modes = specialize_for(glsl, &[], target).execution_modes;
        modes.retain(|mode| mode.operands[1] == ExecutionMode::SignedZeroInfNanPreserve.into());
        modes.iter().map(|mode| mode.operands[2].unwrap_literal_bit32()).collect::<Vec<_>>()
    };
    let both = "void main() { reals[0] = float(double(real) * double(real)); }";
    assert_eq!(kept(both, true, true), [32, 64]);
    assert_eq!(kept(both, true, false), [32]);
    assert_eq!(kept(both, false, false), [0; 0]);
    assert_eq!(kept("void main() { reals[0] = real * real; }", true, true), [32]);
}

#[test]
fn the_false_way_of_a_branch_with_one_arm_leads_straight_to_its_end() {
    let glsl = "void main() {
        uint chosen = 1;
        if (unknown == 0) chosen = words[1];
        if (unknown == 1) chosen = 2; else chosen += words[2];
        words[0] = chosen;
    }";
    let blocks = specialize(glsl, &[]).functions.remove(0).blocks;
    let ends_and_false_ways = blocks.iter().filter_map(|block| match &block.instructions[..] {
        [.., merge, branch] if merge.class.opcode == Op::SelectionMerge => {
            Some(merge.operands[0] == branch.operands[2])
        }
        _ => None,
    });
    assert_eq!(Vec::from_iter(ends_and_false_ways), [true, true]);
}
