"""CUB, where it applies: sums, maxima and their indices over a whole tensor or over its rows."""

import subprocess
from math import prod
from pathlib import Path

from workloads import Workload


def build(program: Path) -> "subprocess.Popen[bytes]":
    source = Path(__file__).with_suffix(".cu")
    return subprocess.Popen(["nvcc", "-O3", "-std=c++17", "-arch=native", source, "-o", program])


def applies(workload: Workload) -> bool:
    rows = workload.axes == (len(workload.shape) - 1,)
    return rows and workload.op in ("ReduceSum", "ReduceMax", "ArgMax") and workload.dtype != "bfloat16"


def measure(program: Path, workloads: list[Workload]) -> dict[str, float]:
    chosen = list(filter(applies, workloads))
    lines = "".join(f"{w.op} {w.dtype} {prod(w.shape[:-1])} {w.shape[-1]} {w.copies}\n" for w in chosen)
    times = subprocess.run([program], input=lines, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {workload.name: float(time) for workload, time in zip(chosen, times.split(), strict=True)}
