//! Compiles every variant of the manifest, checks the shaders' interface, and stores the SPIR-V compressed.

#![allow(dead_code, reason = "the library uses the rest of the shared modules")]

mod compile;
#[path = "../src/interface.rs"]
mod interface;
#[path = "../src/manifest.rs"]
mod manifest;
mod reflect;

use std::path::{Path, PathBuf};

use manifest::Variant;
use rayon::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Stores a group in a file, and returns its entry in the table.
fn store(out: &Path, index: usize, group: &[Variant]) -> Result<String> {
    let modules = group.iter().map(|&variant| compile::variant(variant)).collect::<Result<Vec<_>>>()?;
    let lengths: Vec<usize> = modules.iter().map(Vec::len).collect();
    let path = out.join(format!("group{index}.zst"));
    std::fs::write(&path, zstd::bulk::compress(bytemuck::cast_slice(&modules.concat()), 19)?)?;
    Ok(format!("(include_bytes!({path:?}), &{lengths:?}),\n"))
}

fn build() -> Result<()> {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    reflect::check(&compile::interface()?)?;
    let groups = Variant::groups();
    let entries = groups.par_iter().enumerate().map(|(index, group)| store(&out, index, group));
    Ok(std::fs::write(out.join("groups.rs"), format!("&[\n{}]", entries.collect::<Result<String>>()?))?)
}

fn main() {
    println!("cargo::rerun-if-changed=glsl");
    if let Err(error) = build() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
