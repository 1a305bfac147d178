"""The benchmark's workloads, and the method that every peer follows."""

import argparse
import json
import subprocess
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Report = dict[str, Any]

CALLS = 20
REPEATS = 7
ROTATED_BYTES = 1 << 30
EPSILON = 1e-5
SIZES = {"float32": 4, "float16": 2, "bfloat16": 2}


@dataclass(frozen=True)
class Workload:
    name: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    groups: int = 0
    category: str = ""
    k: int = 0

    @staticmethod
    def parse(entry: dict[str, Any]) -> "Workload":
        shape, axes = tuple(entry["shape"]), tuple(entry.get("axes", [entry.get("axis", -1)]))
        return Workload(
            entry["name"],
            entry["op"],
            entry["dtype"],
            shape,
            axes,
            entry.get("groups", 0),
            entry.get("class", ""),
            entry.get("k", 0),
        )

    @property
    def copies(self) -> int:
        """How many copies of the input the calls rotate over, so that no cache holds the next."""
        return max(2, min(CALLS, ROTATED_BYTES // (prod(self.shape) * SIZES[self.dtype])))

    @property
    def affine_shapes(self) -> list[tuple[int, ...]]:
        """The shapes of a normalisation's scale and bias."""
        if self.op in ("GroupNormalization", "InstanceNormalization"):
            return [self.shape[1:2]] * 2
        return [self.shape[self.axes[0] :]] * {"LayerNormalization": 2, "RMSNormalization": 1}.get(self.op, 0)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--vkreduce", default=ROOT / "scripts" / "run", help="the command")
    parser.add_argument("--workloads", type=Path, default=ROOT / "engine" / "host" / "workloads.json")


def read(arguments: argparse.Namespace) -> list[Workload]:
    return [Workload.parse(entry) for entry in json.loads(arguments.workloads.read_text("utf-8-sig"))]


def bench(arguments: argparse.Namespace, *options: str) -> Report:
    command = [arguments.vkreduce, "bench", arguments.workloads, "--json", *options]
    report: Report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return report
