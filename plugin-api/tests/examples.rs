//! Builds the examples and runs them under the validation layer, which would add to what they print.

use std::path::{Path, PathBuf};
use std::process::Command;

const FRAMES: &str = "100 frames are right; red in the last has mean 2.042 and peak 5099\n";

/// A file of `cargo test --workspace`, relative to this test's own folder.
fn built(path: &str) -> PathBuf {
    let path = std::env::current_exe().unwrap().with_file_name(path);
    assert!(path.exists(), "{} is missing: test the whole workspace", path.display());
    path
}

fn plugin() -> PathBuf {
    built(&format!("{}vkreduce_plugin{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX))
}

/// All that a command prints, on either stream.
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    text
}

fn on_vulkan(program: &Path) -> Command {
    let mut command = Command::new(program);
    // Mesa's layer that picks a device complains where there is no desktop.
    command.env("NODEVICE_SELECT", "1");
    command
}

fn run(program: &Path) -> String {
    printed(on_vulkan(program).arg(plugin()).arg("--validate"))
}

/// A strict one, which finds Vulkan.
fn compiler(name: &str) -> Command {
    let mut compiler = Command::new(name);
    if let Some(sdk) = std::env::var_os("VULKAN_SDK").map(PathBuf::from) {
        compiler.arg("-I").arg(sdk.join("include")).arg("-L").arg(sdk.join("lib"));
    }
    compiler.args(["-pedantic-errors", "-Wall", "-Wextra", "-Werror"]);
    compiler
}

fn run_c(source: &str, header_folder: &str, linked: Option<PathBuf>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (program, mut compiler) = (folder.path().join("example"), compiler("cc"));
    compiler.args(["-std=c99", "-O1", "-I", header_folder, source, "examples/c/gpu.c"]);
    printed(compiler.args(linked).args(["-lvulkan", "-ldl", "-lm", "-o"]).arg(&program));
    run(&program)
}

fn check_c_examples(header_folder: &str) {
    assert_eq!(run_c("examples/c/first.c", header_folder, None), "3 12\n");
    assert_eq!(run_c("examples/c/frames.c", header_folder, None), FRAMES);
    assert_eq!(run_c("examples/c/cpu.c", header_folder, Some(plugin())), "3 12\n");
}

#[test]
fn the_c_examples() {
    check_c_examples("include");
}

/// Each checks its results itself, against plain arithmetic.
#[test]
fn sampling_and_exposure_in_c() {
    assert_eq!(run_c("examples/c/sampling.c", "include", None), "200 tokens are right\n");
    assert_eq!(run_c("examples/c/exposure.c", "include", None), "the exposures of 8 frames are right\n");
}

/// That header is a copy of release 0.1.0's, and is never edited.
#[test]
fn the_c_examples_built_against_the_released_header() {
    check_c_examples("tests/released");
}

/// With exceptions as C++17, and without them as C++20, as Unreal builds.
#[test]
fn the_cpp_header() {
    let folder = tempfile::tempdir().unwrap();
    let (gpu, program) = (folder.path().join("gpu.o"), folder.path().join("program"));
    printed(compiler("cc").args(["-c", "examples/c/gpu.c", "-o"]).arg(&gpu));
    for (options, expected) in [
        (["-std=c++17", "-fexceptions"], "it throws\nall is right\n"),
        (["-std=c++20", "-fno-exceptions"], "all is right\n"),
    ] {
        let mut build = compiler("c++");
        build.args(options).args([
            "-Wshadow",
            "-Wconversion",
            "-Wold-style-cast",
            "-Iinclude",
            "tests/cpp/main.cpp",
        ]);
        printed(build.args([&gpu, &plugin()]).args(["-lvulkan", "-o"]).arg(&program));
        assert_eq!(printed(on_vulkan(&program).arg("../conformance/generated")), expected);
    }
}

#[test]
fn frames_in_rust() {
    assert_eq!(run(&built(&format!("../examples/frames{}", std::env::consts::EXE_SUFFIX))), FRAMES);
}

#[test]
#[cfg(target_os = "linux")]
fn the_plugin_has_one_export_and_links_no_loader_or_compiler() {
    let exports =
        printed(Command::new("nm").args(["-D", "--defined-only", "--format=just-symbols"]).arg(plugin()));
    assert_eq!(exports, "vkreduce_plugin_entry\n");
    let libraries = printed(Command::new("readelf").arg("-d").arg(plugin()));
    let needed: Vec<_> = libraries.lines().filter(|line| line.contains("NEEDED")).collect();
    assert!(
        !needed.is_empty() && needed.iter().all(|line| !line.contains("vulkan") && !line.contains("shaderc")),
        "{needed:?}"
    );
}

#[test]
#[cfg_attr(debug_assertions, ignore = "the limit is for the release build")]
fn the_plugin_is_at_most_12_mib() {
    let bytes = plugin().metadata().unwrap().len();
    assert!(bytes <= 12 << 20, "it is {bytes} bytes");
}
