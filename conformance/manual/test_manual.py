"""Builds and runs every snippet of the README and of docs/, and follows every link."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = Path(os.environ["VKREDUCE_COMMAND"])
BUILT, API = COMMAND.parent, ROOT / "plugin-api"

# The layer prints its messages, and so spoils the output of a program that it has any for.
VALIDATED = os.environ | {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(BUILT), os.environ.get("LD_LIBRARY_PATH")])),
}


def blocks():
    for page in PAGES:
        text = page.read_text()
        for found in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE):
            yield f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}", found[1], found[2]


def snippets(*languages):
    chosen = [pytest.param(code, id=place) for place, language, code in blocks() if language in languages]
    assert chosen
    return pytest.mark.parametrize("code", chosen)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.onnx").symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    return tmp_path


def run(folder, *arguments):
    done = subprocess.run(arguments, cwd=folder, env=VALIDATED, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check(code, printed):
    expected = re.findall(r"(?://|#) prints (.*)", code)
    assert expected and printed.splitlines() == expected


def test_every_block_is_of_a_kind_that_is_tested():
    # One with no language is a diagram or a synopsis.
    assert {language for _, language, _ in blocks()} <= {"", "c", "cpp", "rust", "python", "console", "sh"}


def check_c(code, folder, compiler, name, standard):
    (folder / name).write_text(code)
    run(folder, "cc", "-c", API / "examples/c/gpu.c")
    strict = [f"-std={standard}", "-pedantic-errors", "-Wall", "-Werror", "-DVKR_PREFIXED_NAMES"]
    paths = [f"-I{API}/include", f"-I{API}/examples/c", f"-L{BUILT}"]
    run(folder, compiler, *strict, *paths, name, "gpu.o", "-lvkreduce_plugin", "-lvulkan")
    check(code, run(folder, "./a.out"))


@snippets("c")
def test_c(code, folder):
    check_c(code, folder, "cc", "main.c", "c99")
    check_c(code, folder, "c++", "main.cpp", "c++20")


@snippets("cpp")
def test_cpp(code, folder):
    check_c(code, folder, "c++", "main.cpp", "c++17")


@snippets("rust")
def test_rust(code, folder):
    (folder / "main.rs").write_text(code)
    crates = {
        name: BUILT / f"lib{name}.rlib" for name in ("vkreduce_api", "vkreduce_plugin", "vkreduce_wgpu")
    }
    for name in ("bytemuck", "pollster"):
        crates[name] = max(BUILT.glob(f"deps/lib{name}-*.rlib"), key=os.path.getmtime)
    externs = [f"--extern={name}={path}" for name, path in crates.items()]
    run(folder, "rustc", "--edition=2024", "-Dwarnings", f"-L{BUILT}/deps", *externs, "main.rs")
    check(code, run(folder, "./main"))


@snippets("python")
def test_python(code, folder):
    check(code, run(folder, sys.executable, "-c", code))


@snippets("console")
def test_console(code, folder):
    line, expected = code.split("\n", 1)
    assert line.startswith("$ vkreduce ")
    printed = run(folder, COMMAND, *shlex.split(line)[2:])
    # The manual's columns are narrower.
    expected, printed = (re.sub(" +", " ", text) for text in (expected, printed))
    assert re.fullmatch(".*".join(map(re.escape, expected.split("..."))), printed, re.DOTALL)


@snippets("sh")
def test_the_scripts_and_files_of_a_shell_block_are_there(code):
    """These build, install and measure, which scripts/test-install and the benchmarks do in earnest."""
    paths = re.findall(r"\b(?:scripts|engine|docs)/[\w./-]+", code)
    assert paths and all((ROOT / path).exists() for path in paths)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(
        r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```", "", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", one).replace(" ", "-").lower() for one in headings
        ]
