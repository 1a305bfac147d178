"""Builds the provider's library with cargo, and puts it in the wheel."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILD = "cargo build --release --locked -p vkreduce-ort"


class Cargo(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        with_tools = ["bash", "-ec", f". scripts/lib/setup.sh; need_shaderc; {BUILD}"]
        if "VKREDUCE_ORT_IS_BUILT" not in os.environ:
            subprocess.run(
                with_tools if sys.platform == "linux" else BUILD.split(), cwd=self.root, check=True
            )
        release = Path(self.root, os.environ.get("CARGO_TARGET_DIR", "target"), "release")
        for library in release.glob("*vkreduce_ort.*"):
            if library.suffix in (".so", ".dylib", ".dll"):
                build_data["force_include"][str(library)] = f"onnxruntime_ep_vkreduce/{library.name}"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
