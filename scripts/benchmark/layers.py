"""Single layers beside ggml's Vulkan back end, and random products, as JSON for report.py."""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

LAYERS = Path(__file__).parents[2] / "engine" / "host" / "layers.json"
SPATIAL = LAYERS.with_name("spatial.json")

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument(
        "--ggml", type=Path, required=True, help="the lib folder of conda-forge's llama.cpp 9222"
    )
    parser.add_argument("--command", default="target/release/vkreduce")
    arguments = parser.parse_args()
    files = {"layers": LAYERS, "spatial": SPATIAL}
    tables = {name: beside_ggml(arguments.command, arguments.ggml, file) for name, file in files.items()}
    arguments.output.write_text(json.dumps(tables | {"random": random_products(arguments.command, 100)}))


if __name__ == "__main__":
    main()
