//! Every variant is stored, and is valid for Vulkan 1.1.

use std::io::Write;
use std::process::{Command, Stdio};

use vkreduce_api::Type;
use vkreduce_shaders::interface::{
    ADDRESSED, ALONG_KEPT, ALONG_REDUCED, LAST_MERGES, OPERANDS, OVERHANGS, RAGGED, REALIGNED, STAGED,
    STRIDED, Specialization, UPDATE,
};
use vkreduce_shaders::{TexelFormat, Variant};

#[test]
fn spirv_val_accepts_every_variant() {
    for (index, variant) in Variant::groups().into_iter().flatten().enumerate() {
        let constants = Specialization {
            threads: 64,
            vector: 4,
            steps: 2,
            full_steps: 1,
            slots: 1,
            kept_rank: 2,
            reduced_rank: 1,
            source: index as u32 / 2 % 4,
            options: UPDATE
                | [ADDRESSED, 0, 0][index % 3]
                | [0, LAST_MERGES, STAGED, REALIGNED, RAGGED | OVERHANGS][index % 5],
            subgroup: 8,
            shared_states: 1,
            shared_cells: 64,
            shared_words: 12,
            stage_parts: 2,
            run: 4,
            run_words: if variant.needs().input_image { 0 } else { index as u32 % 2 * 6 },
            run_piece: 2,
            formats: [Type::Float32 as u32 | ALONG_KEPT | ALONG_REDUCED | STRIDED; OPERANDS],
        };
        let formats = [TexelFormat::Rgba32f, TexelFormat::Rgba16f, TexelFormat::Rgba8];
        let words = variant
            .spirv(&constants, variant.needs().output_image.then_some(formats[index % 3]))
            .unwrap_or_else(|error| panic!("{variant:?}: {error}"))
            .words;
        let mut validator = Command::new("spirv-val")
            .args(["--target-env", "vulkan1.1", "-"])
            .stdin(Stdio::piped())
            .spawn()
            .expect("spirv-val is missing: scripts/test installs it");
        validator.stdin.take().unwrap().write_all(bytemuck::cast_slice(&words)).unwrap();
        assert!(validator.wait().unwrap().success(), "{variant:?}");
    }
}
