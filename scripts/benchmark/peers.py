"""Measures vkreduce beside whichever peers this machine has, and writes the figures as JSON for report.py.

The peers are PyTorch on CUDA (eager and compiled), CUB (with nvcc), and onnxruntime-ep-webgpu.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cub
from workloads import Workload

ROOT = Path(__file__).resolve().parents[2]
Report = dict[str, Any]


def bench(arguments: argparse.Namespace, *more: str) -> Report:
    command = [arguments.vkreduce, "bench", arguments.workloads, "--json", "--device", "vulkan", *more]
    report: Report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return report


def add_pytorch(report: Report, workloads: list[Workload]) -> None:
    import pytorch

    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with multiprocessing.get_context("spawn").Pool(min(os.cpu_count() or 1, 12)) as pool:
        pool.map(pytorch.precompile, workloads, 1)
    for row, workload in zip(report["rows"], workloads, strict=True):
        row["peers_us"].update(pytorch.measure(workload))
    report["versions"]["torch"], report["pytorch_copy_gbps"] = version("torch"), pytorch.copy_gbps()


def add_webgpu(report: Report, workloads: list[Workload]) -> None:
    import webgpu

    for row, workload in zip(report["rows"], workloads, strict=True):
        if time := webgpu.measure(workload):
            row["peers_us"]["webgpu"] = time
    report["versions"].update({name: version(name) for name in ("onnxruntime", "onnxruntime-ep-webgpu")})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--vkreduce", default=ROOT / "scripts" / "run", help="the command")
    parser.add_argument("--workloads", type=Path, default=ROOT / "engine" / "host" / "workloads.json")
    arguments = parser.parse_args()
    workloads = [Workload.parse(entry) for entry in json.loads(arguments.workloads.read_text("utf-8-sig"))]

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "cub"
        compiler = cub.build(program) if shutil.which("nvcc") else None
        report = bench(arguments) | {"versions": {}}
        for row, plain in zip(report["rows"], bench(arguments, "--restrict", "features=0")["rows"], strict=True):
            row.update(no_features_us=plain["us"], peers_us={})

        def add_cub(report: Report, workloads: list[Workload]) -> None:
            assert compiler and compiler.wait() == 0, "nvcc failed"
            times = cub.measure(program, workloads)
            for row in report["rows"]:
                row["peers_us"].update({"cub": times[row["name"]]} if row["name"] in times else {})

        peers: list[tuple[str, object, Callable[[Report, list[Workload]], None]]] = [
            ("PyTorch", find_spec("torch") and shutil.which("nvidia-smi"), add_pytorch),
            ("CUB", compiler, add_cub),
            ("WebGPU", find_spec("onnxruntime_ep_webgpu"), add_webgpu),
        ]
        failures = 0
        for name, present, add in peers:
            arguments.output.write_text(json.dumps(report, indent=1))
            print(f"{name}: {'measuring' if present else 'not on this machine'}", file=sys.stderr)
            try:
                if present:
                    add(report, workloads)
            except Exception as error:  # One broken peer must not lose the figures of the others.
                print(f"{name} failed: {error!r}", file=sys.stderr)
                failures += 1
    arguments.output.write_text(json.dumps(report, indent=1))
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
