"""Builds a wheel's library with cargo, and puts it in the wheel.

Its pyproject.toml names the `crate` and the `package`, and the `module` if Python imports the library as one.
VKREDUCE_LIBRARIES names a folder where it has been built already.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).resolve().parents[2]
FILE_NAME = {"win32": "{}.dll", "darwin": "lib{}.dylib"}.get(sys.platform, "lib{}.so")
MODULE_NAME = "{}.pyd" if sys.platform == "win32" else "{}.abi3.so"


def build(crate: str) -> Path:
    """Gives the folder of the library."""
    if "VKREDUCE_LIBRARIES" in os.environ:
        return ROOT / os.environ["VKREDUCE_LIBRARIES"]
    cargo = f"cargo build --release --locked -p {crate}"
    with_tools = ["bash", "-ec", f". scripts/lib/setup.sh; need_shaderc; {cargo}"]
    subprocess.run(with_tools if sys.platform == "linux" else cargo.split(), cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"


class Cargo(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        crate, package, module = self.config["crate"], self.config["package"], self.config.get("module")
        library = build(crate) / FILE_NAME.format(crate.replace("-", "_"))
        name = MODULE_NAME.format(module) if module else library.name
        build_data["force_include"][str(library)] = f"{package}/{name}"
        build_data["extra_metadata"][str(ROOT / "LICENSE")] = "LICENSE"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"{'cp310-abi3' if module else 'py3-none'}-{platform}")
