//! Every variant is stored, and is valid for Vulkan 1.1.

use std::io::Write;
use std::process::{Command, Stdio};

use vkreduce_shaders::{TexelFormat, Variant};

#[test]
fn spirv_val_accepts_every_variant() {
    for (index, variant) in Variant::groups().into_iter().flatten().enumerate() {
        let formats = [TexelFormat::Rgba32f, TexelFormat::Rgba16f, TexelFormat::Rgba8];
        let words = variant.spirv(variant.needs().output_image.then_some(formats[index % 3])).unwrap();
        let mut validator = Command::new("spirv-val")
            .args(["--target-env", "vulkan1.1", "-"])
            .stdin(Stdio::piped())
            .spawn()
            .expect("spirv-val is missing: scripts/test installs it");
        validator.stdin.take().unwrap().write_all(bytemuck::cast_slice(&words)).unwrap();
        assert!(validator.wait().unwrap().success(), "{variant:?}");
    }
}
