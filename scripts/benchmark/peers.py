"""Measures vkreduce beside whichever peers this machine has, and writes the figures as JSON for report.py.

The peers are PyTorch on CUDA (eager and compiled), CUB (with nvcc), and onnxruntime-ep-webgpu.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import cub
from workloads import Report, Workload, add_arguments, bench, read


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
    add_arguments(parser)
    arguments = parser.parse_args()
    workloads = read(arguments)

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "cub"
        compiler = cub.build(program) if shutil.which("nvcc") else None
        report: Report = bench(arguments, "--device", "vulkan") | {"versions": {}}
        for row, plain in zip(
            report["rows"],
            bench(arguments, "--device", "vulkan", "--restrict", "features=0")["rows"],
            strict=True,
        ):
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
            print(f"{name}: {'measuring' if present else 'not on this machine'}", file=sys.stderr)
            try:
                if present:
                    add(report, workloads)
            except Exception as error:  # One broken peer must not lose the figures of the others.
                print(f"{name} failed: {error!r}", file=sys.stderr)
                failures += 1
            finally:  # Nor must an interruption.
                arguments.output.write_text(json.dumps(report))
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
