"""Layers, top-k and scans beside ggml's Vulkan back end, and random products, as JSON for report.py."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workloads import Workload

LAYERS = Path(__file__).parents[2] / "engine" / "host" / "layers.json"
SPATIAL = LAYERS.with_name("spatial.json")
SELECTIONS = LAYERS.with_name("selections.json")

GGML_MODES = {
    "ggml_nvidia": {},
    "ggml_khr": {"GGML_VK_DISABLE_COOPMAT2": "1"},
    "ggml_plain": {"GGML_VK_DISABLE_COOPMAT2": "1", "GGML_VK_DISABLE_COOPMAT": "1"},
}

# The bits of every feature below VKR_FEATURE_COOPERATIVE_MATRIX.
NO_MATRICES = "features=63"


def output_of(*line: str | Path, **variables: str) -> Any:
    done = subprocess.run(line, env=os.environ | variables, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def ours(command: str, workloads: Path, *flags: str) -> dict[str, Any]:
    report = output_of(command, "bench", workloads, "--device", "vulkan", "--json", *flags)
    return {row["name"]: row for row in report["rows"]}


def random_products(command: str, count: int) -> list[dict[str, Any]]:
    """Sizes are even on a log scale from 16 to 8192. Every other product has only odd ones."""
    draw, pairs = random.Random(1), []
    for number in range(count):
        sizes = [min(round(2 ** draw.uniform(4, 13)) | number % 2, 8192 - number % 2) for _ in range(3)]
        dtype = "float32" if number % 4 > 1 else "float16"
        pairs.append([(dtype, *sizes), (dtype, *(-(-size // 128) * 128 for size in sizes))])
    products = [
        dict(zip(["dtype", "m", "k", "n"], one, strict=True), name=str(one), op="MatMul")
        for one in dict.fromkeys(one for pair in pairs for one in pair)
    ]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "products.json").write_text(json.dumps(products))
        rows = ours(command, path)
    return [
        {"product": own, "us": rows[str(own)]["us"], "whole_us": rows[str(whole)]["us"]}
        for own, whole in pairs
    ]


def beside_ggml(command: str, ggml: Path, workloads: Path) -> dict[str, Any]:
    best, plain = ours(command, workloads), ours(command, workloads, "--restrict", NO_MATRICES)
    rows = {
        name: {
            "dtype": row["dtype"],
            "us": row["us"],
            "plain_us": plain[name]["us"],
            "limit_us": row["limit_us"],
        }
        for name, row in best.items()
    }
    for mode, variables in GGML_MODES.items():
        peer = output_of(sys.executable, Path(__file__).with_name("ggml.py"), ggml, workloads, **variables)
        for name, time in peer.items():
            rows[name][mode] = time
    return rows


def selections(command: str, ggml: Path) -> dict[str, Any]:
    """No matrices are used here, so ggml has one mode. The other peer is PyTorch's own kernels."""
    import pytorch

    rows = ours(command, SELECTIONS)
    for name, time in output_of(
        sys.executable, Path(__file__).with_name("ggml.py"), ggml, SELECTIONS
    ).items():
        rows[name]["peers_us"] = {"ggml": time}
    for workload in map(Workload.parse, json.loads(SELECTIONS.read_text())):
        time = pytorch.microseconds(pytorch.function(workload), pytorch.arguments_of(workload))
        rows[workload.name]["peers_us"]["eager"] = time
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument(
        "--ggml", type=Path, required=True, help="the lib folder of conda-forge's llama.cpp 9222"
    )
    parser.add_argument("--command", default="target/release/vkreduce")
    parser.add_argument("--tables", nargs="+", help="measure only these, and keep the file's others")
    arguments = parser.parse_args()
    command, ggml, output = arguments.command, arguments.ggml, arguments.output
    measures: dict[str, Callable[[], Any]] = {
        "layers": lambda: beside_ggml(command, ggml, LAYERS),
        "spatial": lambda: beside_ggml(command, ggml, SPATIAL),
        "selections": lambda: selections(command, ggml),
        "random": lambda: random_products(command, 100),
    }
    tables = json.loads(output.read_text()) if arguments.tables and output.exists() else {}
    for name in arguments.tables or measures:
        tables[name] = measures[name]()
        output.write_text(json.dumps(tables))


if __name__ == "__main__":
    main()
