//! Checks each family's interface, compiles every shader of the catalog, and stores the SPIR-V compressed.

#![allow(dead_code, unused_imports, reason = "the library uses the rest of the shared modules")]

#[path = "../src/attention.rs"]
mod attention;
#[path = "../src/catalog.rs"]
mod catalog;
mod compile;
#[path = "../src/declare.rs"]
mod declare;
#[path = "../src/divide.rs"]
mod divide;
#[path = "../src/expression.rs"]
mod expression;
#[path = "../src/index.rs"]
mod index;
#[path = "../src/map.rs"]
mod map;
#[path = "../src/matrix.rs"]
mod matrix;
#[path = "../src/probe.rs"]
mod probe;
#[path = "../src/reduce/mod.rs"]
mod reduce;
mod reflect;
#[path = "../src/scan.rs"]
mod scan;
#[path = "../src/select.rs"]
mod select;
#[path = "../src/window.rs"]
mod window;

use std::path::{Path, PathBuf};

use catalog::Shader;
use compile::Result;
use rayon::prelude::*;

/// Stores a shader in a file, and returns its entry in the table.
fn store(out: &Path, index: usize, shader: Shader) -> Result<String> {
    let words = compile::shader(shader).map_err(|error| format!("{shader:?}: {error}"))?;
    let path = out.join(format!("shader{index}.zst"));
    std::fs::write(&path, zstd::bulk::compress(bytemuck::cast_slice(&words), 19)?)?;
    Ok(format!("include_bytes!({path:?}),\n"))
}

fn build() -> Result<()> {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let shaders: Vec<_> = Shader::all().collect();
    let mut interfaces: Vec<_> = shaders.iter().map(|shader| shader.interface()).collect();
    interfaces.sort_by_key(|interface| interface.folder);
    interfaces.dedup_by_key(|interface| interface.folder);
    for interface in &interfaces {
        reflect::check(interface)
            .map_err(|error| format!("glsl/{}/interface.glsl: {error}", interface.folder))?;
    }
    let entries = shaders.par_iter().enumerate().map(|(index, &shader)| store(&out, index, shader));
    Ok(std::fs::write(out.join("frames.rs"), format!("&[\n{}]", entries.collect::<Result<String>>()?))?)
}

fn main() {
    println!("cargo::rerun-if-changed=glsl");
    if let Err(error) = build() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
